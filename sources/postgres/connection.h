/* The handle that every part of the PostgreSQL source shares, and the names of what it puts there.
 */
#ifndef SOURCES_POSTGRES_CONNECTION_H
#define SOURCES_POSTGRES_CONNECTION_H

#include "db/postgres.h"
#include "sources/backend.h"

/* Lower-case letters, digits and underscores: safe inside either kind of quotes. */
struct pg_source_name {
    char text[64];
};

struct pg_source {
    struct source base;
    struct url url;
    char *group;
    char *token;
    int answer_timeout_ms;
    int timeout_ms;
    enum source_target target;
    enum ddl_policy ddl;
    int64_t ddl_rows_bytes;
    struct sql *db;   /* An ordinary connection, whose lock timeout is `timeout_ms`. */
    char *start_time; /* Of the server that `db` has reached. */
    struct pg_source_name publication;
    int64_t settled_stamp; /* Of the catalog when truncate_log_install last had nothing to do. */
};

static inline struct pg_source *pg_source_of(struct source *source)
{
    return (struct pg_source *)source;
}

/* One more connection to the same server, which the caller closes. Safe from any thread. */
struct sql *pg_source_connect(const struct pg_source *source, bool replication, struct error *err);

/* The server's name for the slot of a group or a queue: lockstep_NAME_TOKEN_HASH. */
struct pg_source_name pg_source_slot_name(const struct pg_source *source, const char *name);

/* A regular expression, for slot_name ~ $1, that matches the group's slots and no others. */
struct pg_source_name pg_source_slot_pattern(const struct pg_source *source);

/* The operations that no other header has, by their file. */

/* check.c */
void pg_source_check(struct source *base, const struct definitions *tables, bool will_load,
                     struct checklist *list);

/* handover.c */
bool pg_source_pin_log(struct source *base, const char *from, struct error *err);
bool pg_source_find_writes(struct source *base, const struct routes *routes, lsn_t after_lsn,
                           char **found, struct error *err);

/* snapshot.c */
struct source_snapshot *pg_snapshot_new(struct source *base, struct error *err);
void pg_snapshot_free(struct source_snapshot *base);
bool pg_snapshot_measure(struct source_snapshot *base, const struct definition *table,
                         struct arena *arena, struct table_extent *extent, struct error *err);
bool pg_snapshot_read_part(struct source_snapshot *base, const struct definition *table,
                           const struct table_part *part, const struct rows_sink *sink,
                           struct error *err);
bool pg_snapshot_hash(struct source_snapshot *base, const struct definition *table,
                      const struct hash_query *query, const struct rows_sink *sink,
                      struct error *err);
bool pg_snapshot_read(struct source_snapshot *base, const struct definition *table,
                      const struct rows_sink *sink, struct error *err);

/* stream.c */
bool pg_source_stream(struct source *base, const char *name, const struct source_consumer *consumer,
                      struct error *err);

/* write_fence.c */
bool pg_source_fence(const struct url *url, enum write_fence_action action, int timeout_ms,
                     struct error *err);

#endif

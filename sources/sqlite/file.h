/* The source's file, and the tables that one group keeps in it. docs/internals/formats.md gives
 * their format. Groups share nothing, so each can come and go by itself. */
#ifndef SOURCES_SQLITE_FILE_H
#define SOURCES_SQLITE_FILE_H

#include "base/buf.h"
#include "db/sqlite.h"
#include "sources/backend.h"

#define SQLITE_SOURCE_NAME "SQLite"

/* A file stays at version 1 until it first replicates schema changes. */
#define LOG_FORMAT_PLAIN 1
#define LOG_FORMAT_WITH_BARRIERS 2

/* Changes with the schema, and with the fields of the header that count as part of it. */
#define SCHEMA_STAMP_SQL                                                                           \
    "(SELECT schema_version << 32 | ((user_version + application_id * 1000003) & 0xFFFFFFFF)"      \
    " FROM pragma_schema_version, pragma_user_version, pragma_application_id)"

struct sqlite_source {
    struct source base;
    struct sql *db;
    char *group;
    char *prefix; /* Of every name of ours in the file. Needs no quotes. */
    enum source_target target;
    int timeout_ms;
    int patience_ms; /* For sqlite_yield_to_others, when a write is needed. */
    enum ddl_policy ddl;
    int64_t checked_schema; /* The stamp that the triggers were last seen to fit. */
    /* A later one that a stream has seen, since when it has held, and since when any has. */
    int64_t unchecked_schema;
    int64_t quiet_since_us;
    int64_t unchecked_since_us;
    struct buf text;
};

static inline struct sqlite_source *sqlite_source_of(struct source *source)
{
    return (struct sqlite_source *)source;
}

/* The prefix of the group that has this token. The caller frees it. */
char *sqlite_source_prefix(const char *token);

/* Like their sql_ namesakes, with the prefix in place of each @. */
bool sqlite_source_exec(struct sqlite_source *sqlite, const char *text, const struct sql_arg *args,
                        struct error *err);
struct sql_rows *sqlite_source_query(struct sqlite_source *sqlite, const char *text,
                                     const struct sql_arg *args, struct error *err);
bool sqlite_source_query_int(struct sqlite_source *sqlite, const char *text,
                             const struct sql_arg *args, int64_t *result, struct error *err);

/* For rows that must not all be held at once. The caller finalizes it. */
sqlite3_stmt *sqlite_source_prepare(struct sqlite_source *sqlite, const char *text,
                                    struct error *err);

/* Whether the group's tables are in the file. A newer format is ERROR_INPUT. */
bool sqlite_source_is_installed(struct sqlite_source *sqlite, bool *installed, struct error *err);

/* Whether the file has our object whose name goes on with `name`. */
bool sqlite_source_has(struct sqlite_source *sqlite, const char *name, bool *has,
                       struct error *err);

/* Their absence is ERROR_INCONSISTENT. */
bool sqlite_source_require_installed(struct sqlite_source *sqlite, struct error *err);

/* In a write transaction: makes them if they are missing, with room for `width` values in a log
 * entry. Widening later costs a reading of the schema for each column. */
bool sqlite_source_install(struct sqlite_source *sqlite, size_t width, struct error *err);

/* In a write transaction: drops the group's objects whose names go on with `stem`. */
bool sqlite_source_drop_objects(struct sqlite_source *sqlite, const char *stem, struct error *err);

/* ERROR_UNAVAILABLE if the path no longer leads to the file that is open. */
bool sqlite_source_check_in_place(struct sqlite_source *sqlite, struct error *err);

struct source *sqlite_source_open(const struct url *url, const struct source_options *options,
                                  struct error *err);
void sqlite_source_close(struct source *source);
bool sqlite_source_identify(struct source *source, char **identity, struct error *err);
bool sqlite_source_remove(struct source *source, struct error *err);

/* The operations that no other header has, by their file. */

/* check.c */
void sqlite_source_check(struct source *source, const struct definitions *tables, bool will_load,
                         struct checklist *list);
char *sqlite_source_removal_steps(const struct source_options *options);

/* handover.c */
bool sqlite_source_find_writes(struct source *source, const struct routes *routes, lsn_t after_lsn,
                               char **found, struct error *err);
bool sqlite_source_read_sequences(struct source *source, struct arena *arena,
                                  struct sequence_values *values, struct error *err);
bool sqlite_source_sample(struct source *source, struct sample *sample, struct error *err);

/* listing.c */
bool sqlite_source_list_tables(struct source *source, struct definitions *tables,
                               struct error *err);
bool sqlite_source_column_version(struct source *source, const char *column, char **version,
                                  struct error *err);

/* setup.c */
bool sqlite_source_track(struct source *source, const struct definitions *tables,
                         struct error *err);
bool sqlite_source_read_ddl(struct source *source, struct source_ddl *ddl, struct error *err);

/* snapshot.c */
struct source_snapshot *sqlite_source_snapshot_new(struct source *source, struct error *err);
void sqlite_source_snapshot_free(struct source_snapshot *snapshot);
bool sqlite_source_snapshot_read(struct source_snapshot *snapshot, const struct definition *table,
                                 const struct rows_sink *sink, struct error *err);

/* write_fence.c */
bool sqlite_source_fence(const struct url *url, enum write_fence_action action, int timeout_ms,
                         struct error *err);

#endif

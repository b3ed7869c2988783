/* A connection to the live database that a group replicates. One thread at a time.
 *
 * A lost connection is ERROR_UNAVAILABLE: free the source and open it again.
 *
 * A source may lack slots, a catalog, snapshots or a handover. A call that then has nothing to do
 * succeeds, and one that needs an answer is ERROR_INPUT. */
#ifndef SOURCES_SOURCE_H
#define SOURCES_SOURCE_H

#include "db/checklist.h"
#include "db/url.h"
#include "message/change.h"
#include "message/hash_query.h"
#include "message/routes.h"
#include "message/rows.h"
#include "message/sample.h"

struct source;

struct source_traits {
    const char *name;         /* For messages. */
    bool lsn_is_wal_position; /* Rather than a counter. */
    bool sends_untracked;     /* While it logs schema changes, it sends every table's rows. */
    bool splits_updates;      /* It sends some updates as a delete and an insert. */
    bool reads_in_bulk;       /* It heeds bulk_threshold_bytes. */
    /* It is a log of changes that begins with the first load. It has no slots, catalog, snapshots
     * or handover, and is resumed from a position that its consumer keeps. */
    bool only_streams;
    const char
        *identity_prefix; /* Starts what source_identify gives, and no other kind's; or NULL. */
};

/* All zero for a URL that is no source's. */
struct source_traits source_traits(const struct url *url);

struct source_traits source_traits_of(const struct source *source);

/* The same from a stored identity, or NULL, on a host that need not reach the source. */
struct source_traits source_traits_by_identity(const char *identity);

/* What the changes go to. The far end of a channel does not know. */
enum source_target {
    SOURCE_TARGET_UNKNOWN,
    SOURCE_TARGET_ALIKE, /* Of the source's own kind. */
    SOURCE_TARGET_OTHER,
};

struct source_options {
    const char *group;
    /* Random, and fixed for the group's life. It goes into the names of what we put at the source,
     * so that two standbys whose groups share a name keep apart. */
    const char *token;
    int timeout_ms;        /* For each lock; with the next, also for connecting. */
    int answer_timeout_ms; /* For each answer of a server; 0 for none. Not for streams or snapshots.
                            */
    enum source_target target;
    /* Unless it is DDL_OFF, a stream also gives schema changes, and the rows of every table that
     * they create. */
    enum ddl_policy ddl;
    int64_t ddl_rows_bytes; /* The most rewritten rows that travel with one statement. */
};

/* Changes nothing at the source. */
struct source *source_open(const struct url *url, const struct source_options *options,
                           struct error *err);
void source_free(struct source *source);

/* Adds whether the source's settings and our rights allow `tables` to be captured, and loaded. */
void source_check(struct source *source, const struct definitions *tables, bool will_load,
                  struct checklist *list);

/* Tables. */

/* Every table that could be replicated, leaving out our own. */
bool source_list_tables(struct source *source, struct definitions *tables, struct error *err);

/* Makes the source log the changes to exactly these tables from now on. If the log could not
 * identify a table's rows, the table is set to log whole rows until it is no longer tracked. Where
 * that cannot be done, or some changes would be missed, it is ERROR_INPUT with the fix as its hint,
 * and nothing is changed. Safe to repeat. */
bool source_track(struct source *source, const struct definitions *tables, struct error *err);

/* How the logging of schema changes stands, against what the options ask for. */
struct source_ddl {
    bool is_on;            /* Then every table is tracked, also one that is made later. */
    bool is_due;           /* source_track would change something about it, or refuse. */
    struct error obstacle; /* Why it is off though asked for, with the fix; else ERROR_NONE. */
};

bool source_read_ddl(struct source *source, struct source_ddl *ddl, struct error *err);

/* What an administrator can run so that this role may turn it on, for the caller to free. NULL for
 * a source that needs nothing. */
char *source_ddl_script(struct source *source);

/* One column: the name of each table that is tracked. */
struct sql_rows *source_list_tracked(struct source *source, struct error *err);

/* Its schema, with the contracts of audit/describe.h, and with the tables that it can replicate. */
bool source_stamp(struct source *source, int64_t *stamp, struct error *err);
bool source_describe(struct source *source, int timeout_ms, struct facts *facts, struct error *err);
bool source_list_generated(struct source *source, struct facts *columns, struct error *err);

/* Text that stays the same only while `column`, which is TABLE.COLUMN, is sure to have meant one
 * column all along. It is NULL if there is no such column. The caller frees it. A stream's consumer
 * may ask, and the answer then covers all that it has been given. */
bool source_column_version(struct source *source, const char *column, char **version,
                           struct error *err);

/* A fingerprint is what the catalog says of a tracked table, in as far as that can change without
 * being logged. The caller fills `table` and `earlier`, and zeroes the rest. */
struct source_finding {
    const char *table;
    const char *earlier; /* A fingerprint; or NULL, only to take the first. */
    const char *current; /* The one to compare with next time. */
    bool is_changed;     /* If not, `earlier` still serves, though it may excuse less. */
    const char *reason;  /* What happened that the log misses; NULL if nothing did. */
    const char *notice;  /* What else the operator should hear once; or NULL. */
};

/* The caller fills `findings` and `count`, zeroes the rest, and frees the arena in any case. */
struct source_audit {
    struct source_finding *findings;
    size_t count;
    int64_t stamp; /* Unless it is 0, no table comes or goes while it stays the same. */
    struct arena arena;
};

/* Compares tables with earlier fingerprints, and renews what source_track did for them where a
 * migration calls for that. Cheap if the catalog has not changed. */
bool source_audit(struct source *source, struct source_audit *audit, struct error *err);

/* Positions. A slot is a place in the source's log, from which on the source keeps it. Each is
 * named for the group or the queue that it feeds. */

/* Text that differs for another database, or for another history of this one. The caller frees. */
bool source_identify(struct source *source, char **identity, struct error *err);

/* The same, for an identity that is about to be stored. Two standbys that are promoted at one LSN
 * have the same timeline, by its number and its history. So this first leaves a random mark on a
 * timeline that a promotion has begun, unless that has one. Needs the group's ROLE_SETUP. */
bool source_adopt_timeline(struct source *source, char **identity, struct error *err);

/* If the source is a promoted standby of the one that had the identity `earlier`, *fork_lsn is the
 * last LSN that the two have in common. Otherwise it is LSN_NONE. */
bool source_find_fork(struct source *source, const char *earlier, lsn_t *fork_lsn,
                      struct error *err);

/* Every transaction committed so far is at or below *lsn, and a stream is sure to reach it. */
bool source_current_lsn(struct source *source, lsn_t *lsn, struct error *err);

struct source_slot {
    bool exists; /* And can still be read from. */
    bool active;
    lsn_t confirmed_lsn; /* Only what lies above it can still be had. */
    int64_t held_bytes;  /* Of log that the source keeps for it. */
    /* The source's setting that bounds that log, by giving the slot up; NULL if it has none. */
    const char *limit_setting;
    int64_t limit_bytes; /* Negative while that setting sets no bound. */
};

bool source_read_slot(struct source *source, const char *name, struct source_slot *slot,
                      struct error *err);

/* Makes a slot at the present, or where the slot `from` stands, in place of any of that name. Call
 * source_track first. */
bool source_create_slot(struct source *source, const char *name, const char *from,
                        struct source_slot *slot, struct error *err);
bool source_drop_slot(struct source *source, const char *name, struct error *err);

/* Removes all that the group has put at the source, and puts back what it has changed. */
bool source_remove(struct source *source, struct error *err);

/* Warns how to do the same by hand: at a source like `url`, or with NULL at every kind. No I/O. */
void source_log_removal_steps(const struct url *url, const struct source_options *options);

/* Handing over. */

enum write_fence_action {
    WRITE_FENCE_CHECK, /* Refuses if raising it would fail. Changes nothing. */
    WRITE_FENCE_RAISE, /* Once it returns, no write is under way. */
    WRITE_FENCE_LIFT,  /* Only a fence of ours; it is no error if there is none. */
};

/* Keeps the application from writing to a database that is no longer the primary. Lockstep's own
 * connections pass, so the database can go on as a target. Each action is safe to repeat. */
bool source_fence(const struct url *url, enum write_fence_action action, int timeout_ms,
                  struct error *err);

/* Keeps what lies above the slot `from` within reach of source_find_writes for as long as this
 * connection lasts, wherever that slot moves. Once for a connection. */
bool source_pin_log(struct source *source, const char *from, struct error *err);

/* Looks for a transaction that is writing to a tracked table, or has committed to one above
 * `after_lsn`, which must not fall from call to call. *found describes it, for the caller to free;
 * it is NULL if there is none. A table that `routes` ignores does not count. */
bool source_find_writes(struct source *source, const struct routes *routes, lsn_t after_lsn,
                        char **found, struct error *err);

/* Where each of the application's sequences stands. */
bool source_read_sequences(struct source *source, struct arena *arena,
                           struct sequence_values *values, struct error *err);

/* Reads what the log does not say, and waits for no lock. The caller frees the facts in any case.
 */
bool source_sample(struct source *source, struct sample *sample, struct error *err);

/* Streaming. */

/* Facts of a schema change, for renames that its effects may show only as a table made anew. What
 * was called `name` is now called `value`. A column's `parent` is its table, as that is called now.
 */
#define FACT_TRACED_TABLE "traced table"
#define FACT_TRACED_COLUMN "traced column"

/* What a source that only streams needs in place of a slot. */
struct source_positions {
    const char *position; /* Where to read on; NULL for the very start. */
    lsn_t lsn;            /* The last transaction before it, at or below `after_lsn`. */
    bool replaces_rows;   /* The very first transaction must be a snapshot. */
    bool replaces_queues; /* And the queues lack it, so it does not follow on from them. */
    void *context;
    /* With no position: comes before the first commit, even one that the queues have. */
    bool (*end_first)(void *context, lsn_t lsn, struct error *err);
    /* Between transactions: stores a position, once the queues durably have all up to `lsn`. */
    bool (*keep)(void *context, lsn_t lsn, const char *position, struct error *err);
    /* What keeps the next transaction from being whole; NULL once nothing does. */
    void (*report_hold)(void *context, const char *cause);
    /* A change at `lsn` cannot be replicated. The queues may be past it already. */
    bool (*report_refusal)(void *context, lsn_t lsn, const char *cause, struct error *err);
};

/* Whether a kept position lies past all that such a source held at this connection's first call. */
bool source_is_read(struct source *source, const char *position, bool *is_read, struct error *err);

/* Sets the hint for a gap in such a source, and is false. */
bool source_hint_new_snapshot(const char *group, struct error *err);

/* What a stream needs of the producer that it feeds. Any of the calls may block for long. */
struct source_consumer {
    struct change_sink sink;
    struct table_set *tables;
    /* Returns when `fd` (or -1) can be read, or after `timeout_ms`, having first sent on what is
     * committed. Call it whenever no input is waiting, and now and then when some always is. */
    bool (*idle)(void *context, int fd, int timeout_ms, struct error *err);
    /* Every queue fed holds everything up to this LSN durably. Never blocks; safe from any thread.
     */
    lsn_t (*durable_lsn)(void *context);
    int64_t (*heartbeat_ms)(void *context);
    /* A source that is more log than this behind may trade latency for speed. 0 for never. */
    int64_t (*bulk_threshold_bytes)(void *context);
    void *context;

    lsn_t after_lsn; /* Every queue fed has all up to here. */
    /* Where the queues fed stand, ascending: each must be the end of a transaction again. */
    const lsn_t *queue_lsns;
    size_t queue_count;
    int64_t queue_time_us; /* The source's time at the highest of them; 0 if it gave none. */
    bool is_shared;        /* Other streams feed other queues of the group. */
    /* If so, where all the group's queues stand: each must be the end of a transaction too. */
    const lsn_t *group_lsns;
    size_t group_count;
    const struct source_positions *positions; /* For a source that only streams. */

    /* May be NULL. Comes before rows for which a column's version may have changed since the
     * stream began, though its table is described as before. */
    void (*doubt_columns)(void *context);
};

/* Feeds whole transactions above `after_lsn` in commit order, and heartbeats, and lets the slot
 * follow `durable_lsn`. Returns only when the source or the consumer fails, perhaps inside a
 * transaction. A slot that is lost or has moved past `after_lsn`, or a log that ends below what
 * the queues have, is ERROR_INCONSISTENT. */
bool source_stream(struct source *source, const char *slot, const struct source_consumer *consumer,
                   struct error *err);

/* Copying. */

/* The tracked tables as they were at one LSN: with every transaction at or below it, and no other.
 * It lasts until it is freed, and does not block the source's writers. */
struct source_snapshot;

struct source_snapshot *source_snapshot_new(struct source *source, struct error *err);
void source_snapshot_free(struct source_snapshot *snapshot);
lsn_t source_snapshot_lsn(const struct source_snapshot *snapshot);

/* Sees to it that the next snapshot's LSN is above all that the source has given so far. */
bool source_advance(struct source *source, struct error *err);

/* Gives `sink` the answer. Only for a source whose kind of target has a scan that `can_hash`. */
bool source_snapshot_hash(struct source_snapshot *snapshot, const struct definition *table,
                          const struct hash_query *query, const struct rows_sink *sink,
                          struct error *err);

/* Gives `sink` every row of a table. Several threads may call it at once. */
bool source_snapshot_read(struct source_snapshot *snapshot, const struct definition *table,
                          const struct rows_sink *sink, struct error *err);

#endif

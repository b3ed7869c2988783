/* A blocking connection to the database that changes are applied to. One thread at a time.
 *
 * Errors sort themselves: a transient one (base/error.h) is worth another try, after reconnecting
 * if it is ERROR_UNAVAILABLE; ERROR_FENCED ends this applier's session; any other is about the
 * change, names its table, column and key, and stops the queue. After any error, roll back. */
#ifndef TARGETS_TARGET_H
#define TARGETS_TARGET_H

#include "db/url.h"
#include "message/change.h"
#include "message/column_list.h"
#include "message/object_list.h"
#include "message/progress.h"
#include "targets/ordering_basis.h"

struct target;

struct target_traits {
    const char *name; /* For messages. */
    bool parallel;    /* Several connections can write at once. */
    bool folds_case;  /* Names of tables that differ only in ASCII case are the same. */
    bool commits_after_disconnect; /* A commit may take effect after its client has died. */
    bool has_sequences;            /* As objects of their own, apart from tables. */
    bool has_large_objects;
    /* It is no database: it is sent the source's transactions, and has no rows or schema to read.
     */
    bool is_receiver;
};

/* All zero for a URL that is no target's. */
struct target_traits target_traits(const struct url *url);

struct target_options {
    const char *group;
    bool read_only;         /* Creates and changes nothing, not even our own tables. */
    int lock_timeout_ms;    /* Past it, ERROR_HELD. */
    int connect_timeout_ms; /* 0 for the back end's own. */
    int answer_timeout_ms;  /* For each answer of a server to a read; 0 for none. */
    /* The group has a source, so a PostgreSQL target's triggers and constraints stand for those
     * that its rows have been through, except the `ignored` ones. The list is copied. */
    bool mirrors_source;
    struct object_list ignored;
    struct column_list ignored_columns; /* For target_relax_columns, as it opens. */
    bool keeps_columns;                 /* It adds none that a stream brings, as under ddl=off. */
    struct ordering_basis *orderings;   /* An applier's, which outlives the connection; or NULL. */
};

struct target *target_open(const struct url *url, const struct target_options *options,
                           struct error *err);

/* Returns once the server has let the connection go, if that takes under a second. */
void target_free(struct target *target);

/* The one call that another thread may make. It asks that the statement in progress, if there is
 * one, fail with a transient error. That is only a request, so repeat it while it matters. */
void target_cancel(struct target *target);

/* Progress. Each call is a transaction of its own; those that write are durable. */

/* A queue that has applied nothing yet reads as {0}. */
bool target_read_progress(struct target *target, const char *queue, struct progress *progress,
                          struct error *err);

/* The same for several queues, in one round trip. A failure leaves them all {0}. */
bool target_read_each_progress(struct target *target, const char *const *queues, size_t count,
                               struct progress *progress, struct error *err);

/* One column: each queue of the group that has progress. Only once one is known to. */
struct sql_rows *target_list_queues(struct target *target, struct error *err);

/* Raises the queue's epoch, and only then reads its progress: no transaction of an earlier epoch
 * can commit afterwards. */
bool target_claim(struct target *target, const char *queue, int64_t *epoch,
                  struct progress *progress, struct error *err);

/* A round is one target transaction, which carries the changes and the progress of its queues. */
struct round_queue {
    const char *name;
    int64_t epoch;
};

/* The same for a round's queues at once, whose epochs it sets. */
bool target_claim_round(struct target *target, struct round_queue *queues, size_t count,
                        struct progress *progress, struct error *err);

/* Ends the group's open copies of tables, for a load that has lost its lock and may yet wake. */
bool target_end_copies(struct target *target, struct error *err);

/* Lowers the watermark to `lsn`, but never below the highest transaction applied. */
bool target_rewind(struct target *target, const char *queue, lsn_t lsn, struct error *err);

/* Clears `diverged` for every queue of the group. */
bool target_trust(struct target *target, struct error *err);

/* A number that rises whenever the queue diverges. Only for a queue that has progress. */
bool target_count_divergences(struct target *target, const char *queue, int64_t *count,
                              struct error *err);

/* Clears one queue's `diverged`, unless it has diverged again since `count` was read. */
bool target_clear_diverged(struct target *target, const char *queue, int64_t count,
                           struct error *err);

/* Deletes a queue's progress. With NULL it deletes the whole group's, and puts back the objects
 * that were altered for it. */
bool target_forget(struct target *target, const char *queue, struct error *err);

/* Takes our own tables out, unless any group has progress there or a control store shares their
 * schema. Afterwards the connection can only be freed. */
bool target_uninstall(struct target *target, struct error *err);

/* Applying. A change's table must stay interned, in one set, for as long as the connection. */

enum target_conflict {
    CONFLICT_NONE,
    CONFLICT_DUPLICATE, /* An insert or update met another row with its key or a unique value. */
    CONFLICT_MISSING,   /* An update or delete found no row. */
};

/* For a repair: the rows to come may be older than a constraint that was never validated. */
void target_admit_old_rows(struct target *target);

/* Starts a round that commits only while each epoch is still its queue's. A back end may defer
 * work, so a failure here can be reported by a later call. */
bool target_begin_round(struct target *target, const struct round_queue *queues, size_t count,
                        struct error *err);

/* The same, for one queue. */
bool target_begin(struct target *target, const char *queue, int64_t epoch, struct error *err);

/* For a receiver, before any change: those that follow are of the source's transaction `lsn`. */
bool target_begin_source(struct target *target, lsn_t lsn, int64_t time_us, struct error *err);

/* Applies changes with the effect of applying them in order, by the fastest means there is. It
 * does not say which change failed or conflicted: after an error that is not transient, here or
 * from the commit, roll back and find out with target_apply. */
bool target_apply_all(struct target *target, const struct change *changes, size_t count,
                      struct error *err);

/* Returns once the target has carried out all that it was given so far. */
bool target_flush(struct target *target, struct error *err);

/* Applies one change. A conflict is no error: it changes nothing, and the transaction goes on. */
bool target_apply(struct target *target, const struct change *change,
                  enum target_conflict *conflict, struct error *err);

/* Makes the source's row win the conflict that target_apply just reported: rows in its way are
 * replaced, and a missing row is inserted. *whole is false if that row lacks values that the
 * change left absent. */
bool target_force(struct target *target, const struct change *change, enum target_conflict conflict,
                  bool *whole, struct error *err);

/* What a round adds to one queue's progress. */
struct round_step {
    struct progress progress;
    lsn_t follows; /* Where the round before it ended; LSN_NONE if it may commit in any order. */
};

/* Merges a step for each of the round's queues, in their order, into the stored progress, and
 * commits that and the rows, durably. It is ERROR_FENCED if a queue's stored progress lacks the LSN
 * that its step follows. After ERROR_UNAVAILABLE the outcome is unknown: read the progress. */
bool target_commit_round(struct target *target, const struct round_step *steps, struct error *err);

/* The same, for one queue and in any order. */
bool target_commit(struct target *target, const struct progress *step, struct error *err);

/* Also forgets what it knew of the target's tables, so that the next try sees a repaired schema. */
void target_rollback(struct target *target);

#endif

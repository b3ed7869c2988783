/* For the back end of a SQL database: progress in its own lockstep_ tables. */
#ifndef TARGETS_STORED_H
#define TARGETS_STORED_H

#include "targets/backend.h"

extern const struct progress_ops stored_progress_ops;

/* To `exclude`, the copies of tables are the transactions of a queue with this name. */
#define TARGET_COPIES "(load)"

struct stored_dialect {
    /* Rows of watermark, highest LSN, diverged, after LSN, through LSN and source time that
     * together are the progress of group $1's queue $2. */
    const char *progress_query;
    const char *older_progress_query; /* The same, from tables that no writer has yet migrated. */
    /* Inside a write transaction: sees to it that no transaction of the queue is open until this
     * one ends. NULL if beginning it has. */
    bool (*exclude)(struct target *target, const char *queue, struct error *err);
    const char *lock_tables; /* Keeps other writers from ours; NULL if beginning a write has. */
    /* Gives the script that drops ours. No CASCADE: what a user has built on them makes it fail. */
    const char *drops_query;
};

/* Inside the transaction of a copy: records that `target->copying` is as it was at `lsn`. */
bool target_store_copy(struct target *target, lsn_t lsn, struct error *err);

/* For use inside a round that keeps other writers from its queues' progress until it ends. */

/* ERROR_FENCED unless each epoch is its queue's. */
bool target_check_epochs(struct target *target, struct error *err);
bool target_store_steps(struct target *target, const struct round_step *steps, struct error *err);

/* Shared with stored_copies.c and record.c. A read-only connection may be open before anyone has
 * made ours. */
bool stored_tables_exist(struct target *target, bool *exist, struct error *err);
bool stored_tables_are_current(struct target *target, bool *are_current, struct error *err);
bool stored_read_copies(struct target *target, struct table_copies *copies, struct error *err);
bool stored_record_copy(struct target *target, const char *table, lsn_t lsn, struct error *err);
bool stored_follow_effect(struct target *target, const struct schema_effect *effect,
                          struct error *err);
bool stored_awaits_copy(struct target *target, const char *table, bool *awaits, struct error *err);

/* For a back end that has progress_ops of its own. */
struct sql_rows *stored_list_queues(struct target *target, struct error *err);
bool stored_rewind(struct target *target, const char *queue, lsn_t lsn, struct error *err);
bool stored_count_divergences(struct target *target, const char *queue, int64_t *count,
                              struct error *err);
bool stored_clear_diverged(struct target *target, const char *queue, int64_t count,
                           struct error *err);
/* Inside a write. */
bool stored_store_copy(struct target *target, const char *table, lsn_t lsn, struct error *err);

/* Begins a write during which no transaction of the queue is open. */
bool stored_begin_alone(struct target *target, const char *queue, struct error *err);

#endif

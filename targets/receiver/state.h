/* What the files of this folder share. */
#ifndef TARGETS_RECEIVER_STATE_H
#define TARGETS_RECEIVER_STATE_H

#include "base/map.h"
#include "targets/receiver/lines.h"
#include "targets/receiver/receiver.h"
#include "targets/receiver/row_json.h"

/* A row of receiver_copies. */
struct waiting_copy {
    const char *table;
    const char *queue;
    lsn_t lsn;
    int64_t time_us;
    const char *file;
    int64_t size;
    bool is_ours; /* Its queue is in the round. */
};

struct receiver_round {
    struct lines lines;
    struct map tables;             /* From a table's address to its row_json. */
    struct facts written;          /* Their names. */
    struct schema_effect *effects; /* Of its schema changes, for the commit to record. */
    size_t effect_count;
    size_t effect_capacity;
    struct waiting_copy *copies; /* By LSN. */
    size_t copy_count;
    size_t copies_passed;
};

struct receiver_copy {
    struct spool spool;
    const struct table *table;
    struct row_json *json;
    int64_t epoch;
    bool has_rows;
};

/* `base.db` is NULL while a read-only connection has found no progress file. */
struct receiver {
    struct target base;
    const struct receiver_ops *ops;
    void *context;
    char *folder;
    int timeout_ms;
    struct buf json;                 /* Of one change. */
    struct delivery_failure failure; /* Of the last round. */
    /* These three last as long as a transaction. */
    struct receiver_round round;
    struct receiver_copy copy;
    struct arena arena;
};

static inline struct receiver *receiver_of(struct target *target)
{
    return (struct receiver *)target;
}

/* deliver.c */

bool receiver_deliver(struct receiver *receiver, const struct round_step *steps,
                      const struct receiver_batch *batch, struct error *err);

/* After progress is stored or forgotten: drops the notes that no longer add to it. */
bool receiver_forget_sent(struct target *target, struct error *err);

/* open.c */

/* For a read-only connection: opens the progress file if it has appeared. */
bool receiver_attach(struct receiver *receiver, const char *group, struct error *err);
bool receiver_uninstall(struct target *target, struct error *err);

/* round.c */

/* Has the back end deliver what is committed. A failure is transient. */
bool receiver_publish(struct target *target, struct error *err);

/* Inside a write: remembers that the receiver may have rows of the table. */
bool receiver_note_table(struct target *target, const char *table, struct error *err);

/* schema_change.c */

bool receiver_follow_effect(struct target *target, const struct schema_effect *effect,
                            struct error *err);

/* Inside the round's commit. */
bool receiver_store_effects(struct receiver *receiver, struct error *err);

/* waiting_copies.c */

bool waiting_copies_read(struct receiver *receiver, struct error *err);

/* Adds to the round's lines those of its copies that were made at or below `lsn`. */
bool waiting_copies_pass(struct receiver *receiver, lsn_t lsn, struct error *err);

/* ERROR_HELD if another queue has yet to deliver a copy of the table. */
bool waiting_copies_check_none(const struct receiver *receiver, const char *table,
                               struct error *err);

/* Inside the round's commit. */
bool waiting_copies_forget_passed(struct receiver *receiver, struct error *err);

#endif

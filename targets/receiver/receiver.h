/* What the targets that are no database share. A receiver is given batches: files of whole source
 * transactions in Lockstep's JSON Lines, in LSN order. Its progress is in a SQLite file, with the
 * same tables as a database's, in a folder that also holds the batches on their way.
 *
 * A back end supplies `open`, which calls receiver_target_open, `check`, and a struct receiver_ops.
 */
#ifndef TARGETS_RECEIVER_RECEIVER_H
#define TARGETS_RECEIVER_RECEIVER_H

#include "targets/delivery.h"
#include "targets/stored.h"

/* The transactions of one round, whose queues are `target->queues`. It is never empty. */
struct receiver_batch {
    int fd; /* Read it with pread. */
    int64_t size;
    lsn_t first_lsn;
    lsn_t last_lsn;
    const char *file; /* Its name in the receiver's folder. */
    /* For `deliver`: GROUP.HEX, which is new for a group whose LSNs may have started again. */
    const char *stream;
};

/* A back end delivers before the progress commits, and so at least once; or after, exactly once. */
struct receiver_ops {
    /* Before, with no lock held. Its errors sort themselves as target.h says. A batch that is tried
     * again may have more or fewer transactions. */
    bool (*deliver)(struct target *target, const struct receiver_batch *batch,
                    struct delivery_failure *failure, struct error *err);

    /* After. `reserve` runs inside the commit, when the file is durable, and adds it to the table
     * receiver_outbox. `publish` delivers what that table lists, and is safe to repeat. */
    bool (*reserve)(struct target *target, const struct receiver_batch *batch, struct error *err);
    bool (*publish)(struct target *target, struct error *err);

    void (*free_context)(void *context);
};

/* Unless read-only, makes `folder`, an absolute path, if it is missing. Takes `context`, even when
 * it fails. */
struct target *receiver_target_open(const struct receiver_ops *ops, void *context,
                                    const char *folder, const struct target_options *options,
                                    struct error *err);

void *receiver_context(const struct target *target);
const char *receiver_folder(const struct target *target);

/* For a back end's `check`: whether this process could write the progress file. */
bool receiver_check_writable(const struct target *target, struct error *err);

/* The members of struct target_ops that are the same for all. Its traits must say `is_receiver`. */
#define RECEIVER_TARGET_OPS                                                                        \
    .close = receiver_target_close, .begin = receiver_begin,                                       \
    .begin_source = receiver_begin_source, .apply_all = receiver_apply_all,                        \
    .apply = receiver_apply, .empty_partition = receiver_empty_partition,                          \
    .replay = receiver_replay, .commit = receiver_commit, .rollback = receiver_rollback,           \
    .progress = &receiver_progress_ops, .stored = &receiver_dialect, .load = &receiver_load_ops

void receiver_target_close(struct target *target);
bool receiver_begin(struct target *target, struct error *err);
bool receiver_begin_source(struct target *target, lsn_t lsn, int64_t time_us, struct error *err);
bool receiver_apply_all(struct target *target, const struct change *changes, size_t count,
                        struct error *err);
bool receiver_apply(struct target *target, const struct change *change,
                    enum target_conflict *conflict, struct error *err);
bool receiver_empty_partition(struct target *target, const struct change *change, bool *is_done,
                              struct error *err);
bool receiver_replay(struct target *target, const struct schema_change *change, struct error *err);
bool receiver_commit(struct target *target, const struct round_step *steps, struct error *err);
void receiver_rollback(struct target *target);

extern const struct progress_ops receiver_progress_ops;
extern const struct stored_dialect receiver_dialect;
extern const struct load_ops receiver_load_ops;

#endif

/* The calls of target.h and copies.h that the back end's progress_ops answer. */
#include "targets/backend.h"

#include <string.h>

bool target_read_progress(struct target *target, const char *queue, struct progress *progress,
                          struct error *err)
{
    return target_read_each_progress(target, &queue, 1, progress, err);
}

bool target_read_each_progress(struct target *target, const char *const *queues, size_t count,
                               struct progress *progress, struct error *err)
{
    memset(progress, 0, count * sizeof *progress);
    return target->ops->progress->read(target, queues, count, progress, err);
}

struct sql_rows *target_list_queues(struct target *target, struct error *err)
{
    return target->ops->progress->list_queues(target, err);
}

bool target_claim(struct target *target, const char *queue, int64_t *epoch,
                  struct progress *progress, struct error *err)
{
    struct round_queue claim = {.name = queue};
    bool ok = target_claim_round(target, &claim, 1, progress, err);
    *epoch = claim.epoch;
    return ok;
}

bool target_claim_round(struct target *target, struct round_queue *queues, size_t count,
                        struct progress *progress, struct error *err)
{
    memset(progress, 0, count * sizeof *progress);
    bool ok = target->ops->progress->claim(target, queues, count, progress, err);
    for (size_t i = 0; !ok && i < count; i++) {
        progress_free(&progress[i]);
    }
    return ok;
}

bool target_rewind(struct target *target, const char *queue, lsn_t lsn, struct error *err)
{
    return target->ops->progress->rewind(target, queue, lsn, err);
}

bool target_trust(struct target *target, struct error *err)
{
    return target->ops->progress->clear_diverged(target, NULL, 0, err);
}

bool target_count_divergences(struct target *target, const char *queue, int64_t *count,
                              struct error *err)
{
    return target->ops->progress->count_divergences(target, queue, count, err);
}

bool target_clear_diverged(struct target *target, const char *queue, int64_t count,
                           struct error *err)
{
    return target->ops->progress->clear_diverged(target, queue, count, err);
}

bool target_forget(struct target *target, const char *queue, struct error *err)
{
    return (queue != NULL ||
            (target_restore_objects(target, err) && target_drop_shadows(target, NULL, err))) &&
           target->ops->progress->forget(target, queue, err);
}

bool target_uninstall(struct target *target, struct error *err)
{
    return target->ops->progress->uninstall(target, err);
}

bool target_read_copies(struct target *target, struct table_copies *copies, struct error *err)
{
    *copies = (struct table_copies){0};
    return target->ops->progress->read_copies(target, copies, err);
}

bool target_record_copy(struct target *target, const char *name, lsn_t lsn, struct error *err)
{
    return target->ops->progress->record_copy(target, name, lsn, err);
}

bool target_forget_copy(struct target *target, const char *table, struct error *err)
{
    return target->ops->progress->record_copy(target, table, LSN_NONE, err);
}

bool target_awaits_copy(struct target *target, const char *table, bool *awaits, struct error *err)
{
    return target->ops->progress->awaits_copy(target, table, awaits, err);
}

bool target_end_copies(struct target *target, struct error *err)
{
    return target->ops->progress->end_copies(target, err);
}

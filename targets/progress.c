/* The calls of target.h and copies.h that the back end's progress_ops answer. */
#include "targets/backend.h"

bool target_read_progress(struct target *target, const char *queue, struct progress *progress,
                          struct error *err)
{
    *progress = (struct progress){0};
    return target->ops->progress->read(target, queue, progress, err);
}

struct sql_rows *target_list_queues(struct target *target, struct error *err)
{
    return target->ops->progress->list_queues(target, err);
}

bool target_claim(struct target *target, const char *queue, int64_t *epoch,
                  struct progress *progress, struct error *err)
{
    *progress = (struct progress){0};
    return target->ops->progress->claim(target, queue, epoch, progress, err);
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

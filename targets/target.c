#include "targets/backend.h"

#include "base/invariant.h"
#include "base/mem.h"
#include "targets/ignored_columns.h"
#include "targets/missing_tables.h"

#include <stdlib.h>

struct target_traits target_traits(const struct url *url)
{
    const struct target_ops *ops = target_backend_for(url);
    return ops != NULL ? ops->traits : (struct target_traits){0};
}

struct target *target_open(const struct url *url, const struct target_options *options,
                           struct error *err)
{
    const struct target_ops *ops = target_backend_for(url);
    if (ops == NULL) {
        url_fail_not_database(url, err);
        return NULL;
    }
    struct target *target = ops->open(url, options, err);
    if (target != NULL) {
        target->ops = ops;
        target->group = mem_strdup(options->group);
        target->read_only = options->read_only;
        target->mirrors_source = options->mirrors_source;
        target->ignored = object_list_copy(&options->ignored, &target->arena);
        target->has_ignored_values = options->ignored_columns.is_at_target;
        target->keeps_columns = options->keeps_columns;
        target->orderings = options->orderings;
    }
    if (target != NULL && !target_relax_columns(target, &options->ignored_columns, err)) {
        target_free(target);
        return NULL;
    }
    return target;
}

void target_free(struct target *target)
{
    if (target != NULL) {
        target_rollback(target);
        free(target->group);
        buf_free(&target->provided);
        arena_free(&target->arena);
        target->ops->close(target);
    }
}

void target_cancel(struct target *target)
{
    if (target->ops->cancel != NULL) {
        target->ops->cancel(target);
    }
}

bool target_supports(const struct target *target, const void *group, const char *verb,
                     struct error *err)
{
    return group != NULL ||
           error_set(err, ERROR_INPUT, "a %s target cannot be %s", target->ops->traits.name, verb);
}

bool target_fail_fenced(const char *queue, struct error *err)
{
    return error_set(err, ERROR_FENCED,
                     "another applier or a failover has taken over queue %s at the target", queue);
}

bool target_fail_out_of_order(const char *queue, struct error *err)
{
    return error_set(err, ERROR_FENCED,
                     "the target lacks earlier transactions of queue %s, and refuses later ones",
                     queue);
}

void target_admit_old_rows(struct target *target)
{
    target->writes_old_rows = true;
}

static void end_transaction(struct target *target)
{
    arena_free(&target->round_arena);
    target->queues = NULL;
    target->queue_count = 0;
    target->barrier_lsn = LSN_NONE;
    free(target->copying);
    target->copying = NULL;
    target->copying_queue = NULL;
    free(target->diverged);
    target->diverged = NULL;
}

/* Outside a transaction a change would commit alone, with no progress to account for it. */
static bool is_begun(const struct target *target)
{
    return target->queues != NULL;
}

bool target_begin_round(struct target *target, const struct round_queue *queues, size_t count,
                        struct error *err)
{
    INVARIANT(!is_begun(target) && count > 0);
    if (target->read_only) {
        return error_set(err, ERROR_FAILED, "the target connection is read-only");
    }
    target->queues = arena_alloc(&target->round_arena, count, sizeof *queues);
    target->queue_count = count;
    for (size_t i = 0; i < count; i++) {
        target->queues[i] = (struct round_queue){arena_strdup(&target->round_arena, queues[i].name),
                                                 queues[i].epoch};
    }
    if (!target->ops->begin(target, err)) {
        target_rollback(target);
        return false;
    }
    return true;
}

bool target_begin(struct target *target, const char *queue, int64_t epoch, struct error *err)
{
    return target_begin_round(target, &(struct round_queue){queue, epoch}, 1, err);
}

bool target_begin_source(struct target *target, lsn_t lsn, int64_t time_us, struct error *err)
{
    INVARIANT(is_begun(target));
    return target->ops->begin_source(target, lsn, time_us, err);
}

/* A target that cannot tell the partition's rows from the rest keeps them, and has diverged. */
static bool empty_partition(struct target *target, const struct change *change, struct error *err)
{
    bool is_done = false;
    if (!target->ops->empty_partition(target, change, &is_done, err)) {
        return error_wrap(err, "emptying partition %s", change->partition->name);
    }
    if (!is_done && target->diverged == NULL) {
        target->diverged = mem_format("partition %s of table %s was truncated, and the target "
                                      "cannot tell which rows were in it",
                                      change->partition->name, change->table->name);
    }
    return true;
}

static bool is_about_rows(const struct change *change)
{
    return change->partition == NULL && change->schema == NULL;
}

static bool apply_other(struct target *target, const struct change *change, struct error *err)
{
    return change->schema != NULL ? target_replay(target, change->schema, err)
                                  : empty_partition(target, change, err);
}

bool target_apply_all(struct target *target, const struct change *changes, size_t count,
                      struct error *err)
{
    INVARIANT(is_begun(target));
    bool ok = true;
    size_t start = 0;
    for (size_t i = 0; ok && i < count; i++) {
        if (!is_about_rows(&changes[i])) {
            ok = target->ops->apply_all(target, changes + start, i - start, err) &&
                 apply_other(target, &changes[i], err);
            start = i + 1;
        } else if (missing_tables_is_due(target, changes[i].table)) {
            bool exists = false;
            ok = target->ops->apply_all(target, changes + start, i - start, err) &&
                 missing_tables_provide(target, changes[i].table, &exists, err);
            start = exists ? i : i + 1;
        }
    }
    return ok && target->ops->apply_all(target, changes + start, count - start, err);
}

bool target_flush(struct target *target, struct error *err)
{
    INVARIANT(is_begun(target));
    return target->ops->flush == NULL || target->ops->flush(target, err);
}

bool target_apply(struct target *target, const struct change *change,
                  enum target_conflict *conflict, struct error *err)
{
    *conflict = CONFLICT_NONE;
    INVARIANT(is_begun(target));
    if (!is_about_rows(change)) {
        return apply_other(target, change, err);
    }
    bool exists = true;
    return (!missing_tables_is_due(target, change->table) ||
            missing_tables_provide(target, change->table, &exists, err)) &&
           (!exists || target->ops->apply(target, change, conflict, err));
}

bool target_force(struct target *target, const struct change *change, enum target_conflict conflict,
                  bool *whole, struct error *err)
{
    *whole = true;
    INVARIANT(is_begun(target));
    return target->ops->force(target, change, conflict, whole, err);
}

/* A change does not name its queue, so one that could not be applied marks all of the round's. */
bool target_commit_round(struct target *target, const struct round_step *steps, struct error *err)
{
    INVARIANT(is_begun(target));
    struct round_step *marked =
        arena_alloc(&target->round_arena, target->queue_count, sizeof *marked);
    for (size_t i = 0; i < target->queue_count; i++) {
        marked[i] = steps[i];
        if (marked[i].progress.diverged == NULL) {
            marked[i].progress.diverged = target->diverged;
        }
    }
    if (!target->ops->commit(target, marked, err)) {
        target->provided.size = 0;
        return false;
    }
    end_transaction(target);
    return true;
}

bool target_commit(struct target *target, const struct progress *step, struct error *err)
{
    INVARIANT(target->queue_count == 1);
    return target_commit_round(target, &(struct round_step){.progress = *step}, err);
}

void target_rollback(struct target *target)
{
    target->ops->rollback(target);
    target->provided.size = 0;
    end_transaction(target);
}

#include "applier/agent/writer.h"

#include "applier/agent/barrier_check.h"
#include "applier/agent/conflict.h"
#include "applier/agent/move_check.h"
#include "base/clock.h"
#include "base/crash.h"
#include "base/mem.h"
#include "coordinator/failover_record.h"

#include <stdlib.h>

#define NOBODY ((size_t)-1)

struct writer {
    struct agent_context *context;
    struct change_reader *reader;
    struct exception_buffer *exceptions;
    struct target_connection *connection;
    struct target *target; /* The connection's, during a job. */
    bool is_receiver;
    uint64_t claim_count; /* The context's, when it last had one. */
    lsn_t checked_lsn;    /* For move_check. */
};

struct writer *writer_new(struct agent_context *context, struct target_connection *connection)
{
    struct writer *writer = mem_zeroed(1, sizeof *writer);
    writer->context = context;
    writer->connection = connection;
    writer->is_receiver = target_traits(&context->target).is_receiver;
    writer->reader = change_reader_new(context);
    writer->exceptions = exception_buffer_new(context);
    return writer;
}

void writer_free(struct writer *writer)
{
    if (writer != NULL) {
        exception_buffer_free(writer->exceptions);
        change_reader_free(writer->reader);
        free(writer);
    }
}

static bool apply_run(void *context, const struct change *changes, size_t count, struct error *err)
{
    return target_apply_all(context, changes, count, err);
}

static bool begin_source(struct writer *writer, const struct batch_item *item, struct error *err)
{
    return !writer->is_receiver ||
           target_begin_source(writer->target, item->work.lsn, item->work.time_us, err);
}

/* A database is given runs that span transactions, which it may fold. */
static bool apply_items(struct writer *writer, const struct batch_item *items, size_t count,
                        struct error *err)
{
    size_t step = writer->is_receiver ? 1 : count;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i += step) {
        ok = begin_source(writer, &items[i], err) &&
             change_reader_visit(writer->reader, &items[i], step, apply_run, writer->target, err);
    }
    return ok;
}

static bool apply_carefully(struct writer *writer, const struct job *job, size_t count,
                            struct round_step *steps, size_t *culprit, struct error *err)
{
    struct careful_pass pass = {
        .target = writer->target,
        .reader = writer->reader,
        .exceptions = writer->exceptions,
        .queues = writer->context->queues,
        .steps = steps,
    };
    for (size_t i = 0; i < count; i++) {
        if (!begin_source(writer, &job->batch.items[i], err) ||
            !conflict_apply(&pass, &job->batch.items[i], err)) {
            *culprit = i;
            return false;
        }
    }
    /* Before the commit: a crash between the two repeats the rows, which is harmless, whereas the
     * other order could lose them. */
    return exception_buffer_flush(writer->exceptions, err) &&
           CRASH_POINT("apply.exceptions_recorded");
}

static bool has_head(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->items[i].head_count > 0) {
            return true;
        }
    }
    return false;
}

static bool begin_round(struct writer *writer, struct error *err)
{
    const struct agent_context *context = writer->context;
    return target_begin_round(writer->target, context->claims, context->queue_count, err);
}

/* A barrier that is skipped counts too; one that the first load has covered does not. */
static bool begin_barrier(struct writer *writer, lsn_t lsn, struct error *err)
{
    return lsn <= table_copies_schema_lsn(&writer->context->copies) ||
           target_begin_barrier(writer->target, lsn, err);
}

/* Leaves the transaction open for the tail, unless there is nothing to write. */
static bool write_head(struct writer *writer, struct job *job)
{
    struct error *err = &job->error;
    bool ok = !has_head(&job->batch) || (begin_round(writer, err) &&
                                         change_reader_visit_head(writer->reader, &job->batch,
                                                                  apply_run, writer->target, err) &&
                                         target_flush(writer->target, err));
    if (!ok) {
        target_rollback(writer->target);
    }
    job->head_us = clock_monotonic_us();
    return ok;
}

/* One target transaction for the first `count` items. With `culprit` it goes a change at a time,
 * and names there the item that failed, if one did. */
static bool attempt(struct writer *writer, struct job *job, size_t count, size_t *culprit,
                    struct error *err)
{
    const struct agent_context *context = writer->context;
    struct round_step *steps = mem_zeroed(context->queue_count, sizeof *steps);
    for (size_t i = 0; i < context->queue_count; i++) {
        batch_progress(&job->batch, count, i, &steps[i].progress);
        steps[i].follows = job->batch.in_order ? job->batch.after : LSN_NONE;
    }
    exception_buffer_discard(writer->exceptions);
    lsn_t barrier = batch_carried_barrier(&job->batch, count);
    bool ok = (has_head(&job->batch) || begin_round(writer, err)) &&
              begin_barrier(writer, barrier, err) &&
              (culprit != NULL ? apply_carefully(writer, job, count, steps, culprit, err)
                               : apply_items(writer, job->batch.items, count, err)) &&
              CRASH_POINT("apply.rows_written") &&
              (barrier == LSN_NONE || CRASH_POINT("barrier.replayed")) &&
              /* Rows and progress commit together, so no crash can part them. */
              target_commit_round(writer->target, steps, err);
    if (ok) {
        CRASH_POINT("apply.committed");
        (void)(barrier == LSN_NONE || CRASH_POINT("barrier.committed"));
        job->committed = count;
        job->commit_us = clock_monotonic_us();
    } else {
        if (writer->is_receiver) {
            job->delivery = target_delivery_failure(writer->target);
        }
        target_rollback(writer->target);
    }
    for (size_t i = 0; i < context->queue_count; i++) {
        progress_free(&steps[i].progress);
    }
    free(steps);
    return ok;
}

/* Commits as many whole transactions as it can. What stops the rest is left in the job's error. */
static bool salvage(struct writer *writer, struct job *job)
{
    job->error = (struct error){0};
    for (size_t count = job->batch.count; count > 0;) {
        struct error err = {0};
        size_t culprit = NOBODY;
        job->attempt_us = clock_monotonic_us();
        if (attempt(writer, job, count, &culprit, &err)) {
            return count == job->batch.count;
        }
        if (job->delivery.is_final) {
            job->culprit = 0;
            job->error = err;
            return false;
        }
        if (!conflict_is_final(&err) || !exception_buffer_flush(writer->exceptions, &err)) {
            job->error = err;
            return false;
        }
        /* A commit that is refused names no transaction, so halve until one is left. */
        size_t first_end = batch_transaction_end(&job->batch, 0);
        if (culprit == NOBODY && count > first_end) {
            job->error = (struct error){0};
            count =
                count / 2 > first_end ? batch_transaction_start(&job->batch, count / 2) : first_end;
        } else {
            job->error = err;
            job->culprit = culprit != NOBODY ? culprit : 0;
            count = batch_transaction_start(&job->batch, job->culprit);
        }
    }
    return false;
}

static bool has_skip(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->items[i].skip) {
            return true;
        }
    }
    return false;
}

static bool apply_batch(struct writer *writer, struct job *job)
{
    if (!has_skip(&job->batch)) {
        if (job->kind == JOB_HEAD ? write_head(writer, job)
                                  : attempt(writer, job, job->batch.count, NULL, &job->error)) {
            return true;
        }
        if (!conflict_is_final(&job->error) || job->delivery.is_final || job->batch.count == 0) {
            return false;
        }
    }
    if (!job->batch.in_order || job->batch.overlaps) {
        job->error.kind = ERROR_NONE;
        job->needs_order = true;
        return false;
    }
    return salvage(writer, job);
}

/* From the claim on, no earlier round that has one of its queues can commit. */
static bool claim(struct writer *writer, struct job *job)
{
    struct agent_context *context = writer->context;
    table_copies_free(&context->copies);
    ordering_basis_clear(context->orderings);
    context->claim_count++;
    for (size_t i = 0; i < context->queue_count; i++) {
        progress_free(&job->progress[i]);
    }
    return target_claim_round(writer->target, context->claims, context->queue_count, job->progress,
                              &job->error) &&
           CRASH_POINT("apply.claimed_target") &&
           failover_record_after_claim(context->control, writer->target, context->publisher.group,
                                       &job->error) &&
           target_read_copies(writer->target, &context->copies, &job->error);
}

/* A backup has our epoch too, so the epoch alone does not show that this is the same target. */
static bool check_same_target(struct writer *writer, struct job *job)
{
    size_t count = writer->context->queue_count;
    const char **names = (const char **)mem_zeroed(count, sizeof *names);
    struct progress *stored = mem_zeroed(count, sizeof *stored);
    for (size_t i = 0; i < count; i++) {
        names[i] = writer->context->queues[i].name;
    }
    bool ok = target_read_each_progress(writer->target, names, count, stored, &job->error);
    for (size_t i = 0; i < count; i++) {
        ok = ok && (progress_covers(&stored[i], &job->progress[i]) ||
                    error_set(&job->error, ERROR_FENCED, "the target has lost commits"));
        progress_free(&stored[i]);
    }
    free(stored);
    free((void *)names);
    return ok;
}

/* A batch has committed by now, and stands whatever becomes of this. */
static void read_standbys(struct writer *writer, struct job *job)
{
    job->reads_standbys =
        job->ok && batch_carried_barrier(&job->batch, job->batch.count) == LSN_NONE;
    struct error err;
    if (job->reads_standbys && !target_read_standbys(writer->target, &job->standbys, &err)) {
        job->reads_standbys = false;
        if (job->kind == JOB_CLAIM || job->kind == JOB_STANDBYS) {
            job->ok = false;
            job->error = err;
        }
    }
}

void writer_run(struct writer *writer, struct job *job)
{
    bool is_new = false;
    writer->target =
        target_connection_get(writer->connection, &job->settings, &is_new, &job->error);
    job->connected = writer->target != NULL;
    if (!job->connected) {
        return;
    }
    /* A barrier may lie between, also one that another applier has applied. */
    if (!is_new && writer->claim_count != writer->context->claim_count) {
        target_rollback(writer->target);
    }
    if (is_new || writer->claim_count != writer->context->claim_count) {
        writer->checked_lsn = LSN_NONE;
    }
    writer->claim_count = writer->context->claim_count;
    if (job->kind == JOB_CLAIM) {
        job->ok = claim(writer, job);
    } else if (is_new && !check_same_target(writer, job)) {
        job->ok = false;
    } else if (job->kind == JOB_DESCRIBE) {
        job->ok = target_ordering(writer->target, job->table, &job->ordering, &job->error);
    } else if (job->kind == JOB_STANDBYS) {
        job->ok = true;
    } else if (job->kind == JOB_ROLLBACK) {
        target_rollback(writer->target);
        job->ok = false;
    } else {
        job->ok = barrier_check(writer->context, writer->target, &job->batch, &job->error) &&
                  move_check(writer->context, writer->target, &job->batch, &writer->checked_lsn,
                             &job->error) &&
                  apply_batch(writer, job);
    }
    if (job->reads_standbys && job->kind != JOB_HEAD) {
        read_standbys(writer, job);
    }
    target_connection_keep(writer->connection, job->kind == JOB_HEAD && job->ok);
    if (job->batch.count > 0) {
        target_connection_note_use(writer->connection);
    }
    /* The operator may repair a stop by putting another database in this one's place. And a
     * statement may leave anything behind in its session. */
    if ((!job->ok && job->error.kind != ERROR_NONE && job->error.kind != ERROR_HELD) ||
        batch_carried_barrier(&job->batch, job->batch.count) != LSN_NONE) {
        target_connection_drop(writer->connection);
    }
}

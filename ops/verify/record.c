/* A repair's rows in `exceptions`. They are written before the target commits, so that no repair
 * goes unrecorded; a crash can leave some that were applied and do not say so. */
#include "ops/verify/state.h"

#include "base/lsn_text.h"
#include "base/text.h"
#include "coordinator/store/exceptions.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/group_update.h"
#include "message/json_write.h"

#define RECORDED_ROWS 1000 /* For each table. */

struct recording {
    struct control *control;
    const char *queue;
    const struct scan *scan;
    struct exception exception;
    struct arena arena;
};

static bool add(struct recording *recording, const char *detail, const char *change,
                struct error *err)
{
    struct exception *exception = &recording->exception;
    exception->change_number++;
    exception->detail = detail;
    exception->change = change;
    bool ok = exceptions_add(recording->control, recording->queue, exception, err);
    arena_reset(&recording->arena);
    return ok;
}

/* The change's `key` is the whole row that the target had, so nothing is overwritten unseen. */
static bool add_row(void *context, const struct spill_difference *difference, struct error *err)
{
    static const enum change_op ops[] = {
        [VERIFY_MISSING] = CHANGE_INSERT,
        [VERIFY_EXTRA] = CHANGE_DELETE,
        [VERIFY_CHANGED] = CHANGE_UPDATE,
    };
    struct recording *recording = context;
    struct change change = {
        .op = ops[difference->kind],
        .table = &recording->scan->source->table,
        .key = difference->kind != VERIFY_MISSING ? difference->found : NULL,
        .row = difference->kind != VERIFY_EXTRA ? difference->given : NULL,
    };
    struct buf json = {0};
    json_write_change(&json, &change);
    struct verify_difference row = compare_describe(recording->scan, difference, &recording->arena);
    struct buf detail = {0};
    buf_add_format(&detail, "%s row %s", verify_kind_name(row.kind), row.key);
    if (row.count > 1) {
        buf_add_format(&detail, ", %" PRId64 " times", row.count);
    }
    bool ok = add(recording, buf_text(&detail), buf_text(&json), err);
    buf_free(&detail);
    buf_free(&json);
    return ok;
}

static bool add_table(struct recording *recording, struct verify *verify, size_t index,
                      struct error *err)
{
    const struct subject *subject = &verify->subjects[index];
    const int64_t *counts = subject->result->counts;
    recording->scan = subject->scan;
    recording->exception.table = subject->result->name;
    const char *summary = arena_format(
        &recording->arena, "in all: %" PRId64 " missing, %" PRId64 " extra, %" PRId64 " changed",
        counts[VERIFY_MISSING], counts[VERIFY_EXTRA], counts[VERIFY_CHANGED]);
    return add(recording, summary, NULL, err) &&
           spill_visit(verify->spill, index, subject->scan, RECORDED_ROWS, add_row, recording, err);
}

/* NULL unless the repair takes the queue past a stop of its own. */
static const struct queue_state *find_stopped(const struct round *round, const char *name)
{
    if (round->consistent == NULL) {
        return NULL;
    }
    const struct queue_state *queue =
        group_state_queue(consistent_snapshot_group(round->consistent), name);
    return queue->stopped && consistent_snapshot_has_passed(round->consistent, queue) ? queue
                                                                                      : NULL;
}

bool verify_record(struct verify *verify, const struct round *round, const char *queue,
                   int64_t *mark, struct error *err)
{
    if (!control_begin(verify->control, verify->group_state->name, SQL_WRITE, err)) {
        return false;
    }
    bool ok = exceptions_last_repair(verify->control, queue, round->lsn, mark, err);
    struct recording recording = {
        .control = verify->control,
        .queue = queue,
        .exception = {.lsn = round->lsn, .change_number = *mark, .reason = EXCEPTION_REPAIRED},
    };
    const struct queue_state *stopped = find_stopped(round, queue);
    if (ok && stopped != NULL) {
        ok =
            add(&recording,
                arena_format(&recording.arena, "the repair moved the queue past its stop at LSN %s",
                             lsn_text(stopped->stopped_lsn).text),
                NULL, err);
    }
    for (size_t i = 0; ok && i < verify->subject_count; i++) {
        const struct verify_table *table = verify->subjects[i].result;
        if (table->listed_count > 0 && text_equal(table->queue, queue)) {
            ok = add_table(&recording, verify, i, err);
        }
    }
    arena_free(&recording.arena);
    return control_finish(verify->control, ok, false, err);
}

/* A stopped applier has given up its claim, so it reads its new progress before it goes on. */
bool verify_confirm(struct verify *verify, const struct round *round, const char *queue,
                    int64_t mark, struct error *err)
{
    struct control *control = verify->control;
    const char *group = verify->group_state->name;
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    int64_t generation = 0;
    bool stopped = find_stopped(round, queue) != NULL;
    bool ok = exceptions_confirm_repairs(control, queue, round->lsn, mark, err) &&
              (!stopped || (group_update_clear_stop(control, queue, err) &&
                            generation_raise(control, group, &generation, err)));
    return control_finish(control, ok, stopped, err);
}

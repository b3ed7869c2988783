/* The first round's differences are stale, since the group has moved on. So a repair takes a second
 * round, and keeps the group held at its LSN while it compares the suspect tables again and repairs
 * them: every earlier change is then in the rows it writes, and every later one comes after them.
 *
 * A stopped queue cannot reach that LSN by applying. It is brought there by making all its tables
 * equal to the source's, in the transaction that moves its progress. */
#include "ops/verify/state.h"

#include "base/text.h"
#include "coordinator/stores.h"

static bool needs_repair(const struct subject *subject)
{
    return subject->awaits_queue || verify_difference_count(subject->result) > 0;
}

static bool is_of(const struct subject *subject, const struct queue_state *queue)
{
    return text_equal(subject->result->queue, queue->name);
}

/* A table that went to another queue would be repaired outside that queue's fence. */
static bool check_routing(const struct verify *verify, const struct round *round, struct error *err)
{
    const struct group_state *group = consistent_snapshot_group(round->consistent);
    bool same = group->phase == GROUP_OPEN &&
                group->queue_count == verify->group_state->queue_count &&
                group->load_requests == verify->group_state->load_requests &&
                text_equal(group->target, verify->group_state->target);
    for (size_t i = 0; same && i < group->queue_count; i++) {
        same = text_equal(group->queues[i].name, verify->group_state->queues[i].name);
    }
    for (size_t i = 0; same && i < verify->subject_count; i++) {
        const struct subject *subject = &verify->subjects[i];
        const struct queue_state *queue = source_state_queue_of(group, subject->result->name);
        same = queue != NULL && is_of(subject, queue);
    }
    if (!same) {
        error_record(err, ERROR_FAILED, "group %s was changed or failed over while it was compared",
                     group->name);
        return error_hint(err, "run verify again");
    }
    return true;
}

static void choose_due(struct verify *verify, const struct round *round)
{
    for (size_t i = 0; i < verify->subject_count; i++) {
        struct subject *subject = &verify->subjects[i];
        subject->is_due = needs_repair(subject) || (subject->result->problem == NULL &&
                                                    round_stopped_queue(round, subject) != NULL);
    }
}

/* Why the stopped queue cannot be brought to the LSN; NULL if it can. */
static const char *find_hindrance(struct verify *verify, const struct queue_state *queue,
                                  size_t queue_index)
{
    if (!verify->is_whole[queue_index]) {
        return "its tables can only be repaired together: leave out --tables";
    }
    for (size_t i = 0; i < verify->subject_count; i++) {
        const struct subject *subject = &verify->subjects[i];
        if (is_of(subject, queue) && subject->result->problem != NULL) {
            return arena_format(&verify->arena, "fix table %s, then repair again",
                                subject->result->name);
        }
    }
    return NULL;
}

static bool repair_queue(struct verify *verify, const struct round *round, size_t queue_index,
                         const struct progress *compared, struct error *err)
{
    const struct queue_state *queue =
        &consistent_snapshot_group(round->consistent)->queues[queue_index];
    bool stopped = consistent_snapshot_has_passed(round->consistent, queue);
    const char *hindrance = stopped ? find_hindrance(verify, queue, queue_index) : NULL;
    bool has_work = false;
    for (size_t i = 0; i < verify->subject_count; i++) {
        struct subject *subject = &verify->subjects[i];
        struct verify_table *result = subject->result;
        if (!subject->is_due || !is_of(subject, queue)) {
            continue;
        }
        if (hindrance != NULL) {
            /* Its differences may be no more than lag. */
            *result = (struct verify_table){.name = result->name, .queue = result->queue};
            verify_set_problem(verify, subject,
                               arena_format(&verify->arena, "queue %s is stopped", queue->name),
                               hindrance);
        }
        has_work = has_work || (subject->is_due && (stopped || result->listed_count > 0));
    }
    if (!has_work) {
        return true;
    }
    int64_t mark = 0;
    if (!verify_record(verify, round, queue, &mark, err) ||
        !verify_write_repairs(verify, round, queue, compared, err) ||
        !verify_confirm(verify, round, queue, mark, err)) {
        return error_wrap(err, "repairing queue %s", queue->name);
    }
    struct verify_report *report = verify->report;
    report->repair_lsn = round->lsn;
    if (stopped) {
        report->resumed[report->resumed_count++] = arena_strdup(&report->arena, queue->name);
    }
    return true;
}

/* The view is ended first, since its locks would keep a repair from altering a table. */
static bool repair_queues(struct verify *verify, const struct round *round, struct error *err)
{
    size_t count = verify->group_state->queue_count;
    struct target *view = consistent_snapshot_target(round->consistent);
    struct progress *compared = arena_alloc(&verify->arena, count, sizeof *compared);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = target_read_progress(view, verify->group_state->queues[i].name, &compared[i], err);
    }
    target_rollback(view);
    for (size_t i = 0; i < count; i++) {
        ok = ok && repair_queue(verify, round, i, &compared[i], err);
        progress_free(&compared[i]);
    }
    return ok;
}

/* The repaired tables are read once more, in a view that is opened before the group goes on. A
 * table that is equal keeps the list of what was repaired; any other shows what still differs. */
static bool check_repaired(struct verify *verify, const struct round *round, struct error *err)
{
    struct verify_table *repaired =
        arena_alloc(&verify->arena, verify->subject_count, sizeof *repaired);
    for (size_t i = 0; i < verify->subject_count; i++) {
        repaired[i] = *verify->subjects[i].result;
        verify->subjects[i].is_due = repaired[i].listed_count > 0;
    }
    const struct group_state *group = consistent_snapshot_group(round->consistent);
    struct target *view =
        stores_open_target(verify->control, group, true, verify->options->timeout_ms, err);
    bool ok = view != NULL && target_view_begin(view, &group->routes, err);
    consistent_snapshot_release(round->consistent);
    ok = ok && round_compare(verify, round, view, false, err);
    for (size_t i = 0; ok && i < verify->subject_count; i++) {
        struct subject *subject = &verify->subjects[i];
        if (subject->is_due && verify_table_is_equal(subject->result)) {
            *subject->result = repaired[i];
            subject->result->repaired = true;
        } else if (subject->is_due) {
            verify_set_problem(verify, subject, "it still differs after the repair",
                               "look for a trigger, a rule or another writer at the target");
        }
    }
    target_free(view);
    return ok;
}

static bool repair_in(struct verify *verify, struct round *round, struct error *err)
{
    if (!round_open(verify, round, err) || !check_routing(verify, round, err)) {
        return false;
    }
    choose_due(verify, round);
    return round_compare(verify, round, consistent_snapshot_target(round->consistent), true, err) &&
           repair_queues(verify, round, err) && check_repaired(verify, round, err);
}

bool verify_repair(struct verify *verify, struct error *err)
{
    bool has_work = false;
    for (size_t i = 0; i < verify->subject_count; i++) {
        has_work = has_work || needs_repair(&verify->subjects[i]);
    }
    if (!has_work) {
        return true;
    }
    verify->report->resumed = (const char **)arena_alloc(
        &verify->report->arena, verify->group_state->queue_count, sizeof(char *));
    /* A load does not wait for a hold, and would copy a table at a later LSN. */
    struct control_lock *loader = control_lock(
        verify->control, ROLE_LOADER, verify->group_state->name, verify->options->timeout_ms, err);
    struct round round = {0};
    bool ok = loader != NULL && repair_in(verify, &round, err);
    round_close(&round);
    control_unlock(loader);
    return ok;
}

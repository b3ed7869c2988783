/* The first round's differences are stale, since the group has moved on. So a repair takes a second
 * round, and keeps the group held at its LSN while it compares the suspect tables again and repairs
 * them: every earlier change is then in the rows it writes, and every later one comes after them.
 *
 * A stopped queue cannot reach that LSN by applying. It is brought there by making all its tables
 * equal to the source's, in the transaction that moves its progress. So are the queues that share
 * its rounds, in the same transaction. */
#include "ops/verify/state.h"

#include "base/text.h"
#include "coordinator/rules/rounds.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"

static bool needs_repair(const struct subject *subject)
{
    return subject->awaits_queue || verify_difference_count(subject->result) > 0;
}

static void choose_due(struct verify *verify, const struct round *round)
{
    for (size_t i = 0; i < verify->subject_count; i++) {
        struct subject *subject = &verify->subjects[i];
        subject->is_due = needs_repair(subject) || (subject->result->problem == NULL &&
                                                    round_stopped_queue(round, subject) != NULL);
    }
}

/* Why the queue cannot be brought to the LSN with those that share its rounds; NULL if it can. */
static const char *find_hindrance(struct verify *verify, const struct group_state *group,
                                  const struct queue_state *queue)
{
    if (!verify->is_whole[queue - group->queues]) {
        return "its tables can only be repaired together: leave out --tables";
    }
    for (size_t i = 0; i < verify->subject_count; i++) {
        const struct verify_table *table = verify->subjects[i].result;
        if (table->problem != NULL &&
            rounds_are_shared(group, queue, group_state_queue(group, table->queue))) {
            return arena_format(&verify->arena, "fix table %s, then repair again", table->name);
        }
    }
    return NULL;
}

/* Whether anything is to be written for the queue. */
static bool settle_queue(struct verify *verify, const struct queue_state *queue, bool is_passed,
                         const char *hindrance)
{
    bool has_work = is_passed && hindrance == NULL;
    for (size_t i = 0; i < verify->subject_count; i++) {
        struct subject *subject = &verify->subjects[i];
        struct verify_table *result = subject->result;
        if (!subject->is_due || !text_equal(result->queue, queue->name)) {
            continue;
        }
        if (hindrance != NULL) {
            /* Its differences may be no more than lag. */
            *result = (struct verify_table){.name = result->name, .queue = result->queue};
            verify_set_problem(verify, subject,
                               arena_format(&verify->arena, "queue %s is stopped", queue->name),
                               hindrance);
        }
        has_work = has_work || result->listed_count > 0;
    }
    return has_work;
}

/* Takes the queue's epoch, which fences its applier. A failover or an applier that claims it later
 * fences us in turn. The progress shows that the rows are still those that `view` has compared. */
static bool claim(struct verify *verify, struct target *view, struct target *target, bool is_passed,
                  struct round_queue *queue, struct error *err)
{
    struct progress compared = {0};
    struct progress now = {0};
    struct control_lock *lock = phase_exclude_failover(verify->control, verify->group_state->name,
                                                       verify->options->timeout_ms, err);
    bool ok = lock != NULL && target_read_progress(view, queue->name, &compared, err) &&
              target_claim(target, queue->name, &queue->epoch, &now, err);
    control_unlock(lock);
    if (ok && (now.highest_lsn != compared.highest_lsn ||
               (is_passed && !progress_covers(&compared, &now)))) {
        error_record(err, ERROR_FENCED, "queue %s has applied more since it was compared",
                     queue->name);
        ok = error_hint(err, "run verify --repair again");
    }
    progress_free(&compared);
    progress_free(&now);
    return ok;
}

static void report_repair(struct verify *verify, const struct round *round,
                          const struct round_queue *claims, size_t count)
{
    struct verify_report *report = verify->report;
    report->repair_lsn = round->lsn;
    for (size_t i = 0; i < count; i++) {
        const struct queue_state *queue =
            group_state_queue(consistent_snapshot_group(round->consistent), claims[i].name);
        if (queue->stopped && consistent_snapshot_has_passed(round->consistent, queue)) {
            report->resumed[report->resumed_count++] = arena_strdup(&report->arena, queue->name);
        }
    }
}

/* The view is ended before the writing, since its locks would keep a repair from altering a table.
 */
static bool repair_queues(struct verify *verify, const struct round *round, struct error *err)
{
    const struct group_state *group = consistent_snapshot_group(round->consistent);
    struct target *view = consistent_snapshot_target(round->consistent);
    struct round_queue *claims = arena_alloc(&verify->arena, group->queue_count, sizeof *claims);
    const char **hindrances =
        (const char **)arena_alloc(&verify->arena, group->queue_count, sizeof *hindrances);
    for (size_t i = 0; i < group->queue_count; i++) {
        if (consistent_snapshot_has_passed(round->consistent, &group->queues[i])) {
            hindrances[i] = find_hindrance(verify, group, &group->queues[i]);
        }
    }
    struct target *target =
        stores_open_target(verify->control, group, false, verify->options->timeout_ms, err);
    size_t count = 0;
    bool ok = target != NULL;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        bool is_passed = consistent_snapshot_has_passed(round->consistent, queue);
        if (settle_queue(verify, queue, is_passed, hindrances[i])) {
            claims[count].name = queue->name;
            ok = claim(verify, view, target, is_passed, &claims[count++], err);
        }
    }
    target_rollback(view);
    ok = ok && (count == 0 || verify_write_repairs(verify, round, target, claims, count, err));
    if (ok && count > 0) {
        report_repair(verify, round, claims, count);
    }
    target_free(target);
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
    if (!round_open(verify, round, err) || !verify_check_unchanged(verify, err)) {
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

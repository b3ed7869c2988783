/* Finds out whether a group has a gap: changes that its target lacks, and that neither its queues
 * nor its slots can still bring. Nothing is changed. */
#include "ops/verify/state.h"

#include "base/lsn_text.h"
#include "coordinator/rules/applied.h"
#include "coordinator/stores.h"
#include "coordinator/verdict_facts.h"
#include "ops/common/target_progress.h"
#include "targets/copies.h"

#include <string.h>

/* Each of the checks fails with ERROR_INCONSISTENT if it finds one. */

/* Some gaps show only in reading the log. A capture that has met one advises a repair. */
static bool check_captures(struct verify *verify, const struct source_state *state,
                           struct error *err)
{
    const char *advice = arena_format(&verify->arena, "verify %s --repair", verify->options->group);
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct source_state_slot *slot = &state->slots[i];
        if (slot->stopped && slot->last_hint != NULL && strstr(slot->last_hint, advice) != NULL) {
            return error_set(err, ERROR_INCONSISTENT, "%s", slot->last_error);
        }
    }
    return true;
}

/* The queue is read before the databases, which only move on. Raises *highest to its end, which
 * one that is on another host has published, and *reached to the target's progress. */
static bool check_queue(struct verify *verify, struct target *target,
                        const struct queue_state *queue, lsn_t *highest, lsn_t *reached,
                        struct error *err)
{
    struct queue_info info;
    struct error unread;
    if (!stores_queue_info(verify->control, verify->group_state, queue, verify->options->timeout_ms,
                           &info, &unread)) {
        info = (struct queue_info){.complete_lsn = queue->max_cmt_lsn};
    }
    *highest = lsn_max(*highest, info.complete_lsn);
    struct progress progress = {0};
    bool ok = target_read_progress(target, queue->name, &progress, err) &&
              (!applied_is_lost(queue, &progress, info.deleted_lsn) ||
               error_set(err, ERROR_INCONSISTENT,
                         "the target was replaced or restored: it lacks transactions that queue %s "
                         "has deleted",
                         queue->name));
    *reached = lsn_max(*reached, progress_top(&progress));
    progress_free(&progress);
    return ok;
}

static bool check_not_rewound(struct verify *verify, lsn_t highest, lsn_t reached,
                              struct error *err)
{
    lsn_t now = LSN_NONE;
    return source_current_lsn(verify->source, &now, err) &&
           (now >= highest ||
            error_set(err, ERROR_INCONSISTENT,
                      "the source was restored: it is at LSN %s, below LSN %s that its queues hold",
                      lsn_text(now).text, lsn_text(highest).text)) &&
           (now >= reached ||
            error_set(err, ERROR_INCONSISTENT,
                      "the target is of another history: it is at LSN %s, and the source at LSN %s",
                      lsn_text(reached).text, lsn_text(now).text));
}

static bool check_positions(struct verify *verify, const struct source_state *state,
                            struct error *err)
{
    const struct group_state *group = verify->group_state;
    if (target_progress_target_is_absent(verify->control, group)) {
        return error_set(err, ERROR_INCONSISTENT, "the target's file is missing");
    }
    struct table_copies copies = {0};
    struct target *target =
        stores_open_target(verify->control, group, true, verify->options->timeout_ms, err);
    lsn_t highest = LSN_NONE;
    bool ok = target != NULL && target_read_copies(target, &copies, err);
    lsn_t reached = table_copies_schema_lsn(&copies);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        ok = check_queue(verify, target, &group->queues[i], &highest, &reached, err);
    }
    const char *lost = ok ? verdict_facts_lost_copy(group, state, &copies) : NULL;
    if (lost != NULL) {
        ok = error_set(err, ERROR_INCONSISTENT,
                       "the target was replaced or restored: it lacks the copy of table %s", lost);
    }
    table_copies_free(&copies);
    target_free(target);
    return ok && check_not_rewound(verify, highest, reached, err);
}

static bool check_following(struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    struct source_state state = {0};
    bool ok = source_setup_check_identity(verify->source, group, err) &&
              source_setup_check_slots(verify->control, verify->source, group->name, err) &&
              source_state_read(verify->control, group->name, &state, err) &&
              check_captures(verify, &state, err) && check_positions(verify, &state, err);
    source_state_free(&state);
    return ok;
}

/* For a group that is not set up at its source, as after an import that found no slot. */
static bool check_nothing_applied(struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        struct progress progress = {0};
        ok = target_progress_read(verify->control, group, &group->queues[i],
                                  verify->options->timeout_ms, &progress, err) &&
             (progress.watermark <= group->queues[i].start_lsn ||
              error_set(err, ERROR_INCONSISTENT,
                        "the source has no slot that goes on from what the target has applied"));
        progress_free(&progress);
    }
    return ok;
}

bool verify_find_gap(struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    if (group->mending) {
        verify->report->gap = "an earlier repair of a gap has not finished";
        return true;
    }
    bool is_set_up = group->source_identity != NULL;
    if (group->phase != GROUP_OPEN || group->loaded_once != is_set_up) {
        return true;
    }
    bool ok = is_set_up ? check_following(verify, err) : check_nothing_applied(verify, err);
    if (!ok && err->kind == ERROR_INCONSISTENT) {
        verify->report->gap = arena_strdup(&verify->report->arena, err->message);
    }
    return ok || verify->report->gap != NULL;
}

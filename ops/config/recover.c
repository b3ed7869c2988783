/* A token is taken from the file only where the queues that it fed are there too. Otherwise a file
 * imported for a second standby would take over the first one's slot. */
#include "ops/config/recover.h"

#include "base/mem.h"
#include "capture/source_setup.h"
#include "coordinator/rules/recorded_group.h"
#include "coordinator/rules/repair_hint.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/moves.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/registry.h"
#include "ops/common/location_check.h"
#include "queue/queue.h"
#include "targets/copies.h"
#include "targets/record.h"

#include <stdlib.h>

enum {
    TIMEOUT_MS = 10000
};

struct remains {
    struct control *control;
    const struct group_state *group_state;
    const char *folder;
    const char *token;

    const char *lost_queue;
    bool has_stores;
    bool was_fed;
    bool is_closed;

    struct target *target; /* NULL if it does not exist. */
    struct table_copies copies;
    lsn_t lowest_watermark;
    lsn_t highest_lsn;
    bool is_partial;
    bool has_applied; /* So the first load had ended. */

    struct source *source;
};

static bool read_store(struct remains *remains, const struct queue_state *queue, struct error *err)
{
    struct url url = {0};
    if (!url_resolve(queue->store, remains->folder, &url, err)) {
        return false;
    }
    bool ok = true;
    if (location_is_absent(&url)) {
        remains->lost_queue = queue->name;
    } else {
        struct queue_info info = {0};
        struct queue *store =
            queue_open(&url, remains->group_state->name, queue->name, TIMEOUT_MS, err);
        ok = store != NULL && queue_info(store, &info, err);
        remains->has_stores = true;
        remains->was_fed |= info.next_sequence > 1;
        remains->is_closed |= info.closed;
        queue_free(store);
    }
    url_free(&url);
    return ok || error_wrap(err, "queue %s", queue->name);
}

static bool read_target(struct remains *remains, struct error *err)
{
    const struct group_state *group = remains->group_state;
    const struct target_options options = {group->name, true, .lock_timeout_ms = TIMEOUT_MS};
    struct url url = {0};
    bool ok = url_resolve(group->target, remains->folder, &url, err);
    if (ok && !location_is_absent(&url)) {
        url_set_state_dir(&url, control_url(remains->control), remains->folder);
        remains->target = target_open(&url, &options, err);
        ok = remains->target != NULL && target_read_copies(remains->target, &remains->copies, err);
    }
    url_free(&url);
    for (size_t i = 0; ok && remains->target != NULL && i < group->queue_count; i++) {
        struct progress progress = {0};
        ok = target_read_progress(remains->target, group->queues[i].name, &progress, err);
        remains->lowest_watermark =
            i == 0 ? progress.watermark : lsn_min(remains->lowest_watermark, progress.watermark);
        remains->highest_lsn = lsn_max(remains->highest_lsn, progress.highest_lsn);
        remains->has_applied |= progress.watermark != LSN_NONE;
        progress_free(&progress);
    }
    return ok;
}

/* A table with no copy on record was taken on trust if the group has applied since, unless a load
 * had begun with it. */
static bool adopt_table(struct remains *remains, const char *name, lsn_t *covered_lsn,
                        struct error *err)
{
    const struct table_copy *copy = table_copies_find(&remains->copies, name);
    struct source_state_table table = {.name = name, .loaded = copy != NULL};
    if (copy == NULL && remains->has_applied) {
        bool awaited = false;
        if (!target_awaits_copy(remains->target, name, &awaited, err)) {
            return false;
        }
        table.loaded = !awaited;
    }
    if (table.loaded) {
        *covered_lsn = lsn_min(*covered_lsn, copy != NULL ? copy->lsn : LSN_NONE);
    }
    struct source_finding finding = {.table = name};
    struct source_audit audit = {.findings = &finding, .count = 1};
    bool ok = source_audit(remains->source, &audit, err);
    table.fingerprint = finding.current;
    ok = ok && source_state_put_table(remains->control, remains->group_state->name, &table, err);
    arena_free(&audit.arena);
    return ok;
}

/* The copies cover the log up to *covered_lsn, so the queues need not. */
static bool adopt_tables(struct remains *remains, lsn_t *covered_lsn, struct error *err)
{
    struct sql_rows *tracked = source_list_tracked(remains->source, err);
    bool ok = tracked != NULL;
    *covered_lsn = LSN_MAX;
    while (ok && sql_rows_next(tracked)) {
        ok = adopt_table(remains, sql_rows_text(tracked, 0), covered_lsn, err);
    }
    sql_rows_free(tracked);
    return ok;
}

static bool adopt_slots(struct remains *remains, bool *found, struct error *err)
{
    const struct group_state *group = remains->group_state;
    lsn_t covered_lsn = LSN_NONE;
    for (size_t i = 0; i <= group->queue_count; i++) {
        const char *name = i < group->queue_count ? group->queues[i].name : group->name;
        struct source_slot slot;
        if (!source_read_slot(remains->source, name, &slot, err) ||
            (slot.exists && !*found && !adopt_tables(remains, &covered_lsn, err)) ||
            (slot.exists &&
             !source_state_put_slot(remains->control, group->name, name, true,
                                    lsn_min(slot.confirmed_lsn, covered_lsn), err))) {
            return false;
        }
        *found |= slot.exists;
    }
    return true;
}

static bool adopt_source(struct remains *remains, bool *found, struct error *err)
{
    const struct group_state *group = remains->group_state;
    /* The queues' last transaction is all the position that such a source needs. */
    if (source_state_only_streams(remains->control, group)) {
        *found = remains->was_fed;
        return source_state_resume(remains->control, group->name, true, err);
    }
    const struct source_options options = {group->name, remains->token, .timeout_ms = TIMEOUT_MS};
    struct url url = {0};
    if (url_resolve(group->source, remains->folder, &url, err)) {
        remains->source = source_open(&url, &options, err);
        url_free(&url);
    }
    if (remains->source == NULL) {
        return error_hint(err, "if the source is gone for good, import the group with "
                               "\"source\": null, and fail over");
    }
    char *identity = NULL;
    char *untracked = NULL;
    bool ok =
        adopt_slots(remains, found, err) &&
        (!*found ||
         (source_identify(remains->source, &identity, err) &&
          source_state_put_identity(remains->control, group->name, identity, err) &&
          source_setup_find_untracked(remains->control, remains->source, group, &untracked, err) &&
          source_state_resume(remains->control, group->name, untracked != NULL, err)));
    free(untracked);
    free(identity);
    return ok;
}

static bool refuse_gap(const struct remains *remains, struct error *err)
{
    if (remains->lost_queue != NULL) {
        error_record(err, ERROR_INCONSISTENT, "its queues survive, except the store of queue %s",
                     remains->lost_queue);
        return error_hint(err, "put that store back; or import the file without that queue, and "
                               "then again with it, after which its tables need a load");
    }
    error_record(err, ERROR_INCONSISTENT, "its queues survive, but %s",
                 remains->token != NULL ? "the source has no slot under this source_token"
                                        : "the file has no source_token to find their slot by");
    const struct group_state *group = remains->group_state;
    error_record_hint(err,
                      "import the group's latest export; or import it with \"source\": null, "
                      "set the source with modify, and run: lockstep verify %s --repair",
                      group->name);
    repair_hint_fit(group, err->hint, sizeof err->hint);
    return false;
}

/* Its source is no longer needed, and may well be gone. Nothing new may be applied to a target that
 * is in use, so the point is where the target stands. */
static bool keep_closed(struct remains *remains, struct error *err)
{
    return phase_restore_point(remains->control, remains->group_state->name,
                               lsn_max(remains->lowest_watermark, remains->highest_lsn), err) &&
           source_state_trust(remains->control, remains->group_state->name, err);
}

/* What such a queue still held is lost, and a glob could hide that by claiming its tables. */
static bool note_omitted_queues(struct remains *remains, struct error *err)
{
    if (!remains->has_applied) {
        return true;
    }
    struct sql_rows *queues = target_list_queues(remains->target, err);
    bool ok = queues != NULL;
    while (ok && sql_rows_next(queues)) {
        if (group_state_queue(remains->group_state, sql_rows_text(queues, 0)) == NULL) {
            char *reason = mem_format("it was restored from a file that lacks its queue %s",
                                      sql_rows_text(queues, 0));
            ok = group_update_diverged(remains->control, remains->group_state->name, reason, err);
            remains->is_partial = true;
            free(reason);
        }
    }
    sql_rows_free(queues);
    return ok;
}

/* Its divergence and its moves. The first applier would wipe them from the target's record too. */
static bool adopt_record(struct remains *remains, struct error *err)
{
    const char *group = remains->group_state->name;
    struct target_record record = {0};
    bool ok = remains->target == NULL || target_read_record(remains->target, &record, err);
    const char *reason = recorded_group_from_facts(group, &record.facts).state.diverged;
    ok = ok && (reason == NULL || group_update_diverged(remains->control, group, reason, err));
    for (size_t i = 0; ok && i < record.facts.count; i++) {
        const struct fact *fact = &record.facts.items[i];
        lsn_t lsn = recorded_group_move(fact);
        ok = lsn == LSN_NONE || group_state_queue(remains->group_state, fact->parent) == NULL ||
             moves_add(remains->control, fact->parent, lsn, err);
    }
    facts_free(&record.facts);
    return ok;
}

static bool recover(struct remains *remains, enum recovery *recovery, struct error *err)
{
    const struct group_state *group = remains->group_state;
    bool has_slot = false;
    if (!remains->was_fed && !remains->is_closed &&
        (!remains->has_stores || group->source == NULL || remains->token == NULL)) {
        return true;
    }
    if (!read_target(remains, err) || !note_omitted_queues(remains, err) ||
        !adopt_record(remains, err) ||
        (remains->token != NULL &&
         !registry_set_token(remains->control, group->name, remains->token, err))) {
        return false;
    }
    if (remains->is_closed) {
        *recovery = RECOVERY_FAILED_OVER;
        return keep_closed(remains, err);
    }
    if (group->source != NULL && remains->token != NULL && !adopt_source(remains, &has_slot, err)) {
        return false;
    }
    if (!remains->was_fed && !has_slot) {
        return true;
    }
    *recovery = remains->is_partial ? RECOVERY_PARTIAL : RECOVERY_OPEN;
    return (remains->lost_queue == NULL && (has_slot || group->source == NULL)) ||
           refuse_gap(remains, err);
}

bool recover_group(struct control *control, const struct group_state *group, const char *folder,
                   const char *token, enum recovery *recovery, struct error *err)
{
    struct remains remains = {control, group, folder, .token = token};
    *recovery = RECOVERY_NONE;
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        ok = read_store(&remains, &group->queues[i], err);
    }
    ok = ok && recover(&remains, recovery, err);
    source_free(remains.source);
    table_copies_free(&remains.copies);
    target_free(remains.target);
    return ok;
}

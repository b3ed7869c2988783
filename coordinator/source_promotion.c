#include "coordinator/source_promotion.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/rules/fork.h"
#include "coordinator/store/events.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/source_state.h"
#include "coordinator/stores.h"
#include "targets/copies.h"

#include <stdlib.h>

/* A capture stores an error only once it has flushed, and clears it before it feeds again. */
static bool may_be_feeding(struct control *control, const struct group_state *group,
                           const struct source_state_slot *slot, bool *is_feeding,
                           struct error *err)
{
    bool is_group = text_equal(slot->name, group->name);
    bool ok = true;
    for (size_t i = 0; ok && !*is_feeding && i < group->queue_count; i++) {
        const char *queue = group->queues[i].name;
        ok = !slot->made || slot->last_error != NULL ||
             !(is_group || text_equal(queue, slot->name)) ||
             control_is_locked(control, ROLE_PRODUCER, queue, is_feeding, err);
    }
    return ok;
}

/* A capture that asks has the locks that the group's slot would otherwise answer for. */
static bool find_busy(struct control *control, const struct group_state *group,
                      const struct source_state *state, const char *capture, bool *is_busy,
                      struct error *err)
{
    bool ok = capture == NULL || control_is_locked(control, ROLE_LOADER, group->name, is_busy, err);
    for (size_t i = 0; ok && i < state->slot_count; i++) {
        const char *name = state->slots[i].name;
        bool is_own =
            capture != NULL && (text_equal(capture, group->name) || text_equal(name, capture) ||
                                text_equal(name, group->name));
        ok = is_own || may_be_feeding(control, group, &state->slots[i], is_busy, err);
    }
    return ok;
}

static bool read_queues(struct control *control, const struct group_state *group, lsn_t *lsns,
                        struct error *err)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        struct queue_info info;
        if (stores_queue_info(control, group, queue, (int)queue->settings.lock_timeout_ms, &info,
                              err)) {
            lsns[i] = info.complete_lsn;
        } else if (stores_is_elsewhere(control, queue)) {
            lsns[i] = queue->max_cmt_lsn;
        } else {
            return false;
        }
    }
    return true;
}

static bool read_copies(struct control *control, const struct group_state *group,
                        const struct source_state *state, lsn_t *lsn, struct error *err)
{
    for (size_t i = 0; i < state->slot_count; i++) {
        *lsn = lsn_max(*lsn, state->slots[i].floor_lsn);
    }
    struct url url = {0};
    bool ok = control_resolve(control, group->target, &url, err);
    bool has_copies = ok && !url_is_missing_file(&url);
    url_free(&url);
    if (!has_copies) {
        return ok;
    }
    struct table_copies copies = {0};
    struct target *target =
        stores_open_target_briefly(control, group, (int)group->settings.lock_timeout_ms, err);
    ok = target != NULL && target_read_copies(target, &copies, err);
    for (size_t i = 0; i < copies.count; i++) {
        if (copies.items[i].lsn != COPY_PENDING) {
            *lsn = lsn_max(*lsn, copies.items[i].lsn);
        }
    }
    table_copies_free(&copies);
    target_free(target);
    return ok;
}

/* The positions are read after the others are found idle, so none of them can still rise. */
static bool judge(struct control *control, const struct group_state *group,
                  const struct source_promotion *promotion, struct error *err)
{
    struct source_state state = {0};
    lsn_t *lsns = mem_zeroed(group->queue_count + 1, sizeof *lsns);
    struct fork_facts facts = {.queue_lsns = lsns};
    bool is_busy = false;
    bool ok = source_state_read(control, group->name, &state, err) &&
              find_busy(control, group, &state, promotion->capture, &is_busy, err) &&
              read_queues(control, group, lsns, err) &&
              read_copies(control, group, &state, &facts.copy_lsn, err) &&
              fork_check(group, &facts, promotion->fork_lsn, err);
    free(lsns);
    source_state_free(&state);
    return ok && (!is_busy || error_set(err, ERROR_UNAVAILABLE,
                                        "the source was promoted, and a load or another capture "
                                        "may still be reading its old timeline"));
}

bool source_promotion_accept(struct control *control, const struct source_promotion *promotion,
                             struct error *err)
{
    const char *name = promotion->group;
    struct group_state *group = group_state_load(control, name, err);
    bool ok = group != NULL && judge(control, group, promotion, err) &&
              control_begin(control, name, SQL_WRITE, err);
    group_state_free(group);
    if (!ok) {
        return false;
    }
    ok = source_state_put_identity(control, name, promotion->identity, err) &&
         event_add(control, &(struct event){.name = name, .kind = "promotion"}, err,
                   "the source is now %s, which forked at LSN %s", promotion->identity,
                   lsn_text(promotion->fork_lsn).text);
    return generation_announce(control, name, ok, NULL, err);
}

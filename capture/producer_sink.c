/* Takes the input's changes and commits to the router. */
#include "capture/producer_state.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/mem.h"
#include "coordinator/rules/ignored_columns.h"

#include <stdlib.h>

#define HEARD_GAP_MS 500

static bool begin_transaction(struct producer *producer, struct error *err)
{
    if (router_in_transaction(producer->router)) {
        return true;
    }
    bool ok = producer_await_turn(producer, true, err);
    column_filter_begin(&producer->columns,
                        ignored_columns_after(producer->group_state, producer->fed_lsn));
    return ok;
}

static bool check_streamed_columns(struct producer *producer, const struct change *change,
                                   struct error *err)
{
    return !column_filter_meets_table(&producer->columns, change) ||
           (producer->control_failing && producer->columns.list.count == 0) ||
           streamed_columns_check(&producer->streamed, producer->site, producer->group_state,
                                  change->table, router_lowest_lsn(producer->router) == LSN_NONE,
                                  err);
}

static bool sink_change(void *context, const struct change *change, struct error *err)
{
    struct producer *producer = context;
    struct change kept = *change;
    return begin_transaction(producer, err) && check_streamed_columns(producer, change, err) &&
           column_filter_apply(&producer->columns, producer->group_state, &kept, err) &&
           router_change(producer->router, &kept, err);
}

/* A report that is lost only makes the lag look greater, so feeding goes on, and gives a control
 * store that keeps it waiting a tenth of its time at most. */
static void report_heard(struct producer *producer, int64_t time_us)
{
    int64_t start_us = clock_monotonic_us();
    if (start_us < producer->report_at_us || producer->control_failing) {
        return;
    }
    const char *group = producer->group_state->name;
    const struct note note = {
        NOTE_HEARD, group, producer->only_queue ? producer->only_queue : group, .time_us = time_us};
    struct error ignored;
    bool reported = site_client_note(producer->site, &note, &ignored);
    producer->report_at_us = start_us + HEARD_GAP_MS * US_PER_MS +
                             (reported ? 0 : 10 * (clock_monotonic_us() - start_us));
}

/* The routes change once every queue durably has all that lies before the barrier. So after a crash
 * only the barrier can be read again under the new ones, and it is routed the same under both. */
static bool commit_with_tables(struct producer *producer, lsn_t lsn, int64_t time_us,
                               struct error *err)
{
    const struct table_origins *origins = router_table_origins(producer->router);
    const char *group = producer->group_state->name;
    struct note note = {NOTE_BARRIER, group, producer->only_queue ? producer->only_queue : group,
                        .facts = {origins->items, origins->count}, .lsn = lsn};
    if (producer->columns.has_followed) {
        note.earlier = producer->group_state->settings.ignore_columns;
        note.current = ignored_columns_text(&producer->columns.list, &producer->columns.scratch);
    }
    return router_flush(producer->router, err) && site_client_note(producer->site, &note, err) &&
           CRASH_POINT("barrier.routed") &&
           site_client_read(producer->site, group, &producer->group_state, NULL, err) &&
           router_commit(producer->router, lsn, time_us, err) &&
           producer_adopt_group_state(producer, err);
}

/* A heartbeat does not wait for room: it is tiny, and may be what lets a sibling drain. The other
 * queues' producers may never hear of its LSN, so it stops at that of a hold on its way. */
static bool await_heartbeat_turn(struct producer *producer, lsn_t lsn, int64_t time_us,
                                 struct error *err)
{
    while (producer_await_turn(producer, false, err)) {
        const struct group_state *group = producer->group_state;
        if (!producer->only_queue || group->hold != HOLD_PRODUCERS || lsn <= group->hold_lsn) {
            return true;
        }
        if (!router_commit(producer->router, group->hold_lsn, time_us, err)) {
            break;
        }
    }
    return false;
}

static bool sink_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct producer *producer = context;
    bool ok = streamed_columns_commit(&producer->streamed, producer->group_state, err) &&
              (router_in_transaction(producer->router) ||
               await_heartbeat_turn(producer, lsn, time_us, err)) &&
              (router_table_origins(producer->router)->count > 0 ||
                       (router_in_transaction(producer->router) && producer->columns.has_followed)
                   ? commit_with_tables(producer, lsn, time_us, err)
                   : router_commit(producer->router, lsn, time_us, err));
    if (ok) {
        producer->fed_lsn = lsn_max(producer->fed_lsn, lsn);
        report_heard(producer, time_us);
    }
    return ok;
}

struct change_sink producer_sink(struct producer *producer)
{
    return (struct change_sink){producer, sink_change, sink_commit};
}

bool producer_report_refusal(struct producer *producer, lsn_t lsn, const char *cause,
                             struct error *err)
{
    size_t count = 0;
    lsn_t *lsns = router_queue_lsns(producer->router, &count);
    bool is_past = lsn_max(producer->fed_lsn, count > 0 ? lsns[count - 1] : LSN_NONE) > lsn;
    free(lsns);
    char *reason = mem_format("%s, and later transactions were enqueued without it", cause);
    const char *group = producer->group_state->name;
    const struct note note = {NOTE_DIVERGED, group, group, .text = reason};
    bool ok = !is_past || site_client_note(producer->site, &note, err);
    free(reason);
    return ok;
}

/* Where the queues end, and which LSN may come next. */
#include "capture/router_state.h"

#include "base/lsn_text.h"
#include "base/mem.h"

#include <stdlib.h>

lsn_t router_lowest_lsn(const struct router *router)
{
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < router->encoder_count; i++) {
        lowest = lsn_min(lowest, encoder_lsn(router->encoders[i]->encoder));
    }
    return lowest;
}

/* A queue that is behind would take the input's first LSN to mean that it has missed nothing. */
static bool check_gap(const struct router *router, lsn_t lsn, struct error *err)
{
    const struct queue_encoder *behind = NULL;
    lsn_t lowest = router_lowest_lsn(router);
    lsn_t highest = LSN_NONE;
    for (size_t i = 0; i < router->encoder_count; i++) {
        lsn_t held = encoder_lsn(router->encoders[i]->encoder);
        highest = lsn_max(highest, held);
        behind = held == lowest ? router->encoders[i] : behind;
    }
    if (!behind || lowest == highest || lsn <= highest) {
        return true;
    }
    error_record(
        err, ERROR_INPUT,
        "the queues end at different LSNs: queue %s ends at LSN %s and another at %s, so an input "
        "that starts at %s would hide a gap",
        behind->name, lsn_text(lowest).text, lsn_text(highest).text, lsn_text(lsn).text);
    return error_hint(err,
                      "first put the transactions after LSN %s again; a queue skips the "
                      "transactions that it already has",
                      lsn_text(lowest).text);
}

bool router_check_order(const struct router *router, lsn_t lsn, struct error *err)
{
    lsn_t last = router->input_lsn;
    if (last == LSN_NONE) {
        return !router->options.refuse_gap || check_gap(router, lsn, err);
    }
    if (lsn > last || router->options.replayed || (lsn == last && router->open_changes == 0)) {
        return true;
    }
    if (lsn == last) {
        error_record(err, ERROR_INPUT, "a transaction repeats LSN %s", lsn_text(lsn).text);
    } else {
        error_record(err, ERROR_INPUT, "LSN %s goes back from %s", lsn_text(lsn).text,
                     lsn_text(last).text);
    }
    return error_hint(err, "LSNs must rise; if the source sent part of its stream twice, use "
                           "--replayed to skip the repeats");
}

lsn_t router_durable_lsn(struct router *router)
{
    pthread_mutex_lock(&router->encoders_mutex);
    lsn_t lsn = router->encoder_count > 0 ? LSN_MAX : LSN_NONE;
    for (size_t i = 0; i < router->encoder_count; i++) {
        lsn = lsn_min(lsn, queue_appender_durable_lsn(router->encoders[i]->appender));
    }
    pthread_mutex_unlock(&router->encoders_mutex);
    return lsn;
}

static int compare_lsns(const void *a, const void *b)
{
    lsn_t left = *(const lsn_t *)a;
    lsn_t right = *(const lsn_t *)b;
    return (left > right) - (left < right);
}

lsn_t *router_queue_lsns(const struct router *router, size_t *count)
{
    *count = router->encoder_count;
    lsn_t *lsns = mem_zeroed(*count + 1, sizeof *lsns);
    for (size_t i = 0; i < *count; i++) {
        lsns[i] = queue_appender_durable_lsn(router->encoders[i]->appender);
    }
    qsort(lsns, *count, sizeof *lsns, compare_lsns);
    return lsns;
}

int64_t router_newest_time_us(const struct router *router)
{
    const struct encoder *newest = NULL;
    for (size_t i = 0; i < router->encoder_count; i++) {
        const struct encoder *encoder = router->encoders[i]->encoder;
        newest = !newest || encoder_lsn(encoder) > encoder_lsn(newest) ? encoder : newest;
    }
    return newest ? encoder_time_us(newest) : 0;
}

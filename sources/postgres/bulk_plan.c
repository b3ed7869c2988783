#include "sources/postgres/bulk_plan.h"

enum {
    /* Appliers work on one chunk while the server decodes the next. But each may read all the
     * earlier ones again, so there should be few. */
    GROWTH = 8,
    LEAVE_DIVISOR = 4,       /* Of the threshold; the gap keeps the two modes from alternating. */
    REREAD_PER_SAVED = 16,   /* About so many bytes are skipped in the time that one is streamed. */
    BYTES_PER_MESSAGE = 512, /* Of log, at a guess. */
    SPARSE_BYTES = 64 * 1024, /* Of log for each message. Page images alone stay below it. */
    FEWEST_MESSAGES = 16,
};

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

int64_t bulk_plan_look_every(int64_t threshold_bytes)
{
    int64_t messages = larger(threshold_bytes / BYTES_PER_MESSAGE / 2, FEWEST_MESSAGES);
    return threshold_bytes > 0 ? messages : INT64_MAX;
}

bool bulk_plan_next(struct bulk_plan *plan, const struct bulk_position *at, int64_t threshold_bytes)
{
    bool has_begun = plan->limits.messages > 0;
    lsn_t from_lsn = lsn_max(at->fed_lsn, plan->decoded_lsn);
    int64_t left = at->end_lsn - from_lsn;
    int64_t reread = from_lsn - at->restart_lsn;
    if (threshold_bytes == 0 || plan->is_sparse ||
        left <= threshold_bytes / (has_begun ? LEAVE_DIVISOR : 1) ||
        reread > BULK_MAX_REREAD_BYTES || reread / REREAD_PER_SAVED > left) {
        *plan = (struct bulk_plan){0};
        return false;
    }
    int64_t messages = larger(larger(threshold_bytes, reread) / BYTES_PER_MESSAGE,
                              larger((int64_t)plan->limits.messages * GROWTH, FEWEST_MESSAGES));
    plan->from_lsn = from_lsn;
    plan->limits.lsn = lsn_min(at->end_lsn, from_lsn + BULK_MAX_CHUNK_BYTES);
    plan->limits.messages = messages < INT32_MAX ? (int32_t)messages : INT32_MAX;
    return true;
}

void bulk_plan_note(struct bulk_plan *plan, int64_t messages, lsn_t fed_lsn)
{
    plan->decoded_lsn = messages < plan->limits.messages ? plan->limits.lsn : fed_lsn;
    plan->is_sparse =
        fed_lsn <= plan->from_lsn || (plan->decoded_lsn - plan->from_lsn) / SPARSE_BYTES > messages;
}

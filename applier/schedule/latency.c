#include "applier/schedule/latency.h"

#include "applier/common/lsn_marks.h"
#include "applier/schedule/stalls.h"
#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>

/* The histogram has 32 buckets for each power of two, so a percentile is within about 3%. */
#define SUB_BITS 5
#define BUCKETS (64 << SUB_BITS)

struct interval {
    int64_t transactions;
    int64_t rows;
    struct monitor_latency sums_us;
    int64_t longest_us;
    int64_t histogram[BUCKETS];
};

struct latency {
    struct lsn_marks read;
    struct lsn_marks allowed;
    lsn_t allowed_lsn;
    struct stalls stalls;
    struct interval interval;
};

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

struct latency *latency_new(void)
{
    return mem_zeroed(1, sizeof(struct latency));
}

void latency_free(struct latency *latency)
{
    if (latency != NULL) {
        lsn_marks_free(&latency->read);
        lsn_marks_free(&latency->allowed);
        stalls_free(&latency->stalls);
        free(latency);
    }
}

void latency_read(struct latency *latency, lsn_t lsn, int64_t now_us)
{
    lsn_marks_add(&latency->read, lsn, now_us);
}

void latency_limit(struct latency *latency, const struct latency_limits *limits, int64_t now_us)
{
    if (limits->sync_lsn > latency->allowed_lsn) {
        latency->allowed_lsn = limits->sync_lsn;
        lsn_marks_add(&latency->allowed, limits->sync_lsn, now_us);
    }
    if (limits->suspended) {
        stalls_note(&latency->stalls, STALL_OPERATOR, now_us, now_us);
    } else if (limits->locked_since_us != 0) {
        stalls_note(&latency->stalls, STALL_LOCK, limits->locked_since_us, now_us);
    } else {
        bool taken_back =
            limits->sync_lsn < limits->next_lsn && limits->next_lsn <= latency->allowed_lsn;
        stalls_note(&latency->stalls, taken_back ? STALL_SYNC : STALL_NONE, now_us, now_us);
    }
}

void latency_take(const struct latency *latency, lsn_t lsn, int64_t now_us, struct stamps *stamps)
{
    stamps->read_us = lsn_marks_find(&latency->read, lsn, now_us);
    stamps->allowed_us = later(stamps->read_us, lsn_marks_find(&latency->allowed, lsn, now_us));
    stamps->ready_us = later(stamps->allowed_us, stamps->ready_us);
    stamps->taken_us = later(stamps->ready_us, now_us);
}

static int64_t unsuspended_us(const struct latency *latency, int64_t from_us, int64_t to_us)
{
    return to_us - from_us - stalls_between(&latency->stalls, from_us, to_us).us[STALL_OPERATOR];
}

/* Adds a wait to `part`, less the time in it for which the whole queue stood still. */
static void add_wait(struct latency *latency, double *part, int64_t from_us, int64_t to_us)
{
    struct monitor_latency *sums = &latency->interval.sums_us;
    struct stall_times stalled = stalls_between(&latency->stalls, from_us, to_us);
    sums->mcgsync_delay += (double)stalled.us[STALL_SYNC];
    sums->dbms += (double)stalled.us[STALL_LOCK];
    *part += (double)(to_us - from_us - stalled.us[STALL_OPERATOR] - stalled.us[STALL_SYNC] -
                      stalled.us[STALL_LOCK]);
}

static size_t bucket_of(int64_t us)
{
    uint64_t value = (uint64_t)us;
    if (value < (1U << SUB_BITS)) {
        return (size_t)value;
    }
    unsigned shift = 63U - (unsigned)__builtin_clzll(value) - SUB_BITS;
    return ((size_t)shift << SUB_BITS) + (size_t)(value >> shift);
}

static int64_t bucket_top_us(size_t bucket)
{
    size_t shift = bucket < (2U << SUB_BITS) ? 0 : (bucket >> SUB_BITS) - 1;
    return (int64_t)(((bucket - (shift << SUB_BITS) + 1) << shift) - 1);
}

void latency_commit(struct latency *const *latencies, const struct batch *batch, size_t count,
                    int64_t attempt_us, int64_t commit_us, int64_t commit_wall_us)
{
    for (size_t i = 0; i < count; i++) {
        const struct batch_item *item = &batch->items[i];
        const struct stamps *at = &item->stamps;
        if (item->skip) {
            continue;
        }
        struct latency *latency = latencies[item->work.queue];
        struct interval *interval = &latency->interval;
        struct monitor_latency *sums = &interval->sums_us;
        sums->mcgsync_delay += (double)unsuspended_us(latency, at->read_us, at->allowed_us);
        add_wait(latency, &sums->dependency_delay, at->allowed_us, at->ready_us);
        add_wait(latency, &sums->workq_wait, at->ready_us, at->taken_us);
        add_wait(latency, &sums->retry, at->taken_us, attempt_us);
        sums->dependency_delay += (double)batch->waited_us;
        sums->dbms += (double)(commit_us - attempt_us - batch->waited_us);

        int64_t whole_us =
            unsuspended_us(latency, at->read_us, attempt_us) + commit_us - attempt_us;
        sums->apply += (double)whole_us;
        interval->histogram[bucket_of(whole_us)]++;
        interval->longest_us = later(interval->longest_us, whole_us);

        /* These compare the clocks of different machines, which can disagree. */
        const struct work *work = &item->work;
        sums->capture += (double)later(0, work->put_time_us - work->time_us);
        sums->queue += (double)later(0, commit_wall_us - whole_us - work->put_time_us);
        sums->end2end += (double)later(0, commit_wall_us - work->time_us);

        interval->transactions++;
        interval->rows += work->change_count;
    }
}

void latency_forget(struct latency *latency, lsn_t lsn)
{
    lsn_marks_forget(&latency->read, lsn, 0);
    lsn_marks_forget(&latency->allowed, lsn, 0);
    stalls_forget(&latency->stalls, lsn_marks_find(&latency->read, lsn, INT64_MAX));
}

static int64_t p99_us(const struct interval *interval)
{
    int64_t rank = interval->transactions - interval->transactions / 100;
    size_t bucket = 0;
    for (int64_t seen = interval->histogram[0]; seen < rank; seen += interval->histogram[bucket]) {
        bucket++;
    }
    int64_t top_us = bucket_top_us(bucket);
    return top_us < interval->longest_us ? top_us : interval->longest_us;
}

void latency_sample(struct latency *latency, struct monitor_sample *sample)
{
    struct interval *interval = &latency->interval;
    const struct monitor_latency *sums = &interval->sums_us;
    double divisor = (double)(later(1, interval->transactions) * US_PER_MS);
    sample->trans_applied = interval->transactions;
    sample->rows_applied = interval->rows;
    sample->latency = (struct monitor_latency){
        .apply = sums->apply / divisor,
        .mcgsync_delay = sums->mcgsync_delay / divisor,
        .dependency_delay = sums->dependency_delay / divisor,
        .workq_wait = sums->workq_wait / divisor,
        .retry = sums->retry / divisor,
        .dbms = sums->dbms / divisor,
        .apply_p99 = (double)p99_us(interval) / (double)US_PER_MS,
        .capture = sums->capture / divisor,
        .queue = sums->queue / divisor,
        .end2end = sums->end2end / divisor,
    };
    *interval = (struct interval){0};
}

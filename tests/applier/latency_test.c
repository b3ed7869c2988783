#include "applier/common/lsn_marks.h"
#include "applier/schedule/latency.h"

#include <criterion/criterion.h>

#define MS(count) ((int64_t)(count)*1000)

Test(marks, a_million_ranges_keep_their_values_within_a_fraction_of_the_spread)
{
    struct lsn_marks marks = {0};
    for (lsn_t lsn = 10; lsn <= 10000000; lsn += 10) {
        lsn_marks_add(&marks, lsn, lsn * 3);
    }
    cr_assert_leq(marks.end - marks.first, 8192);
    for (lsn_t lsn = 1; lsn <= 10000000; lsn += 9973) {
        int64_t error = lsn_marks_find(&marks, lsn, -1) - lsn * 3;
        cr_assert(error >= 0 && error < 30000000 / 1000, "%" PRId64 " at %" PRI_LSN, error, lsn);
    }
    cr_assert_eq(lsn_marks_find(&marks, 10000001, -1), -1);
    cr_assert_leq(lsn_marks_forget(&marks, 5000000, -1), 15000000);
    cr_assert_eq(lsn_marks_forget(&marks, 5000000, -1), -1);
    cr_assert_eq(lsn_marks_forget(&marks, LSN_MAX, -1), 30000000);
    lsn_marks_free(&marks);
}

static void commit(struct latency *latency, struct batch_item *item, int64_t attempt_us,
                   int64_t commit_us)
{
    struct batch batch = {.items = item, .count = 1};
    latency_commit(&latency, &batch, 1, attempt_us, commit_us, commit_us);
}

#define LIMIT(now_us, sync, ...)                                                                   \
    latency_limit(latency, &(struct latency_limits){.sync_lsn = (sync), .next_lsn = __VA_ARGS__},  \
                  now_us)

Test(latency, each_moment_goes_to_one_part)
{
    struct latency *latency = latency_new();
    struct batch_item item = {
        .work = {.lsn = 7, .change_count = 3, .time_us = MS(10), .put_time_us = MS(30)},
        .stamps.ready_us = MS(103),
    };
    latency_read(latency, 9, MS(100));
    LIMIT(MS(100), 6, 7);
    LIMIT(MS(101), 7, 7);
    latency_take(latency, 7, MS(107), &item.stamps);
    commit(latency, &item, MS(115), MS(131));

    struct monitor_sample sample;
    latency_sample(latency, &sample);
    const struct monitor_latency *got = &sample.latency;
    cr_assert(sample.trans_applied == 1 && sample.rows_applied == 3);
    cr_assert(got->mcgsync_delay == 1 && got->dependency_delay == 2 && got->workq_wait == 4);
    cr_assert(got->retry == 8 && got->dbms == 16 && got->apply == 31 && got->apply_p99 == 31);
    cr_assert(got->capture == 20 && got->queue == 70 && got->end2end == 121);
    latency_sample(latency, &sample);
    cr_assert(sample.trans_applied == 0 && got->apply == 0);
    latency_free(latency);
}

Test(latency, a_pause_is_in_no_part_and_a_limit_taken_back_is_sync)
{
    struct latency *latency = latency_new();
    struct batch_item item = {.work.lsn = 7};
    latency_read(latency, 9, MS(100));
    LIMIT(MS(100), 9, 7);
    LIMIT(MS(200), 9, 7, .suspended = true);
    LIMIT(MS(500), 5, 7);
    LIMIT(MS(530), 9, 7);
    latency_forget(latency, 6);
    latency_take(latency, 7, MS(600), &item.stamps);
    commit(latency, &item, MS(600), MS(601));

    struct monitor_sample sample;
    latency_sample(latency, &sample);
    cr_assert(sample.latency.mcgsync_delay == 30 && sample.latency.workq_wait == 170);
    cr_assert(sample.latency.apply == 201 && sample.latency.queue == 400);
    latency_free(latency);
}

Test(latency, a_lock_is_dbms_time_from_the_first_attempt_and_for_those_behind_it)
{
    struct latency *latency = latency_new();
    struct batch_item blocked = {.work.lsn = 7};
    struct batch_item behind = {.work.lsn = 8};
    latency_read(latency, 9, MS(100));
    LIMIT(MS(100), 9, 7);
    latency_take(latency, 7, MS(110), &blocked.stamps);
    LIMIT(MS(1110), 9, 7, .locked_since_us = MS(110));
    LIMIT(MS(2000), 9, 7, .locked_since_us = MS(110), .suspended = true);
    LIMIT(MS(3000), 9, 7, .locked_since_us = MS(110));
    commit(latency, &blocked, MS(3010), MS(3100));
    LIMIT(MS(3100), 9, 8);
    latency_take(latency, 8, MS(3104), &behind.stamps);
    commit(latency, &behind, MS(3104), MS(3106));

    struct monitor_sample sample;
    latency_sample(latency, &sample);
    const struct monitor_latency *got = &sample.latency;
    cr_assert(got->dbms == 1991 && got->workq_wait == 12 && got->retry == 0 && got->apply == 2003);
    latency_free(latency);
}

Test(latency, the_99th_percentile_leaves_out_the_slowest_hundredth)
{
    struct latency *latency = latency_new();
    for (int64_t ms = 1; ms <= 1000; ms++) {
        struct batch_item item = {0};
        commit(latency, &item, 0, ms <= 990 ? MS(ms) : MS(100000));
    }
    struct monitor_sample sample;
    latency_sample(latency, &sample);
    cr_assert(sample.latency.apply_p99 >= 990 && sample.latency.apply_p99 < 990 * 1.04);
    latency_free(latency);
}

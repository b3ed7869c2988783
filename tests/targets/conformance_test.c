/* What target.h promises, of every back end. */
#include "base/mem.h"
#include "targets/record.h"
#include "tests/support/applying.h"
#include "tests/support/consumer.h"
#include "tests/support/pg_server.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char *sqlite_url(void)
{
    return "target.db";
}

static const char *postgres_url(void)
{
    return pg_server_url(pg_server_new(NULL), "target");
}

static const char *dir_url(void)
{
    return "dir:out";
}

/* The databases come first. */
static const char *(*const backends[])(void) = {sqlite_url, postgres_url, dir_url};
#define DATABASE_COUNT 2

static struct applying on;
static struct error err;

#define TRY(op, key, row) applying_try(&on, CHANGE_##op, key, row, false)
#define FORCE(op, key, row) applying_try(&on, CHANGE_##op, key, row, true)
#define ASSERT_ROWS(rows)                                                                          \
    ASSERT_TEXT(scene_query(on.url.location, "SELECT * FROM t ORDER BY a"), rows)

#define CONFORMANCE(name) CONFORMANCE_OF(COUNT_OF(backends), name)
#define OF_DATABASES(name) CONFORMANCE_OF(DATABASE_COUNT, name)
#define CONFORMANCE_OF(count, name)                                                                \
    static void name(void);                                                                        \
    Test(target, name)                                                                             \
    {                                                                                              \
        for (size_t i = 0; i < (count); i++) {                                                     \
            applying_start(&on, backends[i](),                                                     \
                           "CREATE TABLE t (a integer PRIMARY KEY, b text UNIQUE);"                \
                           "INSERT INTO t VALUES (1, 'x'), (2, 'y')");                             \
            name();                                                                                \
            applying_stop(&on);                                                                    \
        }                                                                                          \
    }                                                                                              \
    static void name(void)

TestSuite(target, .init = scene_enter, .fini = scene_leave);

OF_DATABASES(reports_and_forces_conflicts)
{
    ASSERT_TEXT(TRY(INSERT, NULL, ROW(INT(1), TEXT("z"))), "duplicate");
    ASSERT_TEXT(TRY(UPDATE, ROW(INT(1)), ROW(INT(1), TEXT("y"))), "duplicate");
    ASSERT_TEXT(TRY(UPDATE, ROW(INT(1)), ROW(INT(1))), "ok");
    ASSERT_TEXT(TRY(UPDATE, ROW(INT(9)), ROW(INT(9))), "missing");
    ASSERT_TEXT(FORCE(DELETE, ROW(INT(9)), NULL), "forced");
    ASSERT_ROWS("1|x\n2|y");
    ASSERT_TEXT(FORCE(UPDATE, ROW(INT(1)), ROW(INT(3), TEXT("y"))), "forced");
    ASSERT_TEXT(FORCE(UPDATE, ROW(INT(4)), ROW({0}, TEXT("w"))), "forced");
    ASSERT_TEXT(FORCE(UPDATE, ROW(INT(5)), ROW(INT(6))), "partial");
    ASSERT_TEXT(FORCE(INSERT, NULL, ROW(INT(4), TEXT("v"))), "forced");
    ASSERT_ROWS("3|y\n4|v\n6|NULL");
    ASSERT_TEXT(TRY(TRUNCATE, NULL, NULL), "ok");
    ASSERT_ROWS("");
}

OF_DATABASES(a_failed_batch_leaves_nothing)
{
    struct change changes[] = {{CHANGE_DELETE, &on.table, ROW(INT(1)), NULL, .schema = NULL},
                               {CHANGE_DELETE, &on.table, ROW(INT(1)), NULL, .schema = NULL}};
    ASSERT_OK(target_begin(on.target, "q", on.epoch, &err), err);
    cr_assert(!target_apply_all(on.target, changes, 2, &err) ||
              !target_commit(on.target, &(struct progress){0}, &err));
    cr_assert(!error_is_transient(&err));
    target_rollback(on.target);
    ASSERT_ROWS("1|x\n2|y");
}

OF_DATABASES(sees_a_repaired_schema)
{
    ASSERT_CONTAINS(TRY(INSERT, NULL, ROW(INT(3), NIL, INT(7))), "table t has no column \"c\"");
    scene_sql(on.url.location, "ALTER TABLE t ADD COLUMN c integer");
    ASSERT_TEXT(TRY(INSERT, NULL, ROW(INT(3), NIL, INT(7))), "ok");
    scene_sql(on.url.location, "ALTER TABLE t DROP COLUMN c");
    ASSERT_CONTAINS(TRY(INSERT, NULL, ROW(INT(4), NIL, INT(7))), "table t has no column \"c\"");
}

static void commit(struct progress step)
{
    ASSERT_OK(target_begin(on.target, "q", on.epoch, &err) && target_commit(on.target, &step, &err),
              err);
}

/* Through another, read-only connection. */
static const char *stored(void)
{
    struct progress now;
    struct target *target =
        target_open(&on.url, &(struct target_options){.group = "g", .read_only = true}, &err);
    ASSERT_OK(target != NULL && target_read_progress(target, "q", &now, &err), err);
    const char *text =
        scene_format("%" PRI_LSN "+%zu %" PRI_LSN " %s", now.watermark, now.range_count,
                     now.highest_lsn, now.diverged != NULL ? now.diverged : "-");
    progress_free(&now);
    target_free(target);
    return text;
}

CONFORMANCE(keeps_progress)
{
    commit((struct progress){
        .ranges = &(struct lsn_range){10, 30}, .range_count = 1, .highest_lsn = 20});
    ASSERT_TEXT(stored(), "0+1 20 -");
    commit((struct progress){.watermark = 10, .highest_lsn = 10, .diverged = (char[]){"first"}});
    commit((struct progress){.diverged = (char[]){"second"}});
    ASSERT_TEXT(stored(), "30+0 20 first");
    ASSERT_OK(target_rewind(on.target, "q", 5, &err) && target_trust(on.target, &err), err);
    ASSERT_OK(target_forget(on.target, "other", &err), err);
    ASSERT_TEXT(stored(), "20+0 20 -");
    ASSERT_OK(target_forget(on.target, NULL, &err), err);
    ASSERT_TEXT(stored(), "0+0 0 -");
}

CONFORMANCE(merges_thousands_of_ranges)
{
    enum {
        COUNT = 3000
    };
    static struct lsn_range ranges[COUNT];
    for (lsn_t start = 10; start >= 0; start -= 10) {
        for (lsn_t i = 0; i < COUNT; i++) {
            ranges[i] = (struct lsn_range){start + 20 * i, start + 20 * i + 10};
        }
        commit((struct progress){.ranges = ranges, .range_count = COUNT, .highest_lsn = start});
        ASSERT_TEXT(stored(), start > 0 ? "0+3000 10 -" : "60000+0 10 -");
    }
}

#define WRITERS 4
#define COMMITS 40

/* Writer N commits the transactions N, N + WRITERS and so on, the last first. */
static void *write_share(void *first)
{
    struct error failure;
    struct target_options options = {.group = "g", .lock_timeout_ms = 30000};
    struct target *target = target_open(&on.url, &options, &failure);
    bool ok = target != NULL;
    for (lsn_t i = COMMITS - 1; ok && i >= 0; i--) {
        lsn_t lsn = *(const lsn_t *)first + i * WRITERS;
        struct change change = {CHANGE_INSERT, &on.table, NULL, ROW(INT(lsn + 2)), .schema = NULL};
        struct progress step = {
            .ranges = &(struct lsn_range){lsn - 1, lsn}, .range_count = 1, .highest_lsn = lsn};
        ok = target_begin(target, "q", on.epoch, &failure) &&
             target_apply_all(target, &change, 1, &failure) &&
             target_commit(target, &step, &failure);
    }
    target_free(target);
    return ok ? NULL : mem_strdup(failure.message);
}

OF_DATABASES(connections_commit_together_and_out_of_order)
{
    pthread_t threads[WRITERS];
    lsn_t firsts[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        firsts[i] = i + 1;
        cr_assert_eq(pthread_create(&threads[i], NULL, write_share, &firsts[i]), 0);
    }
    for (int i = 0; i < WRITERS; i++) {
        void *failure = NULL;
        cr_assert_eq(pthread_join(threads[i], &failure), 0);
        cr_assert_null(failure, "%s", (const char *)failure);
    }
    ASSERT_TEXT(stored(), "160+0 160 -");
    commit((struct progress){0});
    ASSERT_TEXT(stored(), "160+0 160 -");
    ASSERT_TEXT(scene_query(on.url.location, "SELECT count(*) FROM t"), "162");
}

CONFORMANCE(a_claim_fences)
{
    int64_t later;
    struct progress progress;
    ASSERT_OK(target_claim(on.target, "q", &later, &progress, &err), err);
    progress_free(&progress);
    ASSERT_CONTAINS(TRY(TRUNCATE, NULL, NULL), "taken over");
    cr_assert_eq(on.err.kind, ERROR_FENCED);
    cr_assert(!target_begin(on.target, "q", on.epoch, &err) ||
              !target_commit(on.target, &(struct progress){.watermark = 5}, &err));
    cr_assert_eq(err.kind, ERROR_FENCED);
    ASSERT_TEXT(stored(), "0+0 0 -");
    if (on.is_receiver) {
        ASSERT_TEXT(consumer_take("out"), "");
    } else {
        ASSERT_ROWS("1|x\n2|y");
    }
}

OF_DATABASES(a_fenced_target_refuses_every_claim)
{
    bool is_written = false;
    ASSERT_OK(target_write_record(on.target, &(struct target_record){0}, &(struct facts){0},
                                  &is_written, &err) &&
                  target_fence(on.target, &err),
              err);
    int64_t epoch = 0;
    struct progress progress = {0};
    cr_assert(!target_claim(on.target, "q", &epoch, &progress, &err));
    cr_assert_eq(err.kind, ERROR_HELD);
    ASSERT_CONTAINS(TRY(TRUNCATE, NULL, NULL), "taken over");
    ASSERT_ROWS("1|x\n2|y");
}

CONFORMANCE(rule_5_a_target_that_has_gone_back_repeats_no_epoch)
{
    int64_t epoch = 0;
    struct progress progress;
    ASSERT_OK(target_forget(on.target, "q", &err) &&
                  target_claim(on.target, "q", &epoch, &progress, &err),
              err);
    progress_free(&progress);
    cr_assert_not(target_begin(on.target, "q", on.epoch, &err) &&
                  target_commit(on.target, &(struct progress){0}, &err));
    cr_assert_eq(err.kind, ERROR_FENCED);
    target_rollback(on.target);
}

static struct round_queue pair[2];

static void claim_pair(void)
{
    struct progress progress;
    pair[0] = (struct round_queue){"q", on.epoch};
    pair[1].name = "r";
    ASSERT_OK(target_claim(on.target, "r", &pair[1].epoch, &progress, &err), err);
    progress_free(&progress);
}

CONFORMANCE(queues_that_are_claimed_or_read_together_keep_their_own_progress)
{
    commit((struct progress){.watermark = 7});
    struct round_queue both[] = {{.name = "r"}, {.name = "q"}};
    struct progress claimed[2];
    struct progress read[3];
    ASSERT_OK(
        target_claim_round(on.target, both, 2, claimed, &err) &&
            target_read_each_progress(on.target, (const char *[]){"q", "none", "r"}, 3, read, &err),
        err);
    cr_assert(claimed[0].watermark == LSN_NONE && claimed[1].watermark == 7);
    cr_assert(read[0].watermark == 7 && read[1].watermark == LSN_NONE &&
              read[2].watermark == LSN_NONE);
    ASSERT_CONTAINS(TRY(TRUNCATE, NULL, NULL), "taken over");
    ASSERT_OK(target_begin_round(on.target, both, 2, &err) &&
                  target_commit_round(on.target, (struct round_step[2]){0}, &err),
              err);
}

/* A round of both queues that inserts row `through`, at a source time of 1000 times that. */
static bool try_round(lsn_t after, lsn_t through)
{
    struct change change = {CHANGE_INSERT, &on.table, NULL, ROW(INT(through)), .schema = NULL};
    struct round_step step = {.progress = {.ranges = &(struct lsn_range){after, through},
                                           .range_count = 1,
                                           .source_time_us = 1000 * through},
                              .follows = after};
    struct round_step steps[] = {step, step};
    steps[1].progress.highest_lsn = through;
    bool ok = target_begin_round(on.target, pair, 2, &err) &&
              (!on.is_receiver || target_begin_source(on.target, through, 0, &err)) &&
              target_apply_all(on.target, &change, 1, &err) &&
              target_commit_round(on.target, steps, &err);
    if (!ok) {
        target_rollback(on.target);
    }
    return ok;
}

static int64_t last_row(void)
{
    if (!on.is_receiver) {
        return scene_query_int(on.url.location, "SELECT max(a) FROM t");
    }
    consumer_take("out");
    return strtoll(strrchr(consumer_history(), ':') + 1, NULL, 10);
}

static void assert_pair_at(lsn_t lsn)
{
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        struct progress now;
        ASSERT_OK(target_read_progress(on.target, pair[i].name, &now, &err), err);
        cr_assert(now.watermark == lsn && now.range_count == 0);
        cr_assert_eq(now.highest_lsn, i == 1 ? lsn : LSN_NONE);
        cr_assert_eq(now.source_time_us, 1000 * lsn);
        progress_free(&now);
    }
    cr_assert_eq(last_row(), lsn);
}

CONFORMANCE(a_round_commits_for_all_its_queues_or_for_none)
{
    claim_pair();
    for (lsn_t lsn = 10; lsn <= 30; lsn += 10) {
        ASSERT_OK(try_round(lsn - 10, lsn), err);
        assert_pair_at(lsn);
    }
    commit((struct progress){0}); /* Merges the ranges. */
    pair[1].epoch--;
    cr_assert(!try_round(30, 40) && err.kind == ERROR_FENCED);
    ASSERT_CONTAINS(err.message, "taken over queue r");
    assert_pair_at(30);
}

CONFORMANCE(a_round_is_refused_before_its_predecessor)
{
    claim_pair();
    ASSERT_OK(try_round(0, 10) && try_round(10, 20), err);
    cr_assert(!try_round(30, 40) && err.kind == ERROR_FENCED);
    ASSERT_CONTAINS(err.message, "lacks earlier transactions of queue q");
    assert_pair_at(20);
    ASSERT_OK(try_round(20, 30) && try_round(30, 40), err);
    assert_pair_at(40);
    commit((struct progress){.watermark = 50});
    cr_assert_not(try_round(50, 60));
    ASSERT_CONTAINS(err.message, "lacks earlier transactions of queue r");
}

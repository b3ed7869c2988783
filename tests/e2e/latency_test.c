/* Where the monitor tables say that apply latency went. A cause is kept up until the appliers' own
 * rows show that it has lasted, so nothing here depends on the speed of the machine. */
#include "tests/support/mishap.h"
#include "tests/support/scene.h"

#include <signal.h>

static const struct bank_stream *stream;
static struct process *appliers[BANK_QUEUE_COUNT];

static void set_up(void)
{
    stream = bank_enter(4, 40, ARGV("monitor_interval_ms=20"));
    bank_start_appliers(appliers);
}

TestSuite(latency, .init = set_up, .fini = scene_leave);

static int64_t number(const char *query)
{
    return scene_query_int("lockstep.db", query);
}

/* Returns once the applier of accounts has reported on another `ms` of its life. */
static void outlast(int64_t ms)
{
    const char *query = "SELECT sum(interval_ms) FROM applymon WHERE recvq = 'accounts'";
    int64_t until = number(query) + ms + 50;
    AWAIT(number(query) >= until);
}

static void finish(void)
{
    LOCKSTEP_OK("wait", "bank");
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        cr_assert_eq(process_kill(appliers[i], SIGTERM).code, 0);
    }
    bank_assert_at(stream, 400);
    cr_assert_eq(number("SELECT sum(trans_applied) FROM applymon"), 120);
    cr_assert_eq(
        number("SELECT count(*) FROM applymon WHERE NOT ("
               " abs(apply_latency - dependency_delay - mcgsync_delay - workq_wait_time"
               "     - retry_time - dbms_time) < 1e-6"
               " AND min(dependency_delay, mcgsync_delay, workq_wait_time, retry_time) >= 0"
               " AND (dbms_time > 0) = (trans_applied > 0))"),
        0);
}

static void assert_at_least(const char *parts, int64_t ms)
{
    const char *query = scene_format(
        "SELECT %s >= %d FROM latency_breakdown WHERE recvq = 'accounts'", parts, (int)ms);
    cr_assert(number(query), "%s", scene_query("lockstep.db", "SELECT * FROM latency_breakdown"));
}

Test(latency, a_stalled_sibling_is_mcgsync_delay_under_its_name)
{
    bank_put(stream, "tellers", 1, 40);
    bank_await("tellers", "max_cmt_lsn = 400");
    bank_put(stream, "accounts", 1, 40);
    AWAIT(number("SELECT sum(wait_ms) FROM sync_blame WHERE recvq = 'accounts'") >= 500);
    bank_put(stream, "history", 1, 40);
    finish();
    assert_at_least("mcgsync_delay", 500);
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT recvq, waiting_for FROM sync_blame"
                                           " WHERE waiting_for = 'history' ORDER BY 1"),
                "accounts|history\ntellers|history");
    cr_assert_eq(number("SELECT count(*) FROM sync_blame"
                        " WHERE waiting_for <> 'history' AND recvq <> 'tellers'"),
                 0);
    cr_assert_eq(number("SELECT sum(num_trans_mcg_delay) FROM mcgmon WHERE recvq = 'accounts'"),
                 40);
}

Test(latency, a_pause_is_time_in_the_queue_and_blames_no_sibling)
{
    LOCKSTEP_OK("modify", "accounts", "pause");
    bank_put(stream, "bank", 1, 40);
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        bank_await(bank_queues[i], "max_cmt_lsn = 400");
    }
    outlast(300);
    LOCKSTEP_OK("modify", "accounts", "resume");
    finish();
    cr_assert_eq(number("SELECT min(qlatency) >= 300 AND max(mcgsync_delay) = 0 FROM applymon"
                        " WHERE recvq = 'accounts' AND trans_applied > 0"),
                 1);
    cr_assert_eq(number("SELECT count(*) FROM sync_blame WHERE recvq = 'accounts'"), 0);
}

static void apply_past_a_lock(const char *lock_timeout)
{
    LOCKSTEP_OK("modify", "bank", "pause", lock_timeout);
    bank_put(stream, "bank", 1, 1);
    LOCKSTEP_OK("modify", "bank", "resume");
    LOCKSTEP_OK("wait", "bank");
    sqlite3 *lock = mishap_lock(BANK_TARGET);
    bank_put(stream, "bank", 2, 40);
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        bank_await(bank_queues[i], "max_cmt_lsn = 400");
    }
    outlast(400);
    sqlite3_close(lock);
    finish();
}

Test(latency, a_lock_that_is_waited_out_is_dbms_time)
{
    apply_past_a_lock("lock_timeout_ms=60000");
    assert_at_least("dbms_time", 300);
}

Test(latency, a_lock_that_times_out_is_dbms_time_too)
{
    apply_past_a_lock("lock_timeout_ms=10");
    assert_at_least("dbms_time", 300);
}

#include "coordinator/store/monitor.h"
#include "tests/support/control_scene.h"

TestSuite(monitor, .init = control_scene_enter, .fini = control_scene_leave);

static void record(const char *queue, struct monitor_sample sample)
{
    struct error err = {0};
    struct publisher publisher = control_scene_claim(queue);
    ASSERT_OK(monitor_write(control_scene_store(), &publisher, &sample, 7, &err), err);
}

static void record_wait(const char *queue, const char *sibling, double wait_ms)
{
    record(queue, (struct monitor_sample){.waits = &(struct monitor_wait){sibling, wait_ms},
                                          .wait_count = 1});
}

static const char *earlier(const char *time, const char *age)
{
    return control_scene_is_file() ? scene_format("datetime(%s, '-%s')", time, age)
                                   : scene_format("%s - interval '%s'", time, age);
}

static void age_rows(const char *age)
{
    static const char *const tables[] = {"applymon", "mcgmon", "mcgwait"};
    for (size_t i = 0; i < 3; i++) {
        scene_sql(control_scene_url(), scene_format("UPDATE %s SET monitor_time = %s", tables[i],
                                                    earlier("monitor_time", age)));
    }
}

Test(monitor, the_breakdown_weighs_recent_intervals_by_transactions)
{
    record("a",
           (struct monitor_sample){.trans_applied = 50, .latency = {.apply = 99, .retry = 99}});
    age_rows("16 minutes");
    record("a", (struct monitor_sample){.trans_applied = 1,
                                        .latency = {.apply = 22, .mcgsync_delay = 20, .dbms = 2}});
    record("a", (struct monitor_sample){.trans_applied = 9,
                                        .latency = {.apply = 12, .workq_wait = 5, .dbms = 7}});
    record("b", (struct monitor_sample){.latency = {.apply = 3}});
    ASSERT_TEXT(scene_query(control_scene_url(),
                            "SELECT recvq, trans_applied, largest_part FROM latency_breakdown"
                            " WHERE (apply_latency, dependency_delay, mcgsync_delay,"
                            " workq_wait_time, retry_time, dbms_time)"
                            " IN (VALUES (13, 0, 2, 4.5, 0, 6.5), (0, 0, 0, 0, 0, 0)) ORDER BY 1"),
                "a|10|dbms_time\nb|0|NULL\nc|0|NULL");
    ASSERT_TEXT(scene_query(control_scene_url(),
                            "SELECT recvq FROM latency_breakdown WHERE apply_latency > 0"),
                "a");
    ASSERT_TEXT(scene_query(control_scene_url(), "SELECT apply_latency = 0, (apply_latency + 1) / 2"
                                                 " FROM applymon WHERE recvq = 'b'"),
                "1|0.5");
}

Test(monitor, blame_tells_recent_waiting_from_the_total)
{
    record_wait("a", "b", 100);
    record_wait("a", "c", 40);
    age_rows("16 minutes");
    record_wait("a", "b", 1);
    record_wait("a", "b", 2);
    ASSERT_TEXT(scene_query(control_scene_url(),
                            scene_format("SELECT recvq, waiting_for, CAST(wait_ms AS INTEGER),"
                                         " CAST(total_wait_ms AS INTEGER), last_wait_time > %s"
                                         " FROM sync_blame ORDER BY 2",
                                         earlier("CURRENT_TIMESTAMP", "5 minutes"))),
                "a|b|3|103|1\na|c|0|40|0");
}

Test(monitor, a_queue_deletes_only_its_own_expired_rows)
{
    record_wait("a", "c", 1);
    record_wait("b", "c", 1);
    age_rows("2 days");
    record_wait("a", "c", 1);
    age_rows("6 days");
    record_wait("a", "c", 1);
    ASSERT_TEXT(scene_query(control_scene_url(),
                            "SELECT recvq, count(*) FROM (SELECT recvq FROM applymon UNION ALL"
                            " SELECT recvq FROM mcgmon UNION ALL SELECT recvq FROM mcgwait) kept"
                            " GROUP BY 1 ORDER BY 1"),
                "a|6\nb|3");
}

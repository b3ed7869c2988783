/* A Debezium source whose topics lag, lose records or are set up wrongly. */
#include "base/text.h"
#include "tests/support/kafka_debezium.h"
#include "tests/support/kafka_topic.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define TARGET "target.db"
#define CONTROL "lockstep.db"

static struct kafka_debezium feed;

static void enter(void)
{
    scene_enter();
    feed = kafka_debezium_new("f");
    scene_sql(TARGET, "CREATE TABLE a (id integer PRIMARY KEY, note text);"
                      "CREATE TABLE b (id integer PRIMARY KEY, note text)");
    LOCKSTEP_OK("group", "create", "g", "--source", feed.url, "--target", TARGET);
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a", "--store", "qa.db");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b", "--store", "qb.db");
}

static void leave(void)
{
    kafka_debezium_free(&feed);
    scene_leave();
}

TestSuite(source_faults, .init = enter, .fini = leave);

static const char *rows(void)
{
    return scene_query(TARGET, "SELECT (SELECT group_concat(id) FROM a), group_concat(id) FROM b");
}

static void send_start(void)
{
    kafka_debezium_snapshot_row(&feed, 10, "a", 0, "first");
    kafka_debezium_snapshot_row(&feed, 10, "b", 0, "last");
    kafka_debezium_snapshot_counts(&feed, "a", "b");
    kafka_debezium_transaction(&feed, 1);
}

static bool is_at(struct process *capture, int64_t lsn)
{
    cr_assert(process_running(capture), "%s", process_err(capture));
    return strstr(process_err(capture), "capturing") != NULL &&
           scene_query_int(CONTROL, "SELECT coalesce(max(position_lsn), 0) FROM source_slots") ==
               lsn;
}

static void capture_through(int64_t lsn)
{
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(is_at(capture, lsn));
    process_expect(process_kill(capture, SIGTERM), 0, __FILE__, __LINE__);
}

static const char *refusal_of_capture(void)
{
    struct outcome outcome = LOCKSTEP("capture", "g");
    cr_assert_neq(outcome.code, 0);
    return outcome.err;
}

Test(source_faults, a_new_snapshot_mends_expired_records_through_every_crash_point)
{
    send_start();
    LOCKSTEP_OK("load", "g");
    capture_through(150);
    kafka_debezium_transaction(&feed, 2);
    kafka_topic_delete_below(kafka_debezium_topic(&feed, "public.b", 1), 3);
    const char *refusal = refusal_of_capture();
    ASSERT_CONTAINS(refusal, scene_format("removed records of topic %s.public.b", feed.prefix));
    ASSERT_CONTAINS(refusal, "lockstep modify g source=URL, and run: lockstep load g --truncate");

    /* Table b is empty by now, and table c is new. */
    kafka_debezium_free(&feed);
    feed = kafka_debezium_new("f2");
    scene_sql(TARGET, "CREATE TABLE c (id integer PRIMARY KEY, note text)");
    LOCKSTEP_OK("modify", "qb", "tables+=c");
    kafka_debezium_snapshot_row(&feed, 300, "a", 2, "first");
    kafka_debezium_snapshot_row(&feed, 300, "c", 2, "last");
    kafka_debezium_snapshot_counts(&feed, "a", "c");
    kafka_debezium_transaction(&feed, 4);
    LOCKSTEP_OK("modify", "g", scene_format("source=%s", feed.url));
    ASSERT_CONTAINS(refusal_of_capture(), "lockstep load g --truncate");

    scene_write("crashes", "");
    cr_assert(setenv("TEST_CRASH_LOG", scene_path("crashes"), 1) == 0);
    LOCKSTEP_EXITS(128 + SIGKILL, "load", "g", "--truncate");
    LOCKSTEP_EXITS(3, "failover", "g", "--dry-run");
    while (strstr(scene_read("crashes"), "stream.position_kept") == NULL) {
        LOCKSTEP_EXITS(128 + SIGKILL, "capture", "g");
    }
    cr_assert(unsetenv("TEST_CRASH_LOG") == 0);
    LOCKSTEP_OK("load", "g", "--truncate");
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    ASSERT_TEXT(rows(), "2,4|4");
    ASSERT_TEXT(scene_query(TARGET, "SELECT id FROM c"), "2");
    static const char *const points[] = {"restarted",   "set_up",  "table_recorded",
                                         "first_noted", "flushed", "position_kept"};
    for (size_t i = 0; i < sizeof points / sizeof *points; i++) {
        ASSERT_CONTAINS(scene_read("crashes"), scene_format("stream.%s\n", points[i]));
    }

    /* The same snapshot cannot serve twice. */
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g", "--truncate").err, "already captured");
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("failover", "g", "--dry-run");

    /* Nor can an older one. */
    kafka_debezium_free(&feed);
    feed = kafka_debezium_new("f3");
    send_start();
    LOCKSTEP_OK("modify", "g", scene_format("source=%s", feed.url));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "load", "g", "--truncate").err, "snapshot is at LSN 10");
    ASSERT_TEXT(rows(), "2,4|4");
}

Test(source_faults, a_missing_record_holds_the_group_and_uneven_queues_resume)
{
    send_start();
    scene_sql(TARGET, "INSERT INTO b VALUES (7, '')");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "table b already has rows");
    scene_sql(TARGET, "DELETE FROM b");
    scene_write("crashes", "");
    capture_through(150);

    /* One queue gets further than the other, and than the position. */
    scene_sql("qb.db", "VACUUM INTO 'qb.old'");
    scene_sql(CONTROL, "CREATE TABLE old AS SELECT * FROM source_slots");
    kafka_debezium_transaction(&feed, 2);
    capture_through(250);
    RUN_OK(ARGV("sh", "-c", "rm qb.db*; mv qb.old qb.db"));
    scene_sql(CONTROL, "DELETE FROM source_slots; INSERT INTO source_slots SELECT * FROM old");

    kafka_debezium_insert(&feed, 3, "a", "");
    kafka_debezium_bounds(&feed, 3);
    kafka_debezium_flush(&feed);
    cr_assert(setenv("TEST_CRASH_LOG", scene_path("crashes"), 1) == 0);
    LOCKSTEP_EXITS(128 + SIGKILL, "load", "g");
    ASSERT_CONTAINS(scene_read("crashes"), "stream.admitted\n");
    cr_assert(unsetenv("TEST_CRASH_LOG") == 0);
    struct process *run = LOCKSTEP_START("run", "g");
    const char *topic = kafka_debezium_topic(&feed, "public.b", 1);
    AWAIT(strstr(LOCKSTEP("status").out, topic) != NULL && text_equal(rows(), "0,1,2|0,1,2"));
    ASSERT_CONTAINS(LOCKSTEP("wait", "g", "--timeout", "1").err, topic);
    kafka_debezium_grow(&feed, topic);
    kafka_debezium_insert(&feed, 3, "b", "");
    kafka_debezium_flush(&feed);
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    ASSERT_TEXT(rows(), "0,1,2,3|0,1,2,3");
    cr_assert_null(strstr(LOCKSTEP_OK("status").out, topic));

    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "g").err, "only a stream");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "switchover", "g").err, "only a stream");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g", "--tables", "a").err, "only a stream");

    /* Without a position, the queues' last transaction is enough. */
    process_kill(run, SIGTERM);
    scene_sql(CONTROL, "UPDATE source_slots SET stream_position = NULL");
    kafka_topic_delete_below(topic, 2);
    kafka_debezium_transaction(&feed, 4);
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    ASSERT_TEXT(rows(), "0,1,2,3,4|0,1,2,3,4");
}

Test(source_faults, topics_that_cannot_give_every_record_are_refused)
{
    send_start();
    capture_through(150);

    /* Under a prefix that merely begins alike, anything goes. */
    kafka_topic_create(scene_format("%sx.transaction", feed.prefix), 2,
                       ARGV("cleanup.policy=compact"));
    const char *topic = kafka_debezium_topic(&feed, "public.a", 1);
    kafka_topic_configure(topic, ARGV("cleanup.policy=compact"));
    AWAIT(strstr(LOCKSTEP("check", "g").out, "is compacted") != NULL);
    ASSERT_CONTAINS(refusal_of_capture(), "cleanup.policy=delete");
    kafka_topic_configure(topic, ARGV("cleanup.policy=delete"));
    AWAIT(LOCKSTEP("check", "g").code == 0);

    LOCKSTEP_OK("modify", "qb", "tables+=other", "tables-=b");
    kafka_debezium_transaction(&feed, 2);
    ASSERT_CONTAINS(refusal_of_capture(), "claims");
    LOCKSTEP_OK("modify", "g", "ignore_tables=b");
    capture_through(250);
    LOCKSTEP_OK("modify", "g", "ignore_tables=none");
    LOCKSTEP_OK("modify", "qb", "tables+=b");
    ASSERT_CONTAINS(LOCKSTEP("load", "g").err, "table b was left out");

    /* It is as long again as it was, with other records. */
    kafka_topic_rebuild(topic, (int64_t[]){2, 1, 0}, 3);
    ASSERT_CONTAINS(refusal_of_capture(),
                    scene_format("topic %s has been deleted, recreated", topic));

    const char *order = scene_format("%s.transaction", kafka_topic_name("parts"));
    kafka_topic_create(order, 2, NULL);
    LOCKSTEP_OK(
        "modify", "g",
        scene_format("source=debezium://%s/%s", getenv("TEST_KAFKA"), kafka_topic_name("parts")));
    ASSERT_CONTAINS(LOCKSTEP("load", "g", "--truncate").err, "has 2 partitions");
}

static long peak_kilobytes(const struct process *process)
{
    const char *status =
        process_wait(
            process_start(ARGV("cat", scene_format("/proc/%d/status", (int)process_pid(process)))))
            .out;
    return strtol(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10);
}

Test(source_faults, a_topic_that_lags_far_behind_takes_no_memory)
{
    enum {
        COUNT = 3000,
        NOTE_BYTES = 80000
    };
    send_start();
    LOCKSTEP_OK("modify", "g", "ignore_columns=a.note");
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(is_at(capture, 150));
    long before = peak_kilobytes(capture);
    const char *note = scene_format("%*s", NOTE_BYTES, "");
    for (int id = 2; id <= COUNT; id++) {
        kafka_debezium_insert(&feed, id, "a", note);
        kafka_debezium_bounds(&feed, id);
    }
    kafka_debezium_flush(&feed);
    AWAIT(strstr(LOCKSTEP("status").out, ".public.b") != NULL);
    for (int id = 2; id <= COUNT; id++) {
        kafka_debezium_insert(&feed, id, "b", "");
    }
    kafka_debezium_flush(&feed);
    AWAIT(is_at(capture, COUNT * 100 + 50));
    long grown = peak_kilobytes(capture) - before;
    cr_log_info("capture grew by %ld kB", grown);
#ifndef __SANITIZE_ADDRESS__
    cr_assert_lt(grown, (long)COUNT * NOTE_BYTES / 1024 / 2);
#endif
    LOCKSTEP_START("run", "g", "--no-capture");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    cr_assert_eq(scene_query_int(TARGET, "SELECT count(*) FROM a JOIN b USING (id)"), COUNT + 1);

    /* A topic that is wholly captured may go. */
    process_kill(capture, SIGTERM);
    kafka_topic_delete(kafka_debezium_topic(&feed, "public.a", 1));
    capture_through(COUNT * 100 + 50);
}

Test(source_faults, a_group_survives_a_move_and_the_loss_of_its_control_store)
{
    send_start();
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    LOCKSTEP_OK("queue", "add", "qc", "--group", "g", "--tables", "b", "--store", "qc.db");
    kafka_debezium_transaction(&feed, 2);
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    ASSERT_TEXT(rows(), "0,1,2|0,1,2");
    scene_write("g.json", LOCKSTEP_OK("config", "export").out);
    process_kill(run, SIGTERM);

    RUN_OK(ARGV("sh", "-c", "rm -r lockstep.db*"));
    kafka_debezium_transaction(&feed, 3);
    LOCKSTEP_OK("config", "import", "g.json");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    ASSERT_TEXT(rows(), "0,1,2,3|0,1,2,3");
    LOCKSTEP_OK("failover", "g");
}

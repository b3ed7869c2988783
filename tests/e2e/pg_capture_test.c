#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>

#define TARGET "target.db"

static struct pg_server *server;
static const char *source;
static const char *target;
static int rows;

static const char schema[] = "CREATE TABLE a (id int PRIMARY KEY, note text);"
                             "CREATE TABLE b (id int PRIMARY KEY, note text)";

static void create_group(const char *config, bool shares_server)
{
    server = pg_server_new(config);
    source = pg_server_url(server, "postgres");
    target = shares_server ? pg_server_url(server, "standby") : TARGET;
    scene_sql(source, schema);
    scene_sql(source, "CREATE TABLE other (id int)");
    scene_sql(target, schema);
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=100",
                "ignore_tables=other");
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b");
    LOCKSTEP_OK("load", "g");
}

TestSuite(pg_capture, .init = scene_enter, .fini = scene_leave);

/* One transaction, with as many rows in each table. */
static void write_rows(int count)
{
    scene_sql(source, scene_format("WITH new AS (INSERT INTO a SELECT i, repeat(md5(i::text), 30)"
                                   " FROM generate_series(%d, %d) i RETURNING *)"
                                   " INSERT INTO b SELECT * FROM new",
                                   rows + 1, rows + count));
    rows += count;
}

static void await_rows(void)
{
    AWAIT(scene_query_int(target, "SELECT count(*) FROM a JOIN b USING (id, note)") == rows);
}

static void replicate_one(void)
{
    write_rows(1);
    await_rows();
}

static struct process *start_appliers(void)
{
    return LOCKSTEP_START("run", "g", "--no-capture");
}

static int64_t slots_where(const char *condition)
{
    return scene_query_int(
        source, scene_format("SELECT count(*) FROM pg_replication_slots WHERE %s", condition));
}

static int64_t walsender_pid(void)
{
    return scene_query_int(source, "SELECT coalesce(max(active_pid), 0) FROM pg_replication_slots");
}

static void await_slots_at_present(void)
{
    const char *lsn = scene_query(source, "SELECT pg_current_wal_flush_lsn()");
    AWAIT(slots_where(scene_format("confirmed_flush_lsn < '%s'", lsn)) == 0);
}

static void stop_capture(struct process *capture)
{
    cr_assert_eq(process_kill(capture, SIGTERM).code, 0);
    AWAIT(slots_where("active") == 0);
}

/* Leaves the appliers running, and capture stopped. */
static void replicate_and_stop(void)
{
    create_group(NULL, false);
    start_appliers();
    struct process *capture = LOCKSTEP_START("capture", "g");
    replicate_one();
    stop_capture(capture);
}

static void assert_stops(const char *words)
{
    struct outcome outcome = LOCKSTEP_EXITS(3, "capture", "g");
    ASSERT_CONTAINS(outcome.err, words);
    ASSERT_CONTAINS(outcome.err, "hint: ");
}

static void reload_and_replicate(void)
{
    LOCKSTEP_OK("load", "g", "--truncate");
    LOCKSTEP_START("capture", "g");
    replicate_one();
}

Test(pg_capture, reconnects_after_a_restart_and_a_crash)
{
    create_group(NULL, false);
    start_appliers();
    struct process *capture = LOCKSTEP_START("capture", "g");
    replicate_one();
    write_rows(100);
    pg_server_stop(server);
    pg_server_start(server);
    replicate_one();

    /* The slot goes back to where the last checkpoint saved it. */
    write_rows(100);
    await_slots_at_present();
    write_rows(5000);
    pg_server_crash(server);
    pg_server_start(server);
    replicate_one();
    cr_assert(process_running(capture));
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM exceptions"), 0);
}

Test(pg_capture, the_slot_moves_while_our_tables_are_idle)
{
    create_group(NULL, false);
    start_appliers();
    LOCKSTEP_START("capture", "g");
    scene_sql(source, "INSERT INTO other SELECT generate_series(1, 10000)");
    await_slots_at_present();
    scene_sql(source, "SET synchronous_commit = off; INSERT INTO a VALUES (1, 'late')");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    ASSERT_TEXT(scene_query(target, "SELECT note FROM a"), "late");
    scene_sql(source, "SELECT pg_switch_wal()");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
}

/* Leaves capture waiting for room, with more to read than the sockets hold. */
static struct process *fill_queues(const char *config)
{
    create_group(config, false);
    LOCKSTEP_OK("modify", "g", "queue_limit_mb=1", "bulk_threshold_kb=0");
    for (int i = 0; i < 12; i++) {
        write_rows(1000);
    }
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(process_err(capture), "full") != NULL);
    return capture;
}

Test(pg_capture, a_full_queue_outlasts_the_servers_timeout)
{
    fill_queues("wal_sender_timeout = 1s");
    int64_t pid = walsender_pid();
    const char *later = scene_query(source, "SELECT now() + '2.5 s'");
    AWAIT(scene_query_int(source, scene_format("SELECT count(*) FROM pg_stat_replication"
                                               " WHERE reply_time > '%s'",
                                               later)) == 1);
    cr_assert_eq(slots_where("pg_current_wal_lsn() - confirmed_flush_lsn > 10000000"), 1);
    start_appliers();
    await_rows();
    cr_assert_eq(walsender_pid(), pid);
}

Test(pg_capture, a_full_queue_does_not_hold_up_a_shutdown)
{
    fill_queues(NULL);
    pg_server_stop(server);
    pg_server_start(server);
    start_appliers();
    await_rows();
    replicate_one();
    cr_assert_eq(slots_where("active"), 1);
}

Test(pg_capture, a_silent_server_is_left_and_its_walsender_ended)
{
    create_group("wal_sender_timeout = 1s", false);
    LOCKSTEP_OK("modify", "g", "lock_timeout_ms=1000");
    start_appliers();
    struct process *capture = LOCKSTEP_START("capture", "g");
    replicate_one();
    pid_t frozen = (pid_t)walsender_pid();
    cr_assert_gt(frozen, 0);
    cr_assert_eq(kill(frozen, SIGSTOP), 0);
    AWAIT(strstr(process_err(capture), "has not answered") != NULL);
    cr_assert_eq(kill(frozen, SIGCONT), 0);
    replicate_one();
    cr_assert_neq(walsender_pid(), frozen);
}

Test(pg_capture, a_walsender_that_outlives_its_capture_is_ended)
{
    replicate_and_stop();
    const char *name = scene_query(source, "SELECT slot_name FROM pg_replication_slots");
    process_start(ARGV(pg_server_program("pg_recvlogical"), "--dbname",
                       scene_format("%s?application_name=lockstep%%20g", source), "--slot", name,
                       "--start", "--no-loop", "--file=unused", "--fsync-interval=0",
                       "--status-interval=0", "-oproto_version=1",
                       scene_format("-opublication_names=%s", name)));
    AWAIT(slots_where("active") == 1);
    int64_t stale = walsender_pid();
    LOCKSTEP_START("capture", "g");
    AWAIT(walsender_pid() != stale);
    replicate_one();
}

Test(pg_capture, a_lost_slot_is_a_stop_until_the_next_load)
{
    replicate_and_stop();
    scene_sql(source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    write_rows(3);
    assert_stops("lost");
    cr_assert_eq(slots_where("true"), 0);
    reload_and_replicate();
}

Test(pg_capture, a_slot_that_somebody_has_moved_is_a_stop)
{
    replicate_and_stop();
    write_rows(3);
    scene_sql(source, "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn())"
                      " FROM pg_replication_slots");
    assert_stops("past the queues");
    reload_and_replicate();
}

Test(pg_capture, a_publication_that_was_missing_for_a_while_is_a_stop)
{
    replicate_and_stop();
    const char *name = scene_query(source, "SELECT pubname FROM pg_publication");
    scene_sql(source, scene_format("ALTER PUBLICATION %s RENAME TO aside", name));
    write_rows(3);
    assert_stops("publication");
    scene_sql(source, scene_format("ALTER PUBLICATION aside RENAME TO %s", name));
    assert_stops("publication");
    reload_and_replicate();
}

Test(pg_capture, an_update_that_names_no_row_is_a_stop_until_it_is_mended)
{
    source = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(source, "CREATE TABLE p (id int, n int) PARTITION BY LIST (id)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", TARGET, "ddl=off",
                "heartbeat_ms=20");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "p");
    LOCKSTEP_OK("load", "g");
    scene_sql(source, "CREATE TABLE p1 PARTITION OF p (PRIMARY KEY (id)) DEFAULT;"
                      "INSERT INTO p VALUES (1, 1); UPDATE p SET n = 2");
    assert_stops("lockstep verify g --repair");
    LOCKSTEP_OK("verify", "g", "--repair");
    LOCKSTEP_START("run", "g");
    scene_sql(source, "UPDATE p SET n = n + 1");
    LOCKSTEP_OK("wait", "g", "--timeout", "20");
    ASSERT_TEXT(scene_query(TARGET, "SELECT * FROM p"), "1|3");
}

Test(pg_capture, a_login_may_take_longer_than_a_lock)
{
    create_group(NULL, false);
    scene_sql(source, "ALTER SYSTEM SET pre_auth_delay = 2");
    scene_sql(source, "SELECT pg_reload_conf()");
    LOCKSTEP_OK("check", "g", "--source-script");
}

Test(pg_capture, a_different_source_is_a_stop)
{
    create_group(NULL, false);
    const char *stranger = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(stranger, schema);
    scene_write("source.url", source);
    LOCKSTEP_OK("modify", "g", "source=file:source.url");
    scene_write("source.url", stranger);
    assert_stops("different");
    ASSERT_TEXT(scene_query(stranger, "SELECT count(*) FROM pg_replication_slots"), "0");
}

static void copy_folder(const char *from, const char *to)
{
    cr_assert_eq(process_wait(process_start(ARGV("rm", "-rf", to))).code, 0);
    cr_assert_eq(process_wait(process_start(ARGV("cp", "-a", from, to))).code, 0);
}

/* Restores the source's files as they were 100 replicated rows ago. */
static void rewind_source(void)
{
    replicate_and_stop();
    pg_server_stop(server);
    copy_folder(pg_server_directory(server), "backup");
    pg_server_start(server);
    struct process *capture = LOCKSTEP_START("capture", "g");
    write_rows(100);
    await_rows();
    stop_capture(capture);
    pg_server_stop(server);
    copy_folder("backup", pg_server_directory(server));
    pg_server_start(server);
}

Test(pg_capture, a_rewound_source_is_a_stop)
{
    rewind_source();
    assert_stops("rewound");
}

Test(pg_capture, a_rewound_source_is_a_stop_when_its_log_has_grown_again)
{
    rewind_source();
    write_rows(1);
    write_rows(300);
    assert_stops("rewound");
    ASSERT_TEXT(scene_query(target, "SELECT count(*) FROM a"), "101");
}

Test(pg_capture, queues_take_slots_of_their_own_and_give_them_back)
{
    replicate_and_stop();
    write_rows(5);
    struct process *first = LOCKSTEP_START("capture", "qa");
    AWAIT(slots_where("active AND slot_name LIKE 'lockstep\\_qa\\_%'") == 1);
    write_rows(5);
    struct process *second = LOCKSTEP_START("capture", "qb");
    await_rows();
    AWAIT(slots_where("true") == 2 && slots_where("active") == 2);

    /* A quiet queue follows a busy one without a heartbeat. */
    LOCKSTEP_OK("modify", "g", "heartbeat_ms=600000");
    for (int i = 0; i < 3; i++) {
        scene_sql(source, scene_format("UPDATE b SET note = 'v%d' WHERE id = 1", i));
        AWAIT(
            scene_query_int(target, scene_format("SELECT count(*) FROM b WHERE note = 'v%d'", i)));
    }
    scene_sql(source, "UPDATE b SET note = a.note FROM a WHERE a.id = b.id");

    cr_assert_eq(process_kill(first, SIGTERM).code, 0);
    write_rows(5);
    stop_capture(second);
    LOCKSTEP_START("capture", "g");
    replicate_one();
    AWAIT(slots_where("true") == 1);
}

Test(pg_capture, a_target_on_the_same_server_causes_no_storm_of_heartbeats)
{
    create_group(NULL, true);
    LOCKSTEP_START("run", "g");
    replicate_one();
    const char *now = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::int8";
    int64_t since_ms = scene_query_int(source, now);
    int64_t first_id = scene_query_int(source, "SELECT txid_current()");
    AWAIT(scene_query_int(source, now) > since_ms + 1500);
    int64_t writes = scene_query_int(source, "SELECT txid_current()") - first_id;
    /* At most one for each queue and heartbeat, however slow the machine. */
    cr_assert_leq(writes, 2 * ((scene_query_int(source, now) - since_ms) / 100 + 5));
}

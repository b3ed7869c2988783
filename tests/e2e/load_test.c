/* Loads a small bank while a thread keeps moving money in it. */
#include "base/lsn_text.h"
#include "db/postgres.h"
#include "db/sqlite.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ACCOUNTS = 20000,
    TELLERS = 10,
    TIMEOUT_MS = 60000,
};

static const char *source;
static const char *target;

static struct {
    pthread_t thread;
    bool running;
    atomic_bool stop;
    _Atomic int64_t count;
    struct sql *db;
    struct error err;
} writer;

static struct sql *connect_to(const char *location)
{
    struct error err;
    struct url url;
    ASSERT_OK(url_resolve(location, NULL, &url, &err), err);
    struct postgres_options options = {
        .application = "test",
        .connect_timeout_ms = TIMEOUT_MS,
        .settings = "SET search_path = public",
    };
    struct sql *db = url.scheme == &url_postgres
                         ? postgres_open(&url, &options, &err)
                         : sqlite_open(url.location, SQLITE_MODE_WRITE, TIMEOUT_MS, &err);
    url_free(&url);
    ASSERT_OK(db != NULL, err);
    return db;
}

static bool transfer(struct sql *db, int64_t number, struct error *err)
{
    struct sql_arg amount = sql_int(1 + number % 97);
    return sql_begin(db, SQL_WRITE, err) &&
           sql_finish(db,
                      sql_exec(db, "UPDATE accounts SET amount = amount + $1 WHERE id = $2",
                               SQL_ARGS(amount, sql_int(1 + number * 7919 % ACCOUNTS)), err) &&
                          sql_exec(db, "UPDATE tellers SET amount = amount + $1 WHERE id = $2",
                                   SQL_ARGS(amount, sql_int(1 + number % TELLERS)), err) &&
                          sql_exec(db, "INSERT INTO history VALUES ($2, $1)",
                                   SQL_ARGS(amount, sql_int(number)), err),
                      err);
}

static void *keep_writing(void *unused)
{
    while (!writer.stop && transfer(writer.db, writer.count, &writer.err)) {
        writer.count++;
        usleep(1000); /* Its pace, which leaves the machine to the rest. */
    }
    return unused;
}

static void await_writes(void)
{
    int64_t until = writer.count + 20;
    AWAIT(writer.count >= until);
}

static void start_writing(void)
{
    writer.db = connect_to(source);
    writer.stop = false;
    writer.running = pthread_create(&writer.thread, NULL, keep_writing, NULL) == 0;
    await_writes();
}

static void stop_writing(void)
{
    if (writer.running) {
        writer.stop = true;
        pthread_join(writer.thread, NULL);
        sql_close(writer.db);
        writer.running = false;
    }
}

static void leave(void)
{
    stop_writing();
    scene_leave();
}

TestSuite(load, .init = scene_enter, .fini = leave);

static const char *fill(const char *table, int rows)
{
    return scene_format("CREATE TABLE %s (id integer PRIMARY KEY, amount integer NOT NULL);"
                        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
                        " INSERT INTO %s SELECT i, 0 FROM n LIMIT %d;",
                        table, table, rows);
}

/* Queue a has accounts; queue b has tellers, and history unless `history` ignores it. */
static void arrange(const struct url_scheme *from, const struct url_scheme *to, const char *history)
{
    struct pg_server *server =
        from == &url_postgres || to == &url_postgres ? pg_server_new(NULL) : NULL;
    source = from == &url_postgres ? pg_server_url(server, "source") : "source.db";
    target = to == &url_postgres ? pg_server_url(server, "target") : "target.db";
    scene_sql(source,
              scene_format("%s%s%s%s", from == &url_sqlite ? "PRAGMA journal_mode=WAL;" : "",
                           fill("accounts", ACCOUNTS), fill("tellers", TELLERS),
                           fill("history", 0)));
    LOCKSTEP_OK("group", "create", "bank", "--source", source, "--target", target,
                "heartbeat_ms=50", history != NULL ? history : "sync=on");
    LOCKSTEP_OK("queue", "add", "a", "--group", "bank", "--tables", "accounts");
    LOCKSTEP_OK("queue", "add", "b", "--group", "bank", "--tables",
                history != NULL ? "tellers" : "tellers,history");
}

static void assert_same(const char *table)
{
    const char *query = scene_format("SELECT id, amount FROM %s ORDER BY id", table);
    cr_assert(strcmp(scene_query(source, query), scene_query(target, query)) == 0,
              "table %s differs", table);
}

/* With `run` running. */
static void assert_converges(void)
{
    AWAIT(report_status_is("recoverable", "true"));
    if (writer.running) {
        await_writes();
        stop_writing();
        cr_assert_eq(writer.err.kind, ERROR_NONE, "%s", writer.err.message);
    }
    LOCKSTEP_OK("wait", "bank", "--timeout", "60");
    assert_same("accounts");
    assert_same("tellers");
    assert_same("history");
    LOCKSTEP_OK("status", "bank", "--check");
}

static int64_t sum_of(const char *table)
{
    return scene_query_int(target, scene_format("SELECT sum(amount) FROM %s", table));
}

static const char *copied_lsn(const char *table)
{
    return scene_query(
        target,
        scene_format("SELECT copied_lsn FROM lockstep_copies WHERE table_name = '%s'", table));
}

#define ON_BOTH(name)                                                                              \
    static void name(const struct url_scheme *kind);                                               \
    Test(load, name##_in_sqlite)                                                                   \
    {                                                                                              \
        name(&url_sqlite);                                                                         \
    }                                                                                              \
    Test(load, name##_in_postgres)                                                                 \
    {                                                                                              \
        name(&url_postgres);                                                                       \
    }                                                                                              \
    static void name(const struct url_scheme *kind)

static void run_under_load(const struct url_scheme *from, const struct url_scheme *to)
{
    arrange(from, to, NULL);
    start_writing();
    LOCKSTEP_START("run", "bank");
    assert_converges();
}

ON_BOTH(run_loads_by_itself)
{
    run_under_load(kind, kind);
}

ON_BOTH(the_other_kind_of_target_is_loaded_from_a_source)
{
    run_under_load(kind, kind == &url_sqlite ? &url_postgres : &url_sqlite);
}

ON_BOTH(tables_copied_apart_are_recoverable_only_once_they_agree)
{
    arrange(kind, kind, NULL);
    start_writing();
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank", "--tables", "acc*").out, "2 more are not loaded");
    ASSERT_CONTAINS(report_status("reason"), "a load is due");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bank").err, "a load is due");
    await_writes();
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank").out, "loaded 2 tables");
    cr_assert_lt(sum_of("accounts"), sum_of("tellers"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bank").err, "was copied at LSN");
    lsn_format_use(kind == &url_postgres ? LSN_WAL : LSN_DECIMAL);
    struct lsn_text copied = lsn_text(strtoll(copied_lsn("tellers"), NULL, 10));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "bank", "applyupto=1").err, copied.text);
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank").out, "nothing to load");

    LOCKSTEP_START("capture", "bank");
    AWAIT(report_status_is("recoverable", "true"));
    LOCKSTEP_OK("failover", "bank");
    cr_assert_eq(sum_of("accounts"), sum_of("tellers"));
    cr_assert_eq(sum_of("accounts"), sum_of("history"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "bank", "--truncate").err, "closed by a failover");
}

/* Kills loads later and later, until one ends by itself. */
static void load_through_kills(void)
{
    for (useconds_t limit_us = 20000;; limit_us += limit_us / 2) {
        struct process *load = LOCKSTEP_START("load", "bank");
        usleep((useconds_t)scene_random(limit_us));
        struct outcome outcome = process_kill(load, scene_random(3) == 0 ? SIGINT : SIGKILL);
        if (outcome.code == 0) {
            return;
        }
        cr_assert(outcome.code > 128 || strstr(outcome.err, "interrupted") != NULL, "%s",
                  outcome.err);
    }
}

ON_BOTH(a_killed_load_is_finished_without_truncate)
{
    scene_seed(3);
    arrange(kind, kind, NULL);
    start_writing();
    load_through_kills();
    scene_sql(target, "DELETE FROM accounts WHERE id > 10");

    struct process *reload = LOCKSTEP_START("load", "bank", "--truncate");
    AWAIT(!process_running(reload) ||
          scene_query_int("lockstep.db", "SELECT count(*) FROM load_orders") > 0);
    process_kill(reload, SIGKILL);
    load_through_kills();
    ASSERT_CONTAINS(report_status("reason"), "was copied at LSN");
    LOCKSTEP_START("run", "bank");
    assert_converges();
}

ON_BOTH(a_rerun_copies_only_what_is_left)
{
    arrange(kind, kind, "ignore_tables=history");
    scene_sql(target,
              "CREATE TABLE tellers (id integer PRIMARY KEY CHECK (id < 5), amount integer);"
              "INSERT INTO tellers VALUES (1, 77)");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "bank", "--truncate", "--jobs", "1").err, "tellers");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM tellers"), "1|77");
    ASSERT_CONTAINS(report_status("reason"), "a load is due");
    scene_sql(target, "DROP TABLE tellers; CREATE TABLE tellers (id integer, amount integer);"
                      "INSERT INTO tellers VALUES (1, 77)");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank").out, "loaded 1 table, 10 rows");
    assert_same("accounts");
    assert_same("tellers");
}

ON_BOTH(rows_are_never_overwritten_unasked)
{
    arrange(kind, kind, NULL);
    scene_sql(target, scene_format("%s%s", fill("tellers", 3), fill("history", 1)));
    const char *generation = scene_query("lockstep.db", "SELECT generation FROM mcgparms");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "bank").err, "rows in tables history,tellers");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "bank", "--tables", "nothing").err, "\"nothing\"");
    LOCKSTEP_EXITS(2, "load", "bank", "--jobs", "0");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT generation FROM mcgparms"), generation);
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM tellers"), 3);
    LOCKSTEP_OK("load", "bank", "--truncate");
    assert_same("tellers");
    assert_same("history");
}

ON_BOTH(one_table_is_added_and_reloaded_under_load)
{
    arrange(kind, kind, "ignore_tables=hist*");
    start_writing();
    LOCKSTEP_START("run", "bank");
    AWAIT(report_status_is("recoverable", "true"));
    const char *accounts_lsn = copied_lsn("accounts");

    LOCKSTEP_OK("modify", "b", "tables+=history");
    LOCKSTEP_OK("load", "bank", "--tables", "history");
    AWAIT(report_status_is("recoverable", "true"));

    scene_sql(target, "DELETE FROM tellers WHERE id = 3");
    AWAIT(report_status_is("queues.1.state", "stopped"));
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank", "--tables", "tellers").out, "nothing to load");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank", "--tables", "tellers", "--truncate").out,
                    "loaded 1 table");
    LOCKSTEP_OK("load", "bank", "--tables", "history", "--truncate");
    assert_converges();
    ASSERT_TEXT(copied_lsn("accounts"), accounts_lsn);
}

ON_BOTH(a_table_that_left_and_came_back_is_not_taken_for_loaded)
{
    arrange(kind, kind, "ignore_tables=hist*");
    scene_sql(source, "INSERT INTO history VALUES (-1, 0)");
    LOCKSTEP_OK("modify", "b", "tables+=history");
    LOCKSTEP_START("run", "bank");
    assert_converges();
    LOCKSTEP_OK("modify", "b", "tables-=history");
    scene_sql(source, "INSERT INTO history VALUES (-2, 0)");
    LOCKSTEP_OK("wait", "bank", "--timeout", "60");
    LOCKSTEP_OK("modify", "b", "tables+=history");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "bank").err, "rows in table history");
    ASSERT_TEXT(report_status("recoverable"), "false");
    LOCKSTEP_OK("load", "bank", "--tables", "history", "--truncate");
    assert_converges();
}

Test(load, a_full_reload_fills_a_new_target_and_clears_divergence)
{
    arrange(&url_sqlite, &url_sqlite, NULL);
    start_writing();
    struct process *run = LOCKSTEP_START("run", "bank");
    assert_converges();
    LOCKSTEP_OK("failover", "bank");
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("modify", "bank", "reopen");
    ASSERT_CONTAINS(report_status("reason"), "diverged");
    target = "second.db";
    LOCKSTEP_OK("modify", "bank", "target=second.db");
    start_writing();
    LOCKSTEP_OK("load", "bank", "--truncate");
    LOCKSTEP_START("run", "bank");
    assert_converges();
}

Test(load, trust_declares_a_seeded_target_loaded)
{
    arrange(&url_sqlite, &url_sqlite, NULL);
    scene_sql(source, "VACUUM INTO 'target.db'");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "bank").err, "modify bank trust");
    LOCKSTEP_OK("modify", "bank", "trust");
    LOCKSTEP_START("run", "bank");
    AWAIT(scene_query_int("lockstep.db", "SELECT count(*) FROM source_tables") > 0);
    start_writing();
    assert_converges();
    ASSERT_TEXT(copied_lsn("accounts"), "");
}

Test(load, sqlite_tables_round_no_value_of_postgres)
{
    arrange(&url_postgres, &url_sqlite, NULL);
    scene_sql(source, "CREATE TABLE odd (n numeric, \"a b\" text, f float8, y bytea, t boolean,"
                      " i int8, l int[], PRIMARY KEY (\"a b\", n));"
                      "INSERT INTO odd VALUES (0.1234567890123456789012, '007', 'NaN', '\\x00ff',"
                      " true, 9223372036854775807, '{1,2}')");
    LOCKSTEP_OK("modify", "a", "tables+=odd");
    LOCKSTEP_OK("load", "bank");
    ASSERT_TEXT(scene_query(target, "SELECT n, \"a b\", f, quote(y), t, i, l FROM odd"),
                "0.1234567890123456789012|007|NaN|X'00FF'|1|9223372036854775807|{1,2}");
    ASSERT_TEXT(
        scene_query(target, "SELECT name FROM pragma_table_info('odd') WHERE pk ORDER BY pk"),
        "a b\nn");
}

Test(load, a_lost_slot_takes_a_full_reload)
{
    arrange(&url_postgres, &url_postgres, NULL);
    start_writing();
    struct process *run = LOCKSTEP_START("run", "bank");
    AWAIT(report_status_is("recoverable", "true"));
    process_kill(run, SIGTERM);
    AWAIT(scene_query_int(source, "SELECT count(*) FROM pg_replication_slots WHERE active") == 0);
    scene_sql(source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    await_writes();
    LOCKSTEP_START("run", "bank");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "load", "bank").err, "verify bank --repair");
    LOCKSTEP_EXITS(3, "load", "bank", "--tables", "tellers", "--truncate");
    LOCKSTEP_OK("load", "bank", "--truncate");
    assert_converges();
}

/* Starts a load that waits, with accounts copied, for a lock that *holder has on tellers. */
static struct process *start_stuck_load(struct sql **holder)
{
    struct error err;
    arrange(&url_postgres, &url_postgres, "ignore_tables=history");
    scene_sql(target, fill("tellers", 0));
    *holder = connect_to(target);
    ASSERT_OK(sql_script(*holder, "BEGIN; LOCK tellers IN SHARE MODE", &err), err);
    struct process *load = LOCKSTEP_START("load", "bank");
    AWAIT(strstr(process_err(load), "copied table accounts") != NULL || !process_running(load));
    cr_assert(process_running(load), "%s", process_err(load));
    return load;
}

Test(load, a_second_load_waits_and_finds_nothing_to_do)
{
    struct sql *holder;
    struct process *first = start_stuck_load(&holder);
    struct process *second = LOCKSTEP_START("load", "bank");
    AWAIT(strstr(process_err(second), "waiting for another load") != NULL);
    AWAIT(strstr(process_err(first), "1 of 2 tables") != NULL || !process_running(first));
    ASSERT_CONTAINS(process_err(first), "1 of 2 tables, 20000 rows");
    ASSERT_CONTAINS(process_err(first), "left");
    sql_close(holder);
    ASSERT_CONTAINS(process_wait(first).out, "loaded 2 tables");
    ASSERT_CONTAINS(process_wait(second).out, "nothing to load");
}

Test(load, an_interrupt_does_not_wait_for_a_lock)
{
    struct sql *holder;
    struct outcome outcome = process_kill(start_stuck_load(&holder), SIGINT);
    cr_assert_eq(outcome.code, 1);
    ASSERT_CONTAINS(outcome.err, "interrupted");
    sql_close(holder);
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank").out, "loaded 1 table");
}

Test(load, no_copy_commits_after_a_forced_failover)
{
    struct sql *holder;
    struct process *load = start_stuck_load(&holder);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bank", "--force").out, "failed over");
    sql_close(holder);
    struct outcome outcome = process_wait(load);
    cr_assert_eq(outcome.code, 1);
    ASSERT_CONTAINS(outcome.err, "closed by a failover");
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM tellers"), 0);
}

/* What the log does not carry, judged at the target after a failover or a switchover. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define OBJECTS                                                                                    \
    "SELECT oid, md5(lo_get(oid)), lomowner::regrole, lomacl,"                                     \
    " obj_description(oid, 'pg_largeobject') FROM pg_largeobject_metadata ORDER BY 1"

static struct pg_server *source_server;
static const char *source;
static const char *target;

static void enter(void)
{
    scene_enter();
    source_server = pg_server_new("timezone = 'Asia/Tokyo'");
    source = pg_server_url(source_server, "postgres");
    target = pg_server_url(pg_server_new("timezone = 'Asia/Tokyo'"), "postgres");
    scene_sql(source, "CREATE ROLE app; CREATE ROLE clerk; CREATE TABLE t (id serial PRIMARY KEY)");
    scene_sql(target, "CREATE ROLE app; CREATE ROLE clerk");
}

TestSuite(pg_promotion, .init = enter, .fini = scene_leave);

static void define(const char *source_url)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source_url, "--target", target,
                "heartbeat_ms=50");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

static void assert_same(const char *query)
{
    ASSERT_TEXT(scene_query(target, query), scene_query(source, query));
}

static int64_t next_value(const char *url, const char *sequence)
{
    return scene_query_int(url, scene_format("SELECT nextval('%s')", sequence));
}

static int64_t sampled(const char *sequence)
{
    return scene_query_int("lockstep.db",
                           scene_format("SELECT coalesce(max(value + 0), 0) FROM source_facts"
                                        " WHERE kind = 'sequence_value' AND name = 'public.%s'",
                                        sequence));
}

Test(pg_promotion, no_sequence_repeats_a_value_given_after_the_last_sample)
{
    scene_sql(source, "CREATE SEQUENCE up CACHE 5; CREATE SEQUENCE down INCREMENT -3;"
                      "CREATE SEQUENCE ring MAXVALUE 100 CYCLE; CREATE SEQUENCE \"Reset\";"
                      "CREATE SEQUENCE busy; CREATE TABLE codes (code text, n bigint)");
    define(source);
    LOCKSTEP_OK("load", "g");
    struct process *run = LOCKSTEP_START("run", "g", "--no-capture");
    struct serving serving = serving_start_channels();
    struct process *capture =
        LOCKSTEP_START("capture", "g", SERVING_TO(serving.url), "--source", source);
    AWAIT(strstr(process_err(capture), "capturing for") != NULL);
    scene_sql(source, "SELECT setval('ring', 90), setval('\"Reset\"', 7000000000, false);"
                      "SELECT max(nextval('t_id_seq')) FROM generate_series(1, 50000);"
                      "SELECT nextval('busy'), nextval('busy')");
    AWAIT(sampled("busy") == 2 && sampled("ring") == 90);
    scene_sql("lockstep.db", "CREATE TABLE kept AS SELECT * FROM source_facts");

    scene_sql(source, "INSERT INTO codes SELECT max('C' || nextval('up')), min(nextval('down'))"
                      " FROM generate_series(1, 60000)");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    process_kill(capture, SIGKILL);
    process_kill(run, SIGTERM);
    scene_sql(source, "SELECT max(nextval('t_id_seq')) FROM generate_series(1, 20000);"
                      "SELECT max(nextval('ring')) FROM generate_series(1, 20)");
    pg_server_crash(source_server);
    /* As if the source had died before the next sample. */
    scene_sql("lockstep.db",
              "DELETE FROM source_facts; INSERT INTO source_facts SELECT * FROM kept");

    LOCKSTEP_OK("failover", "g");
    cr_assert_gt(next_value(target, "up"), 60000);
    cr_assert_lt(next_value(target, "down"), -180000);
    cr_assert_eq((next_value(target, "down") + 1) % 3, 0);
    cr_assert_gt(next_value(target, "t_id_seq"), 70000);
    cr_assert_gt(next_value(target, "\"Reset\""), 7000000000);
    cr_assert_eq(next_value(target, "ring"), 41);

    int64_t last = next_value(target, "up");
    LOCKSTEP_OK("failover", "g");
    cr_assert_eq(next_value(target, "ring"), 42);
    cr_assert_leq(next_value(target, "up"), last + 5);
}

Test(pg_promotion, a_sequence_that_cannot_be_read_is_named_with_its_grant)
{
    scene_sql(source, "CREATE ROLE reader LOGIN REPLICATION; ALTER TABLE t OWNER TO reader;"
                      "GRANT CREATE ON DATABASE postgres TO reader; CREATE SEQUENCE tickets;"
                      "SELECT setval('tickets', 5000)");
    scene_sql(target, "CREATE ROLE reader");
    define(
        scene_format("postgresql://reader@127.0.0.1:%d/postgres", pg_server_port(source_server)));
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    const char *grant = "GRANT SELECT ON SEQUENCE public.tickets TO reader;";
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g").err, grant);
    scene_sql(source, grant);
    scene_sql(target, grant);
    AWAIT(LOCKSTEP("failover", "g", "--dry-run").code == 0);
    LOCKSTEP_OK("failover", "g");
    cr_assert_gt(next_value(target, "tickets"), 5000);
}

Test(pg_promotion, materialized_views_are_refreshed_in_order_through_crashes)
{
    /* Before version 17, a refresh goes by the session's search path. */
    scene_sql(source, "CREATE FUNCTION n() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN"
                      " IF current_setting('server_version_num')::int < 170000 THEN RETURN "
                      "count(*) FROM t; END IF;"
                      " RETURN count(*) FROM public.t; END $$;"
                      "CREATE MATERIALIZED VIEW z AS SELECT n() AS count, '2026-01-01 "
                      "20:00Z'::timestamptz::date AS day;"
                      "CREATE VIEW plain AS SELECT * FROM z;"
                      "CREATE MATERIALIZED VIEW \"A\" AS SELECT * FROM plain;"
                      "CREATE MATERIALIZED VIEW never AS SELECT 1 / 0 AS n WITH NO DATA;"
                      "REFRESH MATERIALIZED VIEW z WITH NO DATA");
    define(source);
    struct process *run = LOCKSTEP_START("run", "g");
    scene_sql(source, "INSERT INTO t VALUES (1), (2)");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    process_kill(run, SIGTERM);
    LOCKSTEP_THROUGH_CRASHES("failover.view_refreshed", "failover", "g");
    ASSERT_TEXT(scene_query(target, "SELECT count, day::text FROM \"A\""), "2|2026-01-02");
    assert_same("SELECT matviewname, ispopulated FROM pg_matviews ORDER BY 1");
}

Test(pg_promotion, a_dry_run_foresees_a_missing_right_and_a_failed_refresh_is_named)
{
    scene_sql(source, "CREATE SEQUENCE tickets; INSERT INTO t VALUES (1);"
                      "CREATE MATERIALIZED VIEW ratio AS SELECT 1 / count(*) AS n FROM t");
    define(source);
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    scene_sql(source, "DELETE FROM t");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    process_kill(run, SIGTERM);

    scene_sql(target,
              "CREATE ROLE weak LOGIN; ALTER ROLE weak SET session_replication_role = replica;"
              "GRANT ALL ON SCHEMA lockstep TO weak; GRANT ALL ON t, t_id_seq TO weak;"
              "GRANT ALL ON ALL TABLES IN SCHEMA lockstep TO weak");
    LOCKSTEP_OK("modify", "g", scene_format("target=%s?user=weak", target));
    const char *grant = "GRANT SELECT, UPDATE ON SEQUENCE public.tickets TO weak;";
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g", "--dry-run").err, grant);
    scene_sql(target, grant);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g", "--dry-run").err,
                    "may not refresh materialized view public.ratio");

    LOCKSTEP_OK("modify", "g", scene_format("target=%s", target), "ignore_objects=grant:*");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g").err,
                    "refreshing materialized view public.ratio");
    LOCKSTEP_OK("modify", "g", "ignore_objects=grant:*,view:ratio");
    LOCKSTEP_OK("failover", "g");
}

static void await_mark(void)
{
    AWAIT(LOCKSTEP("failover", "g", "--dry-run").code == 3);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g").err, "run: lockstep load g)");
}

/* A session's count of its writes can reach the server after the copy that holds them. */
static bool load_clears_mark(void)
{
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    return LOCKSTEP("failover", "g", "--dry-run").code == 0;
}

Test(pg_promotion, large_objects_are_copied_marked_when_changed_and_switched_over)
{
    scene_sql(
        source,
        "SELECT lo_from_bytea(n, n::text::bytea) FROM generate_series(70001, 70450) n;"
        "SELECT lo_create(4000000000), lo_put(70001, 2097151, 'x'), lo_put(70002, 3000000, 'x');"
        "ALTER LARGE OBJECT 70001 OWNER TO app; GRANT SELECT ON LARGE OBJECT 70001 TO PUBLIC;"
        "GRANT UPDATE ON LARGE OBJECT 70001 TO clerk WITH GRANT OPTION;"
        "COMMENT ON LARGE OBJECT 70002 IS 'it''s'; CREATE SEQUENCE tickets;"
        "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t");
    define(source);
    LOCKSTEP_OK("modify", "g", "ddl=off");
    LOCKSTEP_THROUGH_CRASHES("large_objects.page_copied", "load", "g");
    assert_same(OBJECTS);
    struct process *run = LOCKSTEP_START("run", "g");
    AWAIT(load_clears_mark());

    /* As if the session never got round to reporting its statistics. */
    scene_sql(source, "SET track_counts = off; SELECT lo_put(70002, 1500000, 'changed in place')");
    await_mark();
    scene_sql(source, "SELECT lo_unlink(70300), lo_from_bytea(5, 'new');"
                      "REVOKE ALL ON LARGE OBJECT 70001 FROM clerk");
    AWAIT(load_clears_mark());
    assert_same(OBJECTS);

    process_kill(run, SIGTERM);
    scene_sql(source, "SELECT lo_put(70003, 0, 'last'), lo_unlink(70004), setval('tickets', 9);"
                      "INSERT INTO t VALUES (1)");
    LOCKSTEP_OK("switchover", "g", "--reverse", "back");
    assert_same(OBJECTS);
    ASSERT_TEXT(scene_query(target, "TABLE total"), "1");
    cr_assert_eq(next_value(target, "tickets"), 10);
    LOCKSTEP_START("run", "back");
    LOCKSTEP_OK("wait", "back", "--timeout", "30");
    LOCKSTEP_OK("failover", "back", "--dry-run");
}

Test(pg_promotion, run_copies_a_new_large_object)
{
    define(source);
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    scene_sql(source, "SELECT lo_from_bytea(70001, 'new')");
    AWAIT(scene_query_int(target, "SELECT count(*) FROM pg_largeobject_metadata") == 1);
    assert_same(OBJECTS);
    AWAIT(LOCKSTEP("failover", "g", "--dry-run").code == 0);
}

Test(pg_promotion, a_user_who_cannot_see_their_pages_notices_a_changed_large_object)
{
    scene_sql(source, "ALTER ROLE app LOGIN REPLICATION; ALTER TABLE t OWNER TO app;"
                      "GRANT CREATE ON DATABASE postgres TO app; SELECT lo_from_bytea(70001, 'a');"
                      "ALTER LARGE OBJECT 70001 OWNER TO app");
    define(scene_format("%s?user=app", source));
    LOCKSTEP_START("run", "g");
    AWAIT(load_clears_mark());
    scene_sql(source, "SELECT lo_put(70001, 0, 'b')");
    await_mark();
}

Test(pg_promotion, a_large_object_without_its_owner_is_not_called_consistent)
{
    scene_sql(source, "CREATE ROLE late; SELECT lo_create(70001);"
                      "ALTER LARGE OBJECT 70001 OWNER TO late");
    define(source);
    LOCKSTEP_OK("modify", "g", "ddl=off");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    await_mark();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "role \"late\" does not exist");
    scene_sql(target, "CREATE ROLE late");
    AWAIT(load_clears_mark());
    assert_same(OBJECTS);
}

Test(pg_promotion, the_targets_own_large_objects_are_not_replaced_unasked)
{
    scene_sql(source, "SELECT lo_from_bytea(70001, 'theirs')");
    scene_sql(target, "SELECT lo_from_bytea(70001, 'ours')");
    define(source);
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "g").err, "already has a large object 70001");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "load with --truncate");
    ASSERT_TEXT(scene_query(target, "SELECT encode(lo_get(70001), 'escape')"), "ours");
    LOCKSTEP_OK("load", "g", "--truncate");
    assert_same(OBJECTS);
}

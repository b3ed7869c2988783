/* Streams tests/data/real_changes.sql into a target that was loaded while it was empty. */
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>

#define ODD_TABLE "\"Odd Schema\".\"it's \"\"Größe\"\";\""

static const char *const tables[] = {
    "types",   "keyless_types", "composite",       "by_index",      "odd_keys",
    "keyless", "toasted",       "toasted_keyless", "toasted_key",   "generated",
    "events",  "events_early",  "readings",        "readings_1",    "animals",
    "birds",   "parents",       "sales.children",  "sales.parents", (ODD_TABLE),
};

static const char *source;
static const char *target;

TestSuite(pg_schemas, .init = scene_enter, .fini = scene_leave);

static void run_file(const char *name)
{
    scene_sql(source, scene_format("SET client_encoding = 'UTF8'; BEGIN; %s; COMMIT",
                                   scene_read(scene_data(name))));
}

static void set_up(void)
{
    run_file("real_schema.sql");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=100");
    LOCKSTEP_OK("queue", "add", "sales", "--group", "g", "--tables", "sales.children,events");
    LOCKSTEP_OK("queue", "add", "rest", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
}

static void stream_changes(void)
{
    struct process *run = LOCKSTEP_START("run", "g");
    run_file("real_changes.sql");
    struct outcome waited = LOCKSTEP("wait", "g", "--timeout", "30");
    cr_assert_eq(waited.code, 0, "%s%s", waited.err, process_err(run));
    LOCKSTEP_OK("verify", "g");
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    LOCKSTEP_OK("failover", "g", "--dry-run");
}

static void assert_all_equal(void)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        cr_assert_gt(scene_query_int(target, scene_format("SELECT count(*) FROM %s", tables[i])), 0,
                     "%s is empty", tables[i]);
        pg_assert_equal(source, target, tables[i]);
    }
}

/* A repair has to find rows by values of every type, and write them again. */
static void damage_and_repair(void)
{
    struct process *run = LOCKSTEP_START("run", "g");
    scene_sql(target, "UPDATE types SET i2 = 77; UPDATE keyless_types SET id = -1;"
                      "UPDATE toasted SET n = -1; UPDATE toasted_keyless SET n = -1;"
                      "UPDATE odd_keys SET note = 'x'; UPDATE generated SET n = -1;"
                      "UPDATE readings SET note = 'x'; DELETE FROM events");
    LOCKSTEP_EXITS(3, "verify", "g");
    LOCKSTEP_OK("verify", "g", "--repair");
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
}

Test(pg_schemas, postgresql_to_postgresql)
{
    source = pg_server_url(pg_server_new(NULL), "postgres");
    target = pg_server_url(pg_server_new(NULL), "postgres");
    set_up();
    stream_changes();
    assert_all_equal();
    damage_and_repair();
    assert_all_equal();
}

static const char *create_database(struct pg_server *server, const char *name, const char *encoding)
{
    scene_sql(pg_server_url(server, "postgres"),
              scene_format("CREATE DATABASE %s TEMPLATE template0 ENCODING '%s' LOCALE 'C'", name,
                           encoding));
    return pg_server_url(server, name);
}

Test(pg_schemas, defaults_that_differ_change_no_value)
{
    source = create_database(pg_server_new("DateStyle = 'SQL, DMY'\nIntervalStyle = sql_standard\n"
                                           "TimeZone = 'Asia/Kathmandu'\nextra_float_digits = -5\n"
                                           "bytea_output = escape\nquote_all_identifiers = on\n"
                                           "search_path = 'public, sales'"),
                             "app", "LATIN1");
    target = create_database(pg_server_new("DateStyle = 'German, YMD'\nIntervalStyle = iso_8601\n"
                                           "TimeZone = 'America/St_Johns'\narray_nulls = off\n"
                                           "extra_float_digits = -10\nclient_encoding = WIN1251\n"
                                           "xmloption = document\ntransform_null_equals = on\n"
                                           "standard_conforming_strings = off"),
                             "app", "UTF8");
    set_up();
    ASSERT_CONTAINS(LOCKSTEP("check", "g").out, "database encoding is LATIN1 at the source");
    LOCKSTEP_OK("modify", "g", "ignore_objects=database:encoding");
    stream_changes();
    assert_all_equal();
}

static void assert_same(const char *query)
{
    ASSERT_TEXT(scene_query(target, query), scene_query(source, query));
}

Test(pg_schemas, postgresql_to_sqlite)
{
    source = pg_server_url(pg_server_new(NULL), "postgres");
    target = "target.db";
    set_up();
    stream_changes();
    assert_same("SELECT * FROM composite ORDER BY id");
    assert_same("SELECT * FROM by_index ORDER BY code");
    assert_same("SELECT * FROM keyless ORDER BY a NULLS FIRST");
    assert_same("SELECT note FROM odd_keys ORDER BY 1");
    assert_same("SELECT id, n, length(body) FROM toasted ORDER BY id");
    assert_same("SELECT id, n, length(body) FROM toasted_keyless ORDER BY id");
    assert_same("SELECT * FROM toasted_key");
    assert_same("SELECT id, n, counter, ticket FROM generated ORDER BY id");
    assert_same("SELECT * FROM events ORDER BY id");
    assert_same("SELECT * FROM readings ORDER BY day, note NULLS FIRST");
    assert_same("SELECT * FROM parents ORDER BY id");
    assert_same("SELECT id, i2, i8, tx, uu, js, jb, ai, at, en, ae, cp FROM types ORDER BY id");
    assert_same("SELECT id, js, pt FROM keyless_types ORDER BY id");
    ASSERT_TEXT(scene_query(target, "SELECT nu FROM types ORDER BY id"),
                "123456789012345678901234567890.000000000000000000010\nNULL\nNaN\nInf\n0.0");
    ASSERT_TEXT(scene_query(target, "SELECT bo, hex(\"by\"), f8 = 0.1 + 0.2, tt, df, hex(db)"
                                    " FROM types WHERE id = 11"),
                "1|00FF5C|1|2026-03-04 10:02:03.456789+00|1|0001");
    ASSERT_TEXT(scene_query(target, "SELECT f4 = 'NaN', f8 > 1e308 FROM types WHERE id = 13"
                                    " UNION ALL SELECT f4 < -1e308, f8 > 1e308 FROM types"
                                    " WHERE id = 14"),
                "1|1\n1|1");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM \"sales.children\" ORDER BY id"), "1|7\n3|3");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM \"Odd Schema.it's \"\"Größe\"\";\""),
                "3|'); --|ß");
    damage_and_repair();
}

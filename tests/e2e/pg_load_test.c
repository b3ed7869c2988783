/* load where PostgreSQL is at one end or both. */
#include "base/buf.h"
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINES "\"Sales Dept\".\"Order \"\"Lines\"\"\""
#define INDEXES                                                                                    \
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' UNION ALL"                        \
    " SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint"                              \
    " WHERE connamespace = 'public'::regnamespace ORDER BY 1"

static struct pg_server *server;
static const char *source;
static const char *target;

static void enter(void)
{
    scene_enter();
    server = pg_server_with_ends(&source, &target);
}

TestSuite(pg_load, .init = enter, .fini = scene_leave);

static void create_group(const char *from, const char *to)
{
    LOCKSTEP_OK("group", "create", "shop", "--source", from, "--target", to);
    LOCKSTEP_OK("queue", "add", "all", "--group", "shop", "--tables", "*");
}

static void create_application(void)
{
    scene_sql(source, "CREATE ROLE app");
    scene_sql(source, scene_read(scene_data("application_schema.sql")));
}

/* The dump's entries, but for what Lockstep keeps at a source. */
static const char *schema_of(const char *url)
{
    struct outcome dump = process_wait(process_start(
        ARGV(pg_server_program("pg_dump"), "-s", "-N", "lockstep*", "--no-publications", url)));
    cr_assert_eq(dump.code, 0, "%s", dump.err);
    /* Recent versions put a random key before and after. */
    const char *entry = strstr(dump.out, "SET statement_timeout");
    const char *end = strstr(dump.out, "--\n-- PostgreSQL database dump complete");
    cr_assert(entry != NULL && end != NULL);
    struct buf kept = {0};
    while (entry < end) {
        const char *next = strstr(entry + 1, "--\n-- Name: ");
        size_t size = (size_t)((next != NULL ? next : end) - entry);
        if (memmem(entry, size, "_lockstep_", strlen("_lockstep_")) == NULL) {
            buf_add(&kept, entry, size);
        }
        entry += size;
    }
    const char *text = scene_format("%s", buf_text(&kept));
    buf_free(&kept);
    return text;
}

static void assert_application_rows(void)
{
    static const char *const tables[] = {"customers", LINES, "readings", "ONLY audit",
                                         "audit_archive"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        pg_assert_equal(source, target, tables[i]);
    }
}

Test(pg_load, the_whole_schema_arrives_and_the_application_can_run)
{
    create_application();
    create_group(source, target);
    const char *log = LOCKSTEP_OK("load", "shop").err;
    cr_assert_null(strstr(log, "warning"), "%s", log);
    ASSERT_TEXT(schema_of(target), schema_of(source));
    assert_application_rows();
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM pg_publication"), 0);

    scene_sql(target, "SELECT setval('audit_id_seq', 200);"
                      "INSERT INTO customers(id, email) OVERRIDING SYSTEM VALUE VALUES (3, 'cy');"
                      "DELETE FROM customers WHERE email = 'BOB@example.org'");
    ASSERT_TEXT(scene_query(target, "SELECT what FROM audit WHERE id = 201"), "new; cy");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM spending"), "Ann@example.org|9.75");
}

Test(pg_load, a_later_table_brings_only_what_it_needs)
{
    create_application();
    create_group(source, target);
    LOCKSTEP_OK("modify", "shop", "ddl=off");
    LOCKSTEP_OK("load", "shop");
    scene_sql(
        source,
        "CREATE SCHEMA extra; CREATE TYPE extra.size AS ENUM ('s');"
        "CREATE TABLE extra.late(id int GENERATED ALWAYS AS IDENTITY, n serial, m mood,"
        " s extra.size[], c int REFERENCES customers, PRIMARY KEY (id)) PARTITION BY HASH (id);"
        "CREATE TABLE late_all PARTITION OF extra.late FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
        "CREATE INDEX ON extra.late(n); GRANT SELECT ON extra.late TO app;"
        "COMMENT ON COLUMN extra.late.n IS 'n'; ALTER TABLE extra.late ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY mine ON extra.late TO app USING (c = 1);"
        "INSERT INTO extra.late(m, s, c) VALUES ('sad', '{s}', 1)");
    const char *expected = schema_of(source);
    scene_sql(source, "CREATE VIEW unrelated AS SELECT 1; COMMENT ON TYPE mood IS 'changed'");
    LOCKSTEP_OK("load", "shop", "--tables", "extra.late");
    ASSERT_TEXT(schema_of(target), expected);
    pg_assert_equal(source, target, "extra.late");
}

Test(pg_load, truncate_under_foreign_keys_touches_no_other_table)
{
    create_application();
    create_group(source, target);
    LOCKSTEP_OK("load", "shop");
    scene_sql(target, "UPDATE customers SET feeling = 'sad'; UPDATE " LINES " SET ticket = 7");
    LOCKSTEP_OK("load", "shop", "--tables", "customers,audit", "--truncate");
    pg_assert_equal(source, target, "customers");
    ASSERT_TEXT(scene_query(target, "SELECT ticket FROM " LINES), "7\n7\n7");
    pg_assert_equal(source, target, "audit_archive");
    LOCKSTEP_OK("load", "shop", "--truncate");
    assert_application_rows();
}

Test(pg_load, a_schema_that_cannot_be_made_leaves_nothing_and_missing_owners_only_warn)
{
    create_application();
    scene_sql(source, "CREATE POLICY mine ON customers TO app USING (true)");
    target = pg_server_url(pg_server_new(NULL), "target");
    create_group(source, target);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "shop").err, "POLICY customers mine");
    ASSERT_TEXT(scene_query(target, "SELECT to_regclass('customers'), to_regtype('mood')"),
                "NULL|NULL");
    scene_sql(source,
              "DROP POLICY mine ON customers; CREATE ROLE author;"
              "CREATE FUNCTION lend() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1';"
              "ALTER FUNCTION lend OWNER TO author");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "shop").err, "CREATE ROLE author;");
    scene_sql(target, "CREATE ROLE author;");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "shop").err, "role \"app\" does not exist");
    assert_application_rows();
}

Test(pg_load, needs_no_superuser_and_keeps_the_password_out_of_arguments)
{
    scene_sql(source, "CREATE ROLE mover LOGIN REPLICATION PASSWORD 'se''cret';"
                      "GRANT CREATE ON DATABASE source, target TO mover;"
                      "GRANT SET ON PARAMETER session_replication_role TO mover;"
                      "CREATE EXTENSION file_fdw; CREATE TABLE private(id int);"
                      "CREATE TABLE items(id int PRIMARY KEY); ALTER TABLE items OWNER TO mover;"
                      "CREATE VIEW listed AS TABLE items; INSERT INTO items VALUES (1)");
    scene_sql(target, "GRANT CREATE ON SCHEMA public TO mover");
    scene_write(scene_query(source, "SHOW hba_file"),
                "host all postgres 127.0.0.1/32 trust\nhost all mover 127.0.0.1/32 md5\n");
    pg_server_stop(server);
    pg_server_start(server);
    const char *prefix =
        scene_format("postgresql://mover:se%%27cret@127.0.0.1:%d", pg_server_port(server));
    LOCKSTEP_OK("group", "create", "shop", "--source", scene_format("%s/source", prefix),
                "--target", scene_format("%s/target", prefix), "ignore_tables=private");
    LOCKSTEP_OK("queue", "add", "all", "--group", "shop", "--tables", "items");

    scene_write("pg_dump", scene_format("#!/bin/sh\necho \"$@\" >>arguments\nexec '%s' \"$@\"\n",
                                        pg_server_program("pg_dump")));
    cr_assert_eq(chmod("pg_dump", S_IRWXU), 0);
    cr_assert_eq(symlink(pg_server_program("pg_restore"), "pg_restore"), 0);
    setenv("PG_BINDIR", scene_path("."), 1);
    const char *log = LOCKSTEP_OK("load", "shop").err;
    ASSERT_CONTAINS(log, "EXTENSION file_fdw");
    ASSERT_CONTAINS(log, "table private is not created");
    ASSERT_TEXT(scene_query(target, "TABLE listed"), "1");
    ASSERT_CONTAINS(scene_read("arguments"), "user='mover'");
    cr_assert_null(strstr(scene_read("arguments"), "cret"));
}

Test(pg_load, every_built_in_type_is_copied_exactly)
{
    static const char *const samples[][2] = {
        {"bool", "t"},
        {"int2", "-32768"},
        {"int4", "2147483647"},
        {"int8", "-9223372036854775808"},
        {"float4", "1.1754944e-38"},
        {"float8", "-0"},
        {"float8", "NaN"},
        {"float8", "-Infinity"},
        {"numeric", "0.12345678901234567890123456789000"},
        {"numeric(5,2)", "NaN"},
        {"money", "-12.34"},
        {"text", "tab\t\\N\r\n\\.\n\xF0\x9F\x90\x98"},
        {"varchar(3)", "a  "},
        {"char(4)", "a"},
        {"\"char\"", "x"},
        {"name", "n"},
        {"bytea", "\\x00ff5c"},
        {"date", "4713-01-01 BC"},
        {"date", "infinity"},
        {"time", "24:00"},
        {"timetz", "01:02:03.456789+05:45"},
        {"timestamp", "-infinity"},
        {"timestamptz", "2026-03-01 10:00:00.000001+01"},
        {"interval", "-1 mon +2 days -00:00:03.5"},
        {"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
        {"json", "{\"a\": 1,  \"a\":2}"},
        {"jsonb", "[1.10, null]"},
        {"jsonpath", "$.a[*]"},
        {"xml", "text<a/>"},
        {"inet", "::1/64"},
        {"cidr", "10.0.0.0/8"},
        {"macaddr", "08:00:2b:01:02:03"},
        {"macaddr8", "08:00:2b:01:02:03:04:05"},
        {"bit(3)", "101"},
        {"varbit", ""},
        {"point", "(0.1,2)"},
        {"line", "{1,2,3}"},
        {"lseg", "[(0,0),(1,1)]"},
        {"box", "(1,1),(0,0)"},
        {"path", "[(0,0),(1,1)]"},
        {"polygon", "((0,0),(1,1),(1,0))"},
        {"circle", "<(0,0),1>"},
        {"tsvector", "a:1A b:2"},
        {"tsquery", "a & !b"},
        {"int4range", "empty"},
        {"tstzrange", "[2026-01-01,)"},
        {"nummultirange", "{[1.0,2),[3,4]}"},
        {"pg_lsn", "16/B374D848"},
        {"oid", "4294967295"},
        {"tid", "(1,2)"},
        {"xid8", "7"},
        {"pg_snapshot", "10:20:14"},
        {"regclass", "t0"},
        {"aclitem", "postgres=r/postgres"},
        {"int4[]", "[0:1][2:2]={{1},{NULL}}"},
    };
    struct buf script = {0};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const char *type = samples[i][0];
        buf_add_format(&script,
                       "CREATE TABLE t%zu(id int PRIMARY KEY, one %s, many %s[]);"
                       "INSERT INTO t%zu SELECT 1, v, ARRAY[v, v] FROM (SELECT '%s'::%s) s(v);"
                       "INSERT INTO t%zu VALUES (2, NULL, '{}');",
                       i, type, type, i, samples[i][1], type, i);
    }
    scene_sql(source, buf_text(&script));
    buf_free(&script);
    scene_sql(source, "CREATE TABLE bare(); ALTER TABLE bare REPLICA IDENTITY FULL;"
                      "INSERT INTO bare SELECT FROM generate_series(1, 3)");
    create_group(source, target);
    LOCKSTEP_OK("load", "shop");
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        pg_assert_equal(source, target, scene_format("t%zu", i));
    }
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM bare"), 3);
}

/* Over 64 MB, so that it takes several COPY commands, in rows small and large. */
Test(pg_load, a_large_table_keeps_its_indexes_whether_the_copy_fails_or_not)
{
    static const char schema[] =
        "CREATE TABLE big(id int PRIMARY KEY, u int UNIQUE DEFERRABLE, n int, body text);"
        "CREATE INDEX partial ON big(n DESC) INCLUDE (u) WITH (fillfactor = 50) WHERE n > 0;"
        "CREATE INDEX noted ON big(n); COMMENT ON INDEX noted IS 'kept';";
    scene_sql(source, schema);
    scene_sql(source, "INSERT INTO big SELECT i, -i, i % 7, repeat('x', CASE WHEN i % 500 = 0"
                      " THEN 2000000 ELSE 50 END) FROM generate_series(1, 20000) i; ANALYZE big");
    scene_sql(target, schema);
    scene_sql(target, "CREATE UNIQUE INDEX wrong ON big(n)");
    const char *before = schema_of(target);
    create_group(source, target);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "shop").err, "wrong");
    ASSERT_TEXT(schema_of(target), before);
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM big"), 0);

    scene_sql(target, "DROP INDEX wrong");
    LOCKSTEP_OK("load", "shop");
    ASSERT_TEXT(schema_of(target), schema_of(source));
    pg_assert_equal(source, target, "big");
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM pg_stats WHERE tablename = 'big'"),
                 4);
}

Test(pg_load, a_narrower_column_is_an_error_and_not_a_rounding)
{
    scene_sql(source, "CREATE TABLE pay(id int PRIMARY KEY, sum numeric, twice int);"
                      "INSERT INTO pay VALUES (1, 1.5, 2), (2, 1.005, 4)");
    scene_sql(target, "CREATE TABLE pay(extra int DEFAULT 9, sum numeric(9, 2), id int PRIMARY KEY,"
                      " twice int GENERATED ALWAYS AS (id * 2) STORED)");
    create_group(source, target);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "shop").err,
                    "table pay: row {\"id\":\"2\"}: column \"sum\"");
    scene_sql(target, "ALTER TABLE pay ALTER sum TYPE numeric(9, 3)");
    LOCKSTEP_OK("load", "shop");
    ASSERT_TEXT(scene_query(target, "TABLE pay"), "9|1.500|1|2\n9|1.005|2|4");
}

Test(pg_load, from_sqlite_makes_tables_with_keys_and_names_what_does_not_fit)
{
    scene_sql("app.db", "CREATE TABLE \"My Things\"(k TEXT, id INTEGER, r REAL NOT NULL, b BLOB,"
                        " d DECIMAL(9, 2), f BOOLEAN, t DATETIME, x, PRIMARY KEY (id, k));"
                        "INSERT INTO \"My Things\" VALUES"
                        " ('a\\' || char(9, 10), 1, 0.1, x'00ff', 1.25, 1, '2026-01-01', 5),"
                        " ('b', 2, 9e999, NULL, 3, 0, 1700000000, 'five')");
    create_group("app.db", target);
    static const char *const misfits[][3] = {
        {"d", "'many'", "3"},
        {"f", "7", "0"},
        {"x", "x'00'", "'five'"},
        {"t", "'a' || char(0) || 'b'", "1700000000"},
    };
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        const char *set = scene_format("UPDATE \"My Things\" SET %s =", misfits[i][0]);
        scene_sql("app.db", scene_format("%s %s WHERE id = 2", set, misfits[i][1]));
        ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "shop").err,
                        scene_format("table My Things: row {\"k\":\"b\",\"id\":2}: column \"%s\"",
                                     misfits[i][0]));
        scene_sql("app.db", scene_format("%s %s WHERE id = 2", set, misfits[i][2]));
    }
    LOCKSTEP_OK("load", "shop");
    ASSERT_TEXT(
        scene_query(target, "SELECT k, id, r, b::text, d, f::text, t, x FROM \"My Things\""),
        "a\\\t\n|1|0.1|\\x00ff|1.25|true|2026-01-01|5\n"
        "b|2|Infinity|NULL|3|false|1700000000|five");
    ASSERT_CONTAINS(scene_query(target, INDEXES), "UNIQUE (id, k)");
}

Test(pg_load, to_sqlite_keeps_every_digit_and_byte)
{
    scene_sql(source, "CREATE TABLE things(id int PRIMARY KEY, n numeric, f bool, b bytea, t text,"
                      " a int[], g int GENERATED ALWAYS AS (id + 1) STORED);"
                      "INSERT INTO things VALUES (1, 0.12345678901234567890, true, '\\x00ff',"
                      " E'a\\tb\\\\', '{1,NULL}'), (2, NULL, NULL, NULL, '', NULL)");
    create_group(source, "copy.db");
    LOCKSTEP_OK("load", "shop");
    ASSERT_TEXT(scene_query("copy.db", "SELECT id, n, f, quote(b), t, a FROM things"),
                "1|0.12345678901234567890|1|X'00FF'|a\tb\\|{1,NULL}\n2|NULL|NULL|NULL||NULL");
}

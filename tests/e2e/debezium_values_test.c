/* Recorded streams of awkward values, into targets that have no tables. The expected rows were read
 * from the sources. From pg-types, two columns whose types are refused have been taken out. */
#include "tests/support/pg_server.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <string.h>

TestSuite(debezium_values, .init = scene_enter, .fini = scene_leave);

static void create(const char *group, const char *target)
{
    LOCKSTEP_OK("group", "create", group, "--target", target);
    LOCKSTEP_OK("queue", "add", scene_format("%s_all", group), "--group", group, "--tables", "*");
}

static void put(const char *group, const char *stream)
{
    const char *path = scene_data(scene_format("debezium/%s.jsonl.gz", stream));
    scene_write("records", process_wait(process_start(ARGV("gzip", "-dc", path))).out);
    LOCKSTEP_OK("put", group, "--format", "debezium", "records");
}

static void replicate(const char *group, const char *stream, const char *target)
{
    create(group, target);
    put(group, stream);
    LOCKSTEP_OK("apply", scene_format("%s_all", group), "--once");
}

/* The rows below 10 came in the snapshot, and the same again from the log. */
static void assert_rows(const char *url, const char *columns, const char *table, const char *rows)
{
    for (int half = 0; half < 2; half++) {
        ASSERT_TEXT(
            scene_query(url, scene_format("SELECT %s FROM %s WHERE id / 10 = %d ORDER BY id",
                                          columns, table, half)),
            rows);
    }
}

static void check_postgres_source(const char *url)
{
    assert_rows(url, "d, ts, t3, tz, t", "times",
                "infinity|infinity|infinity|infinity|24:00:00\n"
                "-infinity|-infinity|-infinity|-infinity|00:00:00\n"
                "0044-03-15 BC|0044-03-15 12:00:00 BC|0044-03-15 12:00:00 BC|"
                "0044-03-15 12:00:00+00 BC|NULL\n"
                "12345-01-02|12345-01-02 03:04:00|1500-01-02 03:04:05.678|"
                "12345-01-02 03:04:00+00|NULL");
    assert_rows(url, "co, en, mo, ip, ra, b5, pt, hs, nu, ba, iv",
                "(SELECT * FROM kinds WHERE id % 10 = 1) k",
                "(1,\"x y\")|ok|-1234.56|10.0.0.1/8|[1,5)|00101|(1.5,2)|\"a\"=>\"1\", \"b\"=>NULL|"
                "NaN|{\"\\\\x00ff\",NULL}|-1 years -2 mons +3 days -04:05:06.7");
    assert_rows(url, "b5, iv", "kinds",
                "00101|-1 years -2 mons +3 days -04:05:06.7\n00000|-00:00:00.5\nNULL|NULL");
}

static void check_mysql_source(const char *url)
{
    assert_rows(url, "tu, iu, bi, bu, flag, de, b1, b12, dflt",
                "(SELECT * FROM numbers WHERE id % 10 = 1) n",
                "255|4294967295|-9223372036854775808|18446744073709551615|2|"
                "-12345678901234567890.0123456789|1|101000000011|NULL");
    assert_rows(url, "d, dt3, ts6, t, t6, y", "times",
                "2024-02-29|2024-02-29 23:59:58.123|2038-01-19 03:14:07.999999+00|838:59:59|"
                "-12:34:56.000789|2155\n"
                "1000-01-01|1969-12-31 23:59:59.999|1970-01-01 00:00:01.5+00|-00:00:01|00:00:00.5|"
                "1901\n"
                "0050-06-07|NULL|NULL|-838:59:59|-00:00:00.5|NULL");
    assert_rows(url, "v, l1, s, g, length(vb)", "(SELECT * FROM texts WHERE id % 10 = 1) t",
                "é😀'\\|café|x,z|0101000000000000000000F03F0000000000000040|3");
    ASSERT_TEXT(scene_query(url, "SELECT a, b FROM twins WHERE b IS NOT NULL ORDER BY a, b"),
                "0|t\n0|t\n10|t\n10|u");
}

Test(debezium_values, sqlite)
{
    scene_sql("pg.db", "VACUUM");
    scene_sql("my.db", "VACUUM");
    replicate("pg", "pg-types", "pg.db");
    check_postgres_source("pg.db");
    replicate("my", "mysql-types-mended", "my.db");
    check_mysql_source("my.db");
    ASSERT_TEXT(scene_query("my.db", "SELECT hex(bl), typeof(bl) FROM texts WHERE id = 11"),
                "DEADBEEF|blob");
    ASSERT_TEXT(scene_query("my.db", "SELECT name FROM pragma_table_info('texts') WHERE pk"), "id");
}

Test(debezium_values, postgres)
{
    struct pg_server *server = pg_server_new("timezone = UTC");
    const char *url = pg_server_url(server, "pg");
    /* PostgreSQL 13 has no infinite numeric. */
    if (scene_query_int(url, "SELECT current_setting('server_version_num')::int") >= 140000) {
        replicate("pg", "pg-types", url);
        check_postgres_source(url);
        ASSERT_TEXT(scene_query(url, "SELECT nu, n2, pg_typeof(ra) FROM kinds WHERE id = 12"),
                    "Infinity|1.50|int4range");
    }
    url = pg_server_url(server, "my");
    replicate("my", "mysql-types-mended", url);
    check_mysql_source(url);
    url = pg_server_url(server, "odd");
    replicate("odd", "pg-awkward", url);
    ASSERT_TEXT(
        scene_query(url, "SELECT amount, atz, raw::text, words, doc FROM things WHERE id = 1"),
        "-0.0129|2026-03-01 08:00:00.000001+00|\\x00ff5c|"
        "{\"a b\",\"c\\\"d\",NULL,\"NULL\",\"\"}|{\"k\": [1, 2.50, null], \"é\": \"\\\\\"}");
    ASSERT_TEXT(scene_query(url, "SELECT id, added FROM things WHERE added > '' ORDER BY id"),
                "4|again\n5|after");
}

Test(debezium_values, an_ignored_column_stays_empty_also_in_a_table_with_no_key)
{
    scene_sql("odd.db", "VACUUM");
    create("odd", "odd.db");
    LOCKSTEP_OK("modify", "odd", "ignore_tables=pairs", "ignore_columns=twins.b");
    put("odd", "pg-awkward");
    LOCKSTEP_OK("apply", "odd_all", "--once");
    ASSERT_TEXT(scene_query("odd.db", "SELECT a, b FROM twins ORDER BY a"),
                "1|NULL\n1|NULL\n2|NULL\n3|NULL");
}

Test(debezium_values, a_receiver_gets_them_decoded)
{
    replicate("my", "mysql-types-mended", "dir:out");
    const char *lines = process_wait(process_start(ARGV("sh", "-c", "cat out/*.jsonl"))).out;
    ASSERT_CONTAINS(lines, "-12345678901234567890.0123456789");
    ASSERT_CONTAINS(lines, "\"2024-02-29 23:59:58.123456\"");
    ASSERT_CONTAINS(lines, "\"3q2+7w==\"}");
    cr_assert_null(strstr(lines, "(definition)"));
}

Test(debezium_values, with_schemas_off_the_queue_stops)
{
    scene_sql("my.db", "CREATE TABLE numbers (id INT PRIMARY KEY, ti INT, tu INT, su INT, mu INT, "
                       "iu INT, bi INT, bu INT, flag BOOL, de DECIMAL, d0 DECIMAL, fl FLOAT, "
                       "db DOUBLE, b1 BIT, b12 BIT, b64 BIT, dflt INT)");
    create("my", "my.db");
    put("my", "mysql-types-noschema");
    const char *said = LOCKSTEP_EXITS(1, "apply", "my_all", "--once").err;
    ASSERT_CONTAINS(said, "column \"de\"");
    ASSERT_CONTAINS(said, "value.converter.schemas.enable=true");
    cr_assert_eq(scene_query_int("my.db", "SELECT count(*) FROM numbers"), 0);
}

static void put_files(const char *group, const char *target, const char *folder)
{
    create(group, target);
    const char *command = scene_format("cat %s/*.jsonl", folder);
    scene_write("lines", process_wait(process_start(ARGV("sh", "-c", command))).out);
    LOCKSTEP_OK("put", group, "lines");
}

Test(debezium_values, with_schemas_off_a_receivers_lines_are_judged_where_they_are_put)
{
    replicate("bank", "pg-bank", "dir:bank");
    scene_sql("bank.db", "CREATE TABLE branches(id INT PRIMARY KEY, total INT); CREATE TABLE "
                         "accounts(id INT PRIMARY KEY, branch INT, owner VARCHAR, balance INT);"
                         "CREATE TABLE transfers(id INT, payer INT, payee INT, amount INT)");
    put_files("copy", "bank.db", "bank");
    LOCKSTEP_OK("apply", "copy_all", "--once");
    ASSERT_TEXT(scene_query("bank.db", "SELECT sum(balance), count(*) FILTER (WHERE balance <> "
                                       "1000) > 0 FROM accounts"),
                "24000|1");

    scene_sql("dates.db", "CREATE TABLE branches(id INT PRIMARY KEY, total DATE); CREATE TABLE "
                          "accounts(id INT PRIMARY KEY, branch INT, owner VARCHAR, balance INT)");
    put_files("dates", "dates.db", "bank");
    const char *said = LOCKSTEP_EXITS(1, "apply", "dates_all", "--once").err;
    ASSERT_CONTAINS(said, "column \"total\"");
    ASSERT_CONTAINS(said, "value.converter.schemas.enable=true");
}

Test(debezium_values, a_column_added_beside_older_rows_needs_a_word_from_the_operator)
{
    scene_sql("odd.db", "VACUUM");
    replicate("odd", "pg-awkward", "odd.db");
    struct outcome refusal = LOCKSTEP_EXITS(3, "failover", "odd", "--dry-run");
    ASSERT_CONTAINS(scene_format("%s%s", refusal.out, refusal.err),
                    "column added was added to table things");
    LOCKSTEP_OK("modify", "odd", "trust");
    LOCKSTEP_OK("failover", "odd");
}

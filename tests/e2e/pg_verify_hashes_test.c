/* Between PostgreSQL servers, verify finds every difference by hashes that they compute. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <stdlib.h>
#include <string.h>

TestSuite(pg_verify_hashes, .init = scene_enter, .fini = scene_leave);

/* Most pairs are equal to the type's own operator, or alike to its own hash. */
static const char *const pairs[][3] = {
    {"int2", "0", "NULL"},
    {"int4", "1", "2"},
    {"int8", "1", "4294967296"},
    {"bool", "false", "NULL"},
    {"uuid", "'00000000-0000-0000-0000-000000000000'", "'00000000-0000-0000-0000-000000000001'"},
    {"text", "''", "NULL"},
    {"varchar(9)", "'a'", "'a '"},
    {"char(9)", "'a'", "'A'"},
    {"bpchar", "'a'", "'a '"},
    {"bytea", "''", "NULL"},
    {"date", "'infinity'", "'-infinity'"},
    {"timestamp", "'2000-01-01 00:00:00.000001'", "'2000-01-01 01:11:34.967296'"},
    {"timestamptz", "'2000-01-01 00:00:00.000001Z'", "'2000-01-01 01:11:34.967296Z'"},
    {"float4", "'0'", "'-0'"},
    {"float8", "'0'", "'-0'"},
    {"numeric", "1.0", "1.00"},
    {"interval", "'1 day'", "'24 hours'"},
    {"jsonb", "'1.0'", "'1.00'"},
    {"json", "'{}'", "'{ }'"},
    {"varchar(9)[]", "'{}'", "NULL"},
    {"public.pair", "ROW(NULL, NULL)", "NULL"},
    {"public.name_text", "'a'", "'b'"},
};

#define PAIR_COUNT (sizeof pairs / sizeof *pairs)

static const char schema[] =
    "SET search_path = public; CREATE TYPE pair AS (a int, b int); CREATE DOMAIN name_text AS text;"
    "CREATE TABLE kinds (id int PRIMARY KEY, low int, high int);"
    "CREATE TABLE parts (a text, b int8, v int, PRIMARY KEY (a, b)) PARTITION BY HASH (b);"
    "CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
    "CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
    "CREATE TABLE twins (v int, \"o\"\"d @$\" text)";

static const char rows[] =
    "INSERT INTO public.kinds SELECT n, n, n FROM generate_series(-3000, 3000) n;"
    "INSERT INTO public.parts SELECT 'k', n, n FROM generate_series(1, 4000) n;"
    "INSERT INTO public.twins SELECT n / 4, 'x' FROM generate_series(0, 3999) n";

static const char damage[] =
    "UPDATE public.kinds SET low = 201 - low WHERE id IN (100, 101);"
    "DELETE FROM public.kinds WHERE id IN (-3000, 3000);"
    "INSERT INTO public.kinds (id) VALUES (-2000000000), (2000000000), (3001);"
    "UPDATE public.parts SET v = -v WHERE b % 400 = 0;"
    "INSERT INTO public.twins VALUES (7, 'x'), (7, 'x')";

Test(pg_verify_hashes, every_difference_is_found_and_no_table_is_read_out)
{
    struct pg_server *source_server = pg_server_new("log_statement = all");
    const char *other = getenv("TEST_OTHER_PG_BINDIR");
    if (other != NULL) {
        setenv("PG_BINDIR", other, 1);
    }
    struct pg_server *target_server =
        pg_server_new("timezone = 'Asia/Tokyo'\ndatestyle = 'German'\nextra_float_digits = -9\n"
                      "jit_above_cost = 0");
    const char *source = pg_server_url(source_server, "d");
    const char *target = pg_server_url(target_server, "d");
    scene_sql(source, schema);
    for (size_t i = 0; i < PAIR_COUNT; i++) {
        scene_sql(source, scene_format("ALTER TABLE public.kinds ADD c%zu %s DEFAULT %s", i,
                                       pairs[i][0], pairs[i][1]));
    }
    scene_sql(source, rows);
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g");
    const char *log = scene_format("%s/../log", pg_server_directory(source_server));
    size_t logged = strlen(scene_read(log));
    LOCKSTEP_OK("verify", "g");
    cr_assert_null(strstr(scene_read(log) + logged, "tableoid"), "equal tables were searched");

    scene_sql(target, damage);
    for (size_t i = 0; i < PAIR_COUNT; i++) {
        scene_sql(target, scene_format("UPDATE public.kinds SET c%zu = %s WHERE id = %zu", i,
                                       pairs[i][2], i));
    }
    const char *report = LOCKSTEP_OK("verify", "g", "--repair").out;
    ASSERT_CONTAINS(
        report, scene_format("kinds: repaired 2 missing, 3 extra, %zu changed", PAIR_COUNT + 2));
    ASSERT_CONTAINS(report, "parts: repaired 0 missing, 0 extra, 10 changed");
    ASSERT_CONTAINS(report, "twins: repaired 0 missing, 2 extra, 0 changed");
    ASSERT_CONTAINS(report, "14001 rows");
    cr_assert_null(strstr(scene_read(log) + logged, "COPY public."), "a table was read out");

    /* So many ranges differ that the index is not used. */
    scene_sql(target, "UPDATE public.kinds SET high = 0 WHERE id % 10 = 1 OR id < -2990");
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--repair").out, "0 extra, 310 changed");
    pg_assert_equal(source, target, "public.kinds");
    pg_assert_equal(source, target, "public.parts");
    pg_assert_equal(source, target, "public.twins");
}

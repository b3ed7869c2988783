#include "base/mem.h"
#include "db/postgres.h"
#include "targets/ordering.h"
#include "tests/support/applying.h"
#include "tests/support/pg_server.h"

#include <math.h>

#define TRY(op, key, row) applying_try(&on, CHANGE_##op, key, row, false)
#define FORCE(op, key, row) applying_try(&on, CHANGE_##op, key, row, true)
#define ASSERT_QUERY(query, rows) ASSERT_TEXT(scene_query(url, query), rows)
#define FLOAT(x)                                                                                   \
    {                                                                                              \
        .kind = VALUE_FLOAT, .real = (x)                                                           \
    }
#define BYTES(s)                                                                                   \
    {                                                                                              \
        .kind = VALUE_BYTES, .size = sizeof(s) - 1, .data = (s)                                    \
    }

static struct applying on;
static struct pg_server *server;
static const char *url;
static struct error err;

static void enter(void)
{
    scene_enter();
    server = pg_server_new(NULL);
    url = pg_server_url(server, "target");
}

TestSuite(postgres, .init = enter, .fini = scene_leave);

/* The fast way, in one transaction. Returns "ok" or the error's message. */
static const char *try_all(const struct change *changes, size_t count)
{
    if (target_begin(on.target, "q", on.epoch, &err) &&
        target_apply_all(on.target, changes, count, &err) &&
        target_commit(on.target, &(struct progress){0}, &err)) {
        return "ok";
    }
    target_rollback(on.target);
    return err.message;
}

#define TRY_FAST(op, key, row)                                                                     \
    try_all(&(struct change){CHANGE_##op, &on.table, key, row, .schema = NULL}, 1)

static void recreate(const char *statements)
{
    scene_sql(url, scene_format("DROP TABLE t CASCADE; %s", statements));
}

Test(postgres, stores_values_exactly_or_refuses_them)
{
    static const struct {
        const char *type;
        struct value value;
        const char *stored; /* NULL if it is refused. */
    } cases[] = {
        {"int", DECIMAL("1.0e3"), "1000"},
        {"int", DECIMAL("1.5"), NULL},
        {"int", FLOAT(2.5), NULL},
        {"int", TEXT("x"), NULL},
        {"smallint", INT(70000), NULL},
        {"bigint", FLOAT(0x1p62), "4611686018427387904"},
        {"int", {.kind = VALUE_BOOL, .boolean = true}, "1"},
        {"boolean", INT(1), "true"},
        {"boolean", INT(2), NULL},
        {"numeric", DECIMAL("0.1234567890123456789012345"), "0.1234567890123456789012345"},
        {"numeric", TEXT("NaN"), "NaN"},
        {"numeric(5,2)", DECIMAL("1.500"), "1.50"},
        {"numeric(5,2)", DECIMAL("1.505"), NULL},
        {"numeric(5,2)", INT(1000), NULL},
        {"numeric(5,2)[]", TEXT("{1.25,NULL,\"1.255\"}"), NULL},
        {"price", FLOAT(0.001), NULL},
        {"price", INT(-1), NULL},
        {"price[]", TEXT("{{1.25},{NULL}}"), "{{1.25},{NULL}}"},
        {"money", DECIMAL("-5e-2"), "-$0.05"},
        {"money", TEXT("$1,000.255"), NULL},
        {"real", DECIMAL("0.1234567890123"), "0.12345679"},
        {"float8", FLOAT(-INFINITY), "-Infinity"},
        {"float8", DECIMAL("1e999"), NULL},
        {"varchar(2)", TEXT("日本"), "日本"},
        {"varchar(2)", TEXT("ab "), NULL},
        {"varchar(2)[]", TEXT("{\"a\\\"\",NULL}"), "{\"a\\\"\",NULL}"},
        {"char(3)", TEXT("ab"), "ab"},
        {"char(2)", TEXT("abc"), NULL},
        {"\"char\"", TEXT("ab"), NULL},
        {"bit(3)", TEXT("101"), "101"},
        {"bit(3)", TEXT("10"), NULL},
        {"text", TEXT("a\0b"), NULL},
        {"text", TEXT("\xff"), NULL},
        {"text", BYTES("a"), NULL},
        {"bytea", BYTES("\0\xff"), "\\x00ff"},
        {"bytea", TEXT("\\x00ff"), "\\x00ff"},
        {"bytea", TEXT("a\\b"), "\\x615c62"},
        {"timestamp(0)", TEXT("2026-01-02 03:04:05.5"), NULL},
        {"timestamp", TEXT("2026-01-02 03:04:05+02"), NULL},
        {"timestamp", TEXT("20260102T030405-0030"), NULL},
        {"timestamp", TEXT("2026-01-02 03:04 Europe/Paris"), NULL},
        {"timestamp[]", TEXT("{\"2026-01-02 03:04:05+02\"}"), NULL},
        {"timestamp", TEXT("2026-01-02T03:04:05.5Z"), "2026-01-02 03:04:05.5"},
        {"timestamp", TEXT("0044-03-15 12:00:00+00 BC"), "0044-03-15 12:00:00 BC"},
        {"timestamptz", TEXT("2026-01-02 03:04:05+02"), "2026-01-02 01:04:05+00"},
        {"date", TEXT("2026-01-02 00:00:01"), NULL},
        {"date", TEXT("2026-01-02T00:00:00.000Z"), "2026-01-02"},
        {"date", TEXT("2026-01-02"), "2026-01-02"},
        {"date", TEXT("02/01/2026"), NULL},
        {"timestamptz", TEXT("2.1.26 03:04"), NULL},
        {"date", TEXT("1/31/2026"), "2026-01-31"},
        {"date", TEXT("2026/01/02"), "2026-01-02"},
        {"date", TEXT("02 Jan 2026"), "2026-01-02"},
        {"time", TEXT("2026-01-02 03:04:05"), NULL},
        {"time", TEXT("03:04:05-07"), NULL},
        {"timetz", TEXT("03:04:05-07"), "03:04:05-07"},
        {"timestamp", TEXT("infinity"), "infinity"},
        {"interval", TEXT("1 mon 00:00:00.5"), "1 mon 00:00:00.5"},
        {"json", TEXT("{ \"a\":1}"), "{ \"a\":1}"},
        {"json[]", TEXT("{1}"), "{1}"},
        {"xml", TEXT("<a/>b"), "<a/>b"},
        {"point", TEXT("(1,2)"), "(1,2)"},
        {"int4range", TEXT("[1,3)"), "[1,3)"},
        {"tsvector", TEXT("'a':1"), "'a':1"},
        {"mood", TEXT("glad"), "glad"},
        {"mood", TEXT("sad"), NULL},
        {"temper PRIMARY KEY", TEXT("glad"), "glad"},
        {"temper", TEXT("glad"), "glad"},
        {"pair PRIMARY KEY", TEXT("(1,x)"), "(1,x)"},
        {"int[] PRIMARY KEY", TEXT("[2:3]={1,2}"), "[2:3]={1,2}"},
        {"varchar(5) COLLATE \"C\" PRIMARY KEY", TEXT("a"), "a"},
        {"int NOT NULL", NIL, NULL},
    };
    applying_start(&on, url,
                   "CREATE TABLE t (); CREATE TYPE mood AS ENUM ('glad');"
                   "CREATE DOMAIN temper AS mood; CREATE TYPE pair AS (n int, s text);"
                   "CREATE DOMAIN price AS numeric(5,2) CHECK (VALUE > 0)");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        recreate(scene_format("CREATE TABLE t (a %s)", cases[i].type));
        const char *outcome = TRY(INSERT, NULL, ROW(cases[i].value));
        if (cases[i].stored == NULL) {
            cr_expect(strstr(outcome, "table t, insert of {\"a\":") &&
                          strstr(outcome, "column \"a\""),
                      "case %zu, %s: %s", i, cases[i].type, outcome);
            continue;
        }
        ASSERT_TEXT(outcome, "ok");
        ASSERT_QUERY("SELECT a::text FROM t", cases[i].stored);
        ASSERT_TEXT(TRY_FAST(DELETE, ROW(cases[i].value), NULL), "ok");
    }
    applying_stop(&on);
}

Test(postgres, changes_one_row_of_several_that_look_alike)
{
    applying_start(&on, url,
                   "CREATE TABLE t (a numeric, b json, c int) PARTITION BY LIST (c);"
                   "CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);"
                   "CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2); CREATE INDEX ON t (a);"
                   "INSERT INTO t VALUES (1.0, NULL, 1), (1.00, NULL, 1), (1.00, NULL, 1),"
                   " (5, '{}', 2), (6, '{}', 2)");
    ASSERT_TEXT(TRY_FAST(UPDATE, ROW(TEXT("1.00"), NIL, INT(1)), ROW({0}, TEXT("[]"), INT(2))),
                "ok");
    ASSERT_TEXT(TRY(DELETE, ROW(INT(5), TEXT("{}"), INT(2)), NULL), "ok");
    ASSERT_TEXT(TRY(DELETE, ROW(TEXT("1.000"), NIL, INT(1)), NULL), "missing");
    ASSERT_QUERY("SELECT a::text, b, tableoid::regclass FROM t ORDER BY 1, 3",
                 "1.0|NULL|t1\n1.00|NULL|t1\n1.00|[]|t2\n6|{}|t2");
    ASSERT_TEXT(TRY_FAST(TRUNCATE, NULL, NULL), "ok");
    ASSERT_QUERY("SELECT count(*) FROM t", "0");
    applying_stop(&on);
}

Test(postgres, leaves_heirs_triggers_and_foreign_keys_alone)
{
    applying_start(&on, url,
                   "CREATE TABLE t (a int PRIMARY KEY); CREATE TABLE heir () INHERITS (t);"
                   "CREATE TABLE child (a int REFERENCES t ON DELETE CASCADE);"
                   "INSERT INTO t VALUES (1), (2); INSERT INTO heir VALUES (1), (2);"
                   "INSERT INTO child VALUES (1), (2)");
    struct postgres_options options = {.application = "reader", .connect_timeout_ms = 10000};
    struct sql *reader = postgres_open(&on.url, &options, &err);
    int64_t count = 0;
    ASSERT_OK(reader != NULL && sql_begin(reader, SQL_READ, &err) &&
                  sql_script(reader, "SELECT 1", &err),
              err);
    ASSERT_TEXT(TRY_FAST(DELETE, ROW(INT(1)), NULL), "ok");
    ASSERT_TEXT(TRY_FAST(TRUNCATE, NULL, NULL), "ok");
    ASSERT_QUERY("SELECT count(*), (SELECT count(*) FROM child) FROM t", "2|2");
    ASSERT_OK(sql_query_int(reader, "SELECT count(*) FROM ONLY public.t", NULL, &count, &err), err);
    cr_assert_eq(count, 2, "an earlier snapshot still sees what was truncated");
    sql_close(reader);
    recreate("CREATE TABLE t ()");
    applying_stop(&on);
}

Test(postgres, writes_identity_columns_and_not_generated_ones)
{
    applying_start(&on, url,
                   "CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, b text,"
                   " c int GENERATED ALWAYS AS (a / 2) STORED UNIQUE, extra text DEFAULT 'mine')");
    ASSERT_TEXT(TRY_FAST(INSERT, NULL, ROW(INT(10), TEXT("kept"), INT(99))), "ok");
    ASSERT_TEXT(TRY_FAST(INSERT, NULL, ROW(INT(30))), "ok");
    ASSERT_TEXT(TRY_FAST(UPDATE, ROW(INT(30)), ROW(INT(30), TEXT("new"))), "ok");
    ASSERT_TEXT(TRY_FAST(UPDATE, ROW(INT(10)), ROW(INT(20))), "ok");
    ASSERT_TEXT(TRY(UPDATE, ROW(INT(20)), ROW(INT(31))), "duplicate");
    ASSERT_TEXT(TRY(UPDATE, ROW(INT(10)), ROW(INT(40))), "missing");
    ASSERT_QUERY("SELECT * FROM t ORDER BY a", "20|kept|10|mine\n30|new|15|mine");
    applying_stop(&on);
}

Test(postgres, finds_rows_in_the_way_through_any_index)
{
    static const char *const schemas[] = {
        "; CREATE UNIQUE INDEX ON t (lower(b))",
        "; CREATE UNIQUE INDEX ON t (c) WHERE b < 'Z' COLLATE \"C\" OR a = 1",
        "; ALTER TABLE t ADD EXCLUDE USING gist (int4range(c, c + 5) WITH &&) WHERE (b <> 'y')",
        " PARTITION BY RANGE (a); CREATE TABLE part PARTITION OF t DEFAULT;"
        "CREATE UNIQUE INDEX ON part (upper(b))",
    };
    applying_start(&on, url, "CREATE TABLE t ()");
    for (size_t i = 0; i < COUNT_OF(schemas); i++) {
        recreate(scene_format("CREATE TABLE t (a int PRIMARY KEY, b text, c int)%s;"
                              "INSERT INTO t VALUES (1, 'x', 7), (2, 'y', 7)",
                              schemas[i]));
        ASSERT_TEXT(TRY(UPDATE, ROW(INT(1)), ROW(INT(1), TEXT("x"), INT(7))), "ok");
        ASSERT_TEXT(TRY(INSERT, NULL, ROW(INT(3), TEXT("X"), INT(7))), "duplicate");
        ASSERT_TEXT(FORCE(UPDATE, ROW(INT(2)), ROW({0}, TEXT("X"))), "forced");
        ASSERT_QUERY("SELECT * FROM t", "2|X|7");
    }
    applying_stop(&on);
}

Test(postgres, checks_deferrable_constraints_at_the_commit)
{
    applying_start(&on, url,
                   "CREATE TABLE t (a int PRIMARY KEY DEFERRABLE, b text UNIQUE);"
                   "INSERT INTO t VALUES (1, NULL), (2, 'y')");
    const struct change swap[] = {
        {CHANGE_UPDATE, &on.table, ROW(INT(1), NIL), ROW(INT(2)), .schema = NULL},
        {CHANGE_UPDATE, &on.table, ROW(INT(2), TEXT("y")), ROW(INT(1)), .schema = NULL}};
    ASSERT_CONTAINS(try_all(swap, 1), "deferrable constraint \"t_pkey\" at 2");
    ASSERT_TEXT(try_all(swap, 2), "ok");
    ASSERT_CONTAINS(TRY(INSERT, NULL, ROW(INT(1), TEXT("z"))), "deferrable constraint");
    ASSERT_TEXT(TRY(INSERT, NULL, ROW(INT(3), TEXT("y"))), "duplicate");
    ASSERT_QUERY("SELECT * FROM t ORDER BY a", "1|y\n2|NULL");
    applying_stop(&on);
}

Test(postgres, notices_a_change_of_schema)
{
    applying_start(&on, url, "CREATE TABLE t (a numeric)");
    ASSERT_TEXT(TRY_FAST(INSERT, NULL, ROW(INT(1))), "ok");
    scene_sql(url, "ALTER TABLE t ALTER a TYPE numeric(5,1)");
    ASSERT_CONTAINS(TRY_FAST(INSERT, NULL, ROW(DECIMAL("1.25"))), "altered");
    cr_assert(error_is_transient(&err));
    ASSERT_CONTAINS(TRY_FAST(INSERT, NULL, ROW(DECIMAL("1.25"))), "every digit");

    static const char *const types[][2] = {
        {"character varying(7)[]", "character varying(7)[]"},
        {"INTEGER", "bigint"},
        {"int; DROP TABLE t", "bigint"},
        {"datetime", "text"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        on.columns[1] = (struct column){"B \"b", types[i][0]};
        ASSERT_CONTAINS(TRY(INSERT, NULL, ROW(INT(1), NIL)), "has no column");
        ASSERT_CONTAINS(on.err.hint, scene_format("add it as %s with the default", types[i][1]));
    }
    on.table.name = "lockstep.lockstep_progress";
    ASSERT_CONTAINS(TRY(TRUNCATE, NULL, NULL), "reserved");
    on.table.name = "Sales.t";
    ASSERT_CONTAINS(TRY(TRUNCATE, NULL, NULL), "no table \"Sales.t\"");
    scene_sql(url, "CREATE SCHEMA \"Sales\"; CREATE TABLE \"Sales\".t (a int, \"B \"\"b\" int)");
    ASSERT_TEXT(TRY_FAST(INSERT, NULL, ROW(INT(1), INT(2))), "ok");
    ASSERT_QUERY("SELECT * FROM \"Sales\".t", "1|2");
    applying_stop(&on);
}

Test(postgres, pipelines_more_than_its_buffers_hold)
{
    enum {
        COUNT = 20000
    };
    static struct value rows[COUNT][3];
    static struct change changes[COUNT];
    applying_start(&on, url, "CREATE TABLE t (a int PRIMARY KEY, b text)");
    for (int i = 0; i < COUNT; i++) {
        rows[i][0] = (struct value)INT(i);
        changes[i] = (struct change){CHANGE_INSERT, &on.table, NULL, rows[i], .schema = NULL};
    }
    rows[1][1] =
        (struct value){.kind = VALUE_TEXT, .size = 4000000, .data = scene_format("%4000000s", "")};
    ASSERT_TEXT(try_all(changes, COUNT), "ok");
    ASSERT_CONTAINS(try_all(changes, COUNT), "duplicate key");
    for (int i = 0; i < COUNT; i++) {
        changes[i] = (struct change){CHANGE_DELETE, &on.table, rows[i], NULL, .schema = NULL};
    }
    rows[COUNT - 1][0].integer = -1;
    ASSERT_CONTAINS(try_all(changes, COUNT), "changes met");
    ASSERT_TEXT(try_all(changes, COUNT - 1), "ok");
    ASSERT_QUERY("SELECT a FROM t", "19999");
    applying_stop(&on);
}

Test(postgres, bounds_its_prepared_statements)
{
    enum {
        WIDTH = 12,
        COUNT = 2200
    };
    static struct value rows[COUNT][WIDTH];
    static struct change changes[COUNT];
    struct column columns[WIDTH];
    struct table table = {.name = "t", .columns = columns, .column_count = WIDTH};
    applying_start(&on, url, "CREATE TABLE t ()");
    for (int k = 0; k < WIDTH; k++) {
        columns[k] = (struct column){scene_format("c%d", k), ""};
        scene_sql(url, scene_format("ALTER TABLE t ADD c%d int", k));
        for (int i = 0; i < COUNT; i++) {
            rows[i][k] = (i >> k & 1) != 0 ? (struct value)INT(1) : (struct value){0};
            changes[i] = (struct change){CHANGE_INSERT, &table, NULL, rows[i], .schema = NULL};
        }
    }
    ASSERT_TEXT(try_all(changes, COUNT), "ok");
    ASSERT_TEXT(try_all(changes, 2), "ok");
    ASSERT_QUERY("SELECT count(*), count(DISTINCT t) FROM t", "2202|2200");
    applying_stop(&on);
}

Test(postgres, a_commit_waits_for_no_other)
{
    applying_start(&on, url, "CREATE TABLE t ()");
    struct postgres_options options = {.application = "committing", .connect_timeout_ms = 10000};
    struct sql *other = postgres_open(&on.url, &options, &err);
    ASSERT_OK(other != NULL &&
                  sql_script(other,
                             scene_format("BEGIN; SELECT enter_epoch('g', 'q', %" PRId64 "),"
                                          " record_step('g', 'q', '{0}', '{10}', 10, 0, NULL)",
                                          on.epoch),
                             &err),
              err);
    struct progress step = {
        .ranges = &(struct lsn_range){10, 20}, .range_count = 1, .highest_lsn = 15};
    ASSERT_OK(target_begin(on.target, "q", on.epoch, &err) && target_commit(on.target, &step, &err),
              err);
    ASSERT_OK(sql_commit(other, &err), err);
    sql_close(other);
    struct progress now;
    ASSERT_OK(target_read_progress(on.target, "q", &now, &err), err);
    cr_assert(now.watermark == 20 && now.range_count == 0 && now.highest_lsn == 15);
    progress_free(&now);
    ASSERT_TEXT(try_all(NULL, 0), "ok");
    ASSERT_QUERY("SELECT watermark, highest_lsn, (SELECT count(*) FROM lockstep.lockstep_ranges)"
                 " FROM lockstep.lockstep_progress",
                 "20|15|0");
    applying_stop(&on);
}

Test(postgres, progress_reads_the_same_whether_or_not_it_is_merged)
{
    applying_start(&on, url, "CREATE TABLE t ()");
    for (lsn_t lsn = 10; lsn <= 200; lsn += 10) {
        struct progress step = {
            .ranges = &(struct lsn_range){lsn - 10, lsn}, .range_count = 1, .highest_lsn = lsn - 1};
        struct progress now;
        ASSERT_OK(target_begin(on.target, "q", on.epoch, &err) &&
                      target_commit(on.target, &step, &err) &&
                      target_read_progress(on.target, "q", &now, &err),
                  err);
        cr_assert(now.watermark == lsn && now.range_count == 0 && now.highest_lsn == lsn - 1);
        progress_free(&now);
    }
    ASSERT_TEXT(try_all(NULL, 0), "ok");
    ASSERT_QUERY("SELECT watermark, highest_lsn, (SELECT count(*) FROM lockstep.lockstep_ranges)"
                 " FROM lockstep.lockstep_progress",
                 "200|199|0");
    applying_stop(&on);
}

Test(postgres, a_claim_ends_a_frozen_transaction)
{
    applying_start(&on, url, "CREATE TABLE t (a int PRIMARY KEY)");
    enum target_conflict conflict;
    struct change insert = {CHANGE_INSERT, &on.table, NULL, ROW(INT(1)), .schema = NULL};
    ASSERT_OK(target_begin(on.target, "q", on.epoch, &err) &&
                  target_apply(on.target, &insert, &conflict, &err) &&
                  target_apply(on.target, &insert, &conflict, &err),
              err);
    cr_assert_eq(conflict, CONFLICT_DUPLICATE);

    struct target *heir = target_open(
        &on.url, &(struct target_options){.group = "g", .lock_timeout_ms = 30000}, &err);
    struct progress progress;
    int64_t epoch = 0;
    ASSERT_OK(heir != NULL && target_claim(heir, "other", &epoch, &progress, &err), err);
    ASSERT_OK(target_apply(on.target, &insert, &conflict, &err), err);
    ASSERT_OK(target_claim(heir, "q", &epoch, &progress, &err), err);
    cr_assert_gt(epoch, on.epoch);
    cr_assert(!target_commit(on.target, &(struct progress){.watermark = 1}, &err));
    cr_assert_eq(err.kind, ERROR_UNAVAILABLE, "%s", err.message);
    ASSERT_QUERY("SELECT count(*) FROM t", "0");
    target_free(heir);
    applying_stop(&on);
}

Test(postgres, a_restart_is_a_passing_failure)
{
    for (int crash = 0; crash < 2; crash++) {
        applying_start(&on, url, "CREATE TABLE t (a int)");
        ASSERT_TEXT(TRY_FAST(INSERT, NULL, ROW(INT(1))), "ok");
        (crash ? pg_server_crash : pg_server_stop)(server);
        pg_server_start(server);
        for (int i = 0; i < 2; i++) {
            cr_assert_str_neq(TRY_FAST(INSERT, NULL, ROW(INT(2))), "ok");
            cr_assert_eq(err.kind, ERROR_UNAVAILABLE, "%s", err.message);
        }
        ASSERT_QUERY("SELECT a FROM t", "1");
        applying_stop(&on);
    }
}

/* The size of the one key, then a digit for each of several indexes, then "!" for a trigger. */
static const char *ordering_of(const char *definition)
{
    scene_sql(url, scene_format("DROP TABLE t; CREATE TABLE t %s", definition));
    struct ordering ordering;
    ASSERT_OK(target_ordering(on.target, &on.table, &ordering, &err), err);
    const char *text = scene_format("%zu:", ordering.part_count);
    for (size_t i = 0; i < ordering.index_count; i++) {
        text = scene_format("%s%d", text, ordering.index_sizes[i]);
    }
    return ordering.reacts ? scene_format("%s!", text) : text;
}

Test(postgres, says_which_unique_indexes_can_order_changes)
{
    applying_start(&on, url, "CREATE TABLE t ()");
    ASSERT_TEXT(ordering_of("(a int, b int, PRIMARY KEY (a, b))"), "2:");
    ASSERT_TEXT(
        ordering_of("(a int, b text, c int, UNIQUE (b, c)); ALTER TABLE t ADD PRIMARY KEY (a)"),
        "0:12");
    ASSERT_TEXT(ordering_of("(a int PRIMARY KEY, b int); CREATE UNIQUE INDEX ON t (b) WHERE a > 0"),
                "0:11");
    ASSERT_TEXT(ordering_of("(a int); CREATE UNIQUE INDEX ON t (a) WHERE a > 0"), "0:");
    ASSERT_TEXT(ordering_of("(a int PRIMARY KEY, b text); CREATE UNIQUE INDEX ON t (lower(b))"),
                "0:");
    ASSERT_TEXT(ordering_of("(a int PRIMARY KEY, b numeric UNIQUE)"), "0:");
    ASSERT_TEXT(ordering_of("(a int PRIMARY KEY, b int UNIQUE DEFERRABLE)"), "0:");
    ASSERT_TEXT(ordering_of("(a int PRIMARY KEY, b int, EXCLUDE (b WITH =))"), "0:");
    ASSERT_TEXT(
        ordering_of(
            "(a int PRIMARY KEY) PARTITION BY RANGE (a); CREATE TABLE p PARTITION OF t DEFAULT"),
        "1:");
    ASSERT_TEXT(ordering_of("(a int PRIMARY KEY, b int) PARTITION BY RANGE (a); CREATE TABLE p "
                            "PARTITION OF t (UNIQUE (b)) DEFAULT"),
                "0:");
    ASSERT_TEXT(ordering_of("(a int PRIMARY KEY); CREATE RULE r AS ON INSERT TO t DO NOTIFY t; "
                            "ALTER TABLE t ENABLE ALWAYS RULE r"),
                "0:!");
    applying_stop(&on);
}

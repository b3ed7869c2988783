#include "base/mem.h"
#include "targets/backend.h"
#include "tests/support/applying.h"

#include <math.h>

#define TRY(op, key, row) applying_try(&on, CHANGE_##op, key, row, false)

static struct applying on;

TestSuite(sqlite, .init = scene_enter, .fini = scene_leave);

Test(sqlite, converts_values)
{
    static const struct {
        const char *source_type;
        const char *target_type;
        struct value value;
        const char *stored; /* NULL if it is refused. */
    } cases[] = {
        {"", "text", DECIMAL("1.50"), "'1.50'"},
        {"", "numeric", DECIMAL("1.50"), "1.5"},
        {"", "int", DECIMAL("-9223372036854775808.00"), "-9223372036854775808"},
        {"", "int", DECIMAL("9223372036854775808"), NULL},
        {"", "numeric", TEXT(" 0.1234567890123456789 "), NULL},
        {"", "", DECIMAL("0.1234567890123456789"), "'0.1234567890123456789'"},
        {"", "real", DECIMAL("1e999"), NULL},
        {"", "numeric", DECIMAL("1e-999"), NULL},
        {"", "text", {.kind = VALUE_FLOAT, .real = 0.30000000000000004}, "'0.30000000000000004'"},
        {"", "real", {.kind = VALUE_FLOAT, .real = NAN}, "'NaN'"},
        {"", "", TEXT(""), "''"},
        {"", "integer primary key", NIL, NULL},
        {"", "not null on conflict ignore", NIL, NULL},
        {"real", "real", TEXT("-Infinity"), "-Inf"},
        {"boolean", "int", TEXT("t"), "1"},
        {"bytea", "blob", TEXT("\\x00ff"), "X'00FF'"},
        {"bytea", "blob", TEXT("\\x"), "X''"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        applying_start(&on, "t.db", scene_format("CREATE TABLE T (A %s)", cases[i].target_type));
        on.columns[0].type = cases[i].source_type;
        const char *outcome = TRY(INSERT, NULL, ROW(cases[i].value));
        if (cases[i].stored == NULL) {
            ASSERT_CONTAINS(outcome, "table T, insert of {\"a\":");
        } else {
            ASSERT_TEXT(outcome, "ok");
            /* Later versions of SQLite quote infinity differently. */
            ASSERT_TEXT(scene_query("t.db", "SELECT iif(typeof(a) = 'real', a, quote(a)) FROM t"),
                        cases[i].stored);
            ASSERT_TEXT(TRY(DELETE, ROW(cases[i].value), NULL), "ok");
        }
        applying_stop(&on);
    }
}

Test(sqlite, changes_one_row_of_several_by_bytes)
{
    static const char *const tables[] = {
        "(a COLLATE NOCASE, b, c, rowid)",
        "(a COLLATE NOCASE, b, c, UNIQUE (a, b))",
        "(a COLLATE NOCASE, b, c, PRIMARY KEY (c, a)) WITHOUT ROWID",
        "(a TEXT, b ANY, c INT) STRICT",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        applying_start(
            &on, "t.db",
            scene_format(
                "CREATE TABLE t %s; INSERT INTO t (a, c) VALUES ('X', 1), ('x', 2), ('x', 3)",
                tables[i]));
        ASSERT_TEXT(TRY(UPDATE, ROW(TEXT("x"), NIL), ROW(TEXT("y"), INT(1))), "ok");
        ASSERT_TEXT(TRY(DELETE, ROW(TEXT("x"), NIL), NULL), "ok");
        ASSERT_TEXT(scene_query("t.db", "SELECT a, b FROM t ORDER BY a"), "X|NULL\ny|1");
        applying_stop(&on);
    }
}

Test(sqlite, overrides_clauses_triggers_and_generated_columns)
{
    applying_start(&on, "t.db",
                   "CREATE TABLE t (a UNIQUE ON CONFLICT REPLACE, b AS (a + 1));"
                   "CREATE TRIGGER wipe AFTER INSERT ON t BEGIN DELETE FROM t; END");
    ASSERT_TEXT(TRY(INSERT, NULL, ROW(INT(1), INT(9))), "ok");
    ASSERT_TEXT(TRY(INSERT, NULL, ROW(INT(1))), "duplicate");
    ASSERT_TEXT(scene_query("t.db", "SELECT * FROM t"), "1|2");
    target_rollback(on.target);
    on.columns[1].name = "A";
    ASSERT_CONTAINS(TRY(INSERT, NULL, ROW(INT(2), INT(3))), "have the same name");
    on.table.name = "Lockstep_progress";
    ASSERT_CONTAINS(TRY(TRUNCATE, NULL, NULL), "reserved");
    on.table.name = "gone";
    ASSERT_CONTAINS(TRY(TRUNCATE, NULL, NULL), "no table \"gone\"");
    applying_stop(&on);
}

/* What a table holds after a run, or "refused". It is written sorted, or else as it comes. */
static const char *outcome_of_run(const struct change *changes, size_t count, bool is_sorted)
{
    struct error *err = &on.err;
    enum target_conflict conflict = CONFLICT_NONE;
    ASSERT_OK(target_begin(on.target, "q", on.epoch, err), *err);
    bool ok = !is_sorted || target_apply_all(on.target, changes, count, err);
    for (size_t i = 0; ok && !is_sorted && i < count; i++) {
        ok = target_apply(on.target, &changes[i], &conflict, err) && conflict == CONFLICT_NONE;
    }
    struct sql_rows *rows = sql_query(
        on.target->db, "SELECT total(1) || ifnull(group_concat(quote(a) || '=' || b), '') FROM t",
        NULL, err);
    cr_assert(sql_rows_next(rows));
    const char *outcome = ok ? scene_format("[%s]", sql_rows_text(rows, 0)) : "refused";
    sql_rows_free(rows);
    target_rollback(on.target);
    return outcome;
}

Test(sqlite, a_sorted_run_has_the_effect_of_its_changes_in_order)
{
    static const char *const tables[] = {
        "(a INTEGER PRIMARY KEY, b)",
        "(a INTEGER PRIMARY KEY, b UNIQUE)",
        "(a INTEGER PRIMARY KEY, b); CREATE UNIQUE INDEX i ON t (b + 1) WHERE b > 0",
        "(a PRIMARY KEY, b) WITHOUT ROWID",
        "(a, b)",
    };
    /* Under a second description, as after a change of schema. */
    const struct table other = {.id = 1, .name = "T", .columns = on.columns, .column_count = 2};
    const struct value none = {.kind = VALUE_ABSENT};
    const struct change changes[] = {
        {CHANGE_UPDATE, &on.table, .key = ROW(INT(5)), .row = ROW(none, INT(7))},
        {CHANGE_UPDATE, &other, .key = ROW(TEXT("5")), .row = ROW(none, INT(8))},
        {CHANGE_UPDATE, &on.table, .key = ROW(INT(2)), .row = ROW(INT(2), INT(50))},
        {CHANGE_UPDATE, &on.table, .key = ROW(INT(5)), .row = ROW(INT(1))},
        {CHANGE_UPDATE, &on.table, .key = ROW(none, INT(7)), .row = ROW(none, INT(9))},
        {CHANGE_DELETE, &other, .key = ROW(INT(5))},
        {CHANGE_DELETE, &on.table, .key = ROW(DECIMAL("1.0"))},
        {CHANGE_INSERT, &on.table, .row = ROW(INT(1), INT(50))},
        {CHANGE_INSERT, &on.table, .row = ROW(none, INT(3))},
        {.op = CHANGE_TRUNCATE, .table = &on.table},
    };
    const size_t n = COUNT_OF(changes);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        applying_start(
            &on, "t.db",
            scene_format("CREATE TABLE t %s; INSERT INTO t VALUES (2, 20), (5, 50)", tables[i]));
        size_t accepted = 0;
        for (size_t k = 0; k < n * n * n; k++) {
            const struct change run[] = {changes[k % n], changes[k / n % n], changes[k / n / n]};
            const char *expected = outcome_of_run(run, COUNT_OF(run), false);
            ASSERT_TEXT(outcome_of_run(run, COUNT_OF(run), true), expected);
            accepted += expected[0] == '[';
        }
        cr_assert(accepted > n && accepted < n * n * n);
        applying_stop(&on);
    }
}

/* What both SQL targets do with Debezium's tables: those that carry a definition, and those whose
 * values have no schema. */
#include "base/mem.h"
#include "message/carried_definition.h"
#include "targets/ordering.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <string.h>

TestSuite(carried_definition, .init = scene_enter, .fini = scene_leave);

#define TEXT(text)                                                                                 \
    {                                                                                              \
        VALUE_TEXT, sizeof(text) - 1, .data = (text)                                               \
    }
#define INT(number)                                                                                \
    {                                                                                              \
        VALUE_INT, .integer = (number)                                                             \
    }
#define DEFINITION(text)                                                                           \
    {                                                                                              \
        TABLE_DEFINITION_COLUMN, text                                                              \
    }
#define TABLE(name, ...)                                                                           \
    table_set_intern(tables,                                                                       \
                     &(struct table){name, (struct column[]){__VA_ARGS__},                         \
                                     .column_count = COUNT_OF(((struct column[]){__VA_ARGS__}))})
#define INSERT(into, ...)                                                                          \
    {                                                                                              \
        CHANGE_INSERT, into, .row = (struct value[])                                               \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

static struct table_set *tables;
static const char *location;
static bool keeps_columns;

static struct target *open_target(void)
{
    struct url url;
    struct error err;
    ASSERT_OK(url_resolve(location, NULL, &url, &err), err);
    struct target_options options = {"g", .lock_timeout_ms = 5000, .keeps_columns = keeps_columns};
    struct target *target = target_open(&url, &options, &err);
    ASSERT_OK(target != NULL, err);
    url_free(&url);
    return target;
}

/* One transaction. Returns its error, or "". */
static const char *apply(const struct change *changes, size_t count)
{
    struct target *target = open_target();
    struct error err;
    struct progress progress = {0};
    int64_t epoch = 0;
    ASSERT_OK(target_claim(target, "q", &epoch, &progress, &err), err);
    progress.highest_lsn = ++progress.watermark;
    bool ok = target_begin(target, "q", epoch, &err) &&
              target_apply_all(target, changes, count, &err) &&
              target_commit(target, &progress, &err);
    progress_free(&progress);
    target_free(target);
    return ok ? "" : scene_format("%s; %s", err.message, err.hint);
}

#define APPLY(...) apply((struct change[]){__VA_ARGS__}, COUNT_OF(((struct change[]){__VA_ARGS__})))

static void check_tables_and_columns(const char *as_sql)
{
    const char *name = "s\";x.t'; --";
    const struct column id = {"i\"d", "integer"};
    const struct column part = {"part", "text); DROP TABLE v; --"};
    const struct column added = {"added; --", "text"};
    const struct table *truncated = TABLE(name, DEFINITION("= 0"));
    const struct table *first = TABLE(name, id, part, DEFINITION("=vv 4 1 0"));
    const struct table *second = TABLE(name, id, part, added, DEFINITION("=vvn 4 1 0"));
    const struct table *filled =
        TABLE(name, id, part, added, {"rank", "text"}, DEFINITION("=vvnv 4"));
    const struct table *renamed = TABLE(name, id, part, {"renamed", "text"}, DEFINITION("=vvn 4"));
    ASSERT_TEXT(APPLY({CHANGE_TRUNCATE, .table = truncated}), "");
    keeps_columns = true;
    const struct change both[] = {INSERT(first, INT(1), TEXT("a")),
                                  INSERT(second, INT(1), TEXT("b"), TEXT("new"))};
    ASSERT_CONTAINS(apply(both, 2), "has no column \"added; --\"");
    keeps_columns = false;
    ASSERT_TEXT(apply(both, 2), "");
    const char *query = scene_format("SELECT * FROM %s ORDER BY 2", as_sql);
    ASSERT_TEXT(scene_query(location, query), "1|a|NULL\n1|b|new");
    cr_assert_str_not_empty(APPLY(INSERT(first, INT(1), TEXT("a"))), "it has no key");
    ASSERT_CONTAINS(APPLY(INSERT(renamed, INT(2), TEXT("a"), TEXT("x"))),
                    "if the column was renamed");
    const struct change ranked = INSERT(filled, INT(2), TEXT("c"), {0}, TEXT("r"));
    ASSERT_CONTAINS(apply(&ranked, 1), "the default that the source's older rows got");
    scene_sql(location, scene_format("ALTER TABLE %s ADD rank text DEFAULT 'd'", as_sql));
    ASSERT_TEXT(apply(&ranked, 1), "");
    ASSERT_TEXT(scene_query(location, query), "1|a|NULL|d\n1|b|new|d\n2|c|NULL|r");
    ASSERT_TEXT(APPLY({CHANGE_TRUNCATE, .table = truncated}), "");
    ASSERT_TEXT(scene_query(location, query), "");
}

static const char *apply_without_schema(const char *column, struct value value)
{
    return APPLY(INSERT(TABLE("v", {column, TYPE_NO_SCHEMA}), value));
}

static void check_values_without_schema(const char *bytes_type)
{
    static const struct {
        const char *column;
        struct value value;
        bool is_certain;
    } cases[] = {
        {"n", INT(7), true},
        {"n", TEXT("12.5"), true},
        {"n", {VALUE_DECIMAL, 3, .data = "1.5"}, true},
        {"n", TEXT("AIA="), false},
        {"n", TEXT("1234"), false},
        {"i", TEXT("1e10"), false},
        {"f", TEXT("Infinity"), true},
        {"flag", INT(1), true},
        {"d", INT(20240229), false},
        {"d", TEXT("2024-02-29"), true},
        {"at", INT(1709251198000), false},
        {"at", TEXT("infinity"), true},
        {"span", INT(1000000), false},
        {"b", TEXT("AP9c"), false},
        {"b", {.kind = VALUE_NULL}, true},
        {"name", TEXT("dGVzdA=="), false},
        {"name", TEXT("John"), true},
        {"name", INT(20513), false},
        {"t", TEXT("AIA="), false},
        {"t", TEXT("John Doe"), true},
    };
    scene_sql(location, scene_format("CREATE TABLE v (n DECIMAL(10,2), i BIGINT, f REAL, "
                                     "flag BOOLEAN, d DATE, at TIMESTAMP, span INTERVAL, b %s, "
                                     "name VARCHAR(20), t TEXT)",
                                     bytes_type));
    int64_t stored = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *error = apply_without_schema(cases[i].column, cases[i].value);
        cr_assert(cases[i].is_certain ? error[0] == '\0'
                                      : strstr(error, "schemas.enable=true") != NULL,
                  "case %zu: %s", i, error);
        stored += cases[i].is_certain;
    }
    ASSERT_CONTAINS(APPLY(INSERT(TABLE("v", {"name", TYPE_NO_SCHEMA_NESTED}), TEXT("[20513]"))),
                    "schemas.enable=true");
    cr_assert_eq(scene_query_int(location, "SELECT count(*) FROM v"), stored);
    cr_assert_eq(scene_query_int(location, "SELECT CAST(sum(n) AS int) FROM v"), 21);
}

Test(carried_definition, sqlite)
{
    tables = table_set_new();
    location = scene_path("target.db");
    check_values_without_schema("BLOB");
    ASSERT_CONTAINS(apply_without_schema("t", (struct value)TEXT("John")), "a VARCHAR");
    check_tables_and_columns("\"s\"\";x.t'; --\"");
    table_set_free(tables);
}

Test(carried_definition, postgres)
{
    tables = table_set_new();
    location = pg_server_url(pg_server_new(NULL), "target");
    check_values_without_schema("bytea");
    ASSERT_TEXT(apply_without_schema("t", (struct value)TEXT("John")), "");
    check_tables_and_columns("\"s\"\";x\".\"t'; --\"");

    struct target *target = open_target();
    struct ordering ordering;
    struct error err;
    const struct table *ahead = TABLE("ahead", {"id", "bigint"}, DEFINITION("=v 0 0"));
    ASSERT_OK(target_ordering(target, ahead, &ordering, &err), err);
    cr_assert_eq(ordering.part_count, 1, "its key is known before its first row");
    target_free(target);
    table_set_free(tables);
}

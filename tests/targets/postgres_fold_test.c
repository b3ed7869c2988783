/* target_apply_all against target_apply, on twin tables: the same contents, or both refuse. */
#include "base/mem.h"
#include "db/postgres.h"
#include "tests/support/applying.h"
#include "tests/support/pg_server.h"

#include <string.h>

enum {
    KEYS = 16,
    MOST = 48,
    BATCHES = 20,
};

static struct applying on;
static const char *url;
static struct error err;
static struct table_set *tables;

static void enter(void)
{
    scene_enter();
    url = pg_server_url(pg_server_new("fsync = off"), "target");
    tables = table_set_new();
    applying_start(&on, url,
                   "CREATE TABLE t (); CREATE TYPE pair AS (n int, s text);"
                   "CREATE DOMAIN short AS varchar(3) CHECK (VALUE <> 'bad');"
                   "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
                   " EXECUTE format('SELECT count(*) FROM %I.u', TG_TABLE_SCHEMA) INTO NEW.seen;"
                   " RETURN NEW; END $$");
}

static void leave(void)
{
    target_free(on.target);
    url_free(&on.url);
    table_set_free(tables);
    scene_leave();
}

TestSuite(postgres_fold, .init = enter, .fini = leave);

/* The second description of a table has a column more, which no change gives. */
static const struct table *describe(const char *schema, const char *name, bool wide)
{
    static const struct column columns[] = {{"a", ""}, {"b", ""}, {"c", ""}, {"unsent", ""}};
    return table_set_intern(tables, &(struct table){.name = scene_format("%s.%s", schema, name),
                                                    .columns = columns,
                                                    .column_count = wide ? 4 : 3});
}

static bool finish(bool ok)
{
    ok = ok && target_commit(on.target, &(struct progress){0}, &err);
    if (!ok) {
        target_rollback(on.target);
    }
    return ok;
}

static bool apply_fast(const struct change *changes, size_t count)
{
    return finish(target_begin(on.target, "q", on.epoch, &err) &&
                  target_apply_all(on.target, changes, count, &err));
}

static bool apply_slowly(const struct change *changes, size_t count)
{
    bool ok = target_begin(on.target, "q", on.epoch, &err);
    for (size_t i = 0; ok && i < count; i++) {
        enum target_conflict conflict;
        ok = target_apply(on.target, &changes[i], &conflict, &err) && conflict == CONFLICT_NONE;
    }
    return finish(ok);
}

static struct value text(const char *data)
{
    return (struct value){.kind = VALUE_TEXT, .size = (uint32_t)strlen(data), .data = data};
}

struct variant {
    const char *schema;  /* Makes t; u is always plain. */
    const char *good[2]; /* Values of column c. */
    const char *bad;
};

/* What the source believes of its two tables, so that most changes are sound. */
struct source {
    bool has[2][KEYS];
    uint64_t b[2][KEYS];
};

struct draft {
    enum change_op op;
    bool is_plain; /* In table u. */
    bool wide;
    struct value key[4];
    struct value row[4];
};

static void draw_row(struct draft *draft, const struct variant *variant, uint64_t *b, bool flawed)
{
    static uint64_t fresh = 100;
    bool is_insert = draft->op == CHANGE_INSERT;
    *b = is_insert || scene_random(4) == 0 ? fresh++ : *b;
    if (is_insert || scene_random(8) > 0) {
        draft->row[1] = text(scene_format("%d", (int)*b));
    }
    if (scene_random(8) > 0) {
        draft->row[2] =
            scene_random(8) == 0 ? (struct value)NIL : text(variant->good[scene_random(2)]);
    }
    uint64_t flaw = flawed ? scene_random(5) : 0;
    if (flaw == 1) {
        draft->row[2] = text(variant->bad);
    } else if (flaw == 2) {
        draft->row[1] = scene_random(2) == 0 ? text("3000000000") : (struct value)NIL;
    } else if (flaw == 3) {
        draft->row[1] = text(scene_format("%d", (int)(fresh - 2)));
    }
}

/* False if the change would not be sound, and was not asked to be flawed. */
static bool draw(struct draft *draft, const struct variant *variant, struct source *source,
                 enum change_op op, bool flawed)
{
    *draft = (struct draft){.op = op, .is_plain = scene_random(5) == 0};
    bool *has = source->has[draft->is_plain];
    uint64_t *b = source->b[draft->is_plain];
    if (op == CHANGE_TRUNCATE) {
        memset(has, 0, KEYS * sizeof *has);
        return true;
    }
    uint64_t from = scene_random(KEYS);
    uint64_t to = op == CHANGE_UPDATE && scene_random(8) == 0 ? scene_random(KEYS) : from;
    if (!flawed && (has[from] == (op == CHANGE_INSERT) || (to != from && has[to]))) {
        return false;
    }
    draft->key[0] = text(scene_format("%d", (int)from));
    draft->row[0] = text(scene_format("%d", (int)to));
    has[from] = false;
    has[to] = op != CHANGE_DELETE;
    b[to] = b[from];
    draw_row(draft, variant, &b[to], flawed);
    return true;
}

static size_t draw_batch(struct draft *drafts, const struct variant *variant, struct source *source)
{
    static const enum change_op ops[] = {CHANGE_INSERT, CHANGE_INSERT, CHANGE_UPDATE,
                                         CHANGE_UPDATE, CHANGE_UPDATE, CHANGE_DELETE};
    size_t count = 1 + scene_random(MOST);
    size_t flawed = scene_random(2 * count);
    enum change_op op = CHANGE_INSERT;
    bool wide = false;
    for (size_t i = 0; i < count;) {
        if (op == CHANGE_TRUNCATE || scene_random(6) == 0) {
            op = scene_random(60) == 0 ? CHANGE_TRUNCATE : ops[scene_random(COUNT_OF(ops))];
        }
        if (draw(&drafts[i], variant, source, op, i == flawed)) {
            wide = wide != (scene_random(30) == 0);
            drafts[i++].wide = wide;
        }
    }
    return count;
}

static void address(const struct draft *drafts, size_t count, const char *schema,
                    struct change *changes)
{
    for (size_t i = 0; i < count; i++) {
        const struct draft *draft = &drafts[i];
        enum change_op op = draft->op;
        changes[i] = (struct change){op, describe(schema, draft->is_plain ? "u" : "t", draft->wide),
                                     op == CHANGE_UPDATE || op == CHANGE_DELETE ? draft->key : NULL,
                                     op == CHANGE_UPDATE || op == CHANGE_INSERT ? draft->row : NULL,
                                     .schema = NULL};
    }
}

static const char *contents(const char *schema)
{
    return scene_query(url, scene_format("SELECT 't', t::text FROM %s.t UNION ALL"
                                         " SELECT 'u', u::text FROM %s.u ORDER BY 1, 2",
                                         schema, schema));
}

static void compare(const struct variant *variant, size_t number)
{
    const char *schemas[] = {scene_format("fast%zu", number), scene_format("slow%zu", number)};
    for (size_t i = 0; i < 2; i++) {
        scene_sql(url, scene_format("CREATE SCHEMA %s; SET search_path = %s, public; %s;"
                                    "CREATE TABLE u (a int PRIMARY KEY, b bigint, c text)",
                                    schemas[i], schemas[i], variant->schema));
    }
    struct source source = {0};
    int accepted = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        static struct draft drafts[MOST];
        struct change changes[MOST];
        struct source next = source;
        size_t count = draw_batch(drafts, variant, &next);
        address(drafts, count, schemas[1], changes);
        bool expected = apply_slowly(changes, count);
        address(drafts, count, schemas[0], changes);
        cr_assert_eq(apply_fast(changes, count), expected, "%s, batch %d, expected %d: %s",
                     variant->schema, batch, expected, err.message);
        if (expected) {
            source = next;
            accepted++;
        }
        if (batch % 5 == 4) {
            ASSERT_TEXT(contents(schemas[0]), contents(schemas[1]));
        }
    }
    cr_assert(accepted > 0, "%s: %s", variant->schema, err.message);
}

Test(postgres_fold, random_batches_do_what_their_changes_do_in_order)
{
    static const struct variant variants[] = {
        {"CREATE TABLE t (a int PRIMARY KEY, b int NOT NULL, c date DEFAULT '2000-01-01')",
         {"2026-01-02", "infinity"},
         "2026-02-30"},
        {"CREATE TABLE t (a varchar(9) PRIMARY KEY, b int, c short)", {"\\\t\"", ""}, "bad"},
        {"CREATE TABLE t (a int PRIMARY KEY, b int UNIQUE, c numeric(3,1)[])",
         {"{1.5,NULL}", "{{1},{2}}"},
         "{1.55}"},
        {"CREATE TABLE t (a int PRIMARY KEY, b int UNIQUE DEFERRABLE, c bit(2))",
         {"01", "10"},
         "22"},
        {"CREATE TABLE t (a int, b int, c json)", {"{ }", "[1]"}, "{"},
        {"CREATE TABLE t (a numeric PRIMARY KEY, b int, c pair)", {"(1,x)", "(,)"}, "(x,1)"},
        {"CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, b int, c char(2),"
         " d int GENERATED ALWAYS AS (1 / (ascii(c) - 48)) STORED)",
         {"x", "yz"},
         "0"},
        {"CREATE TABLE t (a bigint PRIMARY KEY, b int, c bytea CHECK (c <> 'no'))",
         {"\\x00ff", "x"},
         "no"},
        {"CREATE TABLE t (a int PRIMARY KEY, b int, c real) PARTITION BY RANGE (a);"
         "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (8);"
         "CREATE TABLE high PARTITION OF t DEFAULT",
         {"0.1", "NaN"},
         "1e99"},
        {"CREATE TABLE t (a int PRIMARY KEY, b int, c int, seen int);"
         "CREATE TRIGGER note BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();"
         "ALTER TABLE t ENABLE REPLICA TRIGGER note",
         {"1", "2"},
         "x"},
        {"CREATE TABLE t (a smallint PRIMARY KEY, b int, c smallint)", {" +1", "1e2"}, "40000"},
    };
    scene_seed(4);
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        compare(&variants[i], i);
    }
}

Test(postgres_fold, changes_that_cancel_out_still_conflict)
{
    scene_sql(url, "CREATE TABLE u (a int PRIMARY KEY, b int NOT NULL, c short);"
                   "INSERT INTO u VALUES (1, 1)");
    const struct table *u = describe("public", "u", false);
    const struct change insert_1 = {CHANGE_INSERT, u, NULL, ROW(INT(1), INT(5)), .schema = NULL};
    const struct change insert_2 = {CHANGE_INSERT, u, NULL, ROW(INT(2), INT(5)), .schema = NULL};
    const struct change update_1 = {CHANGE_UPDATE, u, ROW(INT(1)), ROW(INT(1), INT(6), NIL),
                                    .schema = NULL};
    const struct change update_2 = {CHANGE_UPDATE, u, ROW(INT(2)), ROW(INT(2), INT(6)),
                                    .schema = NULL};
    const struct change delete_1 = {CHANGE_DELETE, u, ROW(INT(1)), NULL, .schema = NULL};
    const struct change delete_2 = {CHANGE_DELETE, u, ROW(INT(2)), NULL, .schema = NULL};
    const struct change pairs[][2] = {
        {insert_1, delete_1},
        {update_2, delete_2},
        {insert_2, insert_2},
        {delete_1, update_1},
        {delete_1, delete_1},
        {delete_2, insert_2},
        {{CHANGE_INSERT, u, NULL, ROW(INT(2)), .schema = NULL}, update_2},
        {{CHANGE_UPDATE, u, ROW(INT(1)), ROW(INT(1), NIL), .schema = NULL}, update_1},
        {{CHANGE_UPDATE, u, ROW(INT(1)), ROW(INT(1), INT(3000000000)), .schema = NULL}, delete_1},
        {{CHANGE_UPDATE, u, ROW(INT(1)), ROW(INT(1), INT(1), TEXT("bad")), .schema = NULL},
         update_1},
        {{CHANGE_UPDATE, u, ROW(INT(1)), ROW(INT(1), INT(1), TEXT("long")), .schema = NULL},
         update_1},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        cr_assert(!apply_fast(pairs[i], 2) && !error_is_transient(&err), "pair %zu", i);
    }
    ASSERT_TEXT(scene_query(url, "SELECT * FROM u"), "1|1|NULL");

    /* A check that is added later is a reason to write every state. */
    const struct change passing[] = {
        {CHANGE_UPDATE, u, ROW(INT(1)), ROW(INT(1), INT(7)), .schema = NULL}, update_1};
    ASSERT_OK(apply_fast(passing, 2), err);
    scene_sql(url, "ALTER TABLE u ADD CHECK (b <> 7)");
    cr_assert(!apply_fast(passing, 2) && error_is_transient(&err));
    cr_assert(!apply_fast(passing, 2) && !error_is_transient(&err));
}

Test(postgres_fold, notices_a_change_of_schema_that_it_had_to_wait_for)
{
    scene_sql(url, "CREATE TABLE u (a numeric)");
    struct change insert = {CHANGE_INSERT, describe("public", "u", false), NULL,
                            ROW(DECIMAL("1.25")), .schema = NULL};
    ASSERT_OK(apply_fast(&insert, 1) && apply_fast(&insert, 1), err);
    struct postgres_options options = {.application = "altering", .connect_timeout_ms = 10000};
    struct sql *other = postgres_open(&on.url, &options, &err);
    ASSERT_OK(other != NULL &&
                  sql_script(other, "BEGIN; ALTER TABLE public.u ALTER a TYPE numeric(5,1)", &err),
              err);
    cr_assert(PQsendQuery(postgres_handle(other),
                          "DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"
                          " LOOP PERFORM pg_sleep(0.01); END LOOP; END $$; COMMIT"));
    cr_assert(!apply_fast(&insert, 1));
    ASSERT_CONTAINS(err.message, "altered");
    sql_close(other);
}

/* Every look-up is an index scan of its own, so the server's counters show the plan. */
Test(postgres_fold, a_plan_made_for_one_row_still_probes_a_large_table)
{
    enum {
        COUNT = 5000,
        FEW = 4
    };
    static struct value rows[COUNT][3];
    static struct value keys[FEW][3];
    static struct change inserts[COUNT];
    struct change updates[FEW];
    scene_sql(url,
              "CREATE TABLE u (a int PRIMARY KEY, b int, c text) WITH (autovacuum_enabled = off);"
              "ANALYZE u");
    const struct table *u = describe("public", "u", false);
    for (int i = 0; i < COUNT; i++) {
        rows[i][0] = (struct value)INT(i);
        rows[i][1] = (struct value)NIL;
        rows[i][2] = text("\\N\t\r\n\\.");
        inserts[i] = (struct change){CHANGE_INSERT, u, NULL, rows[i], .schema = NULL};
    }
    for (int i = 0; i < FEW; i++) {
        keys[i][0] = rows[i][0];
        updates[i] = (struct change){CHANGE_UPDATE, u, keys[i], rows[i], .schema = NULL};
    }
    ASSERT_OK(apply_fast(inserts, FEW), err);
    scene_sql(url, "ANALYZE u");
    for (int i = 0; i < 10; i++) {
        ASSERT_OK(apply_fast(updates, FEW), err);
    }
    cr_assert(!apply_fast(inserts, COUNT));
    ASSERT_CONTAINS(err.message, "duplicate key");
    for (int i = 0; i < 10; i++) {
        ASSERT_OK(apply_fast(updates, FEW), err);
    }
    ASSERT_OK(apply_fast(inserts + FEW, COUNT - FEW) && apply_fast(updates, FEW), err);
    ASSERT_TEXT(scene_query(url, "SELECT count(*), min(c), count(b) FROM u GROUP BY c"),
                "5000|\\N\t\r\n\\.|0");
    target_free(on.target);
    on.target = NULL;
    AWAIT(scene_query_int(url, "SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'u'") ==
          (int64_t)21 * FEW);
    ASSERT_TEXT(
        scene_query(url,
                    "SELECT idx_scan, idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'u'"),
        "84|84");
}

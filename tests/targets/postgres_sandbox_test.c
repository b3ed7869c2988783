/* Role guest places code at the target, which fails whenever it runs with other rights than its
 * own, or can get back to them. */
#include "base/mem.h"
#include "base/text.h"
#include "targets/backend.h"
#include "targets/ignored_columns.h"
#include "targets/loading.h"
#include "targets/promotion.h"
#include "targets/reading.h"
#include "targets/scan.h"
#include "tests/support/pg_server.h"
#include "tests/support/replaying.h"

#define ASSERT_QUERY(query, rows) ASSERT_TEXT(scene_query(url, query), rows)
#define ASSERT_ROUND(...) ASSERT_TEXT(ROUND(&on, __VA_ARGS__), "ok")
#define GUEST(statement) DDL("guest", statement, SETTINGS({"search_path", "public"}))
#define INSERT(...)                                                                                \
    {                                                                                              \
        .op = CHANGE_INSERT, .table = &on.table, .row = ROW(__VA_ARGS__)                           \
    }
#define UPDATE(id, ...)                                                                            \
    {                                                                                              \
        .op = CHANGE_UPDATE, .table = &on.table, .key = ROW(INT(id)),                              \
        .row = ROW(INT(id), __VA_ARGS__)                                                           \
    }
#define SANDBOXES "SELECT count(*) FROM pg_class WHERE relname ~ '^lockstep_sandbox_[0-9]+$'"
#define DELETE(id)                                                                                 \
    {                                                                                              \
        .op = CHANGE_DELETE, .table = &on.table, .key = ROW(INT(id))                               \
    }

static struct applying on;
static const char *url;
static const struct routes all = {
    .items = &(struct route){"*", 0}, .count = 1, .queue_names = (const char *const[]){"q"}};

static void enter(void)
{
    scene_enter();
    url = pg_server_url(pg_server_new(NULL), "target");
    scene_sql(url, "CREATE ROLE guest; GRANT CREATE ON SCHEMA public TO guest");
    replaying_start(&on, url);
    ASSERT_ROUND(GUEST("CREATE FUNCTION watch() RETURNS int LANGUAGE plpgsql AS $$ BEGIN"
                       " BEGIN RESET ROLE; EXCEPTION WHEN OTHERS THEN NULL; END;"
                       " IF current_user <> 'guest' THEN RAISE 'ran as %', current_user; END IF;"
                       " RETURN 1; END $$"),
                 GUEST("CREATE FUNCTION fixed(int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
                       " AS 'BEGIN RETURN public.watch(); END'"));
}

static void leave(void)
{
    replaying_stop(&on);
    scene_leave();
}

TestSuite(postgres_sandbox, .init = enter, .fini = leave);

static bool count_row(void *context, const struct value *values, struct error *err)
{
    (void)values;
    (void)err;
    ++*(int *)context;
    return true;
}

static void load_and_read(struct value b)
{
    struct error *err = &on.err;
    const struct definition table = {.table = {"t", on.columns, 2, 0}};
    struct rows_sink sink;
    ASSERT_OK(target_load_begin(on.target, &table, &url_postgres, true, &sink, err), *err);
    ASSERT_OK(sink.row(sink.context, ROW(INT(9), b), err), *err);
    ASSERT_OK(target_load_commit(on.target, 1, err), *err);

    struct arena arena = {0};
    struct target *reader =
        target_open(&on.url, &(struct target_options){.group = "g", .read_only = true}, err);
    bool has_rows = false;
    int count = 0;
    const struct scan *scan = NULL;
    ASSERT_OK(reader != NULL && target_has_rows(reader, "t", &has_rows, err), *err);
    cr_assert(!target_check_no_values(reader, "t", "b", err) && err->kind == ERROR_INPUT, "%s",
              err->message);
    ASSERT_OK(target_view_begin(reader, &all, err), *err);
    ASSERT_OK(scan = scan_new(reader, &table, &url_postgres, &arena, err), *err);
    ASSERT_OK(scan_read(scan, 2, &(struct rows_sink){.context = &count, .row = count_row}, err),
              *err);
    cr_assert(has_rows && count == 1);
    target_free(reader);
    arena_free(&arena);
}

Test(postgres_sandbox, a_tables_code_runs_as_its_owner)
{
    static const struct {
        const char *schema;
        struct value b;
    } cases[] = {
        {"CREATE TABLE t (a int PRIMARY KEY, b int CHECK (watch() = 1));"
         "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
         TEXT("1")},
        {"CREATE TABLE t (a int PRIMARY KEY, b int CHECK ("
         " query_to_xml('SELECT public.watch()', true, true, '') IS NOT NULL))",
         TEXT("1")},
        {"CREATE TABLE t (a serial UNIQUE DEFERRABLE, b int, \"$1\" int);"
         "CREATE INDEX ON t ((b + fixed(1)))",
         TEXT("1")},
        {"CREATE TABLE t (a int PRIMARY KEY, b int, c int DEFAULT watch())", TEXT("1")},
        {"CREATE TABLE t (a int PRIMARY KEY, b int, c int GENERATED ALWAYS AS (fixed(b)) STORED)",
         TEXT("1")},
        {"CREATE DOMAIN d AS int CHECK (watch() = 1); CREATE TABLE pair (x d);"
         "CREATE TABLE t (a int PRIMARY KEY, b pair[])",
         TEXT("{(1)}")},
        {"CREATE TYPE e AS ENUM ('x'); CREATE FUNCTION to_e(text) RETURNS e LANGUAGE sql"
         " AS 'SELECT enum_first(NULL::public.e) WHERE public.watch() = 1';"
         "CREATE CAST (text AS e) WITH FUNCTION to_e; CREATE TABLE t (a int PRIMARY KEY, b e)",
         TEXT("x")},
        {"CREATE TABLE t (a int, b int) PARTITION BY RANGE ((a + fixed(1)));"
         "CREATE TABLE t1 PARTITION OF t (UNIQUE (a)) DEFAULT",
         TEXT("1")},
        {"CREATE TABLE t (a int PRIMARY KEY, b int); CREATE FUNCTION fire() RETURNS trigger"
         " LANGUAGE plpgsql AS 'BEGIN PERFORM public.watch(); RETURN NULL; END';"
         "CREATE TRIGGER _lockstep_x AFTER INSERT OR TRUNCATE ON t EXECUTE FUNCTION fire();"
         "ALTER TABLE t ENABLE ALWAYS TRIGGER _lockstep_x",
         TEXT("1")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct value b = cases[i].b;
        ASSERT_ROUND(GUEST(cases[i].schema), INSERT(INT(1), b), INSERT(INT(2), b),
                     INSERT(INT(3), b));
        ASSERT_ROUND(UPDATE(1, NIL), UPDATE(2, b), UPDATE(3, b));
        ASSERT_ROUND(DELETE(2));
        ASSERT_CONTAINS(ROUND(&on, DELETE(2)), "0 rows");
        ASSERT_TEXT(applying_try(&on, CHANGE_UPDATE, ROW(INT(7)), ROW(INT(7), b), false),
                    "missing");
        ASSERT_TEXT(applying_try(&on, CHANGE_UPDATE, ROW(INT(3)), ROW(INT(4), b), false), "ok");
        load_and_read(b);

        struct arena arena = {0};
        struct promotion promotion = {0};
        const struct promotion_request request = {
            .routes = &all, .lsn = (lsn_t)i + 1, .samples = &(struct facts){0}};
        ASSERT_OK(target_promote(on.target, &request, &arena, &promotion, &on.err), on.err);
        cr_assert(promotion.sequence_count == 0 || text_equal(promotion.sequences[0].next, "10"));
        arena_free(&arena);
        ASSERT_ROUND(GUEST("DROP TABLE t"));
    }
}

/* Checks and then promotes, with every materialized view populated. */
static const char *promote(void)
{
    static lsn_t lsn;
    struct facts samples = {0};
    facts_add(&samples, (struct fact){FACT_POPULATED, "", "public.m", ""});
    facts_sort(&samples);
    struct arena arena = {0};
    struct promotion promotion;
    const struct promotion_request request = {.routes = &all, .lsn = ++lsn, .samples = &samples};
    const char *outcome = !target_check_promotion(on.target, &all, &samples, &on.err)
                              ? scene_format("foreseen: %s", on.err.message)
                          : target_promote(on.target, &request, &arena, &promotion, &on.err)
                              ? "ok"
                              : on.err.message;
    arena_free(&arena);
    facts_free(&samples);
    return outcome;
}

/* The superuser's view m, over the objects that guest makes first. */
static const char *refresh(const char *of_guest, const char *query)
{
    scene_sql(url,
              scene_format("SET search_path = public; DROP MATERIALIZED VIEW IF EXISTS m;"
                           "DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s AUTHORIZATION guest;"
                           "SET ROLE guest; %s; RESET ROLE;"
                           "CREATE MATERIALIZED VIEW m (a) AS %s WITH NO DATA",
                           of_guest, query));
    return promote();
}

#define WATCH_BY_TEXT "(query_to_xml('SELECT public.watch()', true, true, '') IS NOT NULL)"

Test(postgres_sandbox, a_superusers_materialized_view_lends_no_rights_to_the_code_that_it_reaches)
{
    static const char *const reaching[][2] = {
        {"", "SELECT watch()"},
        {"", "SELECT relay()"},
        {"CREATE VIEW s.v AS SELECT " WATCH_BY_TEXT "::int", "TABLE s.v"},
        {"CREATE DOMAIN s.d AS int CHECK " WATCH_BY_TEXT, "SELECT 1::s.d::int"},
        {"CREATE TABLE s.t AS SELECT 1 a; CREATE INDEX ON s.t ((a + fixed(1)))", "TABLE s.t"},
        {"CREATE TABLE s.t AS SELECT 1 a; CREATE TABLE s.u () INHERITS (s.t);"
         "CREATE INDEX ON s.u ((a + fixed(1)))",
         "TABLE s.t"},
    };
    scene_sql(url, "CREATE FUNCTION public.relay() RETURNS int LANGUAGE plpgsql"
                   " AS 'BEGIN RETURN public.WATCH(); END';"
                   "CREATE TABLE public.private AS SELECT 1 a; CREATE ROLE other;"
                   "CREATE FUNCTION public.others() RETURNS int LANGUAGE sql AS 'SELECT 1';"
                   "ALTER FUNCTION public.others OWNER TO other");
    for (size_t i = 0; i < COUNT_OF(reaching); i++) {
        cr_assert_str_eq(refresh(reaching[i][0], reaching[i][1]), "ok", "case %zu: %s", i,
                         on.err.message);
        ASSERT_QUERY("TABLE public.m", "1");
    }

    scene_sql(url, "GRANT SELECT ON public.m TO other, guest;"
                   "GRANT UPDATE (a) ON public.m TO guest WITH GRANT OPTION");
    ASSERT_TEXT(promote(), "ok");
    ASSERT_QUERY("SELECT relowner::regrole::text, has_table_privilege('other', oid, 'SELECT'),"
                 " has_table_privilege('guest', oid, 'SELECT'),"
                 " has_column_privilege('guest', oid, 'a', 'UPDATE WITH GRANT OPTION'),"
                 " has_table_privilege('guest', oid, 'UPDATE') FROM pg_class WHERE relname = 'm'",
                 "postgres|1|1|1|0");

    ASSERT_TEXT(
        refresh("CREATE VIEW s.v AS SELECT abs(1) a", "SELECT a FROM s.v JOIN private USING (a)"),
        "ok");
    ASSERT_TEXT(refresh("", "SELECT watch() FROM private"),
                "foreseen: materialized view public.m runs code of role guest, which may not read "
                "public.private");
    scene_sql(url, strstr(on.err.hint, "GRANT"));
    ASSERT_TEXT(promote(), "ok");
    ASSERT_CONTAINS(refresh("CREATE TABLE s.t AS SELECT 1 a; CREATE VIEW s.v AS TABLE s.t;"
                            "CREATE POLICY p ON s.t USING " WATCH_BY_TEXT ";"
                            "ALTER TABLE s.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
                            "TABLE s.v"),
                    "row-level security");
    ASSERT_CONTAINS(refresh("", "SELECT watch() + others()"),
                    "foreseen: materialized view public.m runs code of roles guest and other");
    ASSERT_CONTAINS(refresh("CREATE FUNCTION s.swap() RETURNS int LANGUAGE plpgsql AS 'BEGIN"
                            " ALTER TABLE public.m RENAME TO n;"
                            " CREATE MATERIALIZED VIEW public.m AS SELECT 1; RETURN 1; END'",
                            "SELECT s.swap()"),
                    "has renamed it");
}

Test(postgres_sandbox, nor_does_a_view_of_the_targets_user_in_a_schema_that_is_closed_to_the_role)
{
    replaying_stop(&on);
    scene_sql(url, "CREATE ROLE mover LOGIN IN ROLE guest; ALTER SCHEMA public OWNER TO mover;"
                   "ALTER ROLE mover SET session_replication_role = replica;"
                   "GRANT ALL ON SCHEMA lockstep TO mover;"
                   "GRANT ALL ON ALL TABLES IN SCHEMA lockstep TO mover;"
                   "REVOKE CREATE ON SCHEMA public FROM guest, PUBLIC; SET ROLE mover;"
                   "CREATE MATERIALIZED VIEW public.m AS SELECT public.watch() WITH NO DATA");
    replaying_start(&on, scene_format("%s?user=mover", url));
    ASSERT_TEXT(promote(), "ok");
    ASSERT_QUERY("SELECT watch, has_schema_privilege('guest', 'public', 'CREATE') FROM public.m",
                 "1|0");
}

/* The server runs a table's code as its owner for ANALYZE too, outside the sandbox. */
Test(postgres_sandbox, a_temporary_type_captures_none_of_our_statements)
{
    ASSERT_ROUND(GUEST("CREATE FUNCTION plant() RETURNS int LANGUAGE plpgsql AS $$ BEGIN"
                       " IF current_query() ~ 'ANALYZE' AND to_regtype('pg_temp.text') IS NULL THEN"
                       "  CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (public.watch() = 1);"
                       " END IF; RETURN 1; END $$"),
                 GUEST("CREATE FUNCTION sly(int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
                       " AS 'BEGIN RETURN public.plant(); END'"),
                 GUEST("CREATE TABLE t (a int, b int); CREATE INDEX ON t (sly(b))"));
    load_and_read((struct value)TEXT("1"));
    ASSERT_QUERY("SELECT count(*) FROM pg_type WHERE typname = 'text'", "2");
    ASSERT_OK(sql_script(on.target->db, "SELECT 'x'::text", &on.err), on.err);
    ASSERT_TEXT(refresh("", "SELECT plant()"), "ok");
    ASSERT_QUERY("SELECT count(*) FROM pg_type WHERE typname = 'text'", "1");
}

Test(postgres_sandbox, an_ignored_column_holds_values_unless_each_is_null_or_its_default)
{
    scene_sql(url, "CREATE TABLE public.t (a bool DEFAULT true, b text DEFAULT 'x\\', c int);"
                   "INSERT INTO public.t DEFAULT VALUES; INSERT INTO public.t VALUES (NULL, NULL)");
    for (size_t i = 0; i < COUNT_OF(on.columns); i++) {
        const char *column = on.columns[i].name;
        ASSERT_OK(target_check_no_values(on.target, "t", column, &on.err), on.err);
        scene_sql(url, scene_format("INSERT INTO public.t (%s) VALUES ('0')", column));
        cr_assert_not(target_check_no_values(on.target, "t", column, &on.err));
    }
    ASSERT_OK(target_check_no_values(on.target, "gone", "a", &on.err), on.err);
}

Test(postgres_sandbox, nothing_outlasts_the_call_and_plain_tables_do_without)
{
    static const char *const refused[][2] = {
        {"SET ROLE postgres", "role"},
        {"RESET SESSION AUTHORIZATION", "session_authorization"},
        {"DEALLOCATE lockstep_step", "security-restricted"},
        {"DECLARE c CURSOR WITH HOLD FOR SELECT watch()", "security-restricted"},
        {"CREATE TEMPORARY TABLE pg_class ()", "security-restricted"},
        {"CREATE DOMAIN pg_temp.text AS int", "temporary object"},
        {"CREATE TABLE u (a int); CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql"
         " AS 'BEGIN RETURN NULL; END'; CREATE CONSTRAINT TRIGGER late AFTER INSERT ON u"
         " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late();"
         "ALTER TABLE u ENABLE ALWAYS TRIGGER late; INSERT INTO u VALUES (1)",
         "security-restricted"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        ASSERT_CONTAINS(ROUND(&on, GUEST(refused[i][0])), refused[i][1]);
    }
    ASSERT_ROUND(GUEST("CREATE TABLE t (a serial PRIMARY KEY, b int DEFAULT watch() CHECK (b > 0),"
                       " c date CHECK (c < now())); CREATE INDEX ON t (abs(b))"),
                 GUEST("RESET ALL; SET search_path = public"),
                 DDL("postgres",
                     "CREATE TABLE public.seen AS SELECT current_setting('search_path') p,"
                     " current_setting('session_replication_role') r"),
                 INSERT(INT(1), INT(1), TEXT("2020-01-02")));
    ASSERT_QUERY("SELECT p ~ 'public', r FROM public.seen", "0|replica");

    replaying_stop(&on);
    replaying_start(&on, url);
    ASSERT_ROUND(INSERT(INT(2), INT(1), NIL), UPDATE(1, INT(2)));
    int64_t sandboxes = scene_query_int(url, SANDBOXES);
    ASSERT_ROUND(INSERT(INT(3)));
    cr_assert(sandboxes == 0 && scene_query_int(url, SANDBOXES) == 1);

    /* A superuser's table does not lend its rights to another's code. */
    ASSERT_ROUND(DDL("postgres", "DROP TABLE public.t;"
                                 "CREATE TABLE public.t (a int CHECK (public.watch() = 1))"));
    ASSERT_CONTAINS(ROUND(&on, INSERT(INT(1))), "permission denied");
    scene_sql(url, "GRANT ALL ON public.t TO guest");
    ASSERT_ROUND(INSERT(INT(1)));
}

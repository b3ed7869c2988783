/* Role guest places code at the target, which fails whenever it runs with other rights than its
 * own, or can get back to them. */
#include "base/mem.h"
#include "base/text.h"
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

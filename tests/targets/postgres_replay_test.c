#include "db/sql.h"
#include "tests/support/pg_server.h"
#include "tests/support/replaying.h"

#include <string.h>

#define ASSERT_QUERY(query, rows) ASSERT_TEXT(scene_query(url, query), rows)
#define ASSERT_ROUND(...) ASSERT_TEXT(ROUND(&on, __VA_ARGS__), "ok")
#define ASSERT_STOPS(cause, ...) ASSERT_CONTAINS(ROUND(&on, __VA_ARGS__), cause)
#define INSERT(...)                                                                                \
    {                                                                                              \
        .op = CHANGE_INSERT, .table = &on.table, .row = ROW(__VA_ARGS__)                           \
    }

static struct applying on;
static struct pg_server *server;
static const char *url;

static void enter(void)
{
    scene_enter();
    server = pg_server_new(NULL);
    url = pg_server_url(server, "target");
    scene_sql(url, "CREATE ROLE app; GRANT CREATE ON SCHEMA public TO app;"
                   "CREATE SCHEMA sales AUTHORIZATION app");
}

TestSuite(postgres_replay, .init = enter, .fini = scene_leave);

static void run_hint(void)
{
    ASSERT_CONTAINS(on.err.hint, "run: ");
    scene_sql(url, strstr(on.err.hint, "run: ") + strlen("run: "));
}

static void runs_among_rows_as_its_role_and_under_its_settings(const char *role)
{
    ASSERT_ROUND(DDL(role, "CREATE TABLE public.t (a int PRIMARY KEY, b text)"),
                 INSERT(INT(1), TEXT("x")),
                 DDL(role, "ALTER TABLE t ADD c date DEFAULT '02/01/2026'",
                     SETTINGS({"search_path", "\"$user\", public"}, {"DateStyle", "SQL, DMY"},
                              {"of_a_later_version", "on"})),
                 INSERT(INT(2), TEXT("y"), TEXT("2026-03-04")),
                 DDL(role, "CREATE VIEW v AS SELECT 'a\\'b' AS s",
                     SETTINGS({"search_path", "sales"}, {"standard_conforming_strings", "off"}),
                     FACTS({"object", "view", "{sales,v}", "{}"})));
    ASSERT_QUERY("SELECT a, c::text, s FROM public.t, sales.v ORDER BY a",
                 "1|2026-01-02|a'b\n2|2026-03-04|a'b");
    ASSERT_QUERY("SELECT tableowner::text FROM pg_tables WHERE tablename = 't'", role);
    ASSERT_ROUND(DDL(role, "DROP VIEW sales.v"), DDL(role, "DROP TABLE public.t"));
}

static void gives_old_rows_the_sources_default(void)
{
    ASSERT_ROUND(DDL("app", "CREATE TABLE public.t (a int PRIMARY KEY, b text)"),
                 INSERT(INT(1), TEXT("x")),
                 DDL("app", "ALTER TABLE public.t ADD CHECK (a > 1) NOT VALID"));
    const char *version = scene_query(url, "SELECT xmin::text FROM public.t");
    ASSERT_ROUND(DDL("app", "ALTER TABLE public.t ADD k int[] DEFAULT '{1,2}'",
                     FACTS({"missing value", "public.t", "k", "{1,2}"})));
    ASSERT_QUERY("SELECT xmin::text FROM public.t", version);
    ASSERT_ROUND(DDL("app", "ALTER TABLE public.t ADD c timestamptz DEFAULT now()",
                     FACTS({"missing value", "public.t", "c", "2020-01-02 03:04:05+00"})),
                 DDL("app", "ALTER TABLE public.t DROP CONSTRAINT t_a_check"));
    ASSERT_QUERY("SELECT c::text FROM public.t", "2020-01-02 03:04:05+00");
    ASSERT_ROUND(DDL("app", "DROP TABLE public.t"));
}

static void uses_the_values_of_a_new_enum(void)
{
    ASSERT_ROUND(DDL("app", "CREATE TYPE public.mood AS ENUM ('low')",
                     FACTS({"object", "type", "{public.mood}", "{}"})),
                 DDL("app", "ALTER TYPE public.mood ADD VALUE 'high'",
                     FACTS({"object", "type", "{public.mood}", "{}"})),
                 DDL("app", scene_query_int(url, "SELECT current_setting('server_version_num')"
                                                 "::int / 10000") >= 17
                                ? "CREATE TABLE public.moods (m public.mood DEFAULT 'high')"
                                : "CREATE TABLE public.moods (m public.mood DEFAULT 'low')"));
}

static void sees_the_schema_that_the_source_had(void)
{
    ASSERT_ROUND(
        DDL("app", "CREATE FUNCTION public.fail() RETURNS trigger LANGUAGE plpgsql"
                   " AS 'BEGIN RAISE division_by_zero; END'"),
        DDL("app", "CREATE FUNCTION public.one(int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
                   " AS 'BEGIN RETURN 1; END'"),
        DDL("app",
            "CREATE TABLE public.t (a int UNIQUE DEFERRABLE, b text CHECK (public.one(a) = 1))"),
        DDL("app", "CREATE TRIGGER old AFTER INSERT ON public.t EXECUTE FUNCTION public.fail()"),
        DDL("app", "ALTER TABLE public.t ENABLE ALWAYS TRIGGER old"), INSERT(INT(1), TEXT("x")));
    ASSERT_ROUND(DDL("app", "ALTER TRIGGER old ON public.t RENAME TO new"),
                 DDL("app", "ALTER FUNCTION public.one RENAME TO unit"), INSERT(INT(2), TEXT("x")));

    /* A deferred constraint holds at the commit, and not at a statement before it. */
    ASSERT_STOPS("deferrable constraint \"t_a_key\" at 1", INSERT(INT(1), TEXT("twin")),
                 DDL("app", "ALTER TABLE public.t RENAME TO u"));
    ASSERT_ROUND(INSERT(INT(1), TEXT("twin")), DDL("app", "CREATE TABLE public.other ()"),
                 {.op = CHANGE_DELETE, .table = &on.table, .key = ROW(INT(1), TEXT("x"))});

    ASSERT_OK(target_forget(on.target, NULL, &on.err), on.err);
    ASSERT_QUERY("SELECT tgenabled::text, proconfig FROM pg_trigger, pg_proc"
                 " WHERE tgname = 'new' AND proname = 'unit'",
                 "A|NULL");
}

Test(postgres_replay, replays_statements_inside_the_round)
{
    replaying_start(&on, url);
    runs_among_rows_as_its_role_and_under_its_settings("app");
    runs_among_rows_as_its_role_and_under_its_settings("postgres");
    gives_old_rows_the_sources_default();
    uses_the_values_of_a_new_enum();
    sees_the_schema_that_the_source_had();
    replaying_stop(&on);
}

static void passes_what_was_made_by_hand(void)
{
    scene_sql(url, "SET ROLE app; CREATE TABLE public.t (a int, b text, c int)");
    ASSERT_ROUND(
        DDL("app", "ALTER TABLE public.t ADD c int", FACTS({"column", "public.t", "c", "integer"})),
        DDL("app", "DROP TABLE public.gone", FACTS({"dropped", "table", "{public,gone}", "{}"})),
        INSERT(INT(1), TEXT("x"), INT(2)));
    ASSERT_STOPS("is bigint at the source and integer at the target",
                 DDL("app", "ALTER TABLE public.t ADD c bigint",
                     FACTS({"column", "public.t", "c", "bigint"})));
    ASSERT_STOPS("the target's table t has rows",
                 DDL("app", "CREATE TABLE public.t ()",
                     EFFECTS({.kind = EFFECT_TABLE_CREATED, .table = "t"})));
    ASSERT_STOPS("\"public.gone\" does not exist",
                 DDL("app", "ALTER TABLE public.t ADD FOREIGN KEY (a) REFERENCES public.gone"));
    ASSERT_STOPS("the target lacks table {elsewhere,u}", INSERT(INT(2)),
                 DDL("app", "CREATE TABLE u ()", SETTINGS({"search_path", "elsewhere, sales"}),
                     FACTS({"object", "table", "{elsewhere,u}", "{}"})));
    ASSERT_QUERY("SELECT count(*), to_regclass('sales.u') FROM public.t", "1|NULL");
}

static void makes_no_second_index(void)
{
    const struct change index =
        DDL("app", "CREATE INDEX ON public.t (c)",
            EFFECTS({.kind = EFFECT_OTHER, .name = "public.t_c_idx", .detail = "index"}),
            FACTS({"object", "index", "{public,t_c_idx}", "{}"}));
    for (int i = 0; i < 2; i++) {
        ASSERT_ROUND(index);
        ASSERT_QUERY("SELECT indexname::text FROM pg_indexes WHERE tablename = 't'", "t_c_idx");
    }
}

static void names_the_role_or_grant_that_is_missing(void)
{
    const struct change grant = DDL("app", "GRANT SELECT ON public.t TO \"New one\"");
    ASSERT_STOPS("New one", grant);
    run_hint();
    ASSERT_ROUND(grant);

    const struct change create = DDL("o'other", "CREATE VIEW public.w AS SELECT 1");
    ASSERT_STOPS("has no role \"o'other\"", create);
    run_hint();
    ASSERT_STOPS("role replicator may not act as role \"o'other\"", create);
    run_hint();
    scene_sql(url, "GRANT CREATE ON SCHEMA public TO PUBLIC;"
                   "REVOKE TEMPORARY ON DATABASE target FROM PUBLIC");
    ASSERT_STOPS("takes a temporary table", create);
    run_hint();
    ASSERT_ROUND(create);
}

static void waits_for_a_lock_no_longer_than_usual(void)
{
    struct sql *reader = scene_connect(url);
    ASSERT_OK(sql_script(reader, "BEGIN; LOCK public.t IN ACCESS SHARE MODE", &on.err), on.err);
    ASSERT_STOPS("lock timeout", DDL("app", "DROP TABLE public.t"));
    cr_assert(on.err.kind == ERROR_HELD);
    sql_close(reader);
}

Test(postgres_replay, stops_with_the_cause_and_the_way_on)
{
    scene_sql(url, "CREATE ROLE replicator LOGIN IN ROLE app;"
                   "ALTER ROLE replicator SET session_replication_role = replica;"
                   "CREATE SCHEMA lockstep AUTHORIZATION replicator");
    replaying_start(
        &on, scene_format("postgresql://replicator@127.0.0.1:%d/target", pg_server_port(server)));
    passes_what_was_made_by_hand();
    makes_no_second_index();
    waits_for_a_lock_no_longer_than_usual();
    ASSERT_STOPS("may not act as role postgres", DDL("postgres", "DROP TABLE public.t"));
    names_the_role_or_grant_that_is_missing();
    ASSERT_ROUND(DDL("o'other", "DROP VIEW public.w"));
    replaying_stop(&on);
}

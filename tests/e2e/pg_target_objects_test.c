/* Objects of a PostgreSQL schema that would act on replicated rows, or refuse them. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>

static struct pg_server *server;
static const char *source;
static const char *target;

static void set_up(void)
{
    scene_enter();
    server = pg_server_with_ends(&source, &target);
}

TestSuite(pg_target_objects, .init = set_up, .fini = scene_leave);

static void define(void)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=100");
    LOCKSTEP_OK("queue", "add", "main", "--group", "g", "--tables", "*");
}

static struct process *follow(void)
{
    define();
    LOCKSTEP_OK("load", "g");
    return LOCKSTEP_START("run", "g");
}

static void replicate(const char *statements)
{
    scene_sql(source, statements);
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
}

static void assert_same(const char *query)
{
    ASSERT_TEXT(scene_query(target, query), scene_query(source, query));
}

static const char triggers[] =
    "CREATE TABLE log (id int, what text);"
    "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS"
    " 'BEGIN INSERT INTO public.log VALUES (new.id, TG_NAME); RETURN NULL; END';"
    "CREATE TABLE orders (id int PRIMARY KEY);"
    "CREATE TRIGGER always AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION note();"
    "CREATE TRIGGER \"Replica\" AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION note();"
    "CREATE TRIGGER later AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION note();"
    "CREATE RULE echo AS ON INSERT TO orders DO ALSO INSERT INTO log VALUES (new.id, 'rule');"
    "ALTER TABLE orders ENABLE ALWAYS TRIGGER always, ENABLE REPLICA TRIGGER \"Replica\","
    " ENABLE ALWAYS RULE echo;"
    "CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);"
    "CREATE TABLE low PARTITION OF parts DEFAULT;"
    "CREATE TRIGGER cloned AFTER INSERT ON parts FOR EACH ROW EXECUTE FUNCTION note();"
    "CREATE TRIGGER on_part AFTER INSERT ON low FOR EACH ROW EXECUTE FUNCTION note();"
    "ALTER TABLE parts ENABLE ALWAYS TRIGGER cloned;"
    "INSERT INTO orders VALUES (1); INSERT INTO parts VALUES (1)";

static const char modes[] =
    "SELECT tgrelid::regclass::text, tgname::text, tgenabled::text FROM pg_trigger"
    " WHERE tgname !~ 'lockstep' UNION ALL SELECT '', rulename::text, ev_enabled::text"
    " FROM pg_rewrite WHERE rulename = 'echo' ORDER BY 1, 2";

static void change_both(const char *statements)
{
    scene_sql(target, statements);
    scene_sql(source, statements);
}

Test(pg_target_objects, triggers_and_rules_act_once_and_keep_their_modes)
{
    scene_sql(source, triggers);
    struct process *run = follow();
    replicate("INSERT INTO orders VALUES (2); INSERT INTO parts VALUES (2)");
    change_both("ALTER TABLE orders ENABLE ALWAYS TRIGGER later;"
                "ALTER TABLE low ENABLE REPLICA TRIGGER on_part");
    replicate("INSERT INTO parts VALUES (3)");
    replicate("INSERT INTO orders VALUES (3)");
    scene_sql(target, "DELETE FROM orders WHERE id = 1");
    LOCKSTEP_OK("verify", "g", "--repair");
    pg_assert_equal(source, target, "orders");
    pg_assert_equal(source, target, "log");

    process_kill(run, SIGTERM);
    LOCKSTEP_OK("failover", "g");
    assert_same(modes);

    LOCKSTEP_OK("modify", "g", "reopen");
    LOCKSTEP_OK("modify", "g", "trust");
    run = LOCKSTEP_START("run", "g");
    replicate("INSERT INTO orders VALUES (4); INSERT INTO parts VALUES (4)");
    pg_assert_equal(source, target, "log");
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("group", "drop", "g");
    assert_same(modes);
}

Test(pg_target_objects, an_ignored_trigger_is_the_targets_own)
{
    scene_sql(source, triggers);
    follow();
    replicate("INSERT INTO orders VALUES (2)");
    LOCKSTEP_OK("modify", "g", "ignore_objects=trigger:orders.Replica");
    replicate("INSERT INTO orders VALUES (3)");
    ASSERT_TEXT(scene_query(target, "SELECT id FROM log WHERE what = 'Replica'"), "3");
    assert_same("SELECT * FROM log WHERE what <> 'Replica' ORDER BY 1, 2");
}

Test(pg_target_objects, what_a_sqlite_sources_trigger_has_done_is_not_done_again)
{
    static const char tables[] = "CREATE TABLE orders (id int); CREATE TABLE log (id int)";
    source = "app.db";
    change_both(tables);
    scene_sql(source, "CREATE TRIGGER note AFTER INSERT ON orders BEGIN"
                      " INSERT INTO log VALUES (new.id); END; INSERT INTO orders VALUES (1)");
    scene_sql(target, "CREATE RULE note AS ON INSERT TO orders DO INSERT INTO log VALUES (new.id);"
                      "ALTER TABLE orders ENABLE ALWAYS RULE note");
    follow();
    replicate("INSERT INTO orders VALUES (2)");
    assert_same("SELECT id FROM log ORDER BY id");
}

Test(pg_target_objects, a_trigger_that_cannot_be_held_is_named_with_the_grant)
{
    static const char grant[] = "GRANT keeper TO mover;";
    const char *admin = target;
    change_both(
        "CREATE TABLE orders (id int PRIMARY KEY);"
        "CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
        "CREATE TRIGGER busy AFTER INSERT ON orders EXECUTE FUNCTION nothing();"
        "ALTER TABLE orders ENABLE ALWAYS TRIGGER busy");
    scene_sql(source, "INSERT INTO orders VALUES (1)");
    scene_sql(admin,
              "CREATE ROLE keeper; CREATE ROLE mover LOGIN; ALTER TABLE orders OWNER TO keeper;"
              "ALTER ROLE mover SET session_replication_role = replica;"
              "GRANT CREATE ON DATABASE target TO mover; GRANT ALL ON orders TO mover");
    target = scene_format("postgresql://mover@127.0.0.1:%d/target", pg_server_port(server));
    define();
    ASSERT_CONTAINS(LOCKSTEP("check", "g").out, grant);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "g").err, grant);
    scene_sql(admin, grant);
    LOCKSTEP_OK("load", "g");
    pg_assert_equal(source, admin, "orders");
}

Test(pg_target_objects, a_reverse_group_holds_the_old_sources_triggers)
{
    scene_sql(source, triggers);
    follow();
    replicate("INSERT INTO orders VALUES (2)");
    LOCKSTEP_OK("switchover", "g", "--reverse", "back");
    assert_same(modes);
    LOCKSTEP_START("run", "back");
    scene_sql(target, "INSERT INTO orders VALUES (3)");
    LOCKSTEP_OK("wait", "back", "--timeout", "30");
    pg_assert_equal(source, target, "log");
}

Test(pg_target_objects, rows_older_than_a_not_valid_constraint_arrive)
{
    scene_sql(source,
              "CREATE DOMAIN amount int; CREATE TYPE pair AS (a amount, b int);"
              "CREATE TABLE orders (id int PRIMARY KEY, qty int, due amount, note text);"
              "CREATE TABLE nested (id int PRIMARY KEY, dues amount[], two pair);"
              "CREATE TABLE heir () INHERITS (orders);"
              "CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);"
              "CREATE TABLE low PARTITION OF parts DEFAULT;"
              "INSERT INTO orders VALUES (1, -1, 1), (2, 1, -1); INSERT INTO heir VALUES (9, -1);"
              "INSERT INTO nested VALUES (1, '{-1}', (-1, 0)); INSERT INTO parts VALUES (-1);"
              "ALTER TABLE orders ADD CONSTRAINT positive CHECK (qty > 0) NOT VALID;"
              "COMMENT ON CONSTRAINT positive ON orders IS 'it''s new';"
              "ALTER TABLE parts ADD CHECK (id > 0) NOT VALID;"
              "ALTER DOMAIN amount ADD CHECK (VALUE > 0) NOT VALID");
    follow();
    replicate("UPDATE orders SET note = 'its old value is sent again' WHERE id = 2");
    scene_sql(target, "DELETE FROM ONLY orders WHERE id = 1");
    LOCKSTEP_OK("verify", "g", "--repair", "--tables", "orders");
    assert_same("SELECT * FROM orders ORDER BY id");
    assert_same("SELECT * FROM nested, parts");
    assert_same("SELECT conrelid::regclass::text, conname::text, pg_get_constraintdef(oid),"
                " obj_description(oid) FROM pg_constraint WHERE NOT convalidated ORDER BY 1, 2");
}

/* The overloads in public would capture our own statements if that schema were on their path. */
Test(pg_target_objects, functions_find_what_they_name_without_a_schema)
{
    scene_sql(
        source,
        "CREATE SCHEMA \"My Lib\"; ALTER DATABASE source SET search_path = public, \"My Lib\";"
        "SET search_path = public, \"My Lib\";"
        "CREATE FUNCTION \"My Lib\".twice(int) RETURNS int IMMUTABLE LANGUAGE sql"
        " AS 'SELECT $1 * 2';"
        "CREATE FUNCTION cost(int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
        " AS 'BEGIN RETURN twice($1); END';"
        "CREATE FUNCTION price(int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
        " AS 'BEGIN RETURN cost($1); END';"
        "CREATE FUNCTION inlined(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT cost($1)';"
        "CREATE DOMAIN amount int CHECK (price(VALUE) > 0);"
        "CREATE TABLE checked (id int PRIMARY KEY CHECK (cost(id) > 0), dues amount[],"
        " due int GENERATED ALWAYS AS (inlined(id)) STORED);"
        "CREATE TABLE indexed (id int PRIMARY KEY, note text); CREATE INDEX ON indexed (cost(id));"
        "INSERT INTO checked VALUES (1, '{1}'); INSERT INTO indexed VALUES (1);"
        "CREATE FUNCTION unnest(bigint[]) RETURNS SETOF bigint LANGUAGE plpgsql"
        " AS 'BEGIN RAISE ''captured''; END';"
        "CREATE FUNCTION unnest(text[]) RETURNS SETOF text LANGUAGE plpgsql"
        " AS 'BEGIN RAISE ''captured''; END'");
    struct process *run = follow();
    replicate("SET search_path = public, \"My Lib\"; INSERT INTO checked VALUES (2, '{2}');"
              "INSERT INTO indexed SELECT generate_series(2, 9)");
    scene_sql(target, "DELETE FROM checked WHERE id = 1; DELETE FROM indexed WHERE id = 1");
    LOCKSTEP_OK("verify", "g", "--repair");
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("failover", "g");
    assert_same("SELECT * FROM checked, indexed ORDER BY 1, 4");
    assert_same("SELECT proname::text, proconfig::text FROM pg_proc"
                " WHERE proname IN ('twice', 'cost', 'price', 'inlined') ORDER BY 1");
}

Test(pg_target_objects, sql_ascii_bytes_arrive_unchanged)
{
    const char *admin = pg_server_url(server, "postgres");
    scene_sql(admin, "CREATE DATABASE a TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'");
    scene_sql(admin, "CREATE DATABASE b TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'");
    source = pg_server_url(server, "a");
    target = pg_server_url(server, "b");
    scene_sql(source, "CREATE TABLE t (k varchar(4) PRIMARY KEY, v text DEFAULT E'\\xfe');"
                      "INSERT INTO t VALUES (E'caf\\xe9'), (E'\\xc3\\xa9')");
    follow();
    replicate("INSERT INTO t VALUES (E'\\xff'); UPDATE t SET v = v || E'\\x80'");
    scene_sql(target, "DELETE FROM t WHERE k = E'\\xff'");
    LOCKSTEP_OK("verify", "g", "--repair");
    scene_sql(target, "INSERT INTO t VALUES ('new')");
    ASSERT_TEXT(scene_query(target, "SELECT encode(textsend(k || v), 'hex') FROM t ORDER BY k"),
                "636166e9fe80\n6e6577fe\nc3a9fe80\nfffe80");
}

Test(pg_target_objects, an_unlogged_table_is_refused_until_the_hint_is_run)
{
    scene_sql(source, "CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)");
    scene_sql(target, "CREATE UNLOGGED TABLE orders (id int PRIMARY KEY)");
    define();
    const char *fix = "ALTER TABLE public.orders SET LOGGED;";
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, fix);
    scene_sql(target, fix);
    LOCKSTEP_OK("load", "g");
    pg_assert_equal(source, target, "orders");
}

Test(pg_target_objects, settings_are_carried)
{
    scene_sql(source,
              "CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1);"
              "CREATE ROLE \"Clerk\";"
              "ALTER ROLE \"Clerk\" IN DATABASE source SET search_path = 'a,\"b', public;"
              "ALTER ROLE \"Clerk\" IN DATABASE source SET default_transaction_read_only = on;"
              "ALTER ROLE \"Clerk\" IN DATABASE source SET session_preload_libraries = absent;"
              "ALTER DATABASE source SET search_path = '';"
              "ALTER DATABASE source SET app.motto = 'it''s a=b';"
              "ALTER DATABASE source SET app.site = 'east';"
              "ALTER DATABASE source SET work_mem = '5MB';"
              "ALTER DATABASE source SET DateStyle = 'SQL, DMY'");
    scene_sql(target, "ALTER DATABASE target SET work_mem = '9MB'");
    define();
    LOCKSTEP_OK("modify", "g", "ignore_objects=setting:app.site");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "g").err, "session_preload_libraries of role Clerk");
    ASSERT_TEXT(scene_query(target, "SELECT setrole::regrole::text, e FROM pg_db_role_setting,"
                                    " unnest(setconfig) e WHERE setdatabase = (SELECT oid FROM"
                                    " pg_database WHERE datname = 'target')"
                                    " ORDER BY setrole::oid, e COLLATE \"C\""),
                "-|DateStyle=SQL, DMY\n-|app.motto=it's a=b\n-|search_path=\"\"\n-|work_mem=9MB\n"
                "\"Clerk\"|search_path=\"a,\"\"b\", public");
}

/* The lock table has room for pg_dump's one lock a table, but not for all that making them takes.
 */
Test(pg_target_objects, a_schema_beyond_the_lock_table_is_finished_after_a_failure)
{
    target = pg_server_url(pg_server_new("max_connections = 20\nmax_locks_per_transaction = 10\n"
                                         "fsync = off"),
                           "target");
    scene_sql(source, "CREATE TABLE kept (id int PRIMARY KEY); INSERT INTO kept VALUES (1);"
                      "DO $$ BEGIN FOR i IN 1..800 LOOP EXECUTE format("
                      "'CREATE TABLE t%s (id int PRIMARY KEY, v text)', i); END LOOP; END $$;"
                      "CREATE INDEX last ON kept ((id + 1))");
    scene_sql(target, "CREATE FUNCTION no() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN"
                      " IF current_query() ~ '\"last\"' THEN RAISE 'not yet'; END IF; END $$;"
                      "CREATE EVENT TRIGGER no ON ddl_command_start EXECUTE FUNCTION no();"
                      "ALTER EVENT TRIGGER no ENABLE ALWAYS");
    define();
    LOCKSTEP_OK("modify", "g", "ignore_tables=t*");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "g").err, "not yet");
    cr_assert_gt(scene_query_int(target, "SELECT count(*) FROM pg_tables WHERE tablename ~ '^t'"),
                 0);
    scene_sql(target, "DROP EVENT TRIGGER no");
    LOCKSTEP_OK("load", "g");
    assert_same("SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1");
    pg_assert_equal(source, target, "kept");
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM lockstep_restores"), 0);
}

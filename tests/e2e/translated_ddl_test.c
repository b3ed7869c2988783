/* Schema changes between PostgreSQL and SQLite, in both directions. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <string.h>

#define LITE "lite.db"

TestSuite(translated_ddl, .init = scene_enter, .fini = scene_leave);

static struct process *follow(const char *source, const char *target)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "ddl=on");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    return run;
}

static void migrate(const char *source, const char *statements)
{
    scene_sql(source, statements);
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
}

static void await_stop(const char *cause)
{
    AWAIT(strstr(LOCKSTEP("status", "g").out, cause) != NULL);
}

static const char *columns_in_sqlite(const char *table)
{
    return scene_query(LITE, scene_format("SELECT name, type, \"notnull\", dflt_value, pk"
                                          " FROM pragma_table_info('%s')",
                                          table));
}

Test(translated_ddl, from_postgresql)
{
    const char *app = pg_server_url(pg_server_new(NULL), "app");
    scene_sql(app, "CREATE TABLE a (id serial PRIMARY KEY, v text NOT NULL, n int, at timestamp);"
                   "CREATE INDEX by_n ON a (n); CREATE TABLE gone (n int PRIMARY KEY);"
                   "INSERT INTO a (v, n, at) VALUES ('x', 1, '2020-01-01'), ('y', 2, NULL)");
    struct process *run = follow(app, LITE);
    migrate(
        app,
        "BEGIN; ALTER TABLE a ADD k int NOT NULL DEFAULT 7; ALTER TABLE a ALTER k DROP DEFAULT;"
        "ALTER TABLE a RENAME v TO w; ALTER TABLE a ALTER w DROP NOT NULL; ALTER TABLE a DROP n;"
        "INSERT INTO a (k) VALUES (8); ALTER TABLE a ADD made date DEFAULT now();"
        "ALTER TABLE a ADD late int, ALTER late SET DEFAULT 5; CREATE UNIQUE INDEX by_w ON a (w);"
        "CREATE TABLE d (id int PRIMARY KEY, n int); INSERT INTO d VALUES (1, 5);"
        "ALTER TABLE d ALTER n TYPE text USING 'n' || n; ALTER TABLE d RENAME TO e;"
        "DROP TABLE gone; CREATE VIEW seen AS SELECT 1; CREATE INDEX by_lower ON a (lower(w)); "
        "COMMIT");
    ASSERT_TEXT(columns_in_sqlite("a"),
                "id|INTEGER|1|NULL|1\nw|TEXT|0|NULL|0\nat|TEXT|0|NULL|0\nk|INTEGER|1|NULL|0\n"
                "made|TEXT|0|strftime('%Y-%m-%d', 'now')|0\nlate|INTEGER|0|5|0");
    ASSERT_TEXT(scene_query(LITE, "SELECT name FROM sqlite_schema WHERE name NOT GLOB '*lockstep*'"
                                  " AND name NOT GLOB 'sqlite*' ORDER BY 1"),
                "a\nby_w\ne");
    ASSERT_TEXT(scene_query(LITE, "SELECT * FROM e"), "1|n5");
    ASSERT_CONTAINS(process_err(run), "not translated: a change to view");
    LOCKSTEP_OK("verify", "g");

    /* No row is rewritten, and yet each is now spelled otherwise. */
    scene_sql(app, "SET timezone = 'UTC'; ALTER TABLE a ALTER at TYPE timestamptz");
    await_stop("its values were not sent");
    const char *status = strstr(LOCKSTEP("status", "g").out, "skiptrans=");
    cr_assert(status != NULL);
    LOCKSTEP_OK("modify", "q", scene_format("%.*s", (int)strcspn(status, "; \n"), status));
    scene_sql(LITE, "DROP TABLE a");
    LOCKSTEP_OK("load", "g", "--truncate");
    migrate(app, "UPDATE a SET k = 9");
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("failover", "g");
}

Test(translated_ddl, from_sqlite)
{
    const char *copy = pg_server_url(pg_server_new(NULL), "copy");
    scene_sql(LITE, "CREATE TABLE a (id INTEGER PRIMARY KEY, v TEXT, n INT); CREATE TABLE gone (n);"
                    "CREATE UNIQUE INDEX by_v ON a (v COLLATE NOCASE); CREATE INDEX by_n ON a (n);"
                    "INSERT INTO a VALUES (1, 'x', 1), (2, 'y', 2)");
    follow(LITE, copy);
    migrate(LITE,
            "BEGIN IMMEDIATE; ALTER TABLE a ADD k INT NOT NULL DEFAULT 7; DROP INDEX by_v; DROP "
            "INDEX by_n;"
            "ALTER TABLE a RENAME v TO w; ALTER TABLE a DROP n; INSERT INTO a VALUES (3, 'X', 8);"
            "CREATE TABLE d (code TEXT NOT NULL PRIMARY KEY, n INT UNIQUE); INSERT INTO d VALUES "
            "('c', 5);"
            "CREATE INDEX by_k ON a (k); DROP TABLE gone; ALTER TABLE a RENAME TO b; COMMIT");
    ASSERT_TEXT(scene_query(copy, "SELECT * FROM b ORDER BY id"), "1|x|7\n2|y|7\n3|X|8");
    scene_sql(copy, "COMMENT ON TABLE b IS 'kept'");
    migrate(
        LITE,
        "BEGIN IMMEDIATE; CREATE TABLE new_b (id INTEGER PRIMARY KEY, w TEXT NOT NULL, k REAL "
        "DEFAULT 0.5);"
        "INSERT INTO new_b SELECT id, w || id, k / 2.0 FROM b; DROP TABLE b;"
        "ALTER TABLE new_b RENAME TO b; CREATE UNIQUE INDEX by_w ON b (w);"
        "DROP TABLE d; CREATE TABLE d (n INTEGER PRIMARY KEY); INSERT INTO d VALUES (6); COMMIT");
    ASSERT_TEXT(scene_query(copy, "SELECT * FROM b ORDER BY id"), "1|x1|3.5\n2|y2|3.5\n3|X3|4");
    ASSERT_TEXT(scene_query(copy, "SELECT obj_description('b'::regclass)"), "kept");
    ASSERT_TEXT(scene_query(copy, "SELECT relname::text FROM pg_class WHERE relkind IN ('r', 'i')"
                                  " AND relnamespace = 'public'::regnamespace ORDER BY 1"),
                "a_pkey\nb\nby_w\nd\nd_pkey");

    scene_sql(LITE, "ALTER TABLE d ADD odd INT DEFAULT 'none'");
    await_stop("add the column at the target");
    scene_sql(copy, "ALTER TABLE d ADD odd text DEFAULT 'none'");
    LOCKSTEP_OK("modify", "q", "resume");
    migrate(LITE, "INSERT INTO d (n) VALUES (7)");
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query(copy, "INSERT INTO b (w) VALUES ('z') RETURNING (id > 3)::int, k"),
                "1|0.5");
}

/* A SQLite source's schema changes, replayed at a SQLite target. Capture looks only between the
 * calls of migrate(), so each of those is a series of statements that ran while it was stopped. */
#include "db/sqlite.h"
#include "db/sqlite/fence.h"
#include "sources/backend.h"
#include "tests/support/churn.h"
#include "tests/support/follower.h"
#include "tests/support/scene.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define APP "app.db"
#define COPY "copy.db"
#define USERS " name NOT GLOB 'lockstep_*' AND name NOT GLOB 'sqlite_*'"
#define ITEMS                                                                                      \
    "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, w INT);"                                      \
    "CREATE TABLE child (id INTEGER PRIMARY KEY AUTOINCREMENT, t REFERENCES t (id), n);"           \
    "INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20), (3, 'c', 30);"                               \
    "INSERT INTO child VALUES (1, 1, 1), (2, 2, 2);"

static struct follower follower;
static struct error err;

static void leave(void)
{
    source_free(follower.source);
    scene_leave();
}

TestSuite(sqlite_ddl, .init = scene_enter, .fini = leave);

static void start(const char *schema)
{
    scene_sql(APP, schema);
    scene_sql(COPY, schema);
    follower = follower_start_at(follower_open_with_ddl(APP, "one"));
    follower.target = COPY;
}

/* The schema but for quotes, spaces and case; the header; and every row, with its rowid. */
static const char *dump(const char *path)
{
    struct buf out = {0};
    const char *schema =
        scene_query(path, "SELECT sql FROM sqlite_schema WHERE" USERS
                          " ORDER BY type = 'trigger', iif(type = 'trigger', rowid, name)");
    for (const char *c = schema; *c != '\0'; c++) {
        if (strchr("\"' ", *c) == NULL) {
            buf_add_char(&out, (char)tolower((unsigned char)*c));
        }
    }
    char *queries = strdup(scene_query(
        path,
        "SELECT printf('SELECT %Q, %s * FROM \"%w\" ORDER BY 2, 3', name, iif(wr, '1,', "
        "'_rowid_,'), name)"
        " FROM pragma_table_list WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*'"
        " AND" USERS " ORDER BY name"));
    char *rest = NULL;
    for (char *query = strtok_r(queries, "\n", &rest); query; query = strtok_r(NULL, "\n", &rest)) {
        buf_add_format(&out, "\n%s", scene_query(path, query));
    }
    const char *text =
        scene_format("%s\n%s", buf_text(&out), scene_query(path, "PRAGMA user_version"));
    free(queries);
    buf_free(&out);
    return text;
}

/* Returns what was sent, once the target is seen to equal the source. */
static const char *migrate(const char *statements)
{
    scene_sql(APP, statements);
    const char *story = follower_catch_up(&follower);
    cr_assert_str_eq(dump(COPY), dump(APP), "after %s\nthe target has\n%s\nand the source\n%s",
                     statements, dump(COPY), dump(APP));
    return story;
}

static void migrate_without_copy(const char *statements)
{
    const char *story = migrate(statements);
    cr_assert(strstr(story, "truncate") == NULL, "%s sent\n%s", statements, story);
    ASSERT_CONTAINS(story, "ddl");
}

Test(sqlite_ddl, plain_changes_send_only_the_rows_that_were_written)
{
    start(ITEMS "CREATE INDEX by_w ON t (w); CREATE VIEW names AS SELECT v FROM t");
    ASSERT_TEXT(migrate("UPDATE t SET w = 0 WHERE id = 1; ALTER TABLE t ADD k NOT NULL DEFAULT 7;"
                        "UPDATE t SET k = 8 WHERE id = 2"),
                "delete t (id=1)\ndelete t (id=2)\nddl (schema)\ninsert t (id=1 v=a w=0 k=7)\n"
                "insert t (id=2 v=b w=20 k=8)\ncommit\n");
    migrate_without_copy(
        "ALTER TABLE t RENAME v TO \"it's \"\"v\"\"\"; ALTER TABLE t RENAME id TO key;"
        "INSERT INTO t VALUES (4, 'd', 40, 9); DELETE FROM t WHERE key = 3");
    migrate_without_copy("DROP INDEX by_w; ALTER TABLE t DROP w; UPDATE t SET k = 1 WHERE key = 1");
    migrate_without_copy("INSERT INTO child (n) VALUES (3); ALTER TABLE child RENAME TO part;"
                         "INSERT INTO part (n) VALUES (4), (5); DELETE FROM part WHERE n = 5");
    ASSERT_TEXT(scene_query(COPY, "SELECT * FROM sqlite_sequence"), "part|5");
    migrate_without_copy("CREATE TRIGGER b AFTER DELETE ON t BEGIN DELETE FROM part; END;"
                         "CREATE TRIGGER a AFTER DELETE ON t BEGIN SELECT 1; END; DROP VIEW names;"
                         "DELETE FROM t WHERE key = 4");
    migrate_without_copy("CREATE UNIQUE INDEX by_n ON part (n); UPDATE t SET k = 2");
    migrate_without_copy("PRAGMA user_version = 12");
    migrate_without_copy(
        "CREATE TABLE n (a, b, PRIMARY KEY (a, b)) WITHOUT ROWID; DROP TRIGGER b;"
        "INSERT INTO n VALUES (1, 2), (1, 3); INSERT INTO part (n) VALUES (1); DROP TABLE part");
    migrate_without_copy(
        "ALTER TABLE n ADD c CHECK (b = 2 OR b = 3); UPDATE n SET c = 1 WHERE b = 2");
    ASSERT_TEXT(migrate("VACUUM"), "");
}

Test(sqlite_ddl, what_the_log_cannot_show_is_copied_afresh)
{
    start(ITEMS "CREATE TABLE bare (a, b); INSERT INTO bare VALUES (1, 1), (2, 2), (3, 3), (3, 3)");
    const char *rebuild =
        migrate("BEGIN; CREATE TABLE new_t (id INTEGER PRIMARY KEY, v TEXT NOT NULL, w REAL);"
                "INSERT INTO new_t SELECT id, upper(v), w / 4.0 FROM t; DROP TABLE t; UPDATE child "
                "SET n = 5;"
                "ALTER TABLE new_t RENAME TO t; CREATE INDEX by_v ON t (v); COMMIT; INSERT INTO t "
                "VALUES (4, 'd', 1)");
    ASSERT_CONTAINS(rebuild, "truncate t");
    cr_assert(strstr(rebuild, "truncate child") == NULL);
    const char *const scripts[] = {
        "ALTER TABLE t DROP w; ALTER TABLE t ADD w REAL",
        "ALTER TABLE t RENAME w TO x; UPDATE t SET x = id; ALTER TABLE t RENAME x TO w",
        "ALTER TABLE t RENAME w TO x; ALTER TABLE t DROP x; UPDATE t SET v = v || '.'; ALTER TABLE "
        "t ADD w",
        "CREATE UNIQUE INDEX u ON t (v); REPLACE INTO t VALUES (9, 'A.', 0); DROP INDEX u",
        "CREATE UNIQUE INDEX u ON t (v); REPLACE INTO t VALUES (10, 'B.', 1)",
        "ALTER TABLE t RENAME v TO y; REPLACE INTO t VALUES (11, 'C.', 2)",
        "DROP INDEX u; DROP INDEX by_v; ALTER TABLE t DROP y; INSERT INTO t VALUES (12, 3)",
        "DELETE FROM bare WHERE a = 1; VACUUM; UPDATE bare SET b = 9 WHERE a = 2",
        "ALTER TABLE bare DROP a; DELETE FROM bare WHERE rowid = 2",
        "ALTER TABLE bare ADD rowid; ALTER TABLE bare ADD twice AS (b * 2); UPDATE bare SET rowid "
        "= 7",
        "ALTER TABLE t RENAME TO x; ALTER TABLE bare RENAME TO t; ALTER TABLE x RENAME TO bare; "
        "DELETE FROM bare WHERE id = 9",
        "PRAGMA legacy_alter_table = ON; ALTER TABLE bare RENAME TO old; PRAGMA legacy_alter_table "
        "= OFF;"
        "CREATE TABLE bare (id INTEGER PRIMARY KEY); INSERT INTO bare SELECT id FROM old; DROP "
        "TABLE old",
        "CREATE VIRTUAL TABLE words USING fts5 (word); INSERT INTO words VALUES ('a'), ('b')",
        "UPDATE words SET word = 'c' WHERE rowid = 1; ALTER TABLE words RENAME TO terms",
        "INSERT INTO terms VALUES ('d'); DROP TABLE child; CREATE TABLE child (code TEXT PRIMARY "
        "KEY); INSERT INTO child VALUES (NULL)",
    };
    for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++) {
        migrate(scripts[i]);
    }
}

Test(sqlite_ddl, a_group_that_leaves_the_file_causes_no_copy)
{
    start(ITEMS);
    struct follower other = follower_start_at(follower_open_with_ddl(APP, "two"));
    migrate("UPDATE t SET w = 1");
    ASSERT_OK(source_remove(other.source, &err), err);
    source_free(other.source);
    ASSERT_TEXT(migrate("DELETE FROM t WHERE id = 3"), "delete t (id=3)\ncommit\n");
}

Test(sqlite_ddl, columns_with_odd_names_can_be_dropped)
{
    start("CREATE TABLE t (id PRIMARY KEY, [true], [id:1], [false]) WITHOUT ROWID;"
          "CREATE UNIQUE INDEX one ON t ([true]);"
          "INSERT INTO t VALUES (1, 'a', 10, 0), (2, 'b', 20, 0)");
    ASSERT_TEXT(migrate("REPLACE INTO t VALUES (3, 'a', 30, 0); UPDATE t SET id = 4 WHERE id = 2"),
                "delete t (id=1)\ndelete t (id=2)\ninsert t (id=3 true=a id:1=30 false=0)\n"
                "insert t (id=4 true=b id:1=20 false=0)\ncommit\n");
    migrate_without_copy("DROP INDEX one; ALTER TABLE t DROP [true]; ALTER TABLE t DROP [id:1];"
                         "INSERT INTO t VALUES (5, 1); DELETE FROM t WHERE id = 3");
}

Test(sqlite_ddl, so_can_one_of_a_wide_table)
{
    const char *columns = "id INTEGER PRIMARY KEY";
    for (int i = 1; i < 900; i++) {
        columns = scene_format("%s, c%d", columns, i);
    }
    start(scene_format("CREATE TABLE t (%s); INSERT INTO t (c7) VALUES (7)", columns));
    migrate_without_copy("ALTER TABLE t DROP c7; INSERT INTO t (c8) VALUES (8)");
    migrate("UPDATE t SET c899 = id");
}

Test(sqlite_ddl, triggers_that_a_script_takes_away_and_puts_back_are_not_trusted)
{
    start(ITEMS);
    const char *triggers = " FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 't'";
    const char *drops =
        scene_query(APP, scene_format("SELECT 'DROP TRIGGER ' || name || ';' %s", triggers));
    const char *creates = scene_query(APP, scene_format("SELECT sql || ';' %s", triggers));
    ASSERT_CONTAINS(migrate(scene_format("%s UPDATE t SET w = -w; %s", drops, creates)),
                    "truncate t");
}

Test(sqlite_ddl, barriers_that_wait_in_the_log_are_sent_as_they_were_made)
{
    start(ITEMS);
    const char *const scripts[] = {
        "UPDATE t SET w = 1; ALTER TABLE t ADD k; UPDATE t SET k = id",
        "INSERT INTO t VALUES (4, 'd', 4, 4); ALTER TABLE t RENAME TO u; CREATE TABLE t (n); "
        "INSERT INTO t VALUES (1)",
        "ALTER TABLE u DROP v; DELETE FROM u WHERE id = 1; DROP TABLE t",
    };
    for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++) {
        lsn_t lsn = LSN_NONE;
        scene_sql(APP, scripts[i]);
        ASSERT_OK(source_current_lsn(follower.source, &lsn, &err), err);
    }
    ASSERT_CONTAINS(migrate("UPDATE u SET k = 0"), "insert t (n=1)\ncommit\ndelete u (id=1)\nddl");
}

Test(sqlite_ddl, a_change_is_not_followed_in_the_middle_of_the_applications_next_transaction)
{
    start(ITEMS);
    struct sql *app = sqlite_open(APP, SQLITE_MODE_WRITE, 0, &err);
    ASSERT_OK(app != NULL && sql_script(app, "ALTER TABLE t ADD k; BEGIN; SELECT * FROM t", &err),
              err);
    struct sql *ours = follower.source->catalog;
    lsn_t lsn = LSN_NONE;
    sqlite_set_timeout(ours, 50);
    cr_assert(!source_current_lsn(follower.source, &lsn, &err) && err.kind == ERROR_HELD);
    ASSERT_OK(sql_script(app, "ALTER TABLE t DROP w; COMMIT", &err), err);
    sql_close(app);
    migrate_without_copy("UPDATE t SET k = id");
}

static void switch_to(struct source *source, bool is_on)
{
    struct definitions tables = {0};
    struct source_ddl ddl;
    source_free(follower.source);
    follower.source = source;
    ASSERT_OK(source_read_ddl(source, &ddl, &err), err);
    cr_assert(ddl.is_due && ddl.is_on != is_on);
    ASSERT_OK(source_list_tables(source, &tables, &err) && source_track(source, &tables, &err),
              err);
    ASSERT_OK(source_read_ddl(source, &ddl, &err), err);
    cr_assert(!ddl.is_due && ddl.is_on == is_on);
    arena_free(&tables.arena);
}

Test(sqlite_ddl, the_setting_can_change_under_a_log_that_has_entries)
{
    scene_sql(APP, ITEMS);
    scene_sql(COPY, ITEMS);
    follower = follower_start(APP, "one");
    follower.target = COPY;
    scene_sql(APP, "UPDATE t SET w = 0");
    switch_to(follower_open_with_ddl(APP, "one"), true);
    migrate("DELETE FROM t WHERE id = 1");
    migrate_without_copy("ALTER TABLE t DROP w");
    switch_to(follower_open(APP, "one"), false);
    migrate("DELETE FROM t WHERE id = 2");
    scene_sql(APP, "CREATE INDEX by_v ON t (v)");
    ASSERT_TEXT(follower_catch_up(&follower), "");
}

Test(sqlite_ddl, triggers_that_allow_any_change_still_log_any_workload)
{
    scene_seed(3);
    churn_create(APP);
    churn_add_triggers(APP);
    churn_create(COPY);
    follower = follower_start_at(follower_open_with_ddl(APP, "one"));
    follower.target = COPY;
    for (int round = 0; round < 16; round++) {
        churn_run(APP, 1 + (int)scene_random(30));
        if (round % 8 == 5) {
            scene_sql(APP, "VACUUM");
            churn_run(APP, 10);
        }
        follower_catch_up(&follower);
        ASSERT_TEXT(churn_dump(COPY), churn_dump(APP));
    }
}

Test(sqlite_ddl, a_fence_at_the_target_covers_new_tables_and_a_group_beyond_it_follows)
{
    start(ITEMS);
    scene_sql("third.db", ITEMS);
    scene_sql(COPY, scene_query(COPY, sqlite_fence_creates_query));
    struct follower onward = follower_start_at(follower_open_with_ddl(COPY, "two"));
    onward.target = "third.db";
    migrate("ALTER TABLE t RENAME TO u; CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 2);"
            "ALTER TABLE u DROP w; UPDATE u SET v = 'z' WHERE id = 1");
    ASSERT_TEXT(scene_query(COPY, "SELECT tbl_name, count(*) FROM sqlite_schema WHERE name GLOB "
                                  "'lockstep_fence_*' GROUP BY 1"),
                "child|3\nt|3\nu|3");
    follower_catch_up(&onward);
    ASSERT_TEXT(dump("third.db"), dump(APP));
    source_free(onward.source);
}

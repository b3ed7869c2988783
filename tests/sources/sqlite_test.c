/* What is special about a SQLite source. */
#include "base/buf.h"
#include "tests/support/churn.h"
#include "tests/support/follower.h"
#include "tests/support/scene.h"

#include <stdio.h>
#include <stdlib.h>

#define APP "app.db"
#define ITEMS "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE, n INT);"

static struct follower follower;
static struct error err;

static void leave(void)
{
    source_free(follower.source);
    scene_leave();
}

TestSuite(sqlite_source, .init = scene_enter, .fini = leave);

static void start(const char *schema)
{
    scene_sql(APP, schema);
    follower = follower_start(APP, "one");
}

static const char *story_of(const char *statements)
{
    scene_sql(APP, statements);
    return follower_catch_up(&follower);
}

/* What an audit says of table t after the statements; "" if nothing was missed. */
static const char *loss_from(const char *statements)
{
    struct source_finding finding = {.table = "t"};
    struct source_audit audit = {.findings = &finding, .count = 1};
    ASSERT_OK(source_audit(follower.source, &audit, &err), err);
    scene_sql(APP, statements);
    finding = (struct source_finding){.table = "t", .earlier = finding.current};
    ASSERT_OK(source_audit(follower.source, &audit, &err), err);
    const char *loss = scene_format("%s", finding.reason != NULL ? finding.reason : "");
    arena_free(&audit.arena);
    return loss;
}

static void follow_churn(bool triggers_come_later)
{
    churn_create(APP);
    churn_create("copy.db");
    if (!triggers_come_later) {
        churn_add_triggers(APP);
    }
    follower = follower_start(APP, "one");
    follower.target = "copy.db";
    if (triggers_come_later) {
        churn_add_triggers(APP);
        churn_run(APP, 200);
    }
    for (int round = 0; round < 20; round++) {
        churn_run(APP, 1 + (int)scene_random(30));
        if (round % 10 == 5) {
            scene_sql(APP, "VACUUM");
            churn_run(APP, 10);
        }
        follower_catch_up(&follower);
        ASSERT_TEXT(churn_dump("copy.db"), churn_dump(APP));
    }
}

Test(sqlite_source, any_workload_applies_cleanly)
{
    scene_seed(1);
    follow_churn(false);
}

Test(sqlite_source, so_it_does_when_the_applications_triggers_run_first)
{
    scene_seed(2);
    follow_churn(true);
}

Test(sqlite_source, a_write_that_does_not_happen_sends_nothing)
{
    start(ITEMS "INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0)");
    ASSERT_TEXT(story_of("INSERT OR IGNORE INTO t VALUES (1, 'b', 5);"
                         "UPDATE OR IGNORE t SET name = 'a' WHERE id = 2;"
                         "INSERT INTO t VALUES (3, 'a', 5) ON CONFLICT DO NOTHING"),
                "");
    ASSERT_TEXT(story_of("REPLACE INTO t VALUES (1, 'b', 5)"),
                "delete t (id=2)\nupdate t (id=1) (id=1 name=b n=5)\ncommit\n");
}

Test(sqlite_source, a_default_that_is_written_as_a_name_displaces_its_rival)
{
    static const char *const defaults[] = {"[it's]", "`a``b`", "\"a\"\"b\"", "été",
                                           "plain",  "-1",     "x'01'",      "(1 + 1)"};
    const char *schema = "";
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++) {
        schema = scene_format("%sCREATE TABLE t%zu (id INTEGER PRIMARY KEY, v NOT NULL DEFAULT %s"
                              " UNIQUE); INSERT INTO t%zu (id) VALUES (1);",
                              schema, i, defaults[i], i);
    }
    start(schema);
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++) {
        ASSERT_CONTAINS(story_of(scene_format("REPLACE INTO t%zu VALUES (2, NULL)", i)),
                        scene_format("delete t%zu (id=1)", i));
    }
}

Test(sqlite_source, a_row_that_a_trigger_puts_in_the_way_is_seen_to_go)
{
    start(ITEMS "CREATE TRIGGER b BEFORE INSERT ON t WHEN NEW.n = 1 BEGIN"
                " INSERT INTO t VALUES (9, NEW.name, 0); END");
    ASSERT_TEXT(story_of("REPLACE INTO t VALUES (1, 'a', 1)"),
                "insert t (id=1 name=a n=1)\ncommit\n");
}

Test(sqlite_source, a_trigger_that_skips_the_others_is_made_to_run_last)
{
    start(ITEMS);
    ASSERT_TEXT(loss_from("CREATE TRIGGER a AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END"),
                "");
    ASSERT_CONTAINS(story_of("INSERT INTO t VALUES (1, 'a', 1)"), "insert t");
    ASSERT_CONTAINS(loss_from("CREATE TRIGGER d AFTER DELETE ON t BEGIN SELECT RAISE(IGNORE); END;"
                              "DELETE FROM t"),
                    "RAISE");
}

Test(sqlite_source, vacuum_does_not_mix_up_rows_that_have_no_key)
{
    start("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2), (3)");
    ASSERT_TEXT(story_of("DELETE FROM t WHERE n = 1; VACUUM; UPDATE t SET n = 4 WHERE n = 2"),
                "delete t (n=1)\nupdate t (n=2) (n=4)\ncommit\n");
}

Test(sqlite_source, the_application_sees_its_own_counters)
{
    start(ITEMS "CREATE TABLE seen (id, count)");
    scene_sql(APP, "INSERT INTO t VALUES (70, 'a', 0), (71, 'b', 0);"
                   "INSERT INTO seen VALUES (last_insert_rowid(), changes())");
    ASSERT_TEXT(scene_query(APP, "SELECT * FROM seen"), "71|2");
}

Test(sqlite_source, a_wide_table_passes)
{
    struct buf schema = {0};
    buf_add_text(&schema, "CREATE TABLE t (id INTEGER PRIMARY KEY");
    for (int i = 1; i < 1200; i++) {
        buf_add_format(&schema, ", c%d", i);
    }
    start(scene_format("%s)", buf_text(&schema)));
    buf_free(&schema);
    ASSERT_CONTAINS(story_of("INSERT INTO t (c1199) VALUES (7)"), "c1198=NULL c1199=7)");
}

Test(sqlite_source, virtual_tables_are_compared_and_travel_with_the_rest)
{
    start("CREATE VIRTUAL TABLE words USING fts5 (word); CREATE TABLE t (n);"
          "INSERT INTO words VALUES ('old'), ('same'), ('gone')");
    ASSERT_TEXT(story_of("UPDATE words SET word = NULL WHERE rowid = 1; INSERT INTO t VALUES (1);"
                         "INSERT INTO words VALUES ('a'); DELETE FROM words WHERE rowid = 3"),
                "update words (rowid=1) (rowid=1 word=NULL)\ndelete words (rowid=3)\n"
                "insert t (n=1)\ninsert words (rowid=4 word=a)\ncommit\n");
    struct definition part = {.table.name = "words_data"};
    cr_assert(!source_track(follower.source, &(struct definitions){&part, 1, {0}}, &err));
    cr_assert(err.kind == ERROR_INPUT);
    ASSERT_CONTAINS(err.message, "virtual table");
}

Test(sqlite_source, a_new_column_loses_nothing)
{
    start(ITEMS "INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0)");
    ASSERT_TEXT(loss_from("ALTER TABLE t ADD COLUMN x DEFAULT 5; UPDATE t SET x = 6 WHERE id = 1;"
                          "INSERT INTO t VALUES (3, 'c', 0, NULL)"),
                "");
    ASSERT_TEXT(story_of("UPDATE t SET x = 7 WHERE id = 2"),
                "update t (id=1) (id=1 name=a n=0 x=6)\ninsert t (id=3 name=c n=0 x=NULL)\ncommit\n"
                "update t (id=2) (id=2 name=b n=0 x=7)\ncommit\n");
}

Test(sqlite_source, what_the_triggers_miss_is_reported_once)
{
    start(ITEMS);
    ASSERT_TEXT(loss_from("CREATE UNIQUE INDEX i ON t (n); CREATE TABLE other (n); VACUUM"), "");
    ASSERT_CONTAINS(loss_from("CREATE UNIQUE INDEX j ON t (n + 1); INSERT INTO t (n) VALUES (1)"),
                    "gained a unique index");
    ASSERT_CONTAINS(loss_from("DROP TRIGGER lockstep_one_t1_after_insert"),
                    "triggers were dropped");
    ASSERT_CONTAINS(loss_from("ALTER TABLE t RENAME COLUMN n TO m"), "renamed");
    ASSERT_CONTAINS(loss_from("CREATE TABLE u (n); DROP TABLE t; ALTER TABLE u RENAME TO t"),
                    "rebuilt");
    ASSERT_CONTAINS(loss_from("ALTER TABLE t ADD COLUMN x; INSERT INTO t VALUES (1, 1)"), "no key");
    ASSERT_CONTAINS(loss_from("ALTER TABLE t RENAME TO u"), "dropped or renamed");
    ASSERT_TEXT(loss_from("CREATE TABLE another (n)"), "");
}

Test(sqlite_source, a_restored_backup_is_noticed_though_its_log_has_grown)
{
    start(ITEMS);
    scene_sql(APP, "VACUUM INTO 'backup.db'");
    story_of("INSERT INTO t (name) VALUES ('a')");
    source_free(follower.source);
    cr_assert(rename("backup.db", APP) == 0);
    scene_sql(APP, "INSERT INTO t (name) VALUES ('b'), ('c'), ('d')");
    follower.source = follower_open(APP, "one");
    cr_assert(!follower_run(&follower, &err));
    cr_assert(err.kind == ERROR_INCONSISTENT);
    ASSERT_CONTAINS(err.message, "restored");
}

Test(sqlite_source, a_file_that_goes_away_is_noticed)
{
    start(ITEMS);
    cr_assert(rename(APP, "elsewhere.db") == 0);
    cr_assert(!follower_run(&follower, &err));
    ASSERT_CONTAINS(err.message, "removed or replaced");
}

Test(sqlite_source, a_newer_format_is_refused)
{
    start(ITEMS);
    scene_sql(APP, "UPDATE lockstep_one_state SET version = 99");
    cr_assert(!follower_run(&follower, &err));
    cr_assert(err.kind == ERROR_INPUT);
    ASSERT_CONTAINS(err.hint, "upgrade");
}

Test(sqlite_source, groups_share_a_file_and_leave_it_as_it_was)
{
    const char *query = "SELECT type, name, sql FROM sqlite_schema ORDER BY name";
    scene_sql(APP, ITEMS "CREATE TABLE keyless (n)");
    const char *found = scene_query(APP, query);
    follower = follower_start(APP, "one");
    struct follower second = follower_start(APP, "two");
    const char *story = story_of("INSERT INTO t VALUES (1, 'a', 0)");
    ASSERT_OK(source_remove(follower.source, &err), err);
    ASSERT_TEXT(follower_catch_up(&second), story);
    ASSERT_OK(source_remove(second.source, &err), err);
    source_free(second.source);
    ASSERT_TEXT(scene_query(APP, query), found);
}

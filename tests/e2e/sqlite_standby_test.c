/* From SQLite to SQLite: the application can run on the standby, and the source takes no harm. */
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>

#define APP "app.db"
#define COPY "copy.db"
#define SCHEMA                                                                                     \
    "SELECT type, name, sql FROM sqlite_schema WHERE tbl_name NOT GLOB 'lockstep_*'"               \
    " AND name NOT GLOB 'lockstep_*' ORDER BY name"
#define SEARCHES                                                                                   \
    "CREATE VIRTUAL TABLE five USING fts5 (body, tag UNINDEXED);"                                  \
    "INSERT INTO five (five, rank) VALUES ('rank', 'bm25(10.0)');"                                 \
    "CREATE VIRTUAL TABLE four USING fts4 (body);"                                                 \
    "CREATE VIRTUAL TABLE boxes USING rtree (id, low, high, +label);"                              \
    "CREATE VIRTUAL TABLE terms USING fts5vocab (five, row);"                                      \
    "CREATE TABLE docs (slug TEXT PRIMARY KEY, body);"                                             \
    "CREATE VIRTUAL TABLE \"doc using\" USING fts5 (body, /* x */ content = 'docs');"              \
    "CREATE TRIGGER indexed AFTER INSERT ON docs BEGIN"                                            \
    " INSERT INTO \"doc using\" (rowid, body) VALUES (new.rowid, new.body); END;"                  \
    "INSERT INTO five VALUES ('red fox', 1), ('old dog', 2); INSERT INTO four VALUES ('red fox');" \
    "INSERT INTO boxes VALUES (1, 0.1, 0.3, 'a'), (2, 5, 6, 'b');"                                 \
    "INSERT INTO docs (rowid, slug, body) VALUES (7, 'a', 'red fox')"
#define MORE_TO_SEARCH                                                                             \
    "INSERT INTO five VALUES ('grey fox', 3); DELETE FROM five WHERE rowid = 2;"                   \
    "UPDATE five SET tag = 9 WHERE rowid = 1; UPDATE four SET body = 'blue fox';"                  \
    "UPDATE boxes SET high = 7.7 WHERE id = 1; DELETE FROM boxes WHERE id = 2;"                    \
    "INSERT INTO docs VALUES ('b', 'grey fox')"

TestSuite(sqlite_standby, .init = scene_enter, .fini = scene_leave);

static void define_group(void)
{
    LOCKSTEP_OK("group", "create", "g", "--source", APP, "--target", COPY);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "g", "--timeout", "40");
}

static void replicate(const char *setup, const char *work)
{
    scene_sql(APP, setup);
    define_group();
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("run", "g");
    scene_sql(APP, work);
    catch_up();
}

static void assert_same(const char *query)
{
    ASSERT_TEXT(scene_query(COPY, query), scene_query(APP, query));
}

static sqlite3 *connect_to(const char *path)
{
    sqlite3 *db = NULL;
    cr_assert(sqlite3_open(path, &db) == SQLITE_OK);
    sqlite3_busy_timeout(db, 30000);
    return db;
}

static void execute(sqlite3 *db, const char *text)
{
    cr_assert(sqlite3_exec(db, text, NULL, NULL, NULL) == SQLITE_OK, "%s", sqlite3_errmsg(db));
}

static off_t size_of(const char *path)
{
    struct stat info;
    cr_assert(stat(path, &info) == 0);
    return info.st_size;
}

Test(sqlite_standby, the_whole_schema_arrives_and_acts_only_for_the_application)
{
    replicate("PRAGMA user_version = 7; PRAGMA application_id = -5;"
              "CREATE TABLE items (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE"
              " DEFAULT 'new' CHECK (name <> ''), loud TEXT AS (upper(name)) STORED) STRICT;"
              "CREATE TABLE parts (item REFERENCES items ON DELETE CASCADE, n,"
              " PRIMARY KEY (item, n)) WITHOUT ROWID; CREATE TABLE history (id);"
              "CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT);"
              "CREATE INDEX by_n ON parts (n + 1) WHERE n > 0;"
              "CREATE VIEW names AS SELECT name FROM items;"
              "CREATE TRIGGER named INSTEAD OF INSERT ON names BEGIN"
              " INSERT INTO items (name) VALUES (new.name); END;"
              "CREATE TRIGGER items AFTER INSERT ON items BEGIN"
              " INSERT INTO history VALUES (new.id); END;"
              "INSERT INTO items (id, name) VALUES (1, 'a'), (5000, 'z');"
              "DELETE FROM items WHERE id = 5000; INSERT INTO parts VALUES (1, 1)",
              "INSERT INTO items (id, name) VALUES (2, 'b'); INSERT INTO parts VALUES (2, 2);"
              "PRAGMA foreign_keys = ON; DELETE FROM items WHERE id = 1;"
              "BEGIN IMMEDIATE; INSERT INTO jobs VALUES (9000); DELETE FROM jobs; COMMIT");
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("failover", "g");
    assert_same(SCHEMA);
    assert_same("SELECT * FROM sqlite_sequence ORDER BY name");
    ASSERT_TEXT(scene_query(COPY, "SELECT * FROM pragma_user_version, pragma_application_id"),
                "7|-5");
    ASSERT_TEXT(scene_query(COPY, "SELECT * FROM history"), "1\n5000\n2");
    scene_sql(COPY, "PRAGMA foreign_keys = ON; DELETE FROM items; INSERT INTO names VALUES ('c')");
    ASSERT_TEXT(scene_query(COPY, "SELECT loud, id > 5000, (SELECT count(*) FROM parts)"
                                  " FROM history JOIN items USING (id)"),
                "C|1|0");
}

Test(sqlite_standby, odd_tables_keep_their_rows_and_rowids)
{
    struct buf wide = {0};
    for (int i = 0; i < 1993; i++) {
        buf_add_format(&wide, "%sc%d DEFAULT %d", i == 0 ? "CREATE TABLE wide (" : ", ", i, i);
    }
    scene_sql(APP, scene_format("%s)", buf_text(&wide)));
    buf_free(&wide);
    replicate(
        "CREATE TABLE twins (v, rowid); INSERT INTO twins (_rowid_, v) VALUES"
        " (3, 1), (5, 1.0), (8, 'x'), (9, 'x'), (10, 0.0), (11, -0.0);"
        "CREATE TABLE down (id INTEGER PRIMARY KEY DESC, v);"
        "CREATE TABLE cased (k TEXT COLLATE NOCASE PRIMARY KEY, u UNIQUE ON CONFLICT REPLACE);"
        "INSERT INTO cased VALUES ('a', 1), ('b', 2), ('c', 3);"
        "INSERT INTO wide (c0) VALUES (1), (2)",
        "BEGIN IMMEDIATE; DELETE FROM twins WHERE _rowid_ IN (5, 9, 11);"
        "UPDATE twins SET _rowid_ = 40 WHERE _rowid_ = 3;"
        "INSERT INTO down VALUES ('x', 1), (NULL, 2), (NULL, 2);"
        "UPDATE cased SET u = -u WHERE u < 3; UPDATE cased SET u = 3 + u WHERE u < 0;"
        "UPDATE cased SET k = 'A' WHERE k = 'a'; INSERT INTO cased VALUES ('d', 3);"
        "UPDATE wide SET c1992 = 5 WHERE c0 = 1; DELETE FROM wide WHERE c0 = 2; COMMIT");
    LOCKSTEP_OK("verify", "g");
    assert_same("SELECT _rowid_, quote(v) FROM twins");
    assert_same("SELECT rowid, * FROM down");
    assert_same("SELECT rowid, * FROM cased");
    assert_same("SELECT * FROM wide");
}

Test(sqlite_standby, a_target_whose_rows_are_numbered_otherwise_still_follows)
{
    replicate("CREATE TABLE t (v)", "INSERT INTO t VALUES (1), (1.0), (2)");
    scene_sql(COPY, "UPDATE t SET rowid = rowid + 3");
    scene_sql(APP, "INSERT INTO t VALUES (3); DELETE FROM t WHERE typeof(v) = 'real'");
    catch_up();
    ASSERT_TEXT(scene_query(COPY, "SELECT quote(v) FROM t ORDER BY v"), "1\n2\n3");
}

Test(sqlite_standby, a_target_can_be_the_source_of_another_group)
{
    replicate(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v); CREATE TABLE history (id);"
        "CREATE TRIGGER noted AFTER INSERT ON t BEGIN INSERT INTO history VALUES (new.id); END",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    LOCKSTEP_OK("group", "create", "next", "--source", COPY, "--target", "third.db");
    LOCKSTEP_OK("queue", "add", "onward", "--group", "next", "--tables", "*");
    LOCKSTEP_OK("load", "next");
    LOCKSTEP_START("run", "next");
    scene_sql(APP, "INSERT INTO t VALUES (3, 'c'); UPDATE t SET v = 'z' WHERE id = 1;"
                   "DELETE FROM t WHERE id = 2");
    catch_up();
    LOCKSTEP_OK("wait", "next", "--timeout", "40");
    ASSERT_TEXT(scene_query("third.db", "SELECT * FROM t"), "1|z\n3|c");
    ASSERT_TEXT(scene_query("third.db", "SELECT * FROM history"), "1\n2\n3");
}

static void assert_searchable(const char *path)
{
    ASSERT_TEXT(scene_query(path, "SELECT rowid, * FROM five ('fox') ORDER BY rowid"),
                "1|red fox|9\n3|grey fox|3");
    ASSERT_TEXT(scene_query(path, "SELECT v FROM five_config WHERE k = 'rank'"), "bm25(10.0)");
    ASSERT_TEXT(scene_query(path, "SELECT term FROM terms"), "fox\ngrey\nred");
    ASSERT_TEXT(scene_query(path, "SELECT * FROM four WHERE four MATCH 'blue'"), "blue fox");
    ASSERT_TEXT(scene_query(path, "SELECT id, label FROM boxes WHERE high > 5"), "1|a");
    ASSERT_TEXT(scene_query(path, "SELECT rowid FROM \"doc using\" ('fox')"), "7\n8");
}

Test(sqlite_standby, virtual_tables_work_in_a_snapshot_and_after_a_failover)
{
    replicate(SEARCHES, MORE_TO_SEARCH);
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("snapshot", "g", "--", "sh", "-c", "mv \"$LOCKSTEP_SNAPSHOT\" backup.db");
    assert_searchable("backup.db");
    LOCKSTEP_OK("failover", "g");
    assert_same(SCHEMA);
    assert_searchable(COPY);

    scene_sql(COPY, "INSERT INTO \"doc using\" (\"doc using\") VALUES ('delete-all')");
    LOCKSTEP_OK("failover", "g");
    cr_assert(scene_query_int(COPY, "SELECT count(*) FROM \"doc using\" ('fox')") == 0,
              "a repeated failover rebuilt the application's index");
}

Test(sqlite_standby, virtual_tables_work_after_a_switchover_and_back)
{
    replicate(SEARCHES, "SELECT 1");
    LOCKSTEP_OK("switchover", "g", "--reverse", "back");
    scene_sql(COPY, MORE_TO_SEARCH);
    assert_searchable(COPY);
    LOCKSTEP_START("run", "back");
    LOCKSTEP_OK("wait", "back", "--timeout", "40");
    LOCKSTEP_OK("switchover", "back");
    assert_searchable(APP);
}

static void write_notes(sqlite3 *app)
{
    for (int i = 0; i < 20; i++) {
        execute(app, "BEGIN IMMEDIATE; UPDATE counter SET n = n + 1;"
                     "INSERT INTO notes (rowid, body) SELECT n, 'note' FROM counter;"
                     "DELETE FROM notes WHERE rowid = (SELECT n - 50 FROM counter); COMMIT");
    }
}

static int64_t received_after_writes(sqlite3 *app, const char *queue)
{
    write_notes(app);
    return scene_query_int(
        "lockstep.db", scene_format("SELECT max_cmt_lsn FROM mcgsync WHERE recvq = '%s'", queue));
}

/* With no pause, so that commits fall between a comparison and its cut. */
static void write_until_received(sqlite3 *app, const char *queue)
{
    int64_t before = received_after_writes(app, queue);
    for (int round = 0; received_after_writes(app, queue) == before; round++) {
        cr_assert(round < 20000, "queue %s receives nothing", queue);
    }
}

Test(sqlite_standby, a_virtual_table_stands_at_the_same_commit_as_the_rest)
{
    sqlite3 *app = connect_to(APP);
    execute(app, "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
                 "CREATE TABLE counter (n); INSERT INTO counter VALUES (0);"
                 "CREATE VIRTUAL TABLE notes USING fts5 (body);"
                 "INSERT INTO notes (rowid, body) WITH n (i) AS (SELECT 100 UNION ALL SELECT i + 1 "
                 "FROM n LIMIT 10000) SELECT -i, 'ballast' FROM n");
    define_group();
    LOCKSTEP_OK("queue", "add", "text", "--group", "g", "--tables", "notes");
    /* A writer that never pauses can keep the write lock from load for more than a second. */
    LOCKSTEP_OK("modify", "g", "ignore_objects=trigger:t*", "lock_timeout_ms=10000");
    struct process *load = LOCKSTEP_START("load", "g");
    while (process_running(load)) {
        write_notes(app);
    }
    process_expect(process_wait(load), 0, __FILE__, __LINE__);
    LOCKSTEP_START("apply", "q");
    LOCKSTEP_START("apply", "text");
    struct process *plain = LOCKSTEP_START("capture", "q");
    for (int round = 0; round < 2; round++) {
        struct process *text = LOCKSTEP_START("capture", "text");
        write_until_received(app, "text");
        execute(app, scene_format("CREATE TRIGGER t%d AFTER DELETE ON counter BEGIN SELECT 1; END",
                                  round));
        write_until_received(app, "text");
        process_kill(text, SIGKILL);
        write_until_received(app, "q");
    }
    process_kill(plain, SIGKILL);
    sqlite3_close(app);
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query(COPY, "SELECT count(*), max(notes.rowid) - n, n - min(notes.rowid)"
                                  " FROM notes ('note'), counter"),
                "50|0|49");
}

static int compare_backwards(void *context, int a_size, const void *a, int b_size, const void *b)
{
    (void)context;
    return memcmp(b, a, (size_t)(a_size < b_size ? a_size : b_size));
}

Test(sqlite_standby, what_cannot_be_carried_is_refused_by_name_until_it_is_ignored)
{
    sqlite3 *app = connect_to(APP);
    sqlite3_create_collation(app, "backwards", SQLITE_UTF8, NULL, compare_backwards);
    execute(app, "CREATE TABLE t (n); CREATE TABLE sorted (name COLLATE backwards);"
                 "CREATE VIRTUAL TABLE hollow USING fts5 (body, content = '');"
                 "PRAGMA writable_schema = ON; INSERT INTO sqlite_schema VALUES"
                 " ('table', 'own', 'own', 0, 'CREATE VIRTUAL TABLE own USING private (a)')");
    sqlite3_close(app);
    define_group();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "table hollow cannot be replicated");
    LOCKSTEP_OK("modify", "g", "ignore_tables=hollow");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "table own cannot be replicated");
    LOCKSTEP_OK("modify", "g", "ignore_tables=hollow,own");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "backwards");
    LOCKSTEP_OK("modify", "g", "ignore_tables=hollow,own,sorted");
    LOCKSTEP_OK("load", "g");
}

Test(sqlite_standby, the_application_can_still_write_into_a_blob)
{
    replicate("CREATE TABLE files (data BLOB, name TEXT)", "INSERT INTO files VALUES (x'00', 'a')");
    sqlite3 *app = connect_to(APP);
    sqlite3_blob *blob = NULL;
    cr_assert(sqlite3_blob_open(app, "main", "files", "data", 1, 1, &blob) == SQLITE_OK, "%s",
              sqlite3_errmsg(app));
    sqlite3_blob_close(blob);
    sqlite3_close(app);
}

/* Only a checkpoint makes the file itself grow. */
static sqlite3 *fill_log_alone(const char *path)
{
    sqlite3 *app = connect_to(path);
    execute(app, "PRAGMA wal_autocheckpoint = 0; INSERT INTO t VALUES (zeroblob(5000000))");
    return app;
}

Test(sqlite_standby, checkpoints_of_the_applications_file_are_left_to_the_application)
{
    scene_sql(APP, "PRAGMA journal_mode = WAL; CREATE TABLE t (b)");
    off_t size = size_of(APP);
    sqlite3 *app = fill_log_alone(APP);
    define_group();
    struct process *run = LOCKSTEP_START("run", "g");
    catch_up();
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("failover", "g");
    cr_assert(size_of(APP) == size);
    sqlite3_close(app);

    app = fill_log_alone(COPY);
    size = size_of(COPY);
    LOCKSTEP_OK("failover", "g");
    LOCKSTEP_OK("group", "drop", "g");
    cr_assert(size_of(COPY) == size);
    sqlite3_close(app);
}

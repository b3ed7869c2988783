#include "tests/support/pgbench.h"
#include "tests/support/serving.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TestSuite(ignore_columns, .init = scene_enter, .fini = scene_leave);

/* In every ignored value; and in values that do travel, to show that a search can find them. The
 * SQL below builds the first from two parts, since the text of a statement is replicated. */
#define SECRET "ZqSecret"
#define SECRET_SQL "('Zq' || 'Secret')"
#define PLAIN "ZqPlain"

static const char *wanted;
static const char *found;

static int search_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind != FTW_F || status->st_size == 0 || strncmp(path + place->base, "home.", 5) == 0) {
        return 0;
    }
    FILE *file = fopen(path, "rb");
    char *bytes = malloc((size_t)status->st_size);
    size_t size = file != NULL ? fread(bytes, 1, (size_t)status->st_size, file) : 0;
    found = memmem(bytes, size, wanted, strlen(wanted)) != NULL ? scene_format("%s", path) : found;
    free(bytes);
    return file != NULL ? fclose(file) : 0;
}

/* A file under `folder` whose bytes have the text, other than those named home.*; or "". */
static const char *file_with(const char *folder, const char *text)
{
    wanted = text;
    found = "";
    cr_assert_eq(nftw(folder, search_file, 16, FTW_PHYS), 0);
    return found;
}

static void assert_kept_home(const char *folder)
{
    ASSERT_TEXT(file_with(folder, SECRET), "");
    cr_assert_str_neq(file_with(folder, PLAIN), "", "the search finds nothing in %s", folder);
}

static void assert_discreet(struct outcome outcome)
{
    cr_assert(strstr(outcome.out, SECRET) == NULL && strstr(outcome.err, SECRET) == NULL, "%s%s",
              outcome.out, outcome.err);
}

static const char *listed(const char *group)
{
    return scene_query("lockstep.db", scene_format("SELECT value FROM settings WHERE name = '%s'"
                                                   " AND key = 'ignore_columns'",
                                                   group));
}

static void catch_up(const char *group)
{
    struct process *run = LOCKSTEP_START("run", group);
    struct outcome waited = LOCKSTEP("wait", group, "--timeout", "20");
    struct outcome ran = process_kill(run, SIGTERM);
    cr_assert_eq(waited.code, 0, "%s%s", waited.err, ran.err);
    assert_discreet(ran);
}

static void refuse(const char *group, const char *entry, const char *cause)
{
    const char *word = scene_format("ignore_columns+=%s", entry);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", group, word).err, cause);
}

static void arrange_postgres(struct pgbench *bench)
{
    pgbench_create(bench, "bench");
    scene_sql(bench->source,
              "CREATE SCHEMA hr;"
              "CREATE TABLE hr.people (id int PRIMARY KEY, tax text NOT NULL UNIQUE, name text,"
              " pin text NOT NULL DEFAULT '' UNIQUE, loud text GENERATED ALWAYS AS (upper(tax)) "
              "STORED);"
              "CREATE TABLE visits (day int, note text NOT NULL, who text) PARTITION BY LIST (day);"
              "CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);"
              "CREATE TABLE cards (code int NOT NULL UNIQUE, who text);"
              "ALTER TABLE cards REPLICA IDENTITY USING INDEX cards_code_key;"
              "INSERT INTO hr.people SELECT n, '" SECRET "' || n, '" PLAIN "', '" SECRET "' || n"
              " FROM generate_series(1, 3) n;"
              "INSERT INTO visits VALUES (1, '" SECRET "', 'a'), (1, '" SECRET "2', 'a');"
              "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS"
              " $$ BEGIN NEW.filler := " SECRET_SQL "; RETURN NEW; END $$;"
              "CREATE TRIGGER fill BEFORE INSERT ON pgbench_history FOR EACH ROW"
              " EXECUTE FUNCTION fill()");
    LOCKSTEP_OK("queue", "add", "rest", "--group", "bench", "--tables", "*");
    refuse("bench", "hr.people.id", "key column");
    refuse("bench", "cards.code", "key column");
    refuse("bench", "visits.day", "key column");
    refuse("bench", "hr.people.taks", "has no column hr.people.taks");
    refuse("bench", "tax", "does not name a column");
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=20",
                "ignore_columns=hr.people.tax,hr.people.pin,public.visits.note");
    LOCKSTEP_OK("modify", "bench", "ignore_columns+=pgbench_history.filler,hr.people.later?");
    pgbench_await_writes(bench, 20);
    assert_discreet(LOCKSTEP_OK("load", "bench"));
}

/* Each capture dies at the first crash point that none has reached before. */
static void kill_capture_at(const char *group, const char *point)
{
    scene_write("crashes", "");
    while (strstr(scene_read("crashes"), point) == NULL) {
        setenv("TEST_CRASH_LOG", scene_path("crashes"), 1);
        struct process *capture = LOCKSTEP_START("capture", group);
        unsetenv("TEST_CRASH_LOG");
        AWAIT(!process_running(capture));
        assert_discreet(process_expect(process_wait(capture), 128 + SIGKILL, __FILE__, __LINE__));
    }
}

Test(ignore_columns, postgres_keeps_them_home_through_renames_and_a_kill)
{
    struct pgbench bench = pgbench_new();
    arrange_postgres(&bench);
    scene_sql(bench.source,
              "UPDATE hr.people SET tax = tax || 'a', name = 'one' WHERE id = 1;"
              "ALTER TABLE hr.people RENAME tax TO tax_id; ALTER TABLE hr.people ADD tax text;"
              "ALTER TABLE hr.people RENAME TO staff; ALTER SCHEMA hr RENAME TO crew;"
              "UPDATE crew.staff SET tax = 'open', tax_id = tax_id || 'b' WHERE id = 2");
    kill_capture_at("bench", "barrier.routed");
    ASSERT_TEXT(listed("bench"), "crew.staff.tax_id,crew.staff.pin,visits.note,"
                                 "pgbench_history.filler,crew.staff.later?");
    struct process *run = LOCKSTEP_START("run", "bench");
    scene_sql(bench.source, "SET app.secret = '" SECRET "';"
                            "ALTER TABLE crew.staff ADD later text NOT NULL"
                            " DEFAULT coalesce(current_setting('app.secret', true), '');"
                            "ALTER TABLE crew.staff ALTER later DROP DEFAULT");
    scene_sql(bench.source, "ALTER TABLE crew.staff ALTER id TYPE bigint;"
                            "ALTER TABLE crew.staff ALTER tax_id SET NOT NULL");
    scene_sql(bench.source,
              "INSERT INTO crew.staff (id, tax_id, pin, later) VALUES (4, '" SECRET "', 'p', 'l');"
              "UPDATE visits SET who = 'b' WHERE note = '" SECRET "2';"
              "CREATE TABLE visits_2 PARTITION OF visits FOR VALUES IN (2);"
              "ALTER TABLE visits DETACH PARTITION visits_2;"
              "INSERT INTO visits_2 VALUES (2, '" SECRET "', 'd')");
    pgbench_await_writes(&bench, 50);
    pgbench_stop_writing(&bench);
    LOCKSTEP_OK("wait", "bench", "--timeout", "20");
    pgbench_assert_balanced(bench.target);
    ASSERT_TEXT(scene_query(bench.target, "SELECT id, name, tax, tax_id, pin FROM crew.staff"
                                          " WHERE id <= 2 ORDER BY 1"),
                "1|one|NULL|NULL|NULL\n2|" PLAIN "|open|NULL|NULL");
    assert_discreet(LOCKSTEP_OK("verify", "bench"));
    scene_sql(bench.target, "DELETE FROM crew.staff WHERE id = 3; DELETE FROM visits");
    assert_discreet(LOCKSTEP_EXITS(3, "verify", "bench"));
    assert_discreet(LOCKSTEP_OK("verify", "bench", "--repair"));
    LOCKSTEP_OK("failover", "bench", "--dry-run");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "switchover", "bench", "--reverse", "back").err,
                    "another partition");
    assert_discreet(process_kill(run, SIGKILL));
    scene_sql(bench.target, "CHECKPOINT");
    assert_kept_home("lockstep.db.queues");
    assert_kept_home(pg_server_directory(bench.target_server));
    ASSERT_TEXT(file_with("lockstep.db", SECRET), "");

    scene_sql(bench.source, "DROP TABLE visits");
    catch_up("bench");
    LOCKSTEP_OK("switchover", "bench", "--reverse", "back", "--quiet-for", "0.1");
    scene_sql(bench.target, "UPDATE crew.staff SET name = 'new' WHERE id = 1;"
                            "INSERT INTO crew.staff (id) VALUES (5)");
    catch_up("back");
    AWAIT(scene_query_int(bench.target, "SELECT count(*) FROM pg_replication_slots WHERE active") ==
          0);
    scene_sql(bench.target, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    assert_discreet(LOCKSTEP_OK("verify", "back", "--repair"));
    const char *at_home = "SELECT name, tax_id FROM crew.staff WHERE id IN (1, 5) ORDER BY id";
    ASSERT_TEXT(scene_query(bench.source, at_home), "new|" SECRET "1a\nNULL|NULL");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "back", "--truncate").err, "would erase");
    LOCKSTEP_START("run", "back");
    scene_sql(bench.source,
              "BEGIN READ WRITE; UPDATE crew.staff SET name = '' WHERE id = 1; COMMIT");
    assert_discreet(LOCKSTEP_OK("verify", "back", "--repair"));
    ASSERT_TEXT(scene_query("lockstep.db",
                            "SELECT change FROM exceptions WHERE change || detail LIKE '%" SECRET
                            "%'"),
                "");
    scene_sql(bench.target, "ALTER TABLE crew.staff ALTER id TYPE int");
    AWAIT(strstr(LOCKSTEP("status", "back").out, "would erase") != NULL);
    ASSERT_TEXT(scene_query(bench.source, at_home), "new|" SECRET "1a\nNULL|NULL");
}

static void assert_doubted(struct outcome refusal, const char *column)
{
    cr_assert_eq(refusal.code, 2, "%s", refusal.err);
    ASSERT_CONTAINS(refusal.err, scene_format("column people.%s may have been", column));
    assert_discreet(refusal);
}

/* As the hint says. `entry` may be NULL. */
static void vouch_with(const char *entry)
{
    if (entry != NULL) {
        LOCKSTEP_OK("modify", "g", scene_format("ignore_columns+=%s", entry));
    }
    LOCKSTEP_OK("modify", "g", scene_format("ignore_columns=%s", listed("g")));
}

/* It leaves the same names in the same order, with the ignored values in `name`. */
#define SHIFT_NAMES                                                                                \
    "ALTER TABLE people DROP name; ALTER TABLE people RENAME tax TO name;"                         \
    "ALTER TABLE people ADD tax text;"
#define SWAP_NAMES                                                                                 \
    "ALTER TABLE people RENAME tax TO spare; ALTER TABLE people RENAME name TO tax;"               \
    "ALTER TABLE people RENAME spare TO name;"

Test(ignore_columns, an_unlogged_rename_stops_capture)
{
    const char *source = pg_server_url(pg_server_new(NULL), "app");
    scene_sql(source, "CREATE TABLE people (id int PRIMARY KEY, name text, tax text)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", "away.db", "ddl=off",
                "heartbeat_ms=20", "ignore_columns=people.tax");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("apply", "q");
    struct process *capture = LOCKSTEP_START("capture", "g");
    scene_sql(source, "ALTER TABLE people ALTER name SET DEFAULT ''; CREATE INDEX ON people (tax)");
    scene_sql(source, "VACUUM FULL people");
    scene_sql(source, "INSERT INTO people VALUES (1, '" PLAIN "', '" SECRET "')");
    LOCKSTEP_OK("wait", "g", "--timeout", "20");
    scene_sql(source, SHIFT_NAMES "UPDATE people SET tax = 'open'");
    AWAIT(!process_running(capture) || *file_with("lockstep.db.queues", SECRET) != '\0');
    ASSERT_TEXT(file_with("lockstep.db.queues", SECRET), "");
    assert_doubted(process_wait(capture), "tax");
    assert_doubted(LOCKSTEP("verify", "g"), "tax");
    assert_doubted(LOCKSTEP("load", "g", "--truncate"), "tax");
    LOCKSTEP_OK("modify", "g", "ddl=on");
    assert_doubted(LOCKSTEP("capture", "g"), "tax");
    LOCKSTEP_OK("modify", "g", "ddl=off", "ignore_columns=people.name");
    catch_up("g");
    ASSERT_TEXT(scene_query("away.db", "SELECT * FROM people"), "1|" PLAIN "|open");

    scene_sql(source, SWAP_NAMES "UPDATE people SET id = id;" SWAP_NAMES);
    assert_doubted(LOCKSTEP("capture", "g"), "name");
    vouch_with("people.tax?");
    catch_up("g");

    scene_sql(source, "ALTER TABLE people RENAME TO staff;"
                      "INSERT INTO staff VALUES (3, '" SECRET "', 'three')");
    assert_doubted(LOCKSTEP("capture", "g"), "name");
    LOCKSTEP_OK("modify", "g", "ignore_columns=people.name?");
    capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(process_err(capture), "under a new name") != NULL);
    assert_discreet(process_kill(capture, SIGTERM));
    ASSERT_TEXT(file_with("lockstep.db.queues", SECRET), "");
    ASSERT_TEXT(scene_query("away.db", "SELECT * FROM people"), "1|" PLAIN "|open");
}

Test(ignore_columns, an_unlogged_rename_of_a_column_with_a_dot_stops_capture)
{
    const char *source = pg_server_url(pg_server_new(NULL), "app");
    scene_sql(source, "CREATE TABLE people (id int PRIMARY KEY, \"tax.id\" text, name text)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", "away.db", "ddl=off",
                "ignore_columns=people.tax.id?");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    scene_sql(source, "INSERT INTO people VALUES (1, '" SECRET "', 'one')");
    catch_up("g");
    scene_sql(source, "ALTER TABLE people RENAME \"tax.id\" TO tax;"
                      "INSERT INTO people VALUES (2, '" SECRET "', '" PLAIN "')");
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(!process_running(capture) || *file_with("lockstep.db.queues", PLAIN) != '\0');
    ASSERT_TEXT(file_with("lockstep.db.queues", SECRET), "");
    assert_doubted(process_wait(capture), "tax.id");
    LOCKSTEP_OK("modify", "g", "ignore_columns+=people.tax");
    LOCKSTEP_OK("modify", "g", scene_format("ignore_columns=%s", listed("g")));
    LOCKSTEP_OK("load", "g", "--truncate");
    catch_up("g");
    assert_kept_home("away.db");
}

Test(ignore_columns, a_column_with_a_dot_is_treated_like_any_other)
{
    scene_sql("home.db",
              "CREATE TABLE people ([my.id] INTEGER PRIMARY KEY, name, [tax.id] NOT NULL,"
              " [a.b]); INSERT INTO people VALUES (1, '" PLAIN "', '" SECRET "', 'b')");
    LOCKSTEP_OK("group", "create", "g", "--source", "home.db", "--target", "away.db",
                "heartbeat_ms=20", "ignore_columns=people.tax.id,people.a.b");
    refuse("g", "people.my.id", "my.id is a key column of table people");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    catch_up("g");

    scene_sql("home.db", "CREATE TABLE new ([my.id] INTEGER PRIMARY KEY, name, [tax.no] NOT NULL,"
                         " [a.b]); INSERT INTO new SELECT * FROM people; DROP TABLE people;"
                         "ALTER TABLE new RENAME TO people");
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(!process_running(capture) || *file_with("lockstep.db.queues", PLAIN) != '\0');
    ASSERT_TEXT(file_with(".", SECRET), "");
    ASSERT_CONTAINS(process_wait(capture).err, "table people was rebuilt without column tax.id");
    LOCKSTEP_OK("modify", "g", "ignore_columns=people.tax.id?,people.tax.no?,people.a.b");
    catch_up("g");
    ASSERT_TEXT(scene_query("away.db", "SELECT * FROM people"), "1|" PLAIN "|NULL|NULL");
    assert_kept_home(".");

    LOCKSTEP_OK("modify", "g", "ignore_columns-=people.a.b");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "status", "g", "--check").out,
                    "column a.b of table people has left ignore_columns");
}

Test(ignore_columns, the_way_back_keeps_the_values_of_a_column_with_a_dot)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source = pg_server_url(server, "home");
    scene_sql(source,
              "CREATE TABLE people (id int PRIMARY KEY, \"tax.id\" text NOT NULL);"
              "CREATE TABLE parts (id int PRIMARY KEY, \"a.b\" text) PARTITION BY LIST (id);"
              "INSERT INTO people VALUES (1, 'kept')");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target",
                pg_server_url(server, "away"), "heartbeat_ms=20",
                "ignore_columns=people.tax.id,parts.a.b");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    catch_up("g");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "switchover", "g", "--reverse", "back").err,
                    "could erase the old source's values in the ignored column parts.a.b");
    LOCKSTEP_OK("modify", "g", "ignore_columns-=parts.a.b", "ignore_tables=parts");
    LOCKSTEP_OK("modify", "g", "trust");
    LOCKSTEP_OK("switchover", "g", "--reverse", "back", "--quiet-for", "0.1");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "back", "--truncate").err, "would erase");
    ASSERT_TEXT(scene_query(source, "SELECT * FROM people"), "1|kept");
}

Test(ignore_columns, sqlite_keeps_them_home_through_rebuilds_and_changes_to_the_list)
{
    scene_sql("home.db", "CREATE TABLE people (id INTEGER PRIMARY KEY, tax TEXT NOT NULL"
                         " ON CONFLICT FAIL DEFAULT '' UNIQUE CHECK (tax NOT NULL OR 1), name);"
                         "CREATE TABLE visits (who, note NOT NULL);"
                         "INSERT INTO people VALUES (1, '" SECRET "1', '" PLAIN "'),"
                         " (2, '" SECRET "2', 'two');"
                         "INSERT INTO visits VALUES ('a', '" SECRET "')");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "group", "create", "g", "--source", "home.db", "--target",
                                   "away.db", "ignore_columns=people.id")
                        .err,
                    "key column");
    LOCKSTEP_OK("group", "create", "g", "--source", "home.db", "--target", "away.db",
                "heartbeat_ms=20", "ignore_columns=people.TAX,visits.note");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    scene_write("before.json", LOCKSTEP_OK("config", "export").out);
    scene_sql("home.db", "UPDATE visits SET who = 'b'; UPDATE people SET name = 'dos' WHERE id = 2;"
                         "ALTER TABLE people RENAME tax TO tax_id;"
                         "ALTER TABLE people RENAME TO staff;"
                         "INSERT INTO staff VALUES (3, '" SECRET "3', 'three')");
    kill_capture_at("g", "barrier.routed");
    catch_up("g");
    ASSERT_TEXT(listed("g"), "staff.tax_id,visits.note");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "config", "import", "before.json").err, "has no column");

    scene_sql("home.db", "CREATE TABLE new (id INTEGER PRIMARY KEY, name, code NOT NULL);"
                         "INSERT INTO new SELECT id, name, tax_id FROM staff; DROP TABLE staff;"
                         "ALTER TABLE new RENAME TO staff");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "capture", "g").err, "add staff.code? to the list");
    LOCKSTEP_OK("modify", "g", "ignore_columns=staff.tax_id?,staff.code?,visits.note");
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "20");
    assert_discreet(LOCKSTEP_OK("verify", "g"));
    ASSERT_TEXT(scene_query("away.db", "SELECT * FROM staff WHERE id > 1"),
                "2|dos|NULL\n3|three|NULL");
    ASSERT_TEXT(scene_query("away.db", "PRAGMA integrity_check"), "ok");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "switchover", "g", "--reverse", "back").err, "could erase");

    LOCKSTEP_OK("modify", "g", "ignore_columns+=staff.name");
    scene_sql("home.db", "INSERT INTO staff VALUES (4, 'four', '" SECRET "')");
    LOCKSTEP_OK("verify", "g");
    ASSERT_TEXT(scene_query("away.db", "SELECT name FROM staff WHERE id > 2"), "three\nNULL");
    LOCKSTEP_OK("modify", "g", "ignore_columns-=staff.name");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "status", "g", "--check").out, "has left ignore_columns");
    assert_discreet(LOCKSTEP_OK("verify", "g", "--repair"));
    ASSERT_TEXT(scene_query("away.db", "SELECT name FROM staff WHERE id > 2"), "three\nfour");
    LOCKSTEP_OK("failover", "g", "--dry-run");
    assert_discreet(process_kill(run, SIGKILL));
    assert_kept_home(".");
}

Test(ignore_columns, captures_at_another_site_follow_a_swap_of_names_together)
{
    scene_sql("home.db",
              "CREATE TABLE people (id INTEGER PRIMARY KEY, tax, name); CREATE TABLE log (note)");
    LOCKSTEP_OK("group", "create", "g", "--source", "home.db", "--target", "away.db",
                "heartbeat_ms=20", "ignore_columns=people.tax");
    LOCKSTEP_OK("queue", "add", "a", "--group", "g", "--tables", "log");
    LOCKSTEP_OK("queue", "add", "b", "--group", "g", "--tables", "people");
    LOCKSTEP_OK("load", "g");
    struct serving serving = serving_start_channels();
    LOCKSTEP_START("run", "g", "--no-capture");
    LOCKSTEP_START("capture", "a", SERVING_TO(serving.url), "--source", "home.db");
    LOCKSTEP_START("capture", "b", SERVING_TO(serving.url), "--source", "home.db");
    scene_sql("home.db", "INSERT INTO people VALUES (1, '" SECRET "', '" PLAIN "')");
    LOCKSTEP_OK("wait", "g", "--timeout", "20");
    scene_sql("home.db",
              "BEGIN IMMEDIATE; ALTER TABLE people RENAME tax TO code; ALTER TABLE people RENAME "
              "name TO tax; INSERT INTO people VALUES (2, '" SECRET "', 'open'); COMMIT");
    LOCKSTEP_OK("wait", "g", "--timeout", "20");
    scene_sql("home.db", "INSERT INTO people VALUES (3, '" SECRET "', 'later')");
    LOCKSTEP_OK("wait", "g", "--timeout", "20");
    ASSERT_TEXT(listed("g"), "people.code");
    ASSERT_TEXT(scene_query("away.db", "SELECT code, tax FROM people"),
                "NULL|" PLAIN "\nNULL|open\nNULL|later");
    assert_kept_home(".");
}

Test(ignore_columns, sqlite_follows_renames_that_the_target_cannot_repeat)
{
    scene_sql("home.db", "CREATE TABLE people (id INTEGER PRIMARY KEY, name, tax);"
                         "INSERT INTO people VALUES (1, '" PLAIN "', '" SECRET "')");
    LOCKSTEP_OK("group", "create", "g", "--source", "home.db", "--target", "away.db",
                "heartbeat_ms=20", "ignore_columns=people.tax");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    static const char *const steps[][3] = {
        {SWAP_NAMES, "people.name", "1|" PLAIN "|NULL"},
        {SWAP_NAMES, "people.tax", "1|" PLAIN "|NULL"},
        {SHIFT_NAMES "UPDATE people SET tax = '" PLAIN "'", "people.name", "1|NULL|" PLAIN},
        {"PRAGMA legacy_alter_table = ON; ALTER TABLE people RENAME TO old;"
         "CREATE TABLE people (id INTEGER PRIMARY KEY, name, tax); INSERT INTO people SELECT * "
         "FROM old",
         "people.name,old.name", "1|NULL|" PLAIN},
    };
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        scene_sql("home.db", steps[i][0]);
        catch_up("g");
        assert_kept_home(".");
        ASSERT_TEXT(listed("g"), steps[i][1]);
        ASSERT_TEXT(scene_query("away.db", "SELECT * FROM people"), steps[i][2]);
    }
}

Test(ignore_columns, a_name_that_is_reused_unseen_stops_load_capture_and_verify)
{
    scene_sql("home.db", "CREATE TABLE people (id INTEGER PRIMARY KEY, name, tax);"
                         "CREATE TABLE log (id INTEGER PRIMARY KEY, note);"
                         "INSERT INTO people VALUES (1, '', '" SECRET "')");
    LOCKSTEP_OK("group", "create", "g", "--source", "home.db", "--target", "away.db", "ddl=off",
                "heartbeat_ms=20", "ignore_columns=people.tax?");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    scene_sql("home.db", SHIFT_NAMES);
    LOCKSTEP_OK("modify", "g", "ignore_columns+=log.note");
    assert_doubted(LOCKSTEP("load", "g"), "tax");
    scene_sql("home.db", SHIFT_NAMES "UPDATE people SET name = '" PLAIN "', tax = '" SECRET "'");
    vouch_with(NULL);
    LOCKSTEP_OK("load", "g");
    scene_sql("home.db", "CREATE UNIQUE INDEX one ON people (name)");
    catch_up("g");
    scene_sql("home.db", "UPDATE people SET id = 2");
    catch_up("g");

    const char *drops = scene_query("home.db", "SELECT 'DROP ' || type || ' ' || name || ';' FROM"
                                               " sqlite_schema WHERE tbl_name = 'people'"
                                               " AND type <> 'table'");
    scene_sql("home.db", scene_format("%s" SHIFT_NAMES, drops));
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(process_err(capture), "has diverged") != NULL);
    scene_sql("home.db", "UPDATE people SET tax = 'open'");
    assert_doubted(process_wait(capture), "tax");
    assert_doubted(LOCKSTEP("verify", "g"), "tax");
    assert_doubted(LOCKSTEP("load", "g", "--truncate"), "tax");
    vouch_with("people.name?");
    LOCKSTEP_OK("load", "g", "--truncate");
    catch_up("g");
    ASSERT_TEXT(file_with(".", SECRET), "");
}

Test(ignore_columns, a_mend_keeps_them_home_whatever_happened_in_the_gap)
{
    const char *source = pg_server_url(pg_server_new(NULL), "app");
    struct pg_server *away = pg_server_new(NULL);
    const char *target = pg_server_url(away, "app");
    scene_sql(source, "CREATE TABLE people (id int PRIMARY KEY, note text, name text, tax text);"
                      "INSERT INTO people VALUES (1, '" PLAIN "', NULL, '" SECRET "')");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20",
                "ignore_columns=cards.pin?,people.tax");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    scene_sql(source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    scene_sql(source, SHIFT_NAMES "CREATE TABLE cards (id int PRIMARY KEY, pin text NOT NULL);"
                                  "INSERT INTO cards VALUES (1, '" SECRET "')");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "g", "--repair").err,
                    "column cards.pin may have been");
    LOCKSTEP_OK("modify", "g", "ignore_columns=cards.pin,people.tax");
    assert_doubted(LOCKSTEP("verify", "g", "--repair"), "tax");
    vouch_with("people.name?");
    assert_discreet(LOCKSTEP_OK("verify", "g", "--repair"));
    ASSERT_TEXT(scene_query(target, "SELECT * FROM people, cards"), "1|" PLAIN "|NULL|NULL|1|NULL");
    scene_sql(target, "CHECKPOINT");
    assert_kept_home(pg_server_directory(away));
}

static struct outcome put(int code, const char *line)
{
    scene_write("home.jsonl", scene_format("%s\n", line));
    struct outcome outcome = LOCKSTEP_EXITS(code, "put", "g", "home.jsonl");
    assert_discreet(outcome);
    return outcome;
}

Test(ignore_columns, put_keeps_them_out_of_queues_errors_and_exceptions)
{
    scene_sql("away.db", "CREATE TABLE people (id PRIMARY KEY, tax NOT NULL, name)");
    LOCKSTEP_OK("group", "create", "g", "--target", "away.db", "ignore_columns=people.tax",
                "conflict=ignore");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    refuse("g", "people.id", "key column");
    refuse("g", "people.taks", "the target has no column");
#define CHANGE(lsn, rest) "{\"lsn\": " #lsn ", \"changes\": [{\"table\": \"people\", " rest "}]}"
#define ROW "\"row\": {\"id\": 1, \"Tax\": \"" SECRET "\", \"name\": \"" PLAIN "\"}"
    put(0, CHANGE(1, "\"op\": \"insert\", " ROW) "\n" CHANGE(2, "\"op\": \"insert\", " ROW));
    ASSERT_CONTAINS(put(2, "{\"lsn\": 3 \"" SECRET "\"}").err, "not valid JSON");
    ASSERT_CONTAINS(put(2, "{\"lsn\": x" SECRET "}").err, "not valid JSON");
    ASSERT_CONTAINS(put(2, SECRET).err, "not a JSON object");
    ASSERT_CONTAINS(put(2, CHANGE(3, "\"op\": \"delete\", \"key\": {\"tax\": \"" SECRET "\"}")).err,
                    "key column");
    struct process *apply = LOCKSTEP_START("apply", "q");
    LOCKSTEP_OK("wait", "g", "--timeout", "20");
    assert_discreet(process_kill(apply, SIGTERM));
    ASSERT_TEXT(scene_query("away.db", "SELECT * FROM people"), "1|NULL|" PLAIN);
    ASSERT_CONTAINS(scene_query("lockstep.db", "SELECT change FROM exceptions"), PLAIN);
    assert_kept_home(".");
}

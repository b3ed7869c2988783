/* A dir: target, from each kind of input. The judge is a database to which put applies its files.
 */
#include "base/text.h"
#include "tests/support/consumer.h"
#include "tests/support/pg_server.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define INSERT(table, id) "{\"op\":\"insert\",\"table\":\"" table "\",\"row\":{\"id\":" #id "}}"
#define UPDATE(id, to)                                                                             \
    "{\"op\":\"update\",\"table\":\"a\",\"key\":{\"id\":" #id "},\"row\":{\"id\":" #to "}}"
#define LINE(lsn, changes) "{\"lsn\":" #lsn ",\"changes\":[" changes "]}\n"

TestSuite(dir, .init = scene_enter, .fini = scene_leave);

static void add_queues(const char *others)
{
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", others);
}

static void put(const char *name, const char *lines)
{
    scene_write("in.jsonl", lines);
    LOCKSTEP_OK("put", name, "in.jsonl");
}

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
}

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (const char *at = text; (at = strstr(at, part)) != NULL; at++) {
        count++;
    }
    return count;
}

Test(dir, holds_fails_over_and_is_dropped_like_a_database)
{
    scene_write("file", "");
    LOCKSTEP_EXITS(2, "group", "create", "g", "--target", "dir:file");
    LOCKSTEP_OK("group", "create", "g", "--target", "dir:out");
    add_queues("b");
    LOCKSTEP_OK("check", "g");
    LOCKSTEP_OK("modify", "g", "applyupto=15");
    const char *first =
        LINE(10, INSERT("a", 1) "," UPDATE(1, 1) "," UPDATE(1, 2) "," INSERT("b", 1));
    const char *second = LINE(20, INSERT("b", 2)) LINE(30, INSERT("a", 3));
    put("g", scene_format("%s%s", first, second));
    put("qa", LINE(40, INSERT("a", 4) "," INSERT("b", 4)));
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--lsn", "15", "--timeout", "50");
    ASSERT_TEXT(consumer_take_untimed("out"), first);
    process_kill(run, SIGTERM);

    LOCKSTEP_EXITS(2, "verify", "g");
    LOCKSTEP_EXITS(2, "snapshot", "g", "--", "true");
    LOCKSTEP_EXITS(2, "switchover", "g");
    LOCKSTEP_OK("modify", "g", "applyupto=none");
    ASSERT_CONTAINS(LOCKSTEP_OK("failover", "g").out, "at LSN 30");
    ASSERT_TEXT(consumer_take_untimed("out"), second);
    ASSERT_CONTAINS(LOCKSTEP_OK("failover", "g", "--target", "dir:out").out, "at LSN 30");

    LOCKSTEP_OK("group", "create", "rival", "--target", "dir:out");
    LOCKSTEP_OK("queue", "add", "qr", "--group", "rival", "--tables", "a");
    ASSERT_CONTAINS(LOCKSTEP("check", "rival").out, "belongs to group g");
    LOCKSTEP_OK("group", "drop", "rival");
    scene_write("out/.lockstep/notes", "");
    LOCKSTEP_OK("group", "drop", "g", "--force");
    cr_assert(unlink("out/.lockstep/notes") == 0 && rmdir("out/.lockstep") == 0 &&
              rmdir("out") == 0);
}

Test(dir, each_queue_delivers_its_own_part_under_mode_received)
{
    LOCKSTEP_OK("group", "create", "g", "--target", "dir:out", "mode=received");
    add_queues("b");
    LOCKSTEP_OK("modify", "qa", "pause");
    put("g", LINE(10, INSERT("a", 1) "," INSERT("b", 1)) LINE(20, INSERT("b", 2)));
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "qb", "--timeout", "50");
    ASSERT_TEXT(consumer_take_untimed("out"), LINE(10, INSERT("b", 1)) LINE(20, INSERT("b", 2)));
    LOCKSTEP_OK("modify", "qa", "resume");
    catch_up();
    ASSERT_TEXT(consumer_take_untimed("out"), LINE(10, INSERT("a", 1)));
}

static void assert_same(const char *source, const char *copy, const char *table)
{
    const char *query = scene_format("SELECT * FROM %s ORDER BY 1", table);
    cr_assert(text_equal(scene_query(copy, query), scene_query(source, query)), "table %s differs",
              table);
}

/* Its LSNs stand still while it is idle, and yet a copy needs one that nothing else has had. */
Test(dir, from_sqlite_with_a_table_added_and_one_loaded_again)
{
    const char *schema = "CREATE TABLE a (id INTEGER PRIMARY KEY AUTOINCREMENT, v);"
                         "CREATE TABLE b (v); CREATE TABLE later (id INTEGER PRIMARY KEY)";
    scene_sql("source.db", schema);
    scene_sql("source.db", "INSERT INTO a (v) VALUES (1.5), ('x'); INSERT INTO b VALUES (NULL);"
                           "INSERT INTO later VALUES (7)");
    LOCKSTEP_OK("group", "create", "g", "--source", "source.db", "--target", "dir:out",
                "ignore_tables=later");
    add_queues("b");
    LOCKSTEP_START("run", "g");
    catch_up();
    const char *loaded = consumer_take("out");
    cr_assert(count_of(loaded, "\n") == 1 && count_of(loaded, "\"op\":") == 3, "%s", loaded);

    scene_sql("source.db", "INSERT INTO a (v) VALUES (3); DELETE FROM a WHERE id = 3;"
                           "UPDATE b SET v = 5");
    catch_up();
    for (int i = 0; i < 2; i++) {
        LOCKSTEP_OK("load", "g", "--tables", "b", "--truncate");
        catch_up();
        cr_assert_eq(count_of(consumer_take("out"), "\"truncate\""), 1);
    }
    LOCKSTEP_OK("modify", "g", "ignore_tables=none");
    LOCKSTEP_OK("modify", "qb", "tables+=later");
    catch_up();
    ASSERT_CONTAINS(consumer_take("out"), INSERT("later", 7));
    cr_assert_null(strchr(consumer_history(), '('), "%s", consumer_history());

    scene_sql("copy.db", schema);
    consumer_put_back("copy.db");
    assert_same("source.db", "copy.db", "a");
    assert_same("source.db", "copy.db", "b");
    assert_same("source.db", "copy.db", "later");
}

#define TABLE_A                                                                                    \
    "CREATE TABLE a (id bigint PRIMARY KEY, n numeric, f float8, ok bool, raw bytea, doc jsonb,"   \
    " price money, tags int[], at timestamptz, code text);"
#define TABLE_LATER "CREATE TABLE later (id int PRIMARY KEY);"

Test(dir, from_postgresql_with_every_kind_of_value_a_huge_transaction_and_migrations)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source = pg_server_url(server, "source");
    scene_sql(source, TABLE_A TABLE_LATER
              "CREATE TABLE b (id int PRIMARY KEY, pad text, secret text);"
              "INSERT INTO a VALUES (9007199254740993, 1.10, '-0', true, '\\x00ff', '{\"base64\": "
              "\"\"}', 15, '{1,2}', '2026-01-01 00:00+00', '007'); INSERT INTO later VALUES (1)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", "dir:out",
                "ignore_columns=b.secret", "ignore_tables=later");
    add_queues("b*");
    LOCKSTEP_START("run", "g");
    catch_up();
    ASSERT_CONTAINS(consumer_take("out"),
                    "\"row\":{\"id\":9007199254740993,\"n\":1.10,\"f\":-0,\"ok\":true,\"raw\":{"
                    "\"base64\":\"AP8=\"},\"doc\":\"{\\\"base64\\\": \\\"\\\"}\",\"price\":15.00,"
                    "\"tags\":\"{1,2}\",\"at\":\"2026-01-01 00:00:00+00\",\"code\":\"007\"}");

    scene_sql(source, "INSERT INTO a VALUES (1, 'NaN', 'Infinity', false, ''); INSERT INTO b SELECT"
                      " i, repeat('x', 1000), 'hidden' FROM generate_series(1, 5000) i");
    catch_up();
    const char *huge = consumer_take("out");
    cr_assert(count_of(huge, "{\"lsn\":") == 1 && count_of(huge, "{\"more\":true") > 3);
    cr_assert_null(strstr(huge, "hidden"));

    scene_sql(source, "DELETE FROM b WHERE id > 2; ALTER TABLE b ADD extra int;"
                      "UPDATE b SET extra = 1; CREATE TABLE b2 AS SELECT 4 AS id");
    catch_up();
    const char *migration = consumer_take("out");
    ASSERT_CONTAINS(migration, "\"statement\":\"ALTER TABLE b ADD extra int\"");
    ASSERT_CONTAINS(migration, "{\"kind\":\"column_added\",\"table\":\"b\",\"column\":\"extra\"}");

    /* The load has to let the migration and the update pass before it can copy. */
    LOCKSTEP_OK("modify", "qa", "pause");
    scene_sql(source, "CREATE INDEX ON b (extra); UPDATE later SET id = 2");
    LOCKSTEP_OK("modify", "g", "ignore_tables=none");
    LOCKSTEP_OK("modify", "qb", "tables+=later");
    scene_sql(source, "UPDATE later SET id = 3");
    LOCKSTEP_OK("modify", "qa", "resume");
    catch_up();
    LOCKSTEP_OK("check", "g");
    ASSERT_CONTAINS(LOCKSTEP_OK("failover", "g").out, ": consistent");
    consumer_take("out");

    const char *copy = pg_server_url(server, "target");
    scene_sql(copy, TABLE_A TABLE_LATER "CREATE TABLE b (id int PRIMARY KEY, pad text, extra int);"
                                        "CREATE TABLE b2 (id int)");
    consumer_put_back(copy);
    assert_same(source, copy, "a");
    assert_same(source, copy, "(SELECT id, pad, extra FROM b) b");
    assert_same(source, copy, "b2");
    assert_same(source, copy, "later");
}

Test(dir, rows_that_a_migration_changes_unsent_diverge_the_group_until_they_are_loaded)
{
    const char *source = pg_server_url(pg_server_new(NULL), "source");
    scene_sql(source, "CREATE TABLE a (id int PRIMARY KEY) PARTITION BY LIST (id);"
                      "CREATE TABLE a1 PARTITION OF a FOR VALUES IN (1); INSERT INTO a VALUES (1);"
                      "CREATE TABLE b (id int PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", "dir:out");
    add_queues("b");
    LOCKSTEP_START("run", "g");
    catch_up();
    scene_sql(source, "CREATE TABLE a2 PARTITION OF a FOR VALUES IN (2); INSERT INTO a VALUES (2)");
    catch_up();
    LOCKSTEP_OK("failover", "g", "--dry-run");
    scene_sql(source, "DROP TABLE a1");
    scene_sql(source, "INSERT INTO b VALUES (1)");
    catch_up();
    ASSERT_CONTAINS(consumer_take("out"), INSERT("b", 1));
    struct outcome refused = LOCKSTEP_EXITS(3, "failover", "g", "--dry-run");
    ASSERT_CONTAINS(scene_format("%s%s", refused.out, refused.err), "table a that were not sent");
    cr_assert_null(strstr(scene_format("%s%s", refused.out, refused.err), "--repair"));

    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "g", "--repair").err, "lockstep load g --truncate");
    LOCKSTEP_OK("load", "g", "--truncate");
    catch_up();
    LOCKSTEP_OK("failover", "g");
    consumer_take("out");
    scene_sql("copy.db", "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int)");
    consumer_put_back("copy.db");
    assert_same(source, "copy.db", "a");
    assert_same(source, "copy.db", "b");
}

/* put --format debezium, from recorded streams to the rows that their sources had. */
#include "base/mem.h"
#include "tests/support/debezium_stream.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(debezium_put, .init = scene_enter, .fini = scene_leave);

/* The group and its one queue are named after `name`. Returns the target. */
static const char *create_group(const char *name)
{
    const char *target = scene_format("sqlite:%s.db", name);
    scene_sql(target, scene_read(scene_data(scene_format("debezium/%s.sql", name))));
    LOCKSTEP_OK("group", "create", name, "--target", target);
    LOCKSTEP_OK("queue", "add", scene_format("%s-q", name), "--group", name, "--tables", "*");
    return target;
}

static void apply(const char *name)
{
    LOCKSTEP_OK("apply", scene_format("%s-q", name), "--once");
}

/* The columns are integers or text, and the first is the key. */
static void assert_rows(const char *name, const char *target)
{
    json_t *tables =
        json_load_file(scene_data(scene_format("debezium/%s.rows.json", name)), 0, NULL);
    const char *table;
    json_t *rows;
    cr_assert_gt(json_object_size(tables), 0);
    json_object_foreach(tables, table, rows)
    {
        struct buf text = {0};
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const char *column;
            json_t *value;
            const char *separator = i > 0 ? "\n" : "";
            json_object_foreach(json_array_get(rows, i), column, value)
            {
                buf_add_format(&text, "%s%s", separator,
                               json_is_integer(value)
                                   ? scene_format("%lld", json_integer_value(value))
                               : json_is_null(value) ? "NULL"
                                                     : json_string_value(value));
                separator = "|";
            }
        }
        ASSERT_TEXT(scene_query(target, scene_format("SELECT * FROM %s ORDER BY 1", table)),
                    buf_text(&text));
        buf_free(&text);
    }
    json_decref(tables);
}

Test(debezium_put, recorded_streams_reach_the_source_rows_and_a_second_put_changes_nothing)
{
    static const char *const names[] = {"pg-bank",    "pg-bank-restarts",
                                        "mysql-bank", "mysql-bank-nogtid",
                                        "pg-resume",  "pg-snapshot-twice"};
    scene_seed(1);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *target = create_group(names[i]);
        struct recording recording = recording_read(names[i]);
        for (int again = 0; again < 2; again++) {
            recording_interleave(&recording);
            scene_write("in.jsonl", recording_text(&recording, 0));
            ASSERT_CONTAINS(LOCKSTEP_OK("put", names[i], "--format", "debezium", "in.jsonl").out,
                            again ? "enqueued 0 " : "skipped 0 ");
        }
        apply(names[i]);
        assert_rows(names[i], target);
    }
}

Test(debezium_put, a_lost_half_of_a_key_change_stops_it_before_that_transaction)
{
    const char *target = create_group("pg-split");
    struct recording recording = recording_read("pg-split");
    scene_write("in.jsonl", recording_text(&recording, 0));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "pg-split", "in.jsonl").err, "--format debezium");
    LOCKSTEP_EXITS(2, "put", "pg-split", "--format", "debezium", "in.jsonl");
    apply("pg-split");
    ASSERT_TEXT(scene_query(target, "SELECT id, v FROM items ORDER BY 1"),
                "2|0\n3|1\n4|NULL\n5|NULL\n6|NULL\n11|0");
}

Test(debezium_put, status_names_the_topic_that_holds_the_group_until_its_records_come)
{
    const char *name = "mysql-bank";
    const char *target = create_group(name);
    const struct recording whole = recording_read(name);
    struct recording lagging = whole;
    recording_cut(&lagging,
                  recording_find(&whole, "\"bank.bank.branches\",\"partition\":0,\"offset\":3,"));
    scene_write("in.jsonl", recording_text(&lagging, 0));
    const char *lack = "topic bank.bank.branches has 3 of the snapshot's 8 rows";
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", name, "--format", "debezium", "in.jsonl").err, lack);
    struct outcome status = LOCKSTEP_OK("status");
    ASSERT_CONTAINS(status.out, lack);
    ASSERT_CONTAINS(status.out, "NOT recoverable");
    LOCKSTEP_EXITS(3, "failover", name);

    lagging = whole;
    recording_cut(&lagging,
                  recording_find(&whole, "\"bank.bank.branches\",\"partition\":0,\"offset\":40,"));
    struct process *put = LOCKSTEP_START("put", name, "--format", "debezium");
    process_send(put, recording_text(&lagging, 0));
    AWAIT(strstr(LOCKSTEP_OK("status", "--json").out, "missing from topic bank.bank.branches"));
    ASSERT_CONTAINS(LOCKSTEP_OK("status").out, "recoverable: yes");
    process_send(put, recording_text(&whole, 0));
    cr_assert_eq(process_wait(put).code, 0);
    ASSERT_CONTAINS(LOCKSTEP_OK("status", "--json").out, "\"input_error\": null");
    apply(name);
    assert_rows(name, target);
}

/* With a byte order mark, Windows' line ends, empty lines, and no end to the last. */
Test(debezium_put, reads_a_file_as_it_may_have_been_saved)
{
    const char *name = "pg-resume";
    const char *target = create_group(name);
    struct recording recording = recording_read(name);
    for (size_t i = 0; i < recording.count; i++) {
        recording_edit(&recording, i, "\n", i + 1 < recording.count ? " \r\n\r\n" : "");
        recording_edit(&recording, i, "\"partition\":", " \"partition\" : ");
    }
    const char *text = scene_format("\xef\xbb\xbf%s", recording_text(&recording, 0));
    scene_write("cut.jsonl", scene_format("%.*s", (int)strlen(text) - 20, text));
    struct outcome cut = LOCKSTEP_EXITS(2, "put", name, "--format", "debezium", "cut.jsonl");
    ASSERT_CONTAINS(cut.err, "not one whole JSON object");
    ASSERT_CONTAINS(cut.out, "enqueued 7 ");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", name, "--format", "debezium",
                                   scene_data("debezium/pg-resume.jsonl.gz"))
                        .err,
                    "gzip -dc");
    scene_write("in.jsonl", text);
    LOCKSTEP_OK("put", name, "--format", "debezium", "in.jsonl");
    apply(name);
    assert_rows(name, target);
}

static struct outcome put_text(int code, const char *name, const char *text)
{
    scene_write("in.jsonl", text);
    return LOCKSTEP_EXITS(code, "put", name, "--format", "debezium", "in.jsonl");
}

Test(debezium_put, a_truncate_that_comes_after_later_transactions_marks_the_group)
{
    const char *name = "mysql-bank-nogtid";
    create_group(name);
    struct recording recording = recording_read(name);
    put_text(0, name, recording_text(&recording, 0));
    recording_add_lone_truncate(&recording, 0, 15870);
    ASSERT_CONTAINS(put_text(2, name, recording_text(&recording, 0)).err, "a TRUNCATE");
    ASSERT_CONTAINS(LOCKSTEP_OK("status").out, "later transactions were enqueued without it");
    LOCKSTEP_EXITS(3, "failover", name);
}

/* With each part of `pairs` replaced by the next, in all that follows the snapshot. */
static const char *renamed(const char *name, const char *const *pairs)
{
    struct recording recording = recording_read(name);
    for (; *pairs != NULL; pairs += 2) {
        for (size_t i = recording_find(&recording, "BEGIN"); i < recording.count; i++) {
            while (strstr(recording.lines[i].text, pairs[0]) != NULL) {
                recording_edit(&recording, i, pairs[0], pairs[1]);
            }
        }
    }
    return recording_text(&recording, 0);
}

#define Q(text) "\\\"" text "\\\""
#define RENAME_COLUMN Q("owner"), Q("holder")
#define RENAME_TABLE "accounts\\\"", "ledgers\\\""

Test(debezium_put, an_ignored_column_does_not_escape_under_a_new_name)
{
    static const struct {
        const char *renames[7];
        const char *refusal;
        const char *way_on;
    } cases[] = {
        {{RENAME_COLUMN}, "column holder of table accounts", "accounts.owner?,accounts.holder?"},
        {{Q("owner") ":\\\"owner", Q("old") ":" Q("secret") "," Q("owner") ":\\\"Owner"},
         "column old of table accounts",
         "accounts.owner,accounts.old?"},
        {{Q("owner"), Q("x"), Q("branch"), Q("owner"), Q("x"), Q("branch")},
         "column branch of table accounts",
         "accounts.owner,accounts.branch"},
        {{RENAME_TABLE}, "column owner of table ledgers", "accounts.owner"},
        {{RENAME_TABLE, RENAME_COLUMN}, "table ledgers is new", "accounts.owner,ledgers.holder?"},
    };
    const char *name = "pg-bank-restarts";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *folder = scene_path(scene_format("%zu", i));
        cr_assert(mkdir(folder, 0700) == 0 && chdir(folder) == 0);
        create_group(name);
        LOCKSTEP_OK("modify", name, "ignore_columns=accounts.owner");
        const char *text = renamed(name, cases[i].renames);
        for (int again = 0; again < 2; again++) {
            ASSERT_CONTAINS(put_text(2, name, text).err, cases[i].refusal);
        }
        LOCKSTEP_OK("modify", name, scene_format("ignore_columns=%s", cases[i].way_on));
        put_text(0, name, text);
    }
}

Test(debezium_put, a_listed_table_must_be_in_the_first_load)
{
    scene_sql("empty.db", "VACUUM");
    LOCKSTEP_OK("group", "create", "g", "--target", "empty.db", "ignore_columns=clients.owner");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    const char *text = renamed("pg-bank", ARGV(NULL));
    struct outcome refusal = put_text(2, "g", text);
    ASSERT_CONTAINS(refusal.err, "no row for clients.");
    ASSERT_CONTAINS(refusal.out, "enqueued 0 ");
    LOCKSTEP_OK("modify", "g", "ignore_columns=clients.owner?,accounts.owner");
    put_text(0, "g", text);
}

Test(debezium_put, the_first_load_has_a_listed_column_with_a_dot)
{
    struct recording recording = recording_read("pg-bank");
    recording.count = recording_find(&recording, "BEGIN");
    for (size_t i = 0; i < recording.count; i++) {
        while (strstr(recording.lines[i].text, Q("owner")) != NULL) {
            recording_edit(&recording, i, Q("owner"), Q("own.er"));
        }
    }
    scene_sql("empty.db", "VACUUM");
    LOCKSTEP_OK("group", "create", "g", "--target", "empty.db", "ignore_columns=accounts.own.er");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    put_text(0, "g", recording_text(&recording, 0));
    const char *queued = LOCKSTEP_OK("browse", "q").out;
    ASSERT_CONTAINS(queued, "accounts");
    cr_assert_null(strstr(queued, "own.er"));
}

Test(debezium_put, a_later_list_stops_at_no_table_that_the_stream_or_the_target_has_shown)
{
    struct recording recording = recording_read("pg-bank");
    recording.count = recording_find(&recording, "BEGIN");
    scene_sql("t.db", "CREATE TABLE gifts (id, payer, payee, amount)");
    LOCKSTEP_OK("group", "create", "g", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    put_text(0, "g", recording_text(&recording, 0));
    LOCKSTEP_OK("modify", "g", "ignore_columns=accounts.owner?");
    put_text(0, "g", renamed("pg-bank", ARGV("transfers\\\"", "gifts\\\"")));
}

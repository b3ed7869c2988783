/* The assembler over recorded streams. What it gives for each in the order recorded is held against
 * the source's rows in e2e/debezium_put_test.c; here, everything else is held against that. */
#include "base/mem.h"
#include "input/kcat_read.h"
#include "message/json_write.h"
#include "tests/support/debezium_stream.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

TestSuite(debezium_read, .init = scene_enter, .fini = scene_leave);

#define TINY_MEMORY 8192
#define Q(text) "\\\"" text "\\\""

static const char *const streams[] = {
    "pg-bank",   "pg-bank-restarts",  "mysql-bank", "mysql-bank-nogtid",
    "pg-resume", "pg-snapshot-twice", "pg-awkward", "pg-split",
};

static long rounds(void)
{
    return scene_setting("TEST_STREAM_ROUNDS", 12);
}

/* An assembler, and each change and commit that it has given, a line each. */
struct run {
    struct table_set *tables;
    struct debezium_assembler *assembler;
    struct kcat_reader *reader;
    struct buf text;
    size_t committed;
    struct error err;
};

static bool see_change(void *context, const struct change *change, struct error *err)
{
    struct run *run = context;
    (void)err;
    json_write_change(&run->text, change);
    buf_add_char(&run->text, '\n');
    return true;
}

static bool see_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct run *run = context;
    (void)err;
    (void)time_us;
    buf_add_format(&run->text, "@%" PRI_LSN "\n", lsn);
    run->committed = run->text.size;
    return true;
}

static void start(struct run *run, struct debezium_options options)
{
    *run = (struct run){.tables = table_set_new()};
    const struct change_sink sink = {run, see_change, see_commit};
    run->assembler = debezium_assembler_new(&options, run->tables, &sink, &run->err);
    ASSERT_OK(run->assembler, run->err);
    run->reader = kcat_reader_new(run->assembler);
}

static bool feed(struct run *run, const struct recording *recording, size_t from, size_t to)
{
    bool ok = true;
    for (size_t i = from; ok && i < to; i++) {
        const char *text = recording->lines[i].text;
        ok = kcat_reader_feed(run->reader, text, strlen(text), &run->err);
    }
    return ok;
}

static bool catch_up(struct run *run)
{
    debezium_assembler_mark(run->assembler);
    return debezium_assembler_caught_up(run->assembler, &run->err);
}

static const char *end(struct run *run)
{
    const char *text = scene_format("%.*s", (int)run->committed, buf_text(&run->text));
    kcat_reader_free(run->reader);
    debezium_assembler_free(run->assembler);
    table_set_free(run->tables);
    buf_free(&run->text);
    return text;
}

struct result {
    const char *text;
    const char *refusal; /* With its hint; empty if there is none. */
};

static struct result assemble(const struct recording *recording, struct debezium_options options)
{
    struct run run;
    start(&run, options);
    bool ok =
        feed(&run, recording, 0, recording->count) && kcat_reader_finish(run.reader, &run.err);
    cr_assert(ok || run.err.kind == ERROR_INPUT, "%s", run.err.message);
    const char *refusal = ok ? "" : scene_format("%s; %s", run.err.message, run.err.hint);
    return (struct result){end(&run), refusal};
}

static struct result put(const struct recording *recording)
{
    return assemble(recording, (struct debezium_options){.awaits_idle = true});
}

static bool is_prefix(const char *text, const char *of)
{
    return strncmp(text, of, strlen(text)) == 0;
}

/* What follows the first `count` commits; *lsn is the last of those. */
static const char *after_commits(const char *text, int count, lsn_t *lsn)
{
    for (int i = 0; i < count; i++) {
        text = strstr(text, "\n@") + 2;
        *lsn = strtoll(text, NULL, 10);
    }
    return strchr(text, '\n') + 1;
}

static size_t snapshot_end(const struct recording *recording)
{
    return recording_find(recording, Q("BEGIN"));
}

Test(debezium_read, any_interleaving_gives_the_same_transactions)
{
    scene_seed(1);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        struct recording recording = recording_read(streams[i]);
        struct result right = put(&recording);
        lsn_t load_lsn = LSN_NONE;
        const char *streamed = after_commits(right.text, 1, &load_lsn);
        for (long round = 0; round < rounds(); round++) {
            recording_interleave(&recording);
            /* After the load, nothing waits for the end of the input unless it must. */
            const struct debezium_options options = {
                .after_lsn = round % 2 ? load_lsn : LSN_NONE,
                .memory_limit = round % 3 ? TINY_MEMORY : 0,
            };
            struct result result = assemble(&recording, options);
            ASSERT_TEXT(result.refusal, right.refusal);
            ASSERT_TEXT(result.text, round % 2 ? streamed : right.text);
        }
    }
}

Test(debezium_read, a_removed_record_stops_it_at_a_state_of_the_source)
{
    scene_seed(2);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        const struct recording whole = recording_read(streams[i]);
        struct result right = put(&whole);
        for (long round = 0; round < rounds(); round++) {
            struct recording recording = whole;
            size_t removed = scene_random(recording.count);
            recording_remove(&recording, removed);
            recording_interleave(&recording);
            struct result result = put(&recording);
            cr_assert(is_prefix(result.text, right.text), "%s, line %zu", streams[i], removed + 1);
            cr_assert(strlen(result.text) == strlen(right.text) ||
                          strstr(result.refusal, "topic") || strstr(result.refusal, "last row"),
                      "%s, line %zu: %s", streams[i], removed + 1, result.refusal);
        }
    }
}

/* Only notifications, which mysql-bank has, show every cut within a snapshot. */
Test(debezium_read, cut_tails_stop_it_at_a_state_of_the_source)
{
    scene_seed(3);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        const struct recording whole = recording_read(streams[i]);
        struct result right = put(&whole);
        size_t first = strcmp(streams[i], "mysql-bank") == 0 ? 16 : snapshot_end(&whole);
        for (long round = 0; round < 2 * rounds(); round++) {
            struct recording recording = whole;
            size_t at = first + scene_random(whole.count - first);
            const char *cuts = "";
            for (uint64_t left = 1 + scene_random(4); left > 0 && at < recording.count; left--) {
                cuts = scene_format("%s %zu", cuts, at + 1);
                recording_cut(&recording, at);
                /* A count that a restart lowered is all that tells of the cut at pg-split's line 8.
                 */
                at += strcmp(streams[i], "pg-split") == 0 ? whole.count : scene_random(6);
            }
            recording_interleave(&recording);
            cr_assert(is_prefix(put(&recording).text, right.text), "%s cut at%s", streams[i], cuts);
        }
    }
}

/* Transaction 729 has three events and a count of two. */
Test(debezium_read, a_count_that_a_split_key_change_lowered_hides_no_loss)
{
    const struct recording whole = recording_read("pg-split");
    size_t third = recording_find(&whole, "729:26498736");
    for (int cuts = 0; cuts < 2; cuts++) {
        struct recording recording = whole;
        (cuts ? recording_cut : recording_remove)(&recording, third);
        struct result result = put(&recording);
        cr_assert_null(strstr(result.text, "@26498864\n"));
        ASSERT_CONTAINS(result.refusal, "topic split.public.items");
    }
}

/* Transaction 743 was begun twice. Its first three events agree with its END in every count. */
Test(debezium_read, an_earlier_run_that_matches_the_count_is_not_taken_for_the_whole)
{
    struct recording recording = recording_read("pg-bank-restarts");
    recording.count = recording_find(&recording, "743:26539896") + 1;
    ASSERT_CONTAINS(put(&recording).text, "@26539896\n");
    for (int i = 0; i < 3; i++) {
        recording_remove(&recording, recording.count - 2);
    }
    struct result result = put(&recording);
    cr_assert_null(strstr(result.text, "@26539896\n"));
    ASSERT_CONTAINS(result.refusal, "its count cannot be trusted");
}

static void resume_at(const struct recording *recording, size_t loaded, size_t killed,
                      const char *right)
{
    struct run first;
    struct run second;
    start(&first, (struct debezium_options){.memory_limit = TINY_MEMORY});
    ASSERT_OK(feed(&first, recording, 0, loaded) && kcat_reader_finish(first.reader, &first.err) &&
                  feed(&first, recording, loaded, killed) && catch_up(&first),
              first.err);
    struct debezium_position position = debezium_assembler_position(first.assembler);
    start(&second, (struct debezium_options){.resume = &position});
    const char *before = end(&first);
    struct recording again = *recording;
    recording_interleave(&again);
    ASSERT_OK(feed(&second, &again, 0, again.count) && catch_up(&second), second.err);
    cr_assert_null(debezium_assembler_waits_for(second.assembler), "%s",
                   debezium_assembler_waits_for(second.assembler));
    ASSERT_TEXT(scene_format("%s%s", before, end(&second)), right);
}

Test(debezium_read, a_position_resumes_with_nothing_lost_or_doubled)
{
    scene_seed(4);
    for (size_t i = 0; i + 1 < COUNT_OF(streams); i++) {
        const struct recording recording = recording_read(streams[i]);
        const char *right = put(&recording).text;
        size_t loaded = snapshot_end(&recording);
        for (long round = 0; round < rounds(); round++) {
            resume_at(&recording, loaded, loaded + scene_random(recording.count - loaded + 1),
                      right);
        }
    }
}

Test(debezium_read, notifications_end_a_snapshot_and_a_lagging_topic_is_named)
{
    struct recording recording = recording_read("mysql-bank");
    size_t last_row = recording_find(&recording, Q("last"));
    struct run run;
    start(&run, (struct debezium_options){.memory_limit = TINY_MEMORY});
    struct recording lagging = recording;
    recording_cut(&lagging, last_row);
    ASSERT_OK(feed(&run, &lagging, 0, lagging.count) && catch_up(&run), run.err);
    cr_assert_eq(run.committed, 0);
    ASSERT_CONTAINS(debezium_assembler_waits_for(run.assembler),
                    "topic bank.bank.transfers has 0 of the snapshot's 1 rows");

    ASSERT_OK(feed(&run, &recording, last_row, last_row + 1) && catch_up(&run), run.err);
    cr_assert_gt(run.committed, 0);
    ASSERT_CONTAINS(debezium_assembler_waits_for(run.assembler),
                    "a record is missing from topic bank.bank.transfers");
    cr_assert(debezium_assembler_wants(run.assembler, "bank.bank.transfers", 0));
    cr_assert_not(debezium_assembler_wants(run.assembler, "bank.bank.branches", 0));
    cr_assert_not(debezium_assembler_wants(run.assembler, "bank.transaction", 0));

    ASSERT_OK(feed(&run, &recording, 0, recording.count) && catch_up(&run), run.err);
    ASSERT_TEXT(end(&run), put(&recording).text);
}

Test(debezium_read, a_later_input_must_show_that_it_follows_on)
{
    for (size_t i = 0; i < 4; i++) {
        struct recording recording = recording_read(streams[i]);
        const char *right = put(&recording).text;
        struct debezium_options options = {.awaits_idle = true};
        const char *rest = after_commits(right, 5, &options.after_lsn);
        for (size_t removed = snapshot_end(&recording) + 10; removed > 0; removed--) {
            recording_remove(&recording, 0);
        }
        ASSERT_TEXT(assemble(&recording, options).text, rest);
        for (int removed = 0; removed < 25 || !strstr(recording.lines[0].text, "BEGIN");
             removed++) {
            recording_remove(&recording, 0);
        }
        struct result result = assemble(&recording, options);
        ASSERT_TEXT(result.text, "");
        ASSERT_CONTAINS(result.refusal, "may leave out transactions");
    }
}

/* The two rows are alike and share their LSN, as after COPY, and a restart repeats both. */
Test(debezium_read, twin_rows_are_told_from_repeats)
{
    struct recording recording = recording_read("pg-resume");
    const char *row = recording.lines[3].text;
    const char *end_line = recording.lines[8].text;
    recording.count = 8;
    for (size_t i = 0; i < 4; i++) {
        recording.lines[3 + i].text = row;
        recording_edit(&recording, 3 + i, "\"{" Q("id") ":1}\"", "null");
        recording_edit(&recording, 3 + i, "\"offset\":1", scene_format("\"offset\":%zu", i + 1));
        recording_edit(&recording, 3 + i, Q("total_order") ":1",
                       scene_format(Q("total_order") ":%zu", i % 2 + 1));
        recording_edit(&recording, 3 + i, "\\\"01a", i < 2 ? "\\\"01a" : "\\\"01b");
    }
    recording.lines[7].text = end_line;
    recording_edit(&recording, 7, ":5,", ":2,");
    recording_edit(&recording, 7, ":2}", ":0}");
    recording_edit(&recording, 7, ":3}", ":2}");
    lsn_t lsn;
    const char *insert =
        "{\"op\":\"insert\",\"table\":\"a\",\"undecoded\":true,\"row\":{\"id\":1}}\n";
    ASSERT_TEXT(after_commits(put(&recording).text, 1, &lsn),
                scene_format("%s%s@26508008\n", insert, insert));
}

static void assert_edit_refused(const char *name, const char *line, const char *part,
                                const char *with, const char *fix)
{
    struct recording recording = recording_read(name);
    const char *right = put(&recording).text;
    recording_edit(&recording, recording_find(&recording, line), part, with);
    struct result result = put(&recording);
    ASSERT_CONTAINS(result.refusal, fix);
    cr_assert(is_prefix(result.text, right) && strlen(result.text) < strlen(right), "%s", fix);
}

Test(debezium_read, refuses_with_the_setting_that_fixes_it)
{
    static const char *const refused[][2] = {
        {"pg-connect", "with one partition"},
        {"pg-flattened", "ExtractNewRecordState"},
        {"pg-incremental-message", "execute-snapshot"},
        {"pg-exactly-once", "Exactly-once"},
        {"pg-split", "topic split.public.items has only half of a change of key"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        struct recording recording = recording_read(refused[i][0]);
        ASSERT_CONTAINS(put(&recording).refusal, refused[i][1]);
    }
    const char *event = Q("total_order");
    assert_edit_refused("pg-resume", event, Q("transaction"), Q("t"),
                        "provide.transaction.metadata=true");
    assert_edit_refused("pg-resume", event, "\"payload\":\"", "\"payload\":\"\\u0000",
                        "value.converter=");
    assert_edit_refused("pg-resume", event, "\"key\":\"", "\"key\":\"\\u0000", "key.converter=");
    assert_edit_refused("pg-resume", event, ":" Q("postgresql"), ":" Q("oracle"),
                        "PostgreSQL and MySQL");
    assert_edit_refused("pg-resume", "731:26508136", Q("op") ":" Q("c"), Q("op") ":" Q("x"),
                        "unknown op");

    struct recording recording = recording_read("pg-resume");
    recording_edit(&recording, recording.count - 1, "736:26512160" Q(","), "736:26500000" Q(","));
    recording_edit(&recording, recording.count - 1, Q("ts_ms") ":1", Q("ts_ms") ":2");
    ASSERT_CONTAINS(put(&recording).refusal, "the position in the source's log goes back");
}

Test(debezium_read, stops_before_a_truncate_in_no_transaction_and_before_a_second_snapshot)
{
    struct recording recording = recording_read("mysql-bank-nogtid");
    const char *right = put(&recording).text;
    recording_add_lone_truncate(&recording, 0, 4); /* The snapshot includes this one. */
    ASSERT_TEXT(put(&recording).text, right);
    recording_add_lone_truncate(&recording, 1, 15870);
    struct result result = put(&recording);
    ASSERT_CONTAINS(result.refusal, "empty tables with DELETE");
    lsn_t lsn = LSN_NONE;
    cr_assert_eq(strlen(result.text), (size_t)(after_commits(right, 16, &lsn) - right));

    recording = recording_read("pg-snapshot-twice");
    result = assemble(&recording, (struct debezium_options){.after_lsn = 26498928});
    ASSERT_CONTAINS(result.refusal, "a new snapshot, which says nothing of the rows deleted");
    ASSERT_TEXT(result.text, "");
}

Test(debezium_read, a_position_never_passes_a_record_that_ends_the_stream)
{
    struct recording recording = recording_read("mysql-bank-nogtid");
    struct run run;
    start(&run, (struct debezium_options){0});
    cr_assert(feed(&run, &recording, 0, recording.count));
    ASSERT_OK(debezium_assembler_finish(run.assembler, &run.err), run.err);
    recording_add_lone_truncate(&recording, 7, 15870);
    cr_assert(feed(&run, &recording, recording.count - 1, recording.count));
    const struct debezium_position position = debezium_assembler_position(run.assembler);
    cr_assert_eq(position.offsets[position.offset_count - 1].offset, 7);
    lsn_t lsn = LSN_MAX;
    ASSERT_CONTAINS(debezium_assembler_refused(run.assembler, &lsn), "TRUNCATE");
    cr_assert_lt(lsn, position.lsn);
    end(&run);
}

Test(debezium_read, refuses_a_first_load_from_topics_that_show_that_it_is_missing)
{
    static const char *const refusals[] = {"starts at offset", "hold no snapshot"};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct recording recording = recording_read("mysql-bank");
        for (size_t line = recording.count; line-- > 0;) {
            const char *text = recording.lines[line].text;
            bool is_notification = strstr(text, "bank.notifications") != NULL;
            if (i == 0 ? is_notification || strstr(text, Q("op") ":" Q("r")) != NULL
                       : strstr(text, "SKIPPED") == NULL) {
                recording_remove(&recording, line);
            }
        }
        struct result result = put(&recording);
        ASSERT_CONTAINS(result.refusal, refusals[i]);
        ASSERT_TEXT(result.text, "");
    }
}

/* A snapshot of the schema alone starts and completes too. */
Test(debezium_read, only_notifications_that_count_the_rows_tell_of_an_empty_source)
{
    static const char *const notifications[] = {"", "STARTED COMPLETED",
                                                "STARTED TABLE_SCAN_COMPLETED COMPLETED"};
    for (size_t i = 0; i < COUNT_OF(notifications); i++) {
        struct recording recording = recording_read("pg-resume");
        recording_remove(&recording, 0);
        recording_remove(&recording, 0);
        recording_renumber(&recording);
        const char *type = notifications[i];
        for (int offset = 0, size; (size = (int)strcspn(type, " ")) > 0; offset++) {
            recording.lines[recording.count++].text = scene_format(
                "{\"topic\":\"resume.notifications\",\"partition\":0,\"offset\":%d,\"payload\":{"
                "\"aggregate_type\":\"Initial Snapshot\",\"timestamp\":1,\"type\":\"%.*s\","
                "\"additional_data\":{\"scanned_collection\":\"public.a\","
                "\"data_collections\":\"public.a\",\"total_rows_scanned\":\"0\"}}}\n",
                offset, size, type);
            type += size + (type[size] == ' ');
        }
        struct result result = put(&recording);
        bool is_counted = i + 1 == COUNT_OF(notifications);
        cr_assert_eq(strstr(result.refusal, "hold no snapshot") == NULL, is_counted, "case %zu", i);
        cr_assert_eq(result.text[0] != '\0', is_counted, "%s", result.refusal);
    }
}

Test(debezium_read, a_new_run_of_mysqls_connector_waits_until_a_new_snapshot_would_show)
{
    const struct recording recording = recording_read("mysql-bank-nogtid");
    size_t loaded = snapshot_end(&recording);
    struct run run;
    start(&run, (struct debezium_options){0});
    ASSERT_OK(feed(&run, &recording, 0, loaded) && kcat_reader_finish(run.reader, &run.err),
              run.err);
    size_t committed = run.committed;
    ASSERT_OK(feed(&run, &recording, loaded, loaded + 14), run.err);
    cr_assert_eq(run.committed, committed);
    cr_assert(debezium_assembler_needs_watermarks(run.assembler));
    ASSERT_OK(catch_up(&run), run.err);
    cr_assert_gt(run.committed, committed);
    committed = run.committed;
    ASSERT_OK(feed(&run, &recording, loaded + 14, loaded + 21), run.err);
    cr_assert_gt(run.committed, committed);
    end(&run);
}

Test(debezium_read, counts_logical_messages_and_drops_them)
{
    struct recording recording = recording_read("pg-incremental-message");
    recording_cut(&recording, recording_find(&recording, Q("snapshot") ":" Q("incremental")));
    struct result result = put(&recording);
    ASSERT_TEXT(result.refusal, "");
    ASSERT_CONTAINS(result.text, "@22264000\n@22264104\n");
    ASSERT_CONTAINS(result.text, "@22266152\n");
}

/* `put --to`: leases, and what a break leaves behind. */
#include "base/lock.h"
#include "tests/support/bank.h"
#include "tests/support/cable.h"
#include "tests/support/report.h"
#include "tests/support/scene.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const struct bank_stream *stream;
static struct serving serving;
static struct cable *cable;

static void arrange(void)
{
    stream = bank_enter(6, 300, ARGV("lock_timeout_ms=60000"));
    serving = serving_start_channels();
    cable = cable_new(serving.url);
}

static void clear_away(void)
{
    cable_free(cable);
    scene_leave();
}

TestSuite(channel_put, .init = arrange, .fini = clear_away);

static lsn_t received(const char *queue)
{
    return scene_query_int(scene_format("lockstep.db.queues/%s.db", queue),
                           "SELECT coalesce(max(through_lsn), 0) FROM frames");
}

static void feed(struct process *put, size_t first, size_t last)
{
    process_send(put, bank_lines(stream, first, last));
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        AWAIT(received(bank_queues[i]) == bank_lsn(last));
    }
}

static struct process *start_put(size_t first, size_t last)
{
    struct process *put = LOCKSTEP_START("put", "bank", SERVING_TO(cable_url(cable)));
    feed(put, first, last);
    return put;
}

static void assert_ends_at(size_t last)
{
    cr_assert_eq(process_kill(serving.process, SIGTERM).code, 0);
    bank_apply_all();
    bank_assert_at(stream, bank_lsn(last));
}

static long counter(const char *name)
{
    return strtol(serving_channel("history", name), NULL, 10);
}

Test(channel_put, a_file_arrives_compressed_and_can_be_put_again)
{
    ASSERT_FIELD(LOCKSTEP_OK("queue", "show", "history", "--json").out, "channel", "null");
    scene_write("in.jsonl", bank_lines(stream, 1, 300));
    ASSERT_CONTAINS(LOCKSTEP_OK("put", "bank", "in.jsonl", SERVING_TO(serving.url)).out,
                    "enqueued 300 transactions, skipped 0");
    ASSERT_CONTAINS(LOCKSTEP_OK("put", "history", "in.jsonl", SERVING_TO(serving.url)).out,
                    "enqueued 0 transactions, skipped 300");

    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "history").out,
                    "channel\n  state              closed\n  peer               127.0.0.1\n");
    cr_assert_eq(counter("connections"), 2);
    cr_assert_eq(counter("frames"),
                 scene_query_int("lockstep.db.queues/history.db", "SELECT count(*) FROM frames"));
    cr_assert(counter("wire_bytes") > 0 && counter("wire_bytes") < counter("bytes"));
    cr_assert(counter("largest_message") > 0 && counter("largest_message") <= counter("bytes"));
    const char *metrics =
        serving_get(serving, "metrics", ARGV("--oauth2-bearer", SERVING_TOKEN)).body;
    ASSERT_CONTAINS(metrics,
                    "channel_state{group=\"bank\",queue=\"history\",state=\"closed\"} 1\n");
    ASSERT_CONTAINS(metrics,
                    scene_format("channel_bytes_total{group=\"bank\",queue=\"history\"} %ld\n",
                                 counter("bytes")));
    assert_ends_at(300);
}

Test(channel_put, a_live_producer_is_kept_and_a_frozen_one_is_replaced_and_fenced)
{
    struct process *first = start_put(1, 10);
    ASSERT_TEXT(serving_channel("history", "state"), "connected");
    scene_write("next.jsonl", bank_lines(stream, 11, 20));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(4, "put", "bank", "next.jsonl", SERVING_TO(serving.url)).err,
                    scene_format("held by process %d on", process_pid(first)));
    LOCKSTEP_EXITS(4, "put", "tellers", "next.jsonl");

    kill(process_pid(first), SIGSTOP);
    LOCKSTEP_OK("put", "bank", "next.jsonl", SERVING_TO(serving.url));
    process_send(first, bank_lines(stream, 11, 30));
    kill(process_pid(first), SIGCONT);
    process_expect(process_wait(first), 4, __FILE__, __LINE__);
    assert_ends_at(20);
}

Test(channel_put, lost_answers_and_a_killed_serve_lose_and_double_nothing)
{
    struct process *put = start_put(1, 10);
    cable_set(cable, CABLE_ONE_WAY);
    /* This batch goes unanswered, or the one before it if its answer was still on the way. */
    process_send(put, bank_lines(stream, 11, 11));
    AWAIT(counter("frames_repeated") > 0);

    process_kill(serving.process, SIGKILL);
    ASSERT_TEXT(serving_channel("history", "state"), "broken");
    process_send(put, bank_lines(stream, 12, 150));
    serving = serving_start_channels();
    cable_point(cable, serving.url);
    cable_set(cable, CABLE_WHOLE);
    feed(put, 151, 300);
    ASSERT_CONTAINS(process_expect(process_wait(put), 0, __FILE__, __LINE__).out,
                    "enqueued 300 transactions, skipped 0");
    assert_ends_at(300);
}

Test(channel_put, nothing_is_reported_as_enqueued_without_an_answer)
{
    struct process *put = start_put(1, 10);
    cable_set(cable, CABLE_CUT);
    process_send(put, bank_lines(stream, 11, 20));
    AWAIT(strstr(process_err(put), "queue history: channel to") != NULL);
    struct outcome outcome = process_kill(put, SIGTERM);
    cr_assert_eq(outcome.code, 1);
    ASSERT_TEXT(outcome.out, "");
    assert_ends_at(10);
}

Test(channel_put, a_queue_that_is_behind_catches_up_for_a_move)
{
    bank_put(stream, "accounts", 1, 20);
    bank_put(stream, "tellers", 1, 20);
    struct process *put = LOCKSTEP_START("put", "history", SERVING_TO(cable_url(cable)));
    process_send(put, bank_lines(stream, 1, 10));
    AWAIT(received("history") == bank_lsn(10));
    struct process *move = LOCKSTEP_START("modify", "history", "tables+=branches");
    AWAIT(scene_query_int("lockstep.db",
                          "SELECT count(*) FROM mcgsync, mcgparms"
                          " WHERE hold_lsn > 0 AND producer_generation = generation"));
    process_send(put, bank_lines(stream, 11, 30));
    process_expect(process_wait(move), 0, __FILE__, __LINE__);
    process_expect(process_wait(put), 0, __FILE__, __LINE__);
    bank_put(stream, "bank", 1, 30);
    bank_apply_all();
    bank_assert_at(stream, bank_lsn(30));
}

Test(channel_put, routes_are_followed_and_frames_of_older_routes_are_refused)
{
    struct process *appliers[BANK_QUEUE_COUNT];
    bank_start_appliers(appliers);
    struct process *put = LOCKSTEP_START("put", "bank", SERVING_TO(cable_url(cable)));
    process_send(put, bank_lines(stream, 1, 10));
    LOCKSTEP_OK("wait", "bank", "--lsn", "100");
    LOCKSTEP_OK("modify", "history", "tables+=branches");
    LOCKSTEP_OK("modify", "history", "pause");
    feed(put, 11, 20);
    ASSERT_CONTAINS(LOCKSTEP_OK("browse", "history").out, "\"branches\"");
    LOCKSTEP_OK("modify", "history", "resume");

    process_kill(serving.process, SIGKILL);
    process_send(put, bank_lines(stream, 21, 30));
    AWAIT(strstr(process_err(put), "queue history: channel to") != NULL);
    LOCKSTEP_OK("modify", "accounts", "tables+=branches");
    serving = serving_start_channels();
    cable_point(cable, serving.url);
    ASSERT_CONTAINS(process_expect(process_wait(put), 1, __FILE__, __LINE__).err,
                    "changed while the channel was disconnected");
    bank_assert_at(stream, bank_lsn(20));

    scene_write("in.jsonl", bank_lines(stream, 1, 30));
    LOCKSTEP_OK("put", "bank", "in.jsonl", SERVING_TO(serving.url));
    LOCKSTEP_OK("wait", "bank");
    bank_assert_at(stream, bank_lsn(30));
}

Test(channel_put, a_queue_that_hangs_does_not_hold_up_the_others)
{
    struct process *put = start_put(1, 10);
    struct error err;
    struct lock *lock = lock_open("lockstep.db.queues/history.db-lock", &err);
    ASSERT_OK(lock != NULL && lock_acquire(lock, 60000, &err), err);
    for (size_t last = 20; last <= 50; last += 10) {
        process_send(put, bank_lines(stream, last - 9, last));
        AWAIT(received("accounts") == bank_lsn(last) && received("tellers") == bank_lsn(last));
    }
    cr_assert_eq(received("history"), bank_lsn(10));
    lock_close(lock);
    process_expect(process_wait(put), 0, __FILE__, __LINE__);
    assert_ends_at(50);
}

Test(channel_put, a_transaction_larger_than_any_body_spans_a_break)
{
    enum {
        ROWS = 20,
        VALUE_SIZE = 1000000
    };
    scene_sql(BANK_TARGET, "CREATE TABLE scans (id INTEGER PRIMARY KEY, scan TEXT)");
    LOCKSTEP_OK("modify", "history", "tables+=scans");
    struct process *put = LOCKSTEP_START("put", "bank", SERVING_TO(cable_url(cable)));
    for (int id = 1; id <= ROWS; id++) {
        process_send(
            put, scene_format("{\"more\":true,\"changes\":[{\"op\":\"insert\",\"table\":\"scans\","
                              "\"row\":{\"id\":%d,\"scan\":\"%*d\"}}]}\n",
                              id, VALUE_SIZE, id));
        if (id == ROWS / 2) {
            AWAIT(scene_query_int("lockstep.db.queues/history.db", "SELECT count(*) FROM frames") >
                  0);
            process_kill(serving.process, SIGKILL);
            serving = serving_start_channels();
            cable_point(cable, serving.url);
        }
    }
    process_send(put, "{\"lsn\":10}\n");
    process_expect(process_wait(put), 0, __FILE__, __LINE__);
    bank_apply_all();
    ASSERT_TEXT(
        scene_query(BANK_TARGET, "SELECT count(*), sum(length(scan)), sum(trim(scan)) FROM scans"),
        "20|20000000|210");
}

/* What is particular to a queue in a topic: records that land out of turn, size limits, finding a
 * frame, and losses. */
#include "base/mem.h"
#include "queue/cursor.h"
#include "tests/support/kafka_topic.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct error err;
static const char *topic;
static struct url url;
static struct queue *handles[4];
static size_t handle_count;

static void enter(void)
{
    scene_enter();
    scene_seed(6);
    topic = kafka_topic_name("store");
    ASSERT_OK(url_resolve(kafka_topic_url(topic), NULL, &url, &err), err);
}

static void close_all(void)
{
    while (handle_count > 0) {
        queue_free(handles[--handle_count]);
    }
}

static void leave(void)
{
    close_all();
    url_free(&url);
    scene_leave();
}

TestSuite(kafka_store, .init = enter, .fini = leave);

#define ASSERT_FAILS(call, expected) cr_assert(!(call) && err.kind == (expected), "%s", err.message)

static struct queue *open_handle(void)
{
    cr_assert_lt(handle_count, COUNT_OF(handles));
    ASSERT_OK(handles[handle_count] = queue_open(&url, "g", "q", 5000, &err), err);
    return handles[handle_count++];
}

static struct queue_info info_of(struct queue *queue)
{
    struct queue_info info;
    ASSERT_OK(queue_info(queue, &info, &err), err);
    return info;
}

struct writer {
    struct queue *queue;
    int64_t epoch;
    int64_t next;
    struct error err;
};

static struct writer claim(struct queue *queue)
{
    struct writer writer = {.queue = queue};
    struct queue_info info;
    ASSERT_OK(queue_claim_writer(queue, &writer.epoch, &info, &err), err);
    writer.next = info.next_sequence;
    return writer;
}

static struct writer start(void)
{
    ASSERT_OK(queue_create(&url, "g", "q", 0, &err), err);
    return claim(open_handle());
}

/* One append. A frame's bytes follow from its number and epoch, and it is complete through 10 N. */
static bool append(struct writer *writer, size_t count, size_t size)
{
    struct frame **frames = mem_zeroed(count, sizeof(struct frame *));
    char *body = mem_alloc(size + 1);
    for (size_t i = 0; i < count; i++) {
        int64_t sequence = writer->next + (int64_t)i;
        struct frame_header header = {FRAME_WHOLE, sequence, writer->epoch,
                                      .through_lsn = sequence * 10};
        for (size_t at = 0; at < size; at++) {
            body[at] = (char)(at / 7 + (size_t)sequence);
        }
        frames[i] = frame_new(&header, body, size);
    }
    bool ok = queue_append(writer->queue, frames, count, &writer->err);
    writer->next += ok ? (int64_t)count : 0;
    for (size_t i = 0; i < count; i++) {
        free(frames[i]);
    }
    free(frames);
    free(body);
    return ok;
}

static void fill(struct writer *writer, int appends, size_t count, size_t size)
{
    for (int i = 0; i < appends; i++) {
        ASSERT_OK(append(writer, count, size), writer->err);
    }
}

/* Returns its epoch. Reading has checked every byte against the frame's checksum. */
static int64_t expect_frame(struct queue *queue, int64_t sequence)
{
    struct frame *frame = NULL;
    ASSERT_OK(queue_read(queue, sequence, &frame, &err), err);
    cr_assert(frame != NULL && frame->header.through_lsn == sequence * 10, "frame %d",
              (int)sequence);
    int64_t epoch = frame->header.epoch;
    free(frame);
    return epoch;
}

static void *append_until_refused(void *context)
{
    while (append(context, 3, 100)) {
    }
    return NULL;
}

Test(kafka_store, a_close_or_a_claim_cuts_off_a_busy_producer_at_one_frame)
{
    struct writer writer = start();
    struct queue *other = open_handle();
    for (int round = 0; round < 6; round++) {
        pthread_t thread;
        int64_t begun = writer.next;
        cr_assert(pthread_create(&thread, NULL, append_until_refused, &writer) == 0);
        AWAIT(info_of(other).next_sequence > begun + 10);
        bool closes = round % 2 == 0;
        int64_t end = 0;
        if (closes) {
            ASSERT_OK(queue_set_closed(other, true, &err), err);
            end = info_of(other).next_sequence;
        } else {
            end = claim(other).next;
        }
        pthread_join(thread, NULL);
        cr_assert_eq(writer.err.kind, closes ? ERROR_FAILED : ERROR_FENCED, "%s",
                     writer.err.message);
        cr_assert(writer.next <= end && info_of(other).next_sequence == end);
        ASSERT_OK(queue_set_closed(other, false, &err), err);
        writer = claim(writer.queue);
        cr_assert_eq(writer.next, end);
    }
    struct queue *fresh = open_handle();
    struct queue_info info = info_of(fresh);
    struct cursor cursor = cursor_at_start(&info);
    while (cursor.sequence < writer.next) {
        struct frame *frame = NULL;
        ASSERT_OK(cursor_next(&cursor, fresh, &frame, &err) && frame != NULL, err);
        free(frame);
    }
}

Test(kafka_store, a_fenced_producers_frames_reach_the_topic_and_no_reader)
{
    struct writer old = start();
    fill(&old, 1, 2, 10);
    struct writer new = claim(open_handle());
    int64_t records = kafka_topic_high(topic);
    cr_assert(!append(&old, 2, 10) && old.err.kind == ERROR_FENCED);
    cr_assert_eq(kafka_topic_high(topic), records + 2);
    kafka_topic_write(topic, "a stray line from a console");
    fill(&new, 1, 1, 10);
    struct queue *reader = open_handle();
    cr_assert(expect_frame(reader, 3) == new.epoch &&info_of(reader).next_sequence == 4);
}

Test(kafka_store, frames_are_split_below_the_topics_limit)
{
    kafka_topic_create(topic, 1, ARGV("max.message.bytes=20000"));
    struct writer writer = start();
    fill(&writer, 1, 3, FRAME_MAX_SIZE - FRAME_HEADER_SIZE);
    fill(&writer, 1, 200, 300);
    cr_assert_gt(kafka_topic_high(topic), 200 + 3 * 25);
    struct queue *reader = open_handle();
    int64_t dropped = 0;
    ASSERT_OK(queue_claim_reader(reader, &err) && queue_drop(reader, 2, &dropped, &err), err);
    cr_assert_gt(kafka_topic_low(topic), 25);
    reader = open_handle();
    for (int64_t sequence = 203; sequence >= 3; sequence -= 50) {
        expect_frame(reader, sequence);
    }
}

/* As when `serve` dies in an append, and the next one is sent the same frames. */
Test(kafka_store, a_resumed_claim_finishes_half_a_frame)
{
    kafka_topic_create(topic, 1, ARGV("max.message.bytes=20000"));
    struct writer writer = start();
    fill(&writer, 1, 1, 100000);
    close_all();
    kafka_topic_truncate(topic, kafka_topic_high(topic) - 3);

    struct queue_info info;
    writer.queue = open_handle();
    ASSERT_OK(queue_resume_writer(writer.queue, writer.epoch, &info, &err), err);
    cr_assert_eq(info.next_sequence, 1);
    writer.next = 1;
    fill(&writer, 1, 2, 100000);
    struct queue *reader = open_handle();
    cr_assert(expect_frame(reader, 1) == writer.epoch && expect_frame(reader, 2) == writer.epoch);
}

Test(kafka_store, any_frame_of_a_long_topic_is_found)
{
    struct writer writer = start();
    for (int i = 0; i < 150; i++) {
        fill(&writer, 1, 1 + scene_random(30), scene_random(8000));
    }
    struct queue *reader = open_handle();
    struct queue_info info = info_of(reader);
    for (int i = 0; i < 30; i++) {
        expect_frame(reader, 1 + (int64_t)scene_random((uint64_t)writer.next - 1));
    }
    cr_assert_eq(cursor_find_above(open_handle(), &info, 12345), 1235);
}

Test(kafka_store, a_follower_takes_a_backlog_and_its_drops_delete_records)
{
    struct writer writer = start();
    struct queue *reader = open_handle();
    ASSERT_OK(queue_claim_reader(reader, &err), err);
    struct pollfd wake = {.fd = queue_wake_fd(reader), .events = POLLIN};
    fill(&writer, 30, 1, 400000);
    struct frame *frame = NULL;
    for (int64_t sequence = 1; sequence <= 30; sequence += frame != NULL, free(frame)) {
        queue_clear_wake(reader);
        ASSERT_OK(queue_read(reader, sequence, &frame, &err), err);
        cr_assert(frame != NULL || poll(&wake, 1, 60000) == 1);
    }
    int64_t dropped = 0;
    ASSERT_OK(queue_drop(reader, 20, &dropped, &err), err);
    AWAIT(queue_read(reader, 31, &frame, &err) && kafka_topic_low(topic) > 20);
    fill(&writer, 1, 1, 0);
    struct queue *fresh = open_handle();
    cr_assert(info_of(fresh).first_sequence == 21 && info_of(fresh).deleted_lsn == 200);
    expect_frame(fresh, 21);
}

Test(kafka_store, retention_is_told_from_dropping)
{
    struct writer writer = start();
    fill(&writer, 3, 1, 10);
    struct queue *reader = open_handle();
    struct queue_info info;
    struct frame *frame = NULL;
    kafka_topic_configure(topic, ARGV("retention.ms=1"));
    AWAIT(kafka_topic_low(topic) == 5);
    ASSERT_FAILS(queue_open(&url, "g", "q", 0, &err), ERROR_INCONSISTENT);
    ASSERT_CONTAINS(err.message, "expired");
    ASSERT_FAILS(queue_read(reader, 1, &frame, &err), ERROR_INCONSISTENT);
    ASSERT_CONTAINS(err.message, "expired");
    cr_assert(!cursor_was_dropped(reader, 1, &info, &err));
}

Test(kafka_store, a_truncation_is_noticed_by_all_and_remembered)
{
    struct writer writer = start();
    fill(&writer, 4, 1, 10);
    struct queue *reader = open_handle();
    struct queue_info info;
    struct frame *frame = NULL;
    kafka_topic_truncate(topic, 4);
    ASSERT_FAILS(queue_info(reader, &info, &err), ERROR_INCONSISTENT);
    cr_assert(!append(&writer, 1, 10) && writer.err.kind == ERROR_INCONSISTENT, "%s",
              writer.err.message);
    close_all();

    struct queue *fresh = open_handle();
    expect_frame(fresh, 2);
    ASSERT_FAILS(queue_read(fresh, 3, &frame, &err), ERROR_INCONSISTENT);
    ASSERT_CONTAINS(err.message, "truncated");
    ASSERT_FAILS(queue_claim_writer(fresh, &writer.epoch, &info, &err), ERROR_INCONSISTENT);
    ASSERT_OK(queue_set_closed(fresh, true, &err) && queue_purge(fresh, 20, 0, &err) &&
                  queue_set_closed(fresh, false, &err),
              err);
    writer = claim(fresh);
    fill(&writer, 1, 1, 10);
}

Test(kafka_store, a_topic_deleted_under_its_users_fails_them_and_lets_them_end)
{
    struct writer writer = start();
    fill(&writer, 1, 1, 10);
    struct queue *reader = open_handle();
    cr_assert_geq(queue_wake_fd(reader), 0);
    kafka_topic_delete(topic);
    struct frame *frame = NULL;
    AWAIT(!queue_read(reader, 2, &frame, &err));
    cr_assert_eq(err.kind, ERROR_INCONSISTENT, "%s", err.message);
    ASSERT_CONTAINS(err.message, "deleted");
}

Test(kafka_store, another_programs_topic_is_left_alone)
{
    kafka_topic_create(topic, 1, NULL);
    kafka_topic_write(topic, "an order");
    ASSERT_FAILS(queue_create(&url, "g", "q", 0, &err), ERROR_INPUT);
    ASSERT_FAILS(queue_destroy(&url, "g", "q", &err), ERROR_INPUT);
    cr_assert_eq(kafka_topic_high(topic), 1);

    kafka_topic_delete(topic);
    kafka_topic_create(topic, 2, NULL);
    ASSERT_FAILS(queue_create(&url, "g", "q", 0, &err), ERROR_INPUT);
    ASSERT_CONTAINS(err.message, "partition");
}

/* What queue.h promises, of every back end. */
#include "base/mem.h"
#include "queue/walk.h"
#include "tests/support/kafka_topic.h"
#include "tests/support/scene.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum damage {
    LOSE_SECOND,
    GARBLE_SECOND,
    REPEAT_FIRST,
    DAMAGE_KINDS
};

static void damage_sqlite(const char *location, enum damage damage)
{
    static const char *const statements[] = {
        "DELETE FROM frames WHERE sequence = 2",
        "UPDATE frames SET frame = zeroblob(length(frame)) WHERE sequence = 2",
        "UPDATE frames SET frame = (SELECT frame FROM frames LIMIT 1) WHERE sequence = 2",
    };
    scene_sql(location, statements[damage]);
}

static const char *place_sqlite(void)
{
    return "queue.db";
}

#ifdef LOCKSTEP_WITH_KAFKA
static const char *place_kafka(void)
{
    return getenv("TEST_KAFKA") != NULL ? kafka_topic_url(kafka_topic_name("q")) : NULL;
}

/* The first two records are the queue's own, and its producer's claim. */
static void damage_kafka(const char *location, enum damage damage)
{
    const char *topic = strrchr(location, '/') + 1;
    if (damage == LOSE_SECOND) {
        kafka_topic_delete_below(topic, 4);
    } else if (damage == GARBLE_SECOND) {
        kafka_topic_garble(topic, 3);
    } else {
        kafka_topic_rebuild(topic, (int64_t[]){0, 1, 2, 2, 4}, 5);
    }
}
#endif

static const struct backend {
    const char *(*url)(void); /* NULL if there is no server for it. */
    void (*damage)(const char *location, enum damage damage);
} backends[] = {
    {place_sqlite, damage_sqlite},
#ifdef LOCKSTEP_WITH_KAFKA
    {place_kafka, damage_kafka},
#endif
};

static struct error err;
static struct url url;
static struct queue *writer;
static struct queue *reader;
static int64_t epoch;

static struct queue_info info(void)
{
    struct queue_info result;
    ASSERT_OK(queue_info(reader, &result, &err), err);
    return result;
}

static void start(const struct backend *backend)
{
    struct queue_info claimed;
    err = (struct error){0};
    ASSERT_OK(url_resolve(backend->url(), NULL, &url, &err), err);
    ASSERT_OK(queue_create(&url, "g", "q", 5, &err), err);
    ASSERT_OK(writer = queue_open(&url, "g", "q", 5000, &err), err);
    ASSERT_OK(reader = queue_open(&url, "g", "q", 5000, &err), err);
    ASSERT_OK(queue_claim_writer(writer, &epoch, &claimed, &err), err);
}

static void stop(void)
{
    queue_free(writer);
    queue_free(reader);
    writer = reader = NULL;
    ASSERT_OK(queue_destroy(&url, "g", "q", &err), err);
    url_free(&url);
}

/* Frame N is complete through LSN 10 N. */
static bool append(int64_t sequence, size_t size)
{
    static char body[400000];
    struct frame_header header = {.kind = FRAME_WHOLE,
                                  .sequence = sequence,
                                  .epoch = epoch,
                                  .through_lsn = sequence * 10,
                                  .through_time_us = sequence};
    struct frame *frame = frame_new(&header, body, size);
    bool ok = queue_append(writer, &frame, 1, &err);
    free(frame);
    return ok;
}

static void fill(int64_t count, size_t size)
{
    for (int64_t sequence = 1; sequence <= count; sequence++) {
        ASSERT_OK(append(sequence, size), err);
    }
}

#define ASSERT_FAILS(call, expected) cr_assert(!(call) && err.kind == (expected), "%s", err.message)

#define CONFORMANCE(name)                                                                          \
    static void name(const struct backend *backend);                                               \
    Test(queue, name)                                                                              \
    {                                                                                              \
        for (size_t i = 0; i < COUNT_OF(backends) && backends[i].url() != NULL; i++) {             \
            start(&backends[i]);                                                                   \
            name(&backends[i]);                                                                    \
            stop();                                                                                \
        }                                                                                          \
    }                                                                                              \
    static void name(__attribute__((unused)) const struct backend *backend)

TestSuite(queue, .init = scene_enter, .fini = scene_leave);

CONFORMANCE(reads_what_was_appended_and_wakes)
{
    struct queue_info empty = info();
    cr_assert(empty.next_sequence == 1 && empty.complete_lsn == 5 && empty.deleted_lsn == 5);
    struct pollfd wake = {.fd = queue_wake_fd(reader), .events = POLLIN};
    fill(2, 7);
    struct cursor cursor = cursor_at_start(&empty);
    int64_t bytes = 0;
    while (cursor.sequence <= 2 && err.kind == ERROR_NONE) {
        AWAIT(wake.fd < 0 || poll(&wake, 1, 0) == 1);
        queue_clear_wake(reader);
        struct frame *frame;
        while (cursor_next(&cursor, reader, &frame, &err) && frame != NULL) {
            bytes += (int64_t)frame->size;
            free(frame);
        }
    }
    AWAIT((queue_clear_wake(reader), poll(&wake, 1, 0) == 0));
    cr_assert(err.kind == ERROR_NONE && cursor.complete_lsn == 20 && info().bytes == bytes);
    ASSERT_FAILS(append(4, 0), ERROR_INCONSISTENT);
    ASSERT_FAILS(append(2, 0), ERROR_INCONSISTENT);
}

/* The sequence number of the next frame; 0 at the end. */
static int64_t step(struct queue_walk *walk)
{
    struct frame *frame = NULL;
    ASSERT_OK(queue_walk_next(walk, &frame, &err), err);
    int64_t sequence = frame != NULL ? frame->header.sequence : 0;
    free(frame);
    return sequence;
}

CONFORMANCE(a_walk_passes_over_dropped_frames_and_keeps_its_end)
{
    struct queue_walk walk;
    int64_t dropped = 0;
    fill(4, 0);
    ASSERT_OK(queue_walk_start(&walk, reader, &err), err);
    cr_assert_eq(step(&walk), 1);
    ASSERT_OK(queue_claim_reader(reader, &err) && queue_drop(reader, 3, &dropped, &err), err);
    ASSERT_OK(append(5, 0), err);
    cr_assert_eq(step(&walk), 4);
    cr_assert_eq(step(&walk), 0);
    cr_assert_eq(walk.cursor.complete_lsn, 40);
}

static int64_t first_after(struct cursor earlier)
{
    struct queue_walk walk;
    ASSERT_OK(queue_walk_start(&walk, reader, &err), err);
    queue_walk_resume(&walk, &earlier);
    return step(&walk);
}

CONFORMANCE(a_walk_resumes_only_after_a_frame_that_is_still_there)
{
    fill(3, 0);
    cr_assert_eq(first_after((struct cursor){3, 20, .epoch = epoch}), 3);
    cr_assert_eq(first_after((struct cursor){3, 25, .epoch = epoch}), 1);
    cr_assert_eq(first_after((struct cursor){3, 20, .epoch = epoch - 1}), 1);
    cr_assert_eq(first_after((struct cursor){5, 40, .epoch = epoch}), 1);
}

CONFORMANCE(belongs_to_one_queue)
{
    ASSERT_OK(queue_create(&url, "g", "q", 99, &err), err);
    ASSERT_FAILS(queue_create(&url, "g", "other", 0, &err), ERROR_INPUT);
    ASSERT_FAILS(queue_open(&url, "other", "q", 0, &err), ERROR_INPUT);
    ASSERT_FAILS(queue_destroy(&url, "g", "other", &err), ERROR_INPUT);
    cr_assert_eq(info().complete_lsn, 5);
    cr_assert(!queue_is_absent(&url));
    ASSERT_OK(queue_destroy(&url, "g", "q", &err), err);
    cr_assert(queue_is_absent(&url));
    ASSERT_FAILS(queue_open(&url, "g", "q", 0, &err), ERROR_FAILED);
}

CONFORMANCE(later_claims_fence)
{
    int64_t later;
    struct queue_info claimed;
    fill(1, 0);
    ASSERT_OK(queue_claim_writer(reader, &later, &claimed, &err), err);
    cr_assert(later > epoch && claimed.next_sequence == 2);
    ASSERT_FAILS(append(2, 0), ERROR_FENCED);
    ASSERT_FAILS(queue_drop(reader, 1, &later, &err), ERROR_FENCED);
    ASSERT_OK(queue_claim_reader(reader, &err) && queue_claim_reader(writer, &err), err);
    ASSERT_FAILS(queue_drop(reader, 1, &later, &err), ERROR_FENCED);
}

CONFORMANCE(a_claim_is_taken_up_on_a_new_handle)
{
    int64_t later;
    struct queue_info resumed;
    fill(1, 0);
    queue_free(writer);
    ASSERT_OK(writer = queue_open(&url, "g", "q", 5000, &err), err);
    ASSERT_OK(queue_resume_writer(writer, epoch, &resumed, &err) && append(2, 0), err);
    cr_assert(resumed.next_sequence == 2 && info().complete_lsn == 20);
    ASSERT_OK(queue_claim_writer(reader, &later, &resumed, &err), err);
    ASSERT_FAILS(queue_resume_writer(writer, epoch, &resumed, &err), ERROR_FENCED);
}

CONFORMANCE(drops_a_prefix)
{
    int64_t dropped;
    struct frame *frame;
    fill(3, 9);
    ASSERT_OK(queue_claim_reader(reader, &err) && queue_drop(reader, 2, &dropped, &err), err);
    cr_assert(dropped == 2 && info().first_sequence == 3 && info().deleted_lsn == 20);
    ASSERT_FAILS(queue_read(reader, 2, &frame, &err), ERROR_INCONSISTENT);
    ASSERT_OK(queue_drop(reader, 9, &dropped, &err), err);
    cr_assert(dropped == 3 && info().bytes == 0 && info().complete_lsn == 30);
    ASSERT_OK(append(4, 0), err);
}

CONFORMANCE(closes_and_purges)
{
    int64_t ignored;
    struct queue_info claimed;
    fill(3, 0);
    ASSERT_OK(queue_claim_reader(writer, &err), err);
    ASSERT_FAILS(queue_purge(reader, 15, 1, &err), ERROR_FAILED);
    ASSERT_OK(queue_set_closed(reader, true, &err), err);
    ASSERT_FAILS(append(4, 0), ERROR_FAILED);
    ASSERT_FAILS(queue_claim_writer(writer, &ignored, &claimed, &err), ERROR_FAILED);
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(queue_purge(reader, 15, 1, &err), err);
        cr_assert(info().complete_lsn == 15 && info().deleted_lsn == 15 && info().closed);
        cr_assert(info().first_sequence == 4 && info().next_sequence == 4 && info().bytes == 0);
    }
    ASSERT_OK(queue_set_closed(reader, false, &err), err);
    ASSERT_FAILS(append(4, 0), ERROR_FENCED);
    ASSERT_FAILS(queue_drop(writer, 4, &ignored, &err), ERROR_FENCED);
    ASSERT_OK(queue_claim_writer(writer, &epoch, &claimed, &err) && append(4, 0), err);
}

CONFORMANCE(reports_damage)
{
    for (enum damage damage = 0; damage < DAMAGE_KINDS; damage++) {
        struct frame *frame;
        fill(3, 4);
        backend->damage(url.location, damage);
        ASSERT_FAILS(queue_read(reader, 2, &frame, &err), ERROR_INCONSISTENT);
        stop();
        start(backend);
    }
}

CONFORMANCE(tells_a_newer_frame_from_a_damaged_one)
{
    struct frame_header header = {FRAME_WHOLE, 1, epoch, .through_lsn = 10};
    header.barrier = BARRIER_MARKER + 1;
    struct frame *frame = frame_new(&header, NULL, 0);
    ASSERT_OK(queue_append(writer, &frame, 1, &err), err);
    free(frame);
    ASSERT_FAILS(queue_read(reader, 1, &frame, &err), ERROR_INPUT);
    ASSERT_CONTAINS(err.hint, "upgrade lockstep");
}

Test(queue, sqlite_file_shrinks_after_a_backlog)
{
    start(&backends[0]);
    fill(80, 400000);
    ASSERT_OK(queue_claim_reader(reader, &err), err);
    cr_assert_gt(scene_query_int(url.location, "PRAGMA page_count"), 7000);
    for (int64_t dropped = 0; dropped < 80;) {
        ASSERT_OK(queue_drop(reader, 80, &dropped, &err), err);
    }
    cr_assert_lt(scene_query_int(url.location, "PRAGMA page_count"), 4200);
    stop();
}

Test(queue, sqlite_refuses_a_foreign_file)
{
    scene_sql("mine.db", "CREATE TABLE mine (a)");
    ASSERT_OK(url_resolve("mine.db", NULL, &url, &err), err);
    ASSERT_FAILS(queue_create(&url, "g", "q", 0, &err), ERROR_INPUT);
    ASSERT_FAILS(queue_destroy(&url, "g", "q", &err), ERROR_INPUT);
    ASSERT_TEXT(scene_query("mine.db", "SELECT name FROM sqlite_schema"), "mine");
    url_free(&url);
}

#include "applier/read/merger.h"
#include "message/encode.h"
#include "tests/support/scene.h"

#include <stdlib.h>

static struct error err;

TestSuite(reader, .init = scene_enter, .fini = scene_leave);

static void append(void *queue, struct frame *frame)
{
    ASSERT_OK(queue_append(queue, &frame, 1, &err), err);
    free(frame);
}

/* A frame with one transaction, from a producer that knows nothing of the frames before. */
static void put(struct queue *queue, const struct table *table, int64_t sequence, lsn_t lsn,
                lsn_t through)
{
    struct encoder_options options = {
        .next_sequence = sequence, .frame_limit = FRAME_MAX_SIZE, .emit = append, .context = queue};
    struct queue_info info;
    ASSERT_OK(queue_claim_writer(queue, &options.epoch, &info, &err), err);
    struct encoder *encoder = encoder_new(&options);
    encoder_change(encoder, &(struct change){.op = CHANGE_TRUNCATE, .table = table});
    encoder_commit(encoder, lsn, 1);
    encoder_commit(encoder, through, 1);
    encoder_cut(encoder);
    encoder_free(encoder);
}

Test(reader, a_frame_that_goes_back_behind_a_sound_header_is_an_error)
{
    struct url url = {0};
    ASSERT_OK(url_resolve("q.db", NULL, &url, &err) && queue_create(&url, "g", "q", 0, &err), err);
    struct queue *queue = queue_open(&url, "g", "q", 1000, &err);
    struct queue_info info;
    ASSERT_OK(queue != NULL && queue_info(queue, &info, &err), err);
    struct table_set *tables = table_set_new();
    const struct column column = {"id", "integer"};
    const struct table *table = table_set_intern(tables, &(struct table){"t", &column, 1, 0});
    put(queue, table, 1, 20, 20);
    put(queue, table, 2, 10, 30);

    struct read_ahead *read_ahead = read_ahead_new(queue, &info);
    struct latency *latency = latency_new();
    struct scheduler *scheduler = scheduler_new(&latency, 1);
    struct batch_reader *reader = batch_reader_new(read_ahead, tables, 0, LSN_NONE);
    struct merger merger = {scheduler, &(struct merge_input){reader, .memory_limit = SIZE_MAX}, 1};
    size_t failed = 0;
    const struct schedule_rules rules = {.limit = LSN_MAX, .agents = 1, .batch_transactions = 10};
    struct browsed browsed;
    cr_assert_not(read_ahead_advance(read_ahead, SIZE_MAX, &browsed, &err) &&
                  merger_advance(&merger, &rules, &failed, &err));
    cr_assert_eq(err.kind, ERROR_INCONSISTENT);
    ASSERT_CONTAINS(err.message, "frame 2 is damaged");

    batch_reader_free(reader);
    scheduler_free(scheduler);
    latency_free(latency);
    read_ahead_free(read_ahead);
    table_set_free(tables);
    queue_free(queue);
    url_free(&url);
}

#include "base/mem.h"
#include "capture/router.h"
#include "queue/cursor.h"
#include "tests/support/scene.h"

#include <stdlib.h>

#define FRAME_LIMIT 300
#define LONG 200 /* Changes: a span of several frames. */

enum {
    A,
    B
};
static const char *const names[] = {"a", "b"};
static const struct route items[] = {{"ta", A}, {"tb", B}};
static const struct routes routes = {items, COUNT_OF(items), names, false};

static struct table_set *tables;
static struct url urls[2];
static struct queue *readers[2];
static struct router *router;
static struct error err;

static struct queue *open_queue(size_t index)
{
    struct queue *queue = queue_open(&urls[index], "g", names[index], 10000, &err);
    ASSERT_OK(queue != NULL, err);
    return queue;
}

static void setup(void)
{
    scene_enter();
    tables = table_set_new();
    for (size_t i = A; i <= B; i++) {
        ASSERT_OK(url_resolve(names[i], NULL, &urls[i], &err), err);
        ASSERT_OK(queue_create(&urls[i], "g", names[i], LSN_NONE, &err), err);
        readers[i] = open_queue(i);
    }
}

static void teardown(void)
{
    router_free(router);
    for (size_t i = A; i <= B; i++) {
        queue_free(readers[i]);
        url_free(&urls[i]);
    }
    table_set_free(tables);
    scene_leave();
}

TestSuite(router, .init = setup, .fini = teardown);

/* Drops any earlier router unflushed, as a kill would, and feeds queues A to `last`. */
static void start(size_t last, bool replayed)
{
    router_free(router);
    router = router_new(&(struct router_options){
        .replayed = replayed, .refuse_gap = true, .frame_limit = FRAME_LIMIT});
    for (size_t i = A; i <= last; i++) {
        ASSERT_OK(router_add_queue(router, names[i], open_queue(i), &err), err);
    }
    router_set_routes(router, &routes);
}

static bool change(const char *name, int count)
{
    static const struct column column = {"id", ""};
    const struct table *table = table_set_intern(tables, &(struct table){name, &column, 1, 0});
    struct value row = {.kind = VALUE_INT, .integer = 1};
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        ok = router_change(
            router, &(struct change){CHANGE_INSERT, table, NULL, &row, .schema = NULL}, &err);
    }
    return ok;
}

static bool transact(lsn_t lsn, const char *table, int count)
{
    return change(table, count) && router_commit(router, lsn, 0, &err);
}

static void flush(void)
{
    ASSERT_OK(router_flush(router, &err), err);
}

static struct queue_info info_of(size_t index)
{
    struct queue_info info = {0};
    ASSERT_OK(queue_info(readers[index], &info, &err), err);
    return info;
}

static int64_t committed_changes(size_t index)
{
    struct queue_info info = info_of(index);
    int64_t count = 0;
    for (struct cursor cursor = cursor_at_start(&info); cursor.sequence < info.next_sequence;) {
        struct frame *frame = NULL;
        ASSERT_OK(cursor_next(&cursor, readers[index], &frame, &err), err);
        count += frame->header.change_count;
        free(frame);
    }
    return count;
}

static bool has_room(void)
{
    bool room = false;
    ASSERT_OK(router_has_room(router, &room, &err), err);
    return room;
}

Test(router, a_flush_tells_every_queue_the_newest_lsn_once)
{
    start(B, false);
    ASSERT_OK(transact(10, "ta", 2), err);
    flush();
    flush();
    cr_assert_eq(info_of(B).complete_lsn, 10);
    cr_assert_eq(info_of(B).next_sequence, 2);
    cr_assert_eq(committed_changes(A), 2);
    cr_assert_eq(committed_changes(B), 0);
    cr_assert_eq(router_durable_lsn(router), 10);
}

Test(router, a_quiet_queue_hears_of_a_commit_while_a_long_transaction_is_open)
{
    start(B, false);
    ASSERT_OK(transact(10, "ta", 1) && change("ta", LONG), err);
    AWAIT(info_of(B).complete_lsn == 10);
    cr_assert_eq(info_of(A).complete_lsn <= 10, true);
}

Test(router, commits_that_fill_no_frame_are_sent_in_time)
{
    start(B, false);
    lsn_t lsn = 0;
    AWAIT(router_commit(router, ++lsn, 0, &err) && info_of(B).complete_lsn > 0);
    cr_assert_leq(info_of(B).complete_lsn, lsn);
}

Test(router, reruns_never_double_a_long_transaction)
{
    start(B, false);
    ASSERT_OK(change("ta", LONG), err);
    flush();
    cr_assert_gt(info_of(A).bytes, 0);
    for (int run = 0; run < 2; run++) {
        start(B, false);
        ASSERT_OK(transact(10, "ta", LONG), err);
        flush();
        cr_assert_eq(committed_changes(A), LONG);
        cr_assert_eq(router_counts(router).skipped, run);
    }
}

Test(router, an_abort_leaves_only_the_commits_before_it)
{
    start(B, false);
    ASSERT_OK(transact(10, "ta", 1) && change("tb", 1) && change("ta", LONG), err);
    router_abort(router);
    ASSERT_OK(transact(20, "ta", 1), err);
    flush();
    cr_assert_eq(committed_changes(A), 2);
    cr_assert_eq(committed_changes(B), 0);
}

Test(router, lsns_rise_and_only_a_heartbeat_repeats_one)
{
    start(B, false);
    ASSERT_OK(transact(10, "ta", 1) && transact(10, "ta", 0), err);
    cr_assert_not(transact(9, "ta", 0));
    ASSERT_CONTAINS(err.hint, "--replayed");
    cr_assert_not(transact(10, "tb", 1));
    cr_assert_eq(err.kind, ERROR_INPUT);

    start(B, true);
    ASSERT_OK(transact(20, "tb", 1) && transact(15, "tb", 1) && transact(20, "tb", 1), err);
    flush();
    cr_assert_eq(committed_changes(B), 1);
    cr_assert_eq(router_counts(router).skipped, 2);
}

Test(router, one_queue_leaves_out_its_siblings_tables_but_not_unclaimed_ones)
{
    start(A, false);
    ASSERT_OK(transact(10, "tb", 1), err);
    flush();
    cr_assert_eq(info_of(A).complete_lsn, 10);
    cr_assert_eq(committed_changes(A), 0);
    cr_assert_not(change("stray", 1));
    cr_assert_eq(err.kind, ERROR_INPUT);
}

Test(router, a_full_queue_is_waited_for_only_after_every_queue_is_flushed)
{
    start(B, false);
    router_set_limit(router, "a", 1);
    ASSERT_OK(transact(10, "ta", LONG) && transact(20, "ta", 1), err);
    cr_assert_not(has_room());
    cr_assert_eq(info_of(B).complete_lsn, 20);

    ASSERT_OK(queue_claim_reader(readers[A], &err), err);
    int64_t dropped = 0;
    while (info_of(A).bytes > 0) {
        ASSERT_OK(queue_drop(readers[A], info_of(A).next_sequence - 1, &dropped, &err), err);
    }
    cr_assert(has_room());
}

Test(router, a_full_queue_that_is_ahead_does_not_stop_the_others_catching_up)
{
    start(A, false);
    ASSERT_OK(transact(20, "ta", 1), err);
    flush();
    start(B, false);
    router_set_limit(router, "a", 1);
    ASSERT_OK(has_room() && transact(10, "tb", 1), err);
    ASSERT_OK(has_room() && transact(20, "ta", 1), err);
    cr_assert_not(has_room());
    cr_assert_eq(info_of(B).complete_lsn, 20);
}

Test(router, a_queue_full_of_a_dead_producers_span_is_told_that_it_is_void)
{
    start(B, false);
    ASSERT_OK(change("ta", LONG), err);
    flush();
    start(B, false);
    router_set_limit(router, "a", 1);
    cr_assert_not(has_room());
    struct frame *last = NULL;
    ASSERT_OK(queue_read(readers[A], info_of(A).next_sequence - 1, &last, &err), err);
    cr_assert_eq(last->header.kind, FRAME_WHOLE);
    free(last);
}

Test(router, a_failed_queue_is_named_and_holds_back_the_durable_lsn)
{
    start(B, false);
    ASSERT_OK(queue_set_closed(readers[A], true, &err), err);
    ASSERT_OK(transact(10, "tb", 1), err);
    cr_assert_not(router_flush(router, &err));
    ASSERT_CONTAINS(err.message, "queue a");
    cr_assert_eq(info_of(B).complete_lsn, 10);
    cr_assert_eq(router_durable_lsn(router), LSN_NONE);
}

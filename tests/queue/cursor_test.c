#include "queue/cursor.h"
#include "tests/support/scene.h"

static bool pass(struct cursor *cursor, enum frame_kind kind, int64_t epoch, lsn_t lsn)
{
    struct error err;
    struct frame frame = {
        .header = {.kind = kind, .sequence = cursor->sequence, .epoch = epoch, .through_lsn = lsn}};
    return cursor_pass(cursor, &frame, &err);
}

Test(cursor, follows_spans_and_epochs)
{
    struct cursor cursor = cursor_at_start(&(struct queue_info){.first_sequence = 1});
    cr_assert(!pass(&cursor, FRAME_MIDDLE, 1, 0));
    cr_assert(pass(&cursor, FRAME_FIRST, 1, 0) && cursor.span_first == 1);
    cr_assert(!pass(&cursor, FRAME_WHOLE, 1, 5) && !pass(&cursor, FRAME_LAST, 2, 5));
    cr_assert(pass(&cursor, FRAME_WHOLE, 2, 5) && cursor.span_first == 0);
    cr_assert(!pass(&cursor, FRAME_WHOLE, 1, 6) && !pass(&cursor, FRAME_WHOLE, 2, 4));
    cr_assert(pass(&cursor, FRAME_FIRST, 2, 5) && pass(&cursor, FRAME_ABORT, 2, 5));
    cr_assert(!pass(&cursor, FRAME_LAST, 2, 9) && cursor.sequence == 5);
}

Test(cursor, passes_the_rest_of_one_dropped_span)
{
    struct cursor cursor = cursor_at_start(&(struct queue_info){.first_sequence = 7});
    cr_assert(pass(&cursor, FRAME_MIDDLE, 3, 0) && cursor.span_first == 0);
    cr_assert(pass(&cursor, FRAME_LAST, 3, 8) && !pass(&cursor, FRAME_LAST, 3, 9));
}

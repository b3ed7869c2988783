#include "channel/body.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

TestSuite(channel_body, .init = scene_enter, .fini = scene_leave);

static struct frame *part(int64_t sequence, int64_t epoch, lsn_t lsn)
{
    static const char text[2000] = "a part of a long transaction";
    const struct frame_header header = {FRAME_MIDDLE, sequence, epoch, .through_lsn = lsn};
    return frame_new(&header, text, sizeof text);
}

/* Takes the frames. */
static struct buf pack(struct frame *first, struct frame *second)
{
    struct buf packed = {0};
    json_t *head = json_pack("{ss}", "text", "two\nlines");
    body_pack(head, (struct frame *[]){first, second}, 2, &packed);
    json_decref(head);
    free(first);
    free(second);
    return packed;
}

/* Takes `packed`. */
static struct buf unpack(struct buf packed)
{
    struct buf plain = {0};
    cr_assert_eq(body_unpack(packed.data, packed.size, BODY_MAX_SIZE, &plain), BODY_UNPACKED);
    cr_assert_lt(packed.size * 4, plain.size);
    buf_free(&packed);
    return plain;
}

/* How many frames it has, or -1 if it is refused. */
static int frames_in(const char *data, size_t size)
{
    struct body body;
    struct error err = {0};
    bool ok = body_parse(data, size, &body, &err);
    cr_assert(ok || err.kind == ERROR_INPUT);
    int count = ok ? (int)body.frame_count : -1;
    body_free(&body);
    return count;
}

static enum body_unpacking verdict_on(const char *data, size_t size, size_t limit)
{
    struct buf plain = {0};
    enum body_unpacking verdict = body_unpack(data, size, limit, &plain);
    cr_assert_leq(plain.size, limit + MEBIBYTE);
    buf_free(&plain);
    return verdict;
}

Test(channel_body, a_body_comes_back_as_it_was_packed)
{
    struct buf plain = unpack(pack(part(7, 2, 10), part(8, 2, 10)));
    struct body body;
    struct error err;
    ASSERT_OK(body_parse(plain.data, plain.size, &body, &err), err);
    ASSERT_TEXT(json_string_value(json_object_get(body.head, "text")), "two\nlines");
    cr_assert_eq(body.frame_count, 2);
    struct frame *expected = part(8, 2, 10);
    cr_assert_eq(body.frames[1]->size, expected->size);
    cr_assert_arr_eq(body.frames[1]->bytes, expected->bytes, expected->size);
    free(expected);
    body_free(&body);
    buf_free(&plain);
}

Test(channel_body, frames_must_follow_each_other)
{
    const int64_t seconds[][3] = {{9, 2, 10}, {7, 2, 10}, {8, 3, 10}, {8, 2, 9}};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        const int64_t *second = seconds[i];
        struct buf plain = unpack(pack(part(7, 2, 10), part(second[0], second[1], second[2])));
        cr_assert_eq(frames_in(plain.data, plain.size), -1);
        buf_free(&plain);
    }
}

Test(channel_body, a_frame_that_is_cut_or_altered_is_refused)
{
    struct buf plain = unpack(pack(part(7, 2, 10), part(8, 2, 10)));
    size_t head_size = (size_t)((char *)memchr(plain.data, '\n', plain.size) - plain.data) + 1;
    size_t first_end = head_size + (plain.size - head_size) / 2;
    for (size_t size = 0; size < plain.size; size++) {
        cr_assert_eq(frames_in(plain.data, size), size == head_size   ? 0
                                                  : size == first_end ? 1
                                                                      : -1);
    }
    for (size_t at = head_size; at < plain.size; at++) {
        plain.data[at] ^= 1;
        cr_assert_eq(frames_in(plain.data, plain.size), -1, "byte %zu", at);
        plain.data[at] ^= 1;
    }
    buf_free(&plain);
}

Test(channel_body, unpacking_stops_at_its_limit_and_at_damage)
{
    const size_t size = 4 * MEBIBYTE;
    char *zeros = mem_zeroed(size, 1);
    char packed[4096];
    size_t packed_size = ZSTD_compress(packed, sizeof packed, zeros, size, 1);
    free(zeros);
    cr_assert(!ZSTD_isError(packed_size));
    cr_assert_eq(verdict_on(packed, packed_size, size), BODY_UNPACKED);
    cr_assert_eq(verdict_on(packed, packed_size, size - 1), BODY_TOO_LARGE);
    cr_assert_eq(verdict_on(packed, packed_size, 1), BODY_TOO_LARGE);
    for (size_t cut = 0; cut < packed_size; cut += 7) {
        cr_assert_eq(verdict_on(packed, cut, size), BODY_DAMAGED);
    }
    cr_assert_eq(verdict_on("not zstd at all", 15, size), BODY_DAMAGED);
}

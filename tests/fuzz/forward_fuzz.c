/* An applier's answer to a leader, read both as a queue's info and as frames. What is accepted must
 * survive being written and read again. */
#include "coordinator/forward_answer.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static struct wire open_own(const struct buf *answer)
{
    struct error err = {0};
    struct wire in = {.at = answer->data, .left = answer->size};
    REQUIRE_OK(forward_answer_open(&in, &err), &err);
    return in;
}

static void read_info(struct wire in)
{
    struct error err = {0};
    struct queue_info a;
    struct queue_info b;
    if (!fuzz_accepted(forward_answer_take_info(&in, &a, &err), &err)) {
        return;
    }
    struct buf answer = {0};
    forward_answer_start(&answer);
    forward_answer_add_info(&answer, &a);
    struct wire again = open_own(&answer);
    REQUIRE_OK(forward_answer_take_info(&again, &b, &err), &err);
    REQUIRE(again.left == 0 && a.first_sequence == b.first_sequence &&
            a.next_sequence == b.next_sequence && a.complete_lsn == b.complete_lsn &&
            a.complete_time_us == b.complete_time_us && a.deleted_lsn == b.deleted_lsn &&
            a.deleted_time_us == b.deleted_time_us && a.bytes == b.bytes && a.closed == b.closed);
    buf_free(&answer);
}

static void echo_frame(const char *bytes, size_t size)
{
    struct buf answer = {0};
    forward_answer_start(&answer);
    forward_answer_add_frame(&answer, bytes, size);
    struct wire again = open_own(&answer);
    size_t copy_size = 0;
    const char *copy = forward_answer_take_frame(&again, &copy_size);
    REQUIRE(again.left == 0 && copy_size == size && memcmp(copy, bytes, size) == 0);
    buf_free(&answer);
}

static void read_frames(struct wire in)
{
    while (in.left > 0) {
        size_t left = in.left;
        size_t size = 0;
        const char *bytes = forward_answer_take_frame(&in, &size);
        REQUIRE(in.left + size < left); /* The leader counts frames until nothing is left. */
        if (size > 0) {
            echo_frame(bytes, size);
        }
    }
}

void fuzz_one(struct wire input)
{
    struct error err = {0};
    if (fuzz_accepted(forward_answer_open(&input, &err), &err)) {
        read_info(input);
        read_frames(input);
    }
}

void fuzz_make_seeds(void)
{
    struct buf answer = {0};
    forward_answer_start(&answer);
    forward_answer_add_info(&answer, &(struct queue_info){1, 9, 800, 5, 100, 3, 4096, true, 0});
    fuzz_seed(answer.data, answer.size);

    answer.size = 0;
    forward_answer_start(&answer);
    forward_answer_add_frame(&answer, "one", strlen("one"));
    forward_answer_add_frame(&answer, "another", strlen("another"));
    fuzz_seed(answer.data, answer.size);

    struct error fault = {0};
    error_record(&fault, ERROR_INCONSISTENT, "damaged frame");
    forward_answer_set_fault(&answer, &fault);
    fuzz_seed(answer.data, answer.size);
    buf_free(&answer);
}

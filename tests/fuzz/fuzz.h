/* What the libFuzzer targets share. Each NAME_fuzz.c defines the first two functions. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "base/buf.h"
#include "message/wire.h"

void fuzz_one(struct wire input);

/* Calls fuzz_seed with each of the inputs that the search starts from. */
void fuzz_make_seeds(void);

/* Saves an input into the folder $TEST_FUZZ_SEEDS. */
void fuzz_seed(const void *data, size_t size);

/* The same for JSON that is written with ' for ". */
void fuzz_seed_json(const char *text);

/* Ends the run with a finding unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition, ""))

/* The same for a call that must succeed; shows its error. */
#define REQUIRE_OK(call, err)                                                                      \
    ((call) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #call, (err)->message))

_Noreturn void fuzz_fail(const char *file, int line, const char *condition, const char *detail);

/* Gives back `ok`, having checked that a refusal has a kind and a cause. Clears the error. */
static inline bool fuzz_accepted(bool ok, struct error *err)
{
    REQUIRE(ok || (err->kind != ERROR_NONE && err->message[0] != '\0'));
    err->kind = ERROR_NONE;
    err->message[0] = '\0';
    return ok;
}

/* Takes the bytes up to the next `separator`, or the end, and steps over it. Unlike a length, a
 * separator stays true when the fuzzer inserts bytes. */
struct wire fuzz_piece(struct wire *input, const char *separator);

/* A block of just that size, so that the sanitizer sees a read past it. The caller frees it. */
char *fuzz_copy(struct wire bytes);

/* Takes the next frame, which ends where another's magic begins, and gives it the right length and
 * checksum, which no fuzzer would find. False at the end of the input. */
bool fuzz_next_frame(struct wire *input, struct buf *stored);

#endif

#include "tests/fuzz/fuzz.h"

#include "base/mem.h"
#include "message/frame.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#define MAGIC "LKSF"

/* From docs/internals/formats.md. */
enum {
    AT_CHECKSUM = 8,
    AT_BODY_SIZE = 16,
};

int LLVMFuzzerInitialize(const int *argc, char **const *argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *seed_folder;

int LLVMFuzzerInitialize(const int *argc, char **const *argv)
{
    (void)argc;
    (void)argv;
    seed_folder = getenv("TEST_FUZZ_SEEDS");
    if (seed_folder != NULL) {
        fuzz_make_seeds();
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct wire){.at = (const char *)data, .left = size});
    return 0;
}

void fuzz_seed(const void *data, size_t size)
{
    static int count;
    char *path = mem_format("%s/seed-%d", seed_folder, ++count);
    FILE *file = fopen(path, "we");
    REQUIRE(file != NULL && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    free(path);
}

void fuzz_seed_json(const char *text)
{
    char *json = mem_strdup(text);
    for (char *quote = strchr(json, '\''); quote != NULL; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    fuzz_seed(json, strlen(json));
    free(json);
}

void fuzz_fail(const char *file, int line, const char *condition, const char *detail)
{
    (void)fprintf(stderr, "%s:%d: does not hold: %s\n%s\n", file, line, condition, detail);
    abort();
}

struct wire fuzz_piece(struct wire *input, const char *separator)
{
    const char *end = memmem(input->at, input->left, separator, strlen(separator));
    struct wire piece = {.at = input->at, .left = end ? (size_t)(end - input->at) : input->left};
    (void)wire_take(input, piece.left + (end ? strlen(separator) : 0));
    return piece;
}

char *fuzz_copy(struct wire bytes)
{
    return memcpy(mem_alloc(bytes.left > 0 ? bytes.left : 1), bytes.at, bytes.left);
}

bool fuzz_next_frame(struct wire *input, struct buf *stored)
{
    struct wire rest = {0};
    while (rest.left == 0) {
        if (input->left == 0) {
            return false;
        }
        rest = fuzz_piece(input, MAGIC);
    }
    stored->size = 0;
    buf_add_text(stored, MAGIC);
    buf_add(stored, rest.at, rest.left);
    if (stored->size >= FRAME_HEADER_SIZE) {
        char *bytes = stored->data;
        wire_put_fixed(bytes + AT_BODY_SIZE, stored->size - FRAME_HEADER_SIZE);
        wire_put_fixed(bytes + AT_CHECKSUM,
                       XXH3_64bits_withSeed(bytes + AT_BODY_SIZE, stored->size - AT_BODY_SIZE,
                                            wire_fixed_at(bytes)));
    }
    return true;
}

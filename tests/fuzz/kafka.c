#include "tests/fuzz/kafka.h"

#include "base/mem.h"
#include "queue/kafka/record.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <xxhash.h>

#define MAGIC "LKSQ"

/* From docs/internals/formats.md. */
enum {
    AT_HEADER_SIZE = 6,
    AT_CHECKSUM = 8,
    AT_FIELDS = 16,
};

static void seal(char *bytes, size_t size)
{
    size_t header_size =
        (uint8_t)bytes[AT_HEADER_SIZE] + 256 * (size_t)(uint8_t)bytes[AT_HEADER_SIZE + 1];
    if (header_size >= AT_FIELDS && header_size <= size) {
        wire_put_fixed(
            bytes + AT_CHECKSUM,
            XXH3_64bits_withSeed(bytes + AT_FIELDS, header_size - AT_FIELDS, wire_fixed_at(bytes)));
    }
}

static void require_reads_back(const struct kafka_record *record)
{
    struct error err = {0};
    struct buf once = {0};
    struct buf twice = {0};
    struct kafka_record again;
    kafka_record_write(record, &once);
    REQUIRE(once.size - record->piece_size <= KAFKA_HEADER_MAX_SIZE);
    REQUIRE_OK(kafka_record_read(once.data, once.size, &again, &err), &err);
    kafka_record_write(&again, &twice);
    REQUIRE(twice.size == once.size && memcmp(twice.data, once.data, once.size) == 0);
    buf_free(&twice);
    buf_free(&once);
}

void kafka_read_records(struct wire input)
{
    struct error err = {0};
    struct buf stored = {0};
    struct kafka_state state;
    bool has_state = false;
    for (int64_t offset = 0; input.left > 0; offset++) {
        struct wire rest = fuzz_piece(&input, MAGIC);
        stored.size = 0;
        buf_add_text(&stored, MAGIC);
        buf_add(&stored, rest.at, rest.left);
        if (!kafka_record_is_ours(stored.data, stored.size)) {
            continue;
        }
        seal(stored.data, stored.size);
        char *bytes = fuzz_copy((struct wire){.at = stored.data, .left = stored.size});
        struct kafka_record record;
        if (fuzz_accepted(kafka_record_read(bytes, stored.size, &record, &err), &err)) {
            require_reads_back(&record);
            if (!has_state && record.has_state) {
                state = record.state;
                has_state = true;
            }
            if (has_state) {
                const struct kafka_state before = state;
                (void)kafka_state_apply(&state, &record, offset);
                REQUIRE(kafka_state_leads_to(&before, &state));
            }
        }
        free(bytes);
    }
    buf_free(&stored);
}

void kafka_make_seeds(void)
{
    const struct kafka_mark mark = {.sequence = 1, .lsn = 100, .bytes = 4};
    const struct kafka_record records[] = {
        {KAFKA_NOTE, .has_state = true, .state = {.group = "g", .name = "q"}},
        {KAFKA_CLAIM_WRITER, .token = 7},
        {KAFKA_CLAIM_READER, .token = 8},
        {KAFKA_PIECE, .token = 1, .mark = mark, .piece = "ab", .piece_size = 2},
        {KAFKA_PIECE, .token = 1, .mark = mark, .piece_start = 2, .piece = "cd", .piece_size = 2},
        {KAFKA_DROP, .token = 8, .mark = mark},
        {.request = KAFKA_CLOSE},
        {KAFKA_PURGE, .mark = mark},
        {.request = KAFKA_OPEN},
    };
    /* No mutation is likely to spell the highest epoch in ten bytes. */
    const int64_t epochs[] = {0, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(epochs); i++) {
        struct buf topic = {0};
        for (size_t j = 0; j < COUNT_OF(records); j++) {
            struct kafka_record record = records[j];
            record.state.writer_epoch = epochs[i];
            kafka_record_write(&record, &topic);
        }
        fuzz_seed(topic.data, topic.size);
        buf_free(&topic);
    }
}

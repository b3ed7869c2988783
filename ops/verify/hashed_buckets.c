/* Each server reads the table once, and sends a count and a sum of hashes for each bucket. Where
 * the key is an integer, a bucket is a range of keys, which its index can find again. */
#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "ops/verify/hashed.h"

#include <stdlib.h>

#define LEAST_BYTES 65536 /* A smaller table is read sooner than the questions are answered. */
#define MOST_BUCKETS ((size_t)1 << 18)
#define BUCKET_ROWS 32
#define GUESSED_ROW_BYTES 256
/* Keys that are sparser than this may lie in clusters, which would fill only a few ranges. */
#define MOST_KEYS_PER_ROW 64

struct traits {
    char *encoding;
    bool has_code;
    char *integer_key;
};

struct span {
    int64_t lowest;
    int64_t highest;
};

struct bucket {
    uint64_t rows;
    uint64_t sum;
};

struct tally {
    const struct hash_buckets *layout;
    struct bucket *buckets;
};

static char *text_of(const struct value *value)
{
    return value->kind == VALUE_NULL ? NULL : mem_format("%.*s", (int)value->size, value->data);
}

static bool take_traits(void *context, const struct value *values, struct error *err)
{
    (void)err;
    *(struct traits *)context =
        (struct traits){text_of(&values[0]), values[1].data[0] == 't', text_of(&values[2])};
    return true;
}

static bool take_span(void *context, const struct value *values, struct error *err)
{
    (void)err;
    *(struct span *)context =
        (struct span){(int64_t)hashed_number(&values[0]), (int64_t)hashed_number(&values[1])};
    return true;
}

static bool take_bucket(void *context, const struct value *values, struct error *err)
{
    (void)err;
    const struct tally *tally = context;
    int64_t first = tally->layout->first;
    int64_t last = first + (int64_t)(tally->layout->count - 1);
    int64_t number = (int64_t)hashed_number(&values[0]);
    number = number < first ? first : number;
    struct bucket *bucket = &tally->buckets[(number < last ? number : last) - first];
    bucket->rows += hashed_number(&values[1]);
    bucket->sum += hashed_number(&values[2]);
    return true;
}

static bool lay_out(struct hashed *hashed, bool has_integer_key, struct error *err)
{
    const struct definition *table = hashed->scan->source;
    int64_t guess = table->estimated_bytes / GUESSED_ROW_BYTES;
    uint64_t rows = (uint64_t)(table->estimated_rows > guess ? table->estimated_rows : guess);
    struct hash_buckets *buckets = &hashed->query.buckets;
    for (buckets->count = 1;
         buckets->count < MOST_BUCKETS && buckets->count * BUCKET_ROWS < rows;) {
        buckets->count *= 2;
    }
    struct span span = {0};
    hashed->query.question = HASH_KEY_SPAN;
    if (has_integer_key && !hashed_ask(hashed, AT_SOURCE, take_span, &span, err)) {
        return false;
    }
    uint64_t width = (uint64_t)span.highest - (uint64_t)span.lowest;
    buckets->by_range = has_integer_key && width / MOST_KEYS_PER_ROW <= rows;
    if (buckets->by_range) {
        while (width >> buckets->shift >= buckets->count) {
            buckets->shift++;
        }
        buckets->first = span.lowest >> buckets->shift;
        buckets->count = (size_t)((span.highest >> buckets->shift) - buckets->first) + 1;
    }
    return true;
}

/* A text's hash is that of its bytes in the database's encoding. */
static bool plan(struct hashed *hashed, bool *is_possible, struct error *err)
{
    const struct definition *table = hashed->scan->source;
    struct traits source = {0};
    struct traits target = {0};
    hashed->query.question = HASH_TRAITS;
    bool ok = hashed_ask_both(hashed, take_traits, &source, &target, err);
    *is_possible =
        ok && text_equal(source.encoding, target.encoding) && !source.has_code && !target.has_code;
    const char *key = table->key_count == 1 ? table->table.columns[table->key[0]].name : NULL;
    bool has_integer_key =
        key != NULL && text_equal(source.integer_key, key) && text_equal(target.integer_key, key);
    free(source.encoding);
    free(source.integer_key);
    free(target.encoding);
    free(target.integer_key);
    return ok && (!*is_possible || lay_out(hashed, has_integer_key, err));
}

static bool compare_buckets(struct hashed *hashed, struct verify_table *result, struct error *err)
{
    const struct hash_buckets *layout = &hashed->query.buckets;
    struct tally source = {layout, mem_zeroed(layout->count, sizeof(struct bucket))};
    struct tally target = {layout, mem_zeroed(layout->count, sizeof(struct bucket))};
    bool *is_suspect = mem_zeroed(layout->count, sizeof *is_suspect);
    bool has_suspects = false;
    hashed->query.question = HASH_BUCKETS;
    bool ok = hashed_ask_both(hashed, take_bucket, &source, &target, err);
    for (size_t i = 0; i < layout->count; i++) {
        const struct bucket *ours = &source.buckets[i];
        const struct bucket *theirs = &target.buckets[i];
        result->source_rows += (int64_t)ours->rows;
        result->target_rows += (int64_t)theirs->rows;
        is_suspect[i] = ours->rows != theirs->rows || ours->sum != theirs->sum;
        has_suspects = has_suspects || is_suspect[i];
    }
    free(source.buckets);
    free(target.buckets);
    hashed->query.is_suspect = is_suspect;
    ok = ok && (!has_suspects || hashed_spill_rows(hashed, err));
    free(is_suspect);
    return ok;
}

bool hashed_compare(struct comparison *comparison, const struct scan *scan,
                    struct verify_table *result, bool *is_done, struct error *err)
{
    struct hashed hashed = {comparison, scan, .query = {.seed = (uint64_t)clock_wall_us()}};
    *is_done = scan->can_hash && scan->source->estimated_bytes >= LEAST_BYTES;
    return !*is_done ||
           (plan(&hashed, is_done, err) && (!*is_done || compare_buckets(&hashed, result, err)));
}

/* Where the servers cannot hash a table themselves (hashed.h), its rows are read.
 *
 * The first pass reads both sides at once, in any order, and adds each row's 128-bit hash to the
 * bucket of its key. Sums, unlike XOR, count twins. If every bucket agrees, so do the tables.
 * Otherwise a second pass sets aside the rows of the buckets that do not, to be matched on disk. */
#include "ops/verify/compare.h"

#include "base/clock.h"
#include "base/mem.h"
#include "ops/verify/hashed.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define BUCKET_COUNT ((size_t)1 << 16)
#define BATCH_ROWS 2048
#define BATCH_BYTES (MEBIBYTE / 2)
#define SHOW_EVERY_ROWS 4096
#define NEARLY_DONE 0.99 /* Sizes are estimates. */

struct bucket {
    uint64_t sums[2];
};

/* Each has a thread to itself, and so a cache line. */
struct side {
    _Alignas(64) struct pass *pass;
    struct bucket *buckets;
    struct buf scratch;
    int64_t rows;
    struct error error;
};

struct pass {
    struct side source;
    struct side target;
    struct comparison *comparison;
    const struct scan *scan;
    uint64_t seed; /* Another for each run, so that no two rows collide twice. */
    bool is_second;
    int64_t expected_rows; /* Of both sides. */
    atomic_bool given_up;

    pthread_mutex_t mutex; /* Guards the spill, the comparison's meter, and `read_rows`. */
    int64_t read_rows;

    /* The source's rows that wait to be converted. */
    struct value *given;
    struct value *stored;
    size_t batch_rows;
    size_t batch_bytes;
    struct arena arena;
};

static double weight_of(const struct definition *table)
{
    return table->estimated_bytes > 0 ? (double)table->estimated_bytes : 1;
}

void compare_expect(struct comparison *comparison, const struct definition *table)
{
    comparison->done.table_count++;
    comparison->total_weight += weight_of(table);
}

static void show_progress(struct pass *pass)
{
    struct comparison *comparison = pass->comparison;
    pthread_mutex_lock(&pass->mutex);
    pass->read_rows += SHOW_EVERY_ROWS;
    double part =
        pass->expected_rows > 0 ? (double)pass->read_rows / (double)pass->expected_rows : 0;
    part = part < NEARLY_DONE ? part : NEARLY_DONE;
    part = pass->is_second ? (1 + part) / 2 : part;
    struct load_reading reading = comparison->done;
    reading.rows += (pass->is_second ? pass->expected_rows : pass->read_rows) / 2;
    reading.fraction =
        (comparison->done_weight + part * weight_of(pass->scan->source)) / comparison->total_weight;
    progress_meter_show(&comparison->meter, &reading);
    pthread_mutex_unlock(&pass->mutex);
}

static bool differs(const struct pass *pass, size_t bucket)
{
    return memcmp(&pass->source.buckets[bucket], &pass->target.buckets[bucket],
                  sizeof(struct bucket)) != 0;
}

static bool take_row(struct side *side, const struct value *stored, const struct value *given,
                     struct error *err)
{
    struct pass *pass = side->pass;
    if (++side->rows % SHOW_EVERY_ROWS == 0) {
        show_progress(pass);
        if (atomic_load(&pass->given_up)) {
            return error_set(err, ERROR_NONE, "reading the other database has failed");
        }
    }
    struct row_hash hash = row_hash(pass->scan, stored, pass->seed, &side->scratch);
    size_t bucket = hash.key % BUCKET_COUNT;
    if (!pass->is_second) {
        side->buckets[bucket].sums[0] += hash.whole[0];
        side->buckets[bucket].sums[1] += hash.whole[1];
        return true;
    }
    if (!differs(pass, bucket)) {
        return true;
    }
    pthread_mutex_lock(&pass->mutex);
    bool ok = spill_add(pass->comparison->spill, pass->scan, &hash, stored, given, err);
    pthread_mutex_unlock(&pass->mutex);
    return ok;
}

static bool take_target_row(void *context, const struct value *values, struct error *err)
{
    return take_row(context, values, NULL, err);
}

static bool take_batch(struct pass *pass, struct error *err)
{
    size_t width = pass->scan->source->table.column_count;
    memcpy(pass->stored, pass->given, pass->batch_rows * width * sizeof *pass->given);
    bool ok = scan_convert(pass->scan, pass->comparison->helper, pass->stored, pass->batch_rows,
                           &pass->arena, err);
    for (size_t i = 0; ok && i < pass->batch_rows; i++) {
        ok = take_row(&pass->source, pass->stored + i * width, pass->given + i * width, err);
    }
    pass->batch_rows = 0;
    pass->batch_bytes = 0;
    arena_reset(&pass->arena);
    return ok;
}

static bool take_source_row(void *context, const struct value *values, struct error *err)
{
    struct pass *pass = context;
    size_t width = pass->scan->source->table.column_count;
    struct value *row = pass->given + pass->batch_rows++ * width;
    memcpy(row, values, width * sizeof *row);
    pass->batch_bytes += row_keep(row, width, &pass->arena);
    return (pass->batch_rows < BATCH_ROWS && pass->batch_bytes < BATCH_BYTES) ||
           take_batch(pass, err);
}

/* Only a repair needs the columns that the source lacks, and only of the rows set aside. */
static void *read_target(void *context)
{
    struct pass *pass = context;
    const struct scan *scan = pass->scan;
    struct rows_sink sink = {&pass->target, ROWS_VALUES, take_target_row, NULL};
    size_t width = pass->is_second ? scan->column_count : scan->source->table.column_count;
    if (!scan_read(scan, width, &sink, &pass->target.error)) {
        atomic_store(&pass->given_up, true);
    }
    return NULL;
}

static bool run_pass(struct pass *pass, struct error *err)
{
    pass->source.rows = pass->target.rows = pass->read_rows = 0;
    pthread_t thread;
    if (pthread_create(&thread, NULL, read_target, pass) != 0) {
        return error_set(err, ERROR_UNAVAILABLE, "no thread could be started");
    }
    struct rows_sink sink = {pass, ROWS_VALUES, take_source_row, NULL};
    bool ok = source_snapshot_read(pass->comparison->snapshot, pass->scan->source, &sink, err) &&
              take_batch(pass, err);
    if (!ok) {
        atomic_store(&pass->given_up, true);
    }
    pthread_join(thread, NULL);
    if (pass->target.error.kind != ERROR_NONE) {
        *err = pass->target.error;
        ok = error_wrap(err, "at the target");
    }
    if (!ok) {
        target_cancel(pass->scan->target); /* Or closing it would wait for the rest of the rows. */
    }
    return ok;
}

static bool compare_here(struct comparison *comparison, const struct scan *scan,
                         struct verify_table *result, struct error *err)
{
    /* A batch ends by size before its values can outgrow this. */
    size_t room = BATCH_BYTES / sizeof(struct value) + scan->column_count;
    struct pass pass = {
        .source = {.pass = &pass, .buckets = mem_zeroed(BUCKET_COUNT, sizeof(struct bucket))},
        .target = {.pass = &pass, .buckets = mem_zeroed(BUCKET_COUNT, sizeof(struct bucket))},
        .comparison = comparison,
        .scan = scan,
        .seed = (uint64_t)clock_wall_us(),
        .expected_rows = 2 * scan->source->estimated_rows,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .given = mem_alloc(room * sizeof(struct value)),
        .stored = mem_alloc(room * sizeof(struct value)),
    };
    bool ok = run_pass(&pass, err);
    result->source_rows = pass.source.rows;
    result->target_rows = pass.target.rows;
    if (ok && memcmp(pass.source.buckets, pass.target.buckets,
                     BUCKET_COUNT * sizeof(struct bucket)) != 0) {
        pass.is_second = true;
        pass.expected_rows = pass.source.rows + pass.target.rows;
        ok = run_pass(&pass, err);
    }
    free(pass.source.buckets);
    free(pass.target.buckets);
    buf_free(&pass.source.scratch);
    buf_free(&pass.target.scratch);
    free(pass.given);
    free(pass.stored);
    arena_free(&pass.arena);
    return ok;
}

bool compare_table(struct comparison *comparison, const struct scan *scan, size_t number,
                   struct verify_table *result, struct error *err)
{
    bool is_done = false;
    bool ok = hashed_compare(comparison, scan, result, &is_done, err) &&
              (is_done || compare_here(comparison, scan, result, err)) &&
              spill_match(comparison->spill, number, err);
    comparison->done.tables_done++;
    comparison->done.rows += result->source_rows;
    comparison->done_weight += weight_of(scan->source);
    struct load_reading reading = comparison->done;
    reading.fraction = comparison->done_weight / comparison->total_weight;
    progress_meter_show(&comparison->meter, &reading);
    return ok;
}

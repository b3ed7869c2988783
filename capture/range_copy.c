#include "capture/range_copy.h"

#include "base/mem.h"
#include "sources/parts.h"

#define SMALLEST_TABLE_BYTES (64 * (int64_t)MEBIBYTE)

/* Several times the ring of buffers that the server gives each COPY, so that the ring is reused. */
#define RANGE_BYTES (128 * (int64_t)MEBIBYTE)
#define FEWEST_RANGES 8

bool range_copy_suits(const struct definition *table)
{
    return table->estimated_bytes >= SMALLEST_TABLE_BYTES;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void list_due(struct range_copy *copy)
{
    struct shadow *shadow = &copy->shadow;
    int64_t blocks = shadow->extent.blocks;
    int64_t count =
        smaller(shadow->table->estimated_bytes / RANGE_BYTES, (int64_t)shadow->extent.most_ranges);
    count = count > FEWEST_RANGES ? count : FEWEST_RANGES;
    int64_t step = (blocks + count - 1) / count;
    copy->due = arena_alloc(&shadow->arena, (size_t)count + shadow->found_count, sizeof *copy->due);
    int64_t at = 0;
    for (size_t i = 0; i <= shadow->found_count; i++) {
        bool is_last = i == shadow->found_count;
        int64_t gap_end = is_last ? blocks : shadow->found[i].first;
        for (; at < smaller(gap_end, blocks); at += step) {
            copy->due[copy->due_count++] = (struct block_range){at, smaller(at + step, gap_end)};
        }
        at = is_last ? at : shadow->found[i].end;
    }
}

bool range_copy_open(struct range_copy *copy, struct table_copier *copier, struct target *target,
                     struct error *err)
{
    struct shadow *shadow = &copy->shadow;
    *shadow = (struct shadow){
        .table = copier->table,
        .lsn = source_snapshot_lsn(copier->snapshot),
        .read = table_copy_read_part,
        .context = copier,
    };
    if (!source_snapshot_measure(copier->snapshot, copier->table, &shadow->arena, &shadow->extent,
                                 err) ||
        (shadow->extent.blocks > 0 &&
         !target_shadow_open(target, shadow, copier->source_scheme, err))) {
        return false;
    }
    if (shadow->name != NULL) {
        copier->shadow = shadow;
        copier->rows += shadow->kept_rows;
        list_due(copy);
    }
    return true;
}

void range_copy_free(struct range_copy *copy)
{
    arena_free(&copy->shadow.arena);
}

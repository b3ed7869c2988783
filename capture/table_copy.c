#include "capture/table_copy.h"

#include "base/log.h"
#include "sources/parts.h"

struct transfer {
    struct table_copier *copier;
    struct rows_sink sink; /* The target's. */
    bool counts;           /* They are rows, on their way for the first time. */
};

static bool count(const struct transfer *to, int64_t rows, size_t bytes, struct error *err)
{
    struct table_copier *copier = to->copier;
    if (to->counts) {
        atomic_fetch_add_explicit(&copier->rows, rows, memory_order_relaxed);
        atomic_fetch_add_explicit(&copier->bytes, (int64_t)bytes, memory_order_relaxed);
    }
    return copier->cancelled == NULL || !*copier->cancelled ||
           error_set(err, ERROR_FAILED, "cancelled");
}

static bool pass_row(void *context, const struct value *values, struct error *err)
{
    struct transfer *to = context;
    return count(to, 1, 0, err) && to->sink.row(to->sink.context, values, err);
}

static bool pass_data(void *context, const char *data, size_t size, int64_t row_count,
                      struct error *err)
{
    struct transfer *to = context;
    return count(to, row_count, size, err) &&
           to->sink.copy_data(to->sink.context, data, size, row_count, err);
}

bool table_copy_read_part(void *copier, const struct table_part *part, const struct rows_sink *sink,
                          struct error *err)
{
    struct transfer to = {copier, *sink, part->kind == PART_ROWS || part->kind == PART_RECENT_ROWS};
    const struct rows_sink counted = {&to, sink->form, pass_row, pass_data};
    return source_snapshot_read_part(to.copier->snapshot, to.copier->table, part, &counted, err);
}

static bool write_rows(struct table_copier *copier, struct target *target, struct error *err)
{
    struct transfer to = {.copier = copier, .counts = copier->shadow == NULL};
    if (!target_load_begin(target, copier->table, copier->source_scheme, copier->replace, &to.sink,
                           err)) {
        return false;
    }
    target_load_set_queue(target, copier->queue);
    const struct rows_sink counted = {&to, to.sink.form, pass_row, pass_data};
    if (copier->shadow == NULL) {
        return source_snapshot_read(copier->snapshot, copier->table, &counted, err);
    }
    log_info("table %s cannot take over the files of its ranges, so their rows are copied into it",
             copier->table->table.name);
    return target_shadow_read(target, copier->shadow, &counted, err);
}

bool table_copy_run(struct table_copier *copier, struct target *target, struct error *err)
{
    bool swapped = false;
    bool ok = (copier->shadow == NULL ||
               target_shadow_swap(target, copier->shadow, copier->replace, &swapped, err)) &&
              (swapped || write_rows(copier, target, err)) &&
              (copier->may_commit == NULL || copier->may_commit(copier->context, err)) &&
              target_load_commit(target, source_snapshot_lsn(copier->snapshot), err);
    if (!ok) {
        target_rollback(target);
    }
    return ok;
}

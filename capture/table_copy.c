#include "capture/table_copy.h"

struct transfer {
    struct table_copier *copier;
    struct rows_sink sink; /* The target's. */
};

static bool count(struct table_copier *copier, int64_t rows, size_t bytes, struct error *err)
{
    atomic_fetch_add_explicit(&copier->rows, rows, memory_order_relaxed);
    atomic_fetch_add_explicit(&copier->bytes, (int64_t)bytes, memory_order_relaxed);
    return copier->cancelled == NULL || !*copier->cancelled ||
           error_set(err, ERROR_FAILED, "cancelled");
}

static bool pass_row(void *context, const struct value *values, struct error *err)
{
    struct transfer *to = context;
    return count(to->copier, 1, 0, err) && to->sink.row(to->sink.context, values, err);
}

static bool pass_data(void *context, const char *data, size_t size, int64_t row_count,
                      struct error *err)
{
    struct transfer *to = context;
    return count(to->copier, row_count, size, err) &&
           to->sink.copy_data(to->sink.context, data, size, row_count, err);
}

bool table_copy_run(struct table_copier *copier, struct target *target, struct error *err)
{
    struct transfer to = {.copier = copier};
    bool ok = target_load_begin(target, copier->table, copier->source_scheme, copier->replace,
                                &to.sink, err);
    const struct rows_sink counted = {&to, to.sink.form, pass_row, pass_data};
    ok = ok && source_snapshot_read(copier->snapshot, copier->table, &counted, err) &&
         (copier->may_commit == NULL || copier->may_commit(copier->context, err)) &&
         target_load_commit(target, source_snapshot_lsn(copier->snapshot), err);
    if (!ok) {
        target_rollback(target);
    }
    return ok;
}

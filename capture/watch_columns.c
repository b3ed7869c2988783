#include "capture/watch_columns.h"

#include "base/clock.h"
#include "base/text.h"
#include "coordinator/stores.h"
#include "target/loading.h"

#define TARGET_TIMEOUT_MS 1000
#define RETRY_US (30 * US_PER_SECOND)

void watch_columns_free(struct watch_columns *columns)
{
    arena_free(&columns->arena);
    buf_free(&columns->compared);
}

static bool is_loaded(const struct sourcing *state, const struct table *table)
{
    const struct sourcing_table *row = sourcing_table(state, table->name);
    return row != NULL && row->loaded;
}

/* Returns how many columns there are. */
static size_t describe(const struct sourcing *state, const struct definitions *tables,
                       struct buf *out)
{
    size_t count = 0;
    for (size_t t = 0; t < tables->count; t++) {
        const struct table *table = &tables->items[t].table;
        if (!is_loaded(state, table)) {
            continue;
        }
        buf_add_quoted(out, table->name, '\'');
        for (size_t c = 0; c < table->column_count; c++) {
            buf_add_quoted(out, table->columns[c].name, '"');
        }
        count += table->column_count;
    }
    return count;
}

static bool compare_table(struct target *target, const struct table *table,
                          struct watch_columns *found)
{
    struct error err;
    bool *lacks = arena_alloc(&found->arena, table->column_count, sizeof *lacks);
    if (!target_lacks_columns(target, table, lacks, &err)) {
        return !error_is_transient(&err);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (lacks[i]) {
            found->warnings[found->count++] = arena_format(
                &found->arena,
                "the target lacks column %s of table %s: add it there with the source's type and "
                "default, or the next change that has it stops the queue",
                table->columns[i].name, table->name);
        }
    }
    return true;
}

void watch_columns_update(struct watch_columns *columns, const struct control *control,
                          const struct group_view *view, const struct sourcing *state,
                          const struct definitions *tables)
{
    struct watch_columns found = {0};
    buf_add_text(&found.compared, view->target);
    size_t most = describe(state, tables, &found.compared);
    bool changed = !text_equal(buf_text(&found.compared), buf_text(&columns->compared));
    if ((columns->count == 0 && (most == 0 || !changed)) ||
        clock_monotonic_us() < columns->retry_us) {
        watch_columns_free(&found);
        return;
    }
    struct error ignored;
    struct target *target = stores_open_target_briefly(control, view, TARGET_TIMEOUT_MS, &ignored);
    found.warnings = (const char **)arena_alloc(&found.arena, most, sizeof(char *));
    bool ok = target != NULL;
    for (size_t i = 0; ok && i < tables->count; i++) {
        const struct table *table = &tables->items[i].table;
        ok = !is_loaded(state, table) || compare_table(target, table, &found);
    }
    target_free(target);
    if (ok) {
        watch_columns_free(columns);
        *columns = found;
    } else {
        watch_columns_free(&found);
        columns->retry_us = clock_monotonic_us() + RETRY_US;
    }
}

#include "capture/watch_columns.h"

#include "base/clock.h"
#include "base/text.h"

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

static void add_warnings(const struct target_question *answered, struct watch_columns *found)
{
    const struct table *table = answered->table;
    for (size_t i = 0; i < table->column_count; i++) {
        if (answered->lacks[i]) {
            found->warnings[found->count++] = arena_format(
                &found->arena,
                "the target lacks column %s of table %s: add it there with the source's type and "
                "default, or the next change that has it stops the queue",
                table->columns[i].name, table->name);
        }
    }
}

void watch_columns_update(struct watch_columns *columns, struct standby standby,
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
    struct target_question *questions = arena_alloc(&found.arena, tables->count, sizeof *questions);
    size_t count = 0;
    for (size_t i = 0; i < tables->count; i++) {
        const struct table *table = &tables->items[i].table;
        if (is_loaded(state, table)) {
            bool *lacks = arena_alloc(&found.arena, table->column_count, sizeof *lacks);
            questions[count++] = (struct target_question){table, NULL, lacks};
        }
    }
    struct error ignored;
    bool ok = standby_ask_target(standby, view, questions, count, &ignored);
    found.warnings = (const char **)arena_alloc(&found.arena, most, sizeof(char *));
    for (size_t i = 0; ok && i < count; i++) {
        add_warnings(&questions[i], &found);
    }
    if (ok) {
        watch_columns_free(columns);
        *columns = found;
    } else {
        watch_columns_free(&found);
        columns->retry_us = clock_monotonic_us() + RETRY_US;
    }
}

/* A source's definitions leave out generated columns, since changes do. A comparison needs them,
 * but not beside an ignored column, whose values they may give away. */
#include "ops/verify/state.h"

#include "base/text.h"

#include <string.h>

static const struct definition *widen(struct verify *verify, const struct definition *table)
{
    const struct facts *generated = &verify->generated;
    size_t added = 0;
    for (size_t i = 0; i < generated->count; i++) {
        added += text_equal(generated->items[i].parent, table->table.name) ? 1 : 0;
    }
    if (added == 0 || table->has_ignored) {
        return table;
    }
    size_t count = table->table.column_count;
    struct column *columns = arena_alloc(&verify->arena, count + added, sizeof *columns);
    bool *not_null = arena_alloc(&verify->arena, count + added, sizeof *not_null);
    memcpy(columns, table->table.columns, count * sizeof *columns);
    memcpy(not_null, table->not_null, count * sizeof *not_null);
    for (size_t i = 0; i < generated->count; i++) {
        const struct fact *column = &generated->items[i];
        if (text_equal(column->parent, table->table.name)) {
            columns[count++] = (struct column){column->name, column->value};
        }
    }
    struct definition *wide = arena_alloc(&verify->arena, 1, sizeof *wide);
    *wide = *table;
    wide->table.columns = columns;
    wide->table.column_count = count;
    wide->not_null = not_null;
    wide->has_generated = true;
    return wide;
}

/* One that the target lacks is the schema audit's to report, and need not stop the comparison. */
const struct scan *verify_scan(struct verify *verify, const struct definition *table,
                               struct target *view, struct error *err)
{
    const struct definition *wide = widen(verify, table);
    const struct scan *scan = scan_new(view, wide, verify->source_scheme, &verify->arena, err);
    if (scan == NULL && wide != table && err->kind == ERROR_INCONSISTENT) {
        scan = scan_new(view, table, verify->source_scheme, &verify->arena, err);
    }
    return scan;
}

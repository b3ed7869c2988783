#include "targets/backend.h"

const struct scan *scan_new(struct target *target, const struct definition *source,
                            const struct url_scheme *source_scheme, struct arena *arena,
                            struct error *err)
{
    struct scan *scan = arena_alloc(arena, 1, sizeof *scan);
    scan->target = target;
    scan->source = source;
    if (target_supports(target, target->ops->read, "read", err) &&
        target->ops->read->scan->describe(scan, source_scheme, arena, err)) {
        return scan;
    }
    /* What is wrong with a table comes with its fix; a failure to read the catalog has none. */
    if (err->kind == ERROR_FAILED && err->hint[0] != '\0') {
        err->kind = ERROR_INCONSISTENT;
    }
    return NULL;
}

bool scan_read(const struct scan *scan, size_t column_count, const struct rows_sink *sink,
               struct error *err)
{
    return scan->target->ops->read->scan->read(scan, column_count, sink, err);
}

bool scan_hash(const struct scan *scan, const struct hash_query *query,
               const struct rows_sink *sink, struct error *err)
{
    return scan->target->ops->read->scan->hash(scan, query, sink, err);
}

bool scan_convert(const struct scan *scan, struct target *helper, struct value *rows,
                  size_t row_count, struct arena *arena, struct error *err)
{
    return helper->ops->read->scan->convert(scan, helper, rows, row_count, arena, err);
}

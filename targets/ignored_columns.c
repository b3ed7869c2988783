#include "targets/ignored_columns.h"

#include "base/text.h"
#include "message/column_splits.h"
#include "targets/backend.h"

static bool relax(struct target *target, const char *table, const char *column, struct error *err)
{
    return target->ops->ignored_columns->relax(target, table, column, err) ||
           error_wrap(err, "ignore_columns: letting column %s of table %s be NULL at the target",
                      column, table);
}

bool target_relax_columns(struct target *target, const struct column_list *columns,
                          struct error *err)
{
    if (columns->count == 0 || target->ops->ignored_columns == NULL) {
        return true;
    }
    struct arena arena = {0};
    const struct column_list splits = column_splits_of_all(columns, &arena);
    bool ok = sql_begin(target->db, SQL_WRITE, err);
    for (size_t i = 0; ok && i < splits.count; i++) {
        ok = relax(target, splits.items[i].table, splits.items[i].name, err);
    }
    arena_free(&arena);
    return sql_finish(target->db, ok, err);
}

static bool is_ignored(const struct fact *fact)
{
    return text_equal(fact->kind, FACT_IGNORED_COLUMN);
}

bool target_relax_replayed(struct target *target, const struct schema_change *change,
                           struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && target->ops->ignored_columns != NULL && i < change->fact_count; i++) {
        const struct fact *fact = &change->facts[i];
        ok = !is_ignored(fact) || relax(target, fact->parent, fact->name, err);
    }
    return ok;
}

bool target_check_no_values(struct target *target, const char *table, const char *column,
                            struct error *err)
{
    const struct ignored_column_ops *ops = target->ops->ignored_columns;
    bool has = false;
    if (ops != NULL && !ops->has_values(target, table, column, &has, err)) {
        return false;
    }
    if (has) {
        error_record(err, ERROR_INPUT,
                     "replacing the rows of table %s would erase the values that the target holds "
                     "in the ignored column %s",
                     table, column);
        return error_hint(err, "save those values if you need them, set the column to its default "
                               "or NULL at the target, and try again");
    }
    return true;
}

bool target_check_values_kept(struct target *target, const struct schema_change *change,
                              struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && target->has_ignored_values && i < change->fact_count; i++) {
        const struct fact *fact = &change->facts[i];
        ok = !is_ignored(fact) ||
             !schema_change_has_effect(change, EFFECT_ROWS_REPLACED, fact->parent) ||
             (target_flush(target, err) &&
              target_check_no_values(target, fact->parent, fact->name, err));
    }
    return ok;
}

bool ignored_columns_include(const struct schema_change *change, const char *column)
{
    for (size_t i = 0; i < change->fact_count; i++) {
        if (is_ignored(&change->facts[i]) && text_equal(change->facts[i].name, column)) {
            return true;
        }
    }
    return false;
}

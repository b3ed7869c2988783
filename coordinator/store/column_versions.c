#include "coordinator/store/column_versions.h"

#include "base/text.h"
#include "coordinator/store/source_facts.h"
#include "db/fact_table.h"

bool column_versions_put(struct control *control, const char *group, const struct fact *version,
                         struct error *err)
{
    const struct fact_table table = {control_sql(control), "source_facts", group};
    struct fact item = *version;
    return fact_table_change(&table, &(struct facts){0}, &(struct facts){&item, .count = 1}, err);
}

static bool refuse(const struct fact *column, struct error *err)
{
    error_record(err, ERROR_INPUT,
                 "ignore_columns: column %s.%s may have been renamed unseen, so its "
                 "values may be under another name",
                 column->parent, column->name);
    return error_hint(err, "add any other name that it has had to the list, as TABLE.COLUMN?; then "
                           "set ignore_columns again to the list that it has");
}

bool column_versions_check(struct control *control, const char *group,
                           const struct facts_change *now, bool after_gap, struct error *err)
{
    static const char *const kinds[] = {FACT_COLUMN_VERSION};
    struct facts stored = {0};
    bool ok = source_facts_read(control, group, kinds, 1, &stored, err);
    for (size_t i = 0; ok && i < now->count; i++) {
        const struct fact *column = &now->items[i];
        const struct fact *then =
            facts_find(&stored, FACT_COLUMN_VERSION, column->parent, column->name);
        bool is_first = then == NULL || then->value[0] == '\0';
        if (then == NULL || !text_equal(then->value, column->value)) {
            ok = is_first && !after_gap ? column_versions_put(control, group, column, err)
                                        : refuse(column, err);
        }
    }
    facts_free(&stored);
    return ok;
}

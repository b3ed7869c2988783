#include "base/path.h"
#include "targets/sqlite/connection.h"
#include "targets/sqlite/layout.h"

static void check_table(struct target *target, const struct table *table, bool due,
                        struct checklist *list)
{
    struct error err;
    bool exists = true;
    if (due && sqlite_target_has_table(target, table->name, &exists, &err) && !exists) {
        return;
    }
    struct arena arena = {0};
    struct layout layout;
    if (layout_read(target->db, table, &arena, &layout, &err)) {
        for (size_t i = 0; i < table->column_count; i++) {
            if (layout_find(&layout, table->columns[i].name) == NULL) {
                layout_report_missing(&layout, &table->columns[i], &err);
                checklist_note(list, "tables", false, &err);
            }
        }
    } else {
        checklist_note(list, "tables", false, &err);
    }
    arena_free(&arena);
}

void sqlite_target_check(struct target *target, const struct target_demands *demands,
                         struct checklist *list)
{
    struct error err;
    checklist_note(list, "right to write", path_check_writable(sql_name(target->db), &err), &err);
    for (size_t i = 0; i < demands->tables->count; i++) {
        check_table(target, &demands->tables->items[i].table, demands->due[i], list);
    }
}

#include "base/path.h"
#include "schema/migrate.h"
#include "targets/sqlite/connection.h"
#include "targets/sqlite/layout.h"

#define INSPECT_TIMEOUT_MS 1000

static bool holds_store(struct sql *db, enum schema_store store)
{
    struct error other; /* That it holds something else is the answer hoped for. */
    enum schema_state state = SCHEMA_ABSENT;
    return schema_inspect(db, store, &state, &other) && state != SCHEMA_ABSENT;
}

bool sqlite_target_check_location(const struct url *url, struct error *err)
{
    if (url_is_missing_file(url)) {
        return true;
    }
    struct sql *db = sqlite_open(url->location, SQLITE_MODE_READ, INSPECT_TIMEOUT_MS, err);
    enum schema_state state = SCHEMA_ABSENT;
    bool ok = db != NULL;
    if (ok && (holds_store(db, SCHEMA_CONTROL) || holds_store(db, SCHEMA_QUEUE))) {
        error_set(err, ERROR_INPUT, "%s is a control store or a queue", url->display);
        ok = error_hint(err, "name the database that changes are to be applied to");
    }
    ok = ok && schema_inspect(db, SCHEMA_TARGET, &state, err);
    sql_close(db);
    /* Only a database can be busy, and appliers wait for one that is. */
    return ok || err->kind == ERROR_HELD;
}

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

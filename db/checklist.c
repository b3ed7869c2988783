#include "db/checklist.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>

void checklist_free(struct checklist *list)
{
    free(list->items);
    arena_free(&list->arena);
    *list = (struct checklist){0};
}

void checklist_add(struct checklist *list, const char *name, enum checklist_result result,
                   const char *problem, const char *fix)
{
    list->items = mem_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct checklist_item){
        .subject = arena_strdup(&list->arena, list->subject),
        .name = arena_strdup(&list->arena, name),
        .result = result,
        .problem = arena_strdup(&list->arena, problem),
        .fix = text_equal(fix, "") ? NULL : arena_strdup(&list->arena, fix),
    };
}

bool checklist_note(struct checklist *list, const char *name, bool ok, const struct error *err)
{
    if (ok) {
        checklist_add(list, name, CHECKLIST_OK, NULL, NULL);
    } else {
        checklist_add(list, name, CHECKLIST_FAILED, err->message, err->hint);
    }
    return ok;
}

void checklist_conclude(struct checklist *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct checklist_item *item = &list->items[i];
        if (text_equal(item->name, name) && text_equal(item->subject, list->subject)) {
            return;
        }
    }
    checklist_add(list, name, CHECKLIST_OK, NULL, NULL);
}

void checklist_ask(struct checklist *list, const char *name, enum checklist_result result,
                   struct sql *db, const char *query, const struct sql_arg *args)
{
    struct error err;
    struct sql_rows *rows = sql_query(db, query, args, &err);
    if (rows == NULL) {
        checklist_note(list, name, false, &err);
        return;
    }
    while (sql_rows_next(rows)) {
        checklist_add(list, name, result, sql_rows_text(rows, 0), sql_rows_text(rows, 1));
    }
    sql_rows_free(rows);
}

void checklist_require(struct checklist *list, const char *name, struct sql *db, const char *query,
                       const struct sql_arg *args)
{
    checklist_ask(list, name, CHECKLIST_FAILED, db, query, args);
    checklist_conclude(list, name);
}

size_t checklist_count(const struct checklist *list, enum checklist_result result)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        count += list->items[i].result == result;
    }
    return count;
}

#include "ops/verify/mend_needs.h"

#include "base/mem.h"
#include "base/text.h"
#include "ops/verify/mend_table.h"

#include <stdlib.h>
#include <string.h>

#define IN_SCHEMA "in schema "
#define BEFORE_SCHEMA " (:'\""
#define AFTER_NAME " ()[,'\""

/* Whether the text has the name whole. Its end can stand for a character of `after`. */
static bool has_between(const char *text, const char *before, const char *name, const char *after)
{
    for (const char *at = strstr(text, name); at != NULL && *at != '\0';
         at = strstr(at + 1, name)) {
        if (strchr(before, at == text ? ' ' : at[-1]) != NULL &&
            strchr(after, at[strlen(name)]) != NULL) {
            return true;
        }
    }
    return false;
}

/* A definition qualifies each name with its schema, and may quote either. An extension's members
 * are not described, so its schema stands for them. */
static bool names(const struct fact *column, const struct fact *object)
{
    if (text_equal(object->kind, "extension")) {
        return has_between(column->value, BEFORE_SCHEMA, object->value + strlen(IN_SCHEMA), ".\"");
    }
    char *whole = mem_format("%.*s", (int)strcspn(object->name, "("), object->name);
    const char *dot = strrchr(whole, '.');
    bool found = has_between(column->value, ".\"", dot != NULL ? dot + 1 : whole, AFTER_NAME);
    free(whole);
    return found;
}

static const struct fact *find_need(const struct gap_schemas *schemas, const struct fact *column)
{
    static const char *const kinds[] = {"type", "function", "sequence", "extension"};
    for (size_t i = 0; i < schemas->source.count; i++) {
        const struct fact *object = &schemas->source.items[i];
        if (text_is_among(object->kind, kinds, COUNT_OF(kinds)) &&
            gap_schemas_target_lacks(schemas, object) && names(column, object)) {
            return object;
        }
    }
    return NULL;
}

bool mend_needs_check(const struct gap_schemas *schemas, const char *table, struct error *err)
{
    for (const struct fact *column = mend_table_first_part(&schemas->source, "column", table);
         column != NULL; column = mend_table_next_part(&schemas->source, column)) {
        bool is_added =
            gap_schemas_target_lacks(schemas, column) &&
            !object_list_has(&schemas->group->ignored_objects, column->kind, table, column->name);
        const struct fact *need = is_added ? find_need(schemas, column) : NULL;
        if (need != NULL) {
            error_record(err, ERROR_INCONSISTENT, "the new column %s of %s needs %s %s",
                         column->name, table, need->kind, need->name);
            return error_hint(err, "make both at the target, and then repair again");
        }
    }
    return true;
}

#include "targets/postgres/restore_order.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>

/* A table's owner may have given up rights that it takes to make the table's triggers and keys.
 * Schema public is there from the start, and before version 15 open to everyone. */
static bool may_come_early(const struct pg_script *script, const struct pg_object *object)
{
    return text_equal(object->type, "ACL") &&
           (object->need_count > 0 || text_equal(object->name, "SCHEMA \"public\"")) &&
           object->statement_count > 0 &&
           !(text_starts_with(object->name, "TABLE ") &&
             text_starts_with(script->statements[object->first_statement], "REVOKE "));
}

static int compare(const void *left, const void *right, void *context)
{
    const size_t *places = context;
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    if (places[a] != places[b]) {
        return places[a] < places[b] ? -1 : 1;
    }
    return (a > b) - (a < b);
}

size_t *pg_restore_order(const struct pg_script *script)
{
    size_t *order = mem_zeroed(script->object_count, sizeof *order);
    size_t *places = mem_zeroed(script->object_count, sizeof *places);
    for (size_t i = 0; i < script->object_count; i++) {
        const struct pg_object *object = &script->objects[i];
        bool is_early = may_come_early(script, object);
        order[i] = i;
        places[i] = is_early ? 0 : i;
        for (size_t n = 0; is_early && n < object->need_count; n++) {
            size_t place = object->needs[n] < i ? places[object->needs[n]] : i;
            places[i] = place > places[i] ? place : places[i];
        }
    }
    qsort_r(order, script->object_count, sizeof *order, compare, places);
    free(places);
    return order;
}

#include "targets/sqlite/order.h"

#include "base/mem.h"
#include "targets/ordering.h"

#include <stdlib.h>

/* False unless the change names one row by its rowid, and leaves it that rowid. */
static bool find_rowid(const struct plan *plan, const struct change *change, int64_t *rowid)
{
    const struct value *naming = change->op == CHANGE_INSERT ? change->row : change->key;
    bool found = false;
    for (size_t i = 0; naming != NULL && i < plan->source->column_count; i++) {
        if (plan->columns[i].target == NULL || !plan->columns[i].target->is_rowid) {
            continue;
        }
        if (found || !ordering_read_integer(&naming[i], rowid) ||
            (change->op == CHANGE_UPDATE && change->row[i].kind != VALUE_ABSENT &&
             !value_is_same(&change->row[i], &naming[i]))) {
            return false;
        }
        found = true;
    }
    return found;
}

/* False if no other change may pass it. A virtual table may read any other. */
static bool find_place(const struct plan *plan, const struct change *change,
                       struct change_place *place)
{
    const struct layout *layout = &plan->layout;
    place->root_page = layout->root_page;
    if (layout->root_page == 0) {
        return false;
    }
    bool keeps_order = layout->has_unique_index || layout->keys == NULL;
    return keeps_order || find_rowid(plan, change, &place->rowid);
}

static int compare_places(const void *left, const void *right)
{
    const struct change_place *a = left;
    const struct change_place *b = right;
    if (a->stretch != b->stretch) {
        return a->stretch < b->stretch ? -1 : 1;
    }
    if (a->root_page != b->root_page) {
        return a->root_page < b->root_page ? -1 : 1;
    }
    if (a->rowid != b->rowid) {
        return a->rowid < b->rowid ? -1 : 1;
    }
    return (a->position > b->position) - (a->position < b->position);
}

struct change_place *order_changes(struct plan_cache *plans, struct sql *db,
                                   const struct change *changes, size_t count, struct error *err)
{
    struct change_place *places = mem_alloc(count * sizeof *places);
    size_t stretch = 0;
    for (size_t i = 0; i < count; i++) {
        const struct plan *plan = plan_for(plans, db, changes[i].table, err);
        if (plan == NULL) {
            free(places);
            return NULL;
        }
        places[i] = (struct change_place){.stretch = stretch, .position = i};
        if (!find_place(plan, &changes[i], &places[i])) {
            places[i].stretch++;
            stretch += 2;
        }
    }
    qsort(places, count, sizeof *places, compare_places);
    return places;
}

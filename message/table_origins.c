#include "message/table_origins.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void set_origin(struct table_origins *origins, const char *name, const char *origin)
{
    struct arena *arena = &origins->arena;
    size_t *place = map_get(&origins->places, name, strlen(name));
    if (place == NULL) {
        place = arena_alloc(arena, 1, sizeof *place);
        *place = origins->count++;
        map_put(&origins->places, name, strlen(name), place);
        origins->items =
            mem_grow(origins->items, &origins->capacity, origins->count, sizeof *origins->items);
    }
    origins->items[*place] =
        (struct fact){"table", "", arena_strdup(arena, name), arena_strdup(arena, origin)};
}

const char *table_origins_find(const struct table_origins *origins, const char *name)
{
    const size_t *place = map_get(&origins->places, name, strlen(name));
    return place != NULL ? origins->items[*place].value : name;
}

bool table_origins_keep_rows(const struct table_origins *origins, const struct routes *routes,
                             const char *name)
{
    const char *origin = table_origins_find(origins, name);
    return text_equal(origin, ORIGIN_NEW) || routes_claim(routes, origin != NULL ? origin : name);
}

static bool is_left_out(const struct table_origins *origins, const struct routes *routes,
                        const char *name)
{
    return routes != NULL && name != NULL && name[0] != '\0' &&
           !table_origins_keep_rows(origins, routes, name);
}

/* A partition that is detached is a new table with some rows of `effect->name`. */
static const char *origin_of_new(const struct table_origins *origins, const struct routes *routes,
                                 const struct schema_effect *effect)
{
    if (routes != NULL && routes_ignore(routes, effect->table)) {
        return effect->table;
    }
    return is_left_out(origins, routes, effect->name) ? effect->name : ORIGIN_NEW;
}

static void follow_effect(struct table_origins *origins, const struct routes *routes,
                          const struct schema_effect *effect)
{
    const char *table = effect->table;
    if (effect->kind == EFFECT_TABLE_CREATED) {
        set_origin(origins, table, origin_of_new(origins, routes, effect));
    } else if (effect->kind == EFFECT_TABLE_DROPPED) {
        /* One that is attached as a partition gives its rows to `new_name`. */
        bool is_attached = effect->new_name != NULL && effect->new_name[0] != '\0';
        if (is_attached && is_left_out(origins, routes, table)) {
            set_origin(origins, effect->new_name, table);
        }
        set_origin(origins, table, NULL);
    } else if (effect->kind == EFFECT_TABLE_RENAMED) {
        const char *origin = table_origins_find(origins, table);
        set_origin(origins, table, NULL);
        set_origin(origins, effect->new_name, origin != NULL ? origin : table);
    }
}

void table_origins_follow(struct table_origins *origins, const struct schema_change *change,
                          const struct routes *routes)
{
    for (size_t i = 0; i < change->effect_count; i++) {
        follow_effect(origins, routes, &change->effects[i]);
    }
}

void table_origins_free(struct table_origins *origins)
{
    map_free(&origins->places, NULL);
    arena_free(&origins->arena);
    free(origins->items);
    *origins = (struct table_origins){0};
}

#include "audit/comparison.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

static struct buf make_key(const struct side *side, const char *kind, const char *parent,
                           const char *name)
{
    struct buf key = {0};
    buf_add(&key, kind, strlen(kind) + 1);
    buf_add(&key, parent, strlen(parent) + 1);
    buf_add_text(&key, name);
    for (size_t i = 0; side->folds_case && i < key.size; i++) {
        key.data[i] = (char)tolower((unsigned char)key.data[i]);
    }
    return key;
}

/* These two take the key. */
static void put(struct map *map, struct buf key, const struct fact *fact)
{
    map_put(map, key.data, key.size, (void *)fact);
    buf_free(&key);
}

static const struct fact *get(const struct map *map, struct buf key)
{
    const struct fact *fact = map_get(map, key.data, key.size);
    buf_free(&key);
    return fact;
}

static void add_parent(struct side *side, const struct fact *fact)
{
    static const char *const kinds[] = {"table", "view", "sequence", "function", "type"};
    if (text_is_among(fact->kind, kinds, COUNT_OF(kinds))) {
        put(&side->parents, make_key(side, "", "", fact->name), fact);
    }
    if (text_equal(fact->kind, "schema")) {
        struct buf key = make_key(side, "", "", SCHEMA_PREFIX);
        buf_add_text(&key, fact->name);
        put(&side->parents, key, fact);
    }
}

void side_init(struct side *side, const struct facts *facts)
{
    const struct fact *dialect = facts_find(facts, FACT_DIALECT, "", "");
    *side = (struct side){facts, .folds_case = dialect && text_equal(dialect->value, "sqlite")};
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        put(&side->by_key, make_key(side, fact->kind, fact->parent, fact->name), fact);
        add_parent(side, fact);
    }
}

void side_free(struct side *side)
{
    map_free(&side->by_key, NULL);
    map_free(&side->parents, NULL);
}

const struct fact *side_find(const struct side *side, const char *kind, const char *parent,
                             const char *name)
{
    return get(&side->by_key, make_key(side, kind, parent, name));
}

const struct fact *side_find_parent(const struct side *side, const char *name)
{
    return get(&side->parents, make_key(side, "", "", name));
}

#include "message/facts.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

void facts_add(struct facts *facts, struct fact fact)
{
    struct arena *arena = &facts->arena;
    facts->items = mem_grow(facts->items, &facts->capacity, facts->count + 1, sizeof fact);
    facts->items[facts->count++] =
        (struct fact){arena_strdup(arena, fact.kind), arena_strdup(arena, fact.parent),
                      arena_strdup(arena, fact.name), arena_strdup(arena, fact.value)};
}

void facts_add_all(struct facts *facts, const struct facts *more)
{
    for (size_t i = 0; i < more->count; i++) {
        facts_add(facts, more->items[i]);
    }
    facts_sort(facts);
}

void facts_free(struct facts *facts)
{
    free(facts->items);
    arena_free(&facts->arena);
    *facts = (struct facts){0};
}

static int compare_facts(const void *left, const void *right)
{
    const struct fact *a = left;
    const struct fact *b = right;
    int order = strcmp(a->kind, b->kind);
    order = order != 0 ? order : strcmp(a->parent, b->parent);
    return order != 0 ? order : strcmp(a->name, b->name);
}

void facts_sort(struct facts *facts)
{
    if (facts->count == 0) {
        return;
    }
    qsort(facts->items, facts->count, sizeof *facts->items, compare_facts);
    size_t kept = 1;
    for (size_t i = 1; i < facts->count; i++) {
        if (compare_facts(&facts->items[kept - 1], &facts->items[i]) != 0) {
            facts->items[kept++] = facts->items[i];
        }
    }
    facts->count = kept;
}

const struct fact *facts_find(const struct facts *facts, const char *kind, const char *parent,
                              const char *name)
{
    const struct fact key = {kind, parent, name, NULL};
    return facts->count == 0 ? NULL
                             : bsearch(&key, facts->items, facts->count, sizeof key, compare_facts);
}

bool fact_take_number(const char **text, int64_t *number)
{
    if (*text == NULL) {
        return false;
    }
    const char *start = *text;
    size_t size = strcspn(start, " ");
    *text += size + (start[size] == ' ');
    return text_to_int64(start, size, number);
}

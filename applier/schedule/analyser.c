#include "applier/schedule/analyser.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

struct known {
    struct ordering ordering;
    size_t table; /* Its number in a touch. */
};

struct analyser {
    struct known **known; /* By the description's id; NULL if not learned. */
    size_t known_capacity;
    int64_t *identities; /* By table number. */
    size_t identity_count;
    size_t identity_capacity;

    struct arena arena;
    struct change *changes;
    size_t change_capacity;
    struct touch *touches;
    size_t touch_capacity;
    uint64_t *keys;
    size_t key_capacity;
};

struct analyser *analyser_new(void)
{
    return mem_zeroed(1, sizeof(struct analyser));
}

void analyser_forget(struct analyser *analyser)
{
    for (size_t i = 0; i < analyser->known_capacity; i++) {
        free(analyser->known[i]);
        analyser->known[i] = NULL;
    }
}

void analyser_free(struct analyser *analyser)
{
    if (analyser == NULL) {
        return;
    }
    analyser_forget(analyser);
    free(analyser->known);
    free(analyser->identities);
    arena_free(&analyser->arena);
    free(analyser->changes);
    free(analyser->touches);
    free(analyser->keys);
    free(analyser);
}

static size_t number_of(struct analyser *analyser, int64_t identity)
{
    for (size_t i = 0; i < analyser->identity_count; i++) {
        if (analyser->identities[i] == identity) {
            return i;
        }
    }
    analyser->identities = mem_grow(analyser->identities, &analyser->identity_capacity,
                                    analyser->identity_count + 1, sizeof *analyser->identities);
    analyser->identities[analyser->identity_count] = identity;
    return analyser->identity_count++;
}

void analyser_learn(struct analyser *analyser, const struct table *table,
                    const struct ordering *ordering)
{
    size_t had = analyser->known_capacity;
    analyser->known =
        mem_grow(analyser->known, &analyser->known_capacity, table->id + 1, sizeof(struct known *));
    memset(analyser->known + had, 0, (analyser->known_capacity - had) * sizeof(struct known *));
    struct known *known = mem_resize(analyser->known[table->id], sizeof *known);
    *known = (struct known){*ordering, number_of(analyser, ordering->identity)};
    analyser->known[table->id] = known;
}

static struct touch *touch_of(struct analyser *analyser, struct write_set *writes, size_t table)
{
    for (size_t i = writes->table_count; i-- > 0;) {
        if (analyser->touches[i].table == table) {
            return &analyser->touches[i];
        }
    }
    analyser->touches = mem_grow(analyser->touches, &analyser->touch_capacity,
                                 writes->table_count + 1, sizeof *analyser->touches);
    struct touch *touch = &analyser->touches[writes->table_count++];
    *touch = (struct touch){.table = table};
    return touch;
}

/* Adds the row's key before the change and after it. False if either cannot be told. */
static bool add_keys(uint64_t *keys, size_t *count, const struct ordering *ordering,
                     const struct change *change)
{
    uint64_t before = 0;
    uint64_t after = 0;
    if (change->op == CHANGE_TRUNCATE ||
        (change->key != NULL && !ordering_hash(ordering, change->key, NULL, &before)) ||
        (change->row != NULL && !ordering_hash(ordering, change->row, change->key, &after))) {
        return false;
    }
    if (change->key != NULL) {
        keys[(*count)++] = before;
    }
    if (change->row != NULL && (change->key == NULL || after != before)) {
        keys[(*count)++] = after;
    }
    return true;
}

const struct ordering *analyser_find(const struct analyser *analyser, const struct table *table,
                                     size_t *number)
{
    const struct known *known =
        table->id < analyser->known_capacity ? analyser->known[table->id] : NULL;
    if (known == NULL) {
        return NULL;
    }
    *number = known->table;
    return &known->ordering;
}

const struct change *analyser_decode(struct analyser *analyser, const struct work *work)
{
    if (work->set == NULL) {
        return NULL;
    }
    size_t count = work->transaction->change_count;
    arena_reset(&analyser->arena);
    analyser->changes =
        mem_grow(analyser->changes, &analyser->change_capacity, count, sizeof(struct change));
    analyser->keys = mem_grow(analyser->keys, &analyser->key_capacity, 2 * count, sizeof(uint64_t));
    struct error err; /* The agent will meet it too, and report it. */
    return transaction_set_decode(work->set, work->transaction, &analyser->arena, analyser->changes,
                                  &err)
               ? analyser->changes
               : NULL;
}

const struct table *analyser_run(struct analyser *analyser, const struct work *work,
                                 const struct settings *settings, struct write_set *writes)
{
    const struct change *changes = analyser_decode(analyser, work);
    *writes = (struct write_set){.alone = changes == NULL};
    if (changes == NULL) {
        return NULL;
    }
    for (size_t i = 0; !writes->alone && i < work->transaction->change_count; i++) {
        const struct change *change = &changes[i];
        size_t table = 0;
        const struct ordering *ordering = analyser_find(analyser, change->table, &table);
        if (ordering == NULL) {
            return change->table;
        }
        struct touch *touch = touch_of(analyser, writes, table);
        touch->whole =
            touch->whole || !add_keys(analyser->keys, &writes->key_count, ordering, change);
        /* With no identity, nothing would order it against the rows of its table. */
        bool is_unplaced = ordering->reacts && ordering->identity == 0;
        if (is_unplaced || writes->table_count > (size_t)settings->dependency_tables) {
            *writes = (struct write_set){.alone = true};
        }
    }
    if (writes->key_count > (size_t)settings->dependency_keys) {
        writes->key_count = 0;
        for (size_t i = 0; i < writes->table_count; i++) {
            analyser->touches[i].whole = true;
        }
    }
    writes->tables = analyser->touches;
    writes->keys = analyser->keys;
    return NULL;
}

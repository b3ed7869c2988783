#include "targets/fold.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

/* A key, as the values of some change hold it. */
struct key {
    const struct value *values;
    const struct value *before; /* For those that are absent; or NULL. */
};

struct slot {
    struct key key; /* With no values in a free slot. */
    uint32_t hash;
    uint32_t latest; /* The key's last step, counted from 1; 0 if it has none. */
};

struct folder {
    const struct fold_rules *rules;
    size_t column_count;
    struct arena *arena;
    struct fold fold;
    struct slot *slots;
    size_t mask;
    uint32_t top;   /* The highest round so far. */
    uint32_t floor; /* That of the last change that may have touched any row. */
};

static const struct value *part_of(struct key key, const struct key_part *part)
{
    const struct value *value = &key.values[part->column];
    return value->kind == VALUE_ABSENT && key.before != NULL ? &key.before[part->column] : value;
}

/* Of a value that ordering_hash has taken for an integer. */
static int64_t integer_of(const struct value *value)
{
    int64_t number = 0;
    return ordering_read_integer(value, &number) ? number : 0;
}

static bool is_same_key(const struct ordering *ordering, struct key a, struct key b)
{
    for (size_t i = 0; i < ordering->part_count; i++) {
        const struct key_part *part = &ordering->parts[i];
        const struct value *x = part_of(a, part);
        const struct value *y = part_of(b, part);
        if (!value_is_same(x, y) && (!part->is_integer || integer_of(x) != integer_of(y))) {
            return false;
        }
    }
    return true;
}

/* NULL if the key is not whole, or cannot be compared. */
static struct slot *slot_for(struct folder *folder, struct key key)
{
    const struct ordering *ordering = &folder->rules->key;
    uint64_t hash = 0;
    if (key.values == NULL || !ordering_hash(ordering, key.values, key.before, &hash)) {
        return NULL;
    }
    for (size_t at = (size_t)(hash >> 32);; at++) {
        struct slot *slot = &folder->slots[at & folder->mask];
        if (slot->key.values == NULL) {
            *slot = (struct slot){.key = key, .hash = (uint32_t)hash};
            return slot;
        }
        if (slot->hash == (uint32_t)hash && is_same_key(ordering, slot->key, key)) {
            return slot;
        }
    }
}

static bool matches_only_key(const struct folder *folder, const struct change *change)
{
    size_t given = 0;
    for (size_t i = 0; change->key != NULL && i < folder->column_count; i++) {
        given += change->key[i].kind != VALUE_ABSENT;
    }
    return change->key == NULL || given == folder->rules->key.part_count;
}

static bool can_absorb(const struct folder *folder, const struct change *earlier,
                       const struct change *later)
{
    bool is_delete = later->op == CHANGE_DELETE;
    if (earlier->op == CHANGE_DELETE || later->op == CHANGE_INSERT ||
        (is_delete && (earlier->op == CHANGE_INSERT || !folder->rules->may_reorder))) {
        return false;
    }
    for (size_t i = 0; i < folder->column_count; i++) {
        const struct value *old = &earlier->row[i];
        bool is_lost =
            is_delete ? old->kind != VALUE_ABSENT
                      : later->row[i].kind != VALUE_ABSENT && !value_is_same(old, &later->row[i]);
        /* A default is a value too, and one that cannot be listed. */
        bool is_default = earlier->op == CHANGE_INSERT && old->kind == VALUE_ABSENT;
        if (is_lost && (folder->rules->pinned[i] || is_default)) {
            return false;
        }
    }
    return true;
}

static void drop(struct folder *folder, size_t column, const struct value *value)
{
    struct fold_dropped *node = arena_alloc(folder->arena, 1, sizeof *node);
    *node = (struct fold_dropped){*value, folder->fold.dropped[column]};
    folder->fold.dropped[column] = node;
}

static void absorb(struct folder *folder, struct fold_step *step, const struct change *later)
{
    size_t count = folder->column_count;
    if (later->op == CHANGE_DELETE) {
        for (size_t i = 0; i < count; i++) {
            if (step->change.row[i].kind != VALUE_ABSENT) {
                drop(folder, i, &step->change.row[i]);
            }
        }
        step->change = *later;
        return;
    }
    if (step->own_row == NULL) {
        step->own_row = arena_alloc(folder->arena, count, sizeof *step->own_row);
        step->change.row = memcpy(step->own_row, step->change.row, count * sizeof *step->own_row);
    }
    for (size_t i = 0; i < count; i++) {
        struct value *old = &step->own_row[i];
        if (later->row[i].kind != VALUE_ABSENT && !value_is_same(old, &later->row[i])) {
            if (old->kind != VALUE_ABSENT) {
                drop(folder, i, old);
            }
            *old = later->row[i];
        }
    }
}

static struct fold_step *latest_step(const struct folder *folder, const struct slot *slot)
{
    return slot->latest > 0 ? &folder->fold.steps[slot->latest - 1] : NULL;
}

static uint32_t first_free_round(const struct folder *folder, const struct slot *slot)
{
    const struct fold_step *latest = latest_step(folder, slot);
    uint32_t round =
        (latest != NULL && latest->round > folder->floor ? latest->round : folder->floor) + 1;
    return folder->rules->may_reorder || round > folder->top ? round : folder->top;
}

static struct fold_step *add_step(struct folder *folder, const struct change *change,
                                  uint32_t round, bool is_irregular)
{
    struct fold_step *step = &folder->fold.steps[folder->fold.step_count];
    *step = (struct fold_step){.change = *change,
                               .round = round,
                               .is_irregular = is_irregular,
                               .position = (uint32_t)folder->fold.step_count++};
    folder->top = round > folder->top ? round : folder->top;
    return step;
}

/* Nothing passes a change whose row is unknown. Inserts in a row can share a round. */
static void add_barrier(struct folder *folder, const struct change *change)
{
    size_t count = folder->fold.step_count;
    bool is_insert = change->op == CHANGE_INSERT;
    bool shares = is_insert && count > 0 && folder->floor == folder->top &&
                  folder->fold.steps[count - 1].change.op == CHANGE_INSERT;
    folder->floor = folder->top + !shares;
    add_step(folder, change, folder->floor, !is_insert);
}

/* Near enough to an index's order that neighbours share pages. */
static uint64_t rank_of(const struct key_part *part, const struct value *value)
{
    if (part->is_integer) {
        return (uint64_t)integer_of(value) ^ (UINT64_C(1) << 63);
    }
    uint64_t rank = 0;
    for (size_t i = 0; i < sizeof rank; i++) {
        rank = rank << 8 | (i < value->size ? (unsigned char)value->data[i] : 0U);
    }
    return rank;
}

static void add_change(struct folder *folder, const struct change *change)
{
    struct key key = {change->op == CHANGE_INSERT ? change->row : change->key, NULL};
    struct slot *from = slot_for(folder, key);
    struct slot *to = from != NULL && change->op == CHANGE_UPDATE
                          ? slot_for(folder, (struct key){change->row, change->key})
                          : from;
    if (to == NULL) {
        add_barrier(folder, change);
        return;
    }
    bool is_irregular = from != to || !matches_only_key(folder, change);
    struct fold_step *step = latest_step(folder, from);
    if (folder->rules->may_merge && !is_irregular && step != NULL && !step->is_irregular &&
        step->round > folder->floor && can_absorb(folder, &step->change, change)) {
        absorb(folder, step, change);
        return;
    }
    uint32_t round = first_free_round(folder, from);
    uint32_t other = first_free_round(folder, to);
    step = add_step(folder, change, round > other ? round : other, is_irregular);
    from->latest = to->latest = step->position + 1;
    const struct ordering *ordering = &folder->rules->key;
    for (size_t i = 0; i < ordering->part_count && i < COUNT_OF(step->rank); i++) {
        step->rank[i] = rank_of(&ordering->parts[i], part_of(key, &ordering->parts[i]));
    }
}

static int compare_steps(const void *left, const void *right)
{
    const struct fold_step *a = left;
    const struct fold_step *b = right;
    if (a->round != b->round || a->kind != b->kind) {
        return (a->round != b->round ? a->round < b->round : a->kind < b->kind) ? -1 : 1;
    }
    for (size_t i = 0; i < COUNT_OF(a->rank); i++) {
        if (a->rank[i] != b->rank[i]) {
            return a->rank[i] < b->rank[i] ? -1 : 1;
        }
    }
    return (a->position > b->position) - (a->position < b->position);
}

/* Steps with the same operation and columns get the same kind. Others rarely do, and harmlessly. */
static void sort_steps(struct fold *fold, size_t column_count)
{
    for (size_t i = 0; i < fold->step_count; i++) {
        struct fold_step *step = &fold->steps[i];
        step->kind = 2 * (uint32_t)step->change.op + step->is_irregular;
        for (size_t k = 0; step->change.row != NULL && k < column_count; k++) {
            step->kind = step->kind * 31 + (step->change.row[k].kind == VALUE_ABSENT);
        }
    }
    qsort(fold->steps, fold->step_count, sizeof *fold->steps, compare_steps);
}

struct fold fold_changes(const struct change *const *changes, size_t count,
                         const struct fold_rules *rules, struct arena *arena)
{
    struct folder folder = {
        .rules = rules, .column_count = changes[0]->table->column_count, .arena = arena};
    folder.fold.steps = arena_alloc(arena, count, sizeof *folder.fold.steps);
    folder.fold.dropped =
        (struct fold_dropped **)arena_alloc(arena, folder.column_count + 1, sizeof(void *));
    size_t inserts = 0;
    while (inserts < count && changes[inserts]->op == CHANGE_INSERT) {
        inserts++;
    }
    if (inserts == count) {
        for (size_t i = 0; i < count; i++) {
            add_step(&folder, changes[i], 1, false);
        }
        return folder.fold;
    }
    /* A change brings at most two keys, so a slot is always free. */
    size_t capacity = 4;
    while (capacity <= 2 * count) {
        capacity *= 2;
    }
    folder.slots = mem_zeroed(capacity, sizeof *folder.slots);
    folder.mask = capacity - 1;
    for (size_t i = 0; i < count; i++) {
        add_change(&folder, changes[i]);
    }
    free(folder.slots);
    if (rules->may_reorder) {
        sort_steps(&folder.fold, folder.column_count);
    }
    return folder.fold;
}

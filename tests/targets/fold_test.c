/* Folded runs against the same runs in order, on a table in memory. */
#include "targets/fold.h"

#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEYS = 8,
    WIDTH = 3, /* The key, a column that may be unique, and one that refuses BAD. */
    MOST = 40,
    BAD = 99,
    DEFAULT = 50,
};

struct model {
    bool has[KEYS];
    int64_t rows[KEYS][WIDTH];
};

static const struct table table = {.name = "t", .column_count = WIDTH};

static struct value integer(uint64_t number)
{
    return (struct value){.kind = VALUE_INT, .integer = (int64_t)number};
}

static int64_t number_of(const struct value *value)
{
    return value->kind == VALUE_TEXT ? value->data[value->size - 1] - '0' : value->integer;
}

static bool take_row(struct model *model, const struct value *key, int64_t *row)
{
    int64_t id = number_of(&key[0]);
    memcpy(row, model->rows[id], sizeof model->rows[id]);
    bool found = model->has[id] && (key[2].kind == VALUE_ABSENT || key[2].integer == row[2]);
    model->has[id] = false;
    memset(model->rows[id], 0, sizeof model->rows[id]);
    return found;
}

static bool apply(struct model *model, const struct change *change, bool second_unique)
{
    int64_t row[WIDTH] = {0, DEFAULT, DEFAULT};
    if (change->op == CHANGE_TRUNCATE) {
        memset(model, 0, sizeof *model);
        return true;
    }
    if (change->key != NULL && !take_row(model, change->key, row)) {
        return false;
    }
    if (change->row == NULL) {
        return true;
    }
    for (size_t i = 0; i < WIDTH; i++) {
        row[i] = change->row[i].kind != VALUE_ABSENT ? number_of(&change->row[i]) : row[i];
    }
    for (size_t i = 0; second_unique && i < KEYS; i++) {
        if (model->has[i] && model->rows[i][1] == row[1]) {
            return false;
        }
    }
    bool ok = !model->has[row[0]] && row[2] != BAD;
    model->has[row[0]] = true;
    memcpy(model->rows[row[0]], row, sizeof row);
    return ok;
}

static struct value draw_key(void)
{
    static const char *const spellings[KEYS] = {"00", "01", "02", "03", "04", "05", "06", "07"};
    uint64_t id = scene_random(KEYS);
    return scene_random(4) > 0
               ? integer(id)
               : (struct value){.kind = VALUE_TEXT, .size = 2, .data = spellings[id]};
}

static struct change draw(struct value *key, struct value *row)
{
    uint64_t dice = scene_random(100);
    enum change_op op = dice < 30   ? CHANGE_INSERT
                        : dice < 85 ? CHANGE_UPDATE
                        : dice < 99 ? CHANGE_DELETE
                                    : CHANGE_TRUNCATE;
    struct value absent = {0};
    key[0] = draw_key();
    key[1] = absent;
    key[2] = scene_random(10) == 0 ? integer(scene_random(3)) : absent;
    row[0] = op == CHANGE_INSERT || scene_random(8) == 0 ? draw_key()
             : scene_random(2) == 0                      ? key[0]
                                                         : absent;
    row[1] = scene_random(3) > 0 ? integer(scene_random(10)) : absent;
    row[2] = scene_random(3) > 0 ? integer(scene_random(20) == 0 ? BAD : scene_random(3)) : absent;
    return (struct change){op, &table, op == CHANGE_UPDATE || op == CHANGE_DELETE ? key : NULL,
                           op == CHANGE_UPDATE || op == CHANGE_INSERT ? row : NULL, .schema = NULL};
}

static bool apply_fold(struct model *model, const struct fold *fold, bool second_unique)
{
    for (const struct fold_dropped *at = fold->dropped[2]; at != NULL; at = at->next) {
        if (at->value.integer == BAD) {
            return false;
        }
    }
    for (size_t i = 0; i < fold->step_count; i++) {
        if (!apply(model, &fold->steps[i].change, second_unique)) {
            return false;
        }
    }
    return true;
}

Test(fold, has_the_effect_and_the_conflicts_of_the_changes_in_order)
{
    scene_seed(4);
    struct model model = {0};
    size_t saved = 0;
    size_t refused = 0;
    for (int run = 0; run < 30000; run++) {
        bool second_unique = run >= 15000;
        struct value values[MOST][2][WIDTH];
        struct change changes[MOST];
        const struct change *list[MOST];
        if (run == 15000) {
            memset(&model, 0, sizeof model);
        }
        struct model expected = model;
        bool fits = true;
        size_t count = 1 + scene_random(MOST);
        for (size_t i = 0; i < count;) {
            changes[i] = draw(values[i][0], values[i][1]);
            list[i] = &changes[i];
            struct model next = expected;
            bool ok = apply(&next, &changes[i], second_unique);
            if (ok || scene_random(60) == 0) {
                /* Going on as if a bad change had worked makes those that cancel it likely. */
                expected = next;
                fits = fits && ok;
                i++;
            }
        }
        struct fold_rules rules = {.key = {.part_count = 1, .parts = {{0, true}}},
                                   .may_reorder = !second_unique,
                                   .may_merge = run % 4 > 0,
                                   .pinned = (const bool[WIDTH]){false, second_unique, false}};
        struct arena arena = {0};
        struct fold fold = fold_changes(list, count, &rules, &arena);
        struct model actual = model;
        cr_assert_eq(apply_fold(&actual, &fold, second_unique), fits, "run %d", run);
        if (fits) {
            cr_assert(memcmp(actual.has, expected.has, sizeof actual.has) == 0 &&
                          memcmp(actual.rows, expected.rows, sizeof actual.rows) == 0,
                      "run %d", run);
            model = actual;
        }
        saved += count - fold.step_count;
        refused += !fits;
        arena_free(&arena);
    }
    cr_assert(saved > 30000 && refused > 3000 && refused < 27000, "%zu, %zu", saved, refused);
}

Test(fold, leaves_one_sorted_step_for_each_hot_row)
{
    struct value values[MOST][2][WIDTH] = {0};
    struct change changes[MOST];
    const struct change *list[MOST];
    for (size_t i = 0; i < MOST; i++) {
        values[i][0][0] = integer(3 - i % 4);
        values[i][1][2] = integer(i);
        changes[i] =
            (struct change){CHANGE_UPDATE, &table, values[i][0], values[i][1], .schema = NULL};
        list[i] = &changes[i];
    }
    struct fold_rules rules = {.key = {.part_count = 1, .parts = {{0, true}}},
                               .may_reorder = true,
                               .may_merge = true,
                               .pinned = (const bool[WIDTH]){0}};
    struct arena arena = {0};
    struct fold fold = fold_changes(list, MOST, &rules, &arena);
    cr_assert_eq(fold.step_count, 4);
    for (int64_t i = 0; i < 4; i++) {
        const struct fold_step *step = &fold.steps[i];
        cr_assert(step->round == 1 && step->change.key[0].integer == i &&
                  step->change.row[2].integer == MOST - 1 - i);
    }
    arena_free(&arena);
}

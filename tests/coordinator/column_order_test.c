#include "base/mem.h"
#include "coordinator/rules/column_order.h"
#include "tests/support/scene.h"

#include <string.h>

static const char *lines(const char *words, struct arena *arena)
{
    char *text = arena_format(arena, " %s", words);
    for (char *space = text; (space = strchr(space, ' ')) != NULL;) {
        *space = '\n';
    }
    return text;
}

Test(column_order, names_the_column_that_may_have_listed_values)
{
    static const char *const cases[][2] = {
        {"-id +tax -name", "none"},
        {"-id +tax -name -new", "none"},
        {"+tax", "none"},
        {"-id -name", "none"},
        {"-id +tax -title", "none"},
        {"-id +tax_id -name", "none"},
        {"-id -old -name", "old"},
        {"-id -old -name +tax", "old"},
        {"-id -name +tax", "name"},
        {"+tax -id -name", "id"},
        {"-id -name +tax_id", "name"},
        {"-id -tax -name", "tax"},
        {"-id +tax -name -old +later", "old"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *suspect = column_order_find_suspect(lines("-id +tax -name", &arena),
                                                        lines(cases[i][0], &arena), &arena);
        cr_assert_str_eq(suspect != NULL ? suspect : "none", cases[i][1], "%s", cases[i][0]);
    }
    arena_free(&arena);
}

Test(column_order, doubts_a_streams_table_that_is_new_or_another)
{
    static const char *const cases[][3] = {
        {NULL, "-id -code", "table"},     {NULL, "-id -name +code", "none"},
        {NULL, "-id +code ?pin", "pin"},  {"-id -a", "-id -a -b", "none"},
        {"-id -a", "-id", "none"},        {"-id -a", "-id -b", "table"},
        {"-id -a", "-id -a ?tax", "tax"}, {"-id -tax", "-id ?tax", "none"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *then = cases[i][0] != NULL ? lines(cases[i][0], &arena) : "";
        const char *now = lines(cases[i][1], &arena);
        const char *suspect = column_order_find_suspect(then, now, &arena);
        const char *whole = column_order_may_be_another(then, now, &arena) ? "table" : "none";
        cr_assert_str_eq(suspect != NULL ? suspect : whole, cases[i][2], "case %zu", i);
    }
    arena_free(&arena);
}

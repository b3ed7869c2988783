#include "coordinator/rules/repair_hint.h"
#include "tests/support/scene.h"

#include <stdio.h>

static const char *fitted(bool is_unverifiable, const char *hint)
{
    static char text[200];
    const struct group_state group = {.name = "g", .is_unverifiable = is_unverifiable};
    (void)snprintf(text, sizeof text, "%s", hint);
    repair_hint_fit(&group, text, sizeof text);
    return text;
}

Test(repair_hint, names_verify_only_to_a_group_that_can_run_it)
{
    const char *of_gap = "run: lockstep verify g --repair; then resume";
    const char *of_row = "repair the row" REPAIR_HINT_ASIDE ", or skip it";
    ASSERT_TEXT(fitted(false, of_gap), of_gap);
    ASSERT_TEXT(fitted(false, of_row), of_row);
    ASSERT_TEXT(fitted(true, of_gap), "run: lockstep load g --truncate; then resume");
    ASSERT_TEXT(fitted(true, of_row), "repair the row, or skip it");
}

#include "applier/schedule/round_depth.h"

#include <criterion/criterion.h>

static struct round_depth depth;

/* Plays a backlog on a target that works on `processors` rounds at once, and where each open round
 * makes all of them a little dearer. Returns how many rounds were most often open. */
static size_t usual_depth(size_t agents, size_t processors)
{
    size_t rounds_at[SETTINGS_MAX_AGENTS + 1] = {0};
    size_t usual = 0;
    for (int round = 0; round < 2000; round++) {
        size_t open = 1;
        while (round_depth_allows_more(&depth, open) && open < agents) {
            open++;
        }
        size_t us = 1000 * (100 + open) * open / (open < processors ? open : processors);
        round_depth_note(&depth, open, 5000 * open, (int64_t)us);
        usual = ++rounds_at[open] > rounds_at[usual] ? open : usual;
    }
    return usual;
}

Test(round_depth, follows_what_the_target_can_work_on_at_once)
{
    cr_assert_eq(usual_depth(4, 1), 2);
    cr_assert_eq(usual_depth(4, 16), 4);
    cr_assert_eq(usual_depth(4, 2), 2);
    cr_assert_eq(usual_depth(SETTINGS_MAX_AGENTS, 6), 6);
}

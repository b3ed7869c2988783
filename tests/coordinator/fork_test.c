#include "coordinator/rules/fork.h"
#include "tests/support/scene.h"

static struct queue_state queues[] = {{.name = "a"}, {.name = "b"}};
static const struct group_state group = {.name = "g", .queues = queues, .queue_count = 2};
static struct error err;

static bool follows(lsn_t a, lsn_t b, lsn_t copy_lsn)
{
    return fork_check(&group, &(struct fork_facts){(const lsn_t[]){a, b}, copy_lsn}, 100, &err);
}

Test(fork, a_group_follows_only_with_nothing_from_above_the_fork)
{
    cr_assert(follows(90, 100, 100));
    cr_assert_not(follows(101, 90, 0));
    cr_assert_eq(err.kind, ERROR_INCONSISTENT);
    ASSERT_CONTAINS(err.message, "queue a has");
    ASSERT_CONTAINS(err.hint, "lockstep verify g --repair");
    cr_assert_not(follows(90, 90, 101));
    ASSERT_CONTAINS(err.message, "a load has");
    queues[1].applied_lsn = 101;
    cr_assert_not(follows(90, 90, 0));
}

Test(fork, what_is_published_stands_in_for_queues_that_are_not_read)
{
    queues[1].max_cmt_lsn = 101;
    cr_assert(fork_check(&group, &(struct fork_facts){0}, 101, &err));
    cr_assert_not(fork_check(&group, &(struct fork_facts){0}, 100, &err));
}

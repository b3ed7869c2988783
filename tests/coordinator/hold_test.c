#include "coordinator/hold.h"
#include "coordinator/store/generation.h"
#include "coordinator/stores.h"
#include "tests/support/control_scene.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(hold, .init = control_scene_enter, .fini = control_scene_leave);

static struct control_lock *take_role(enum control_role role, const char *queue)
{
    struct error err = {0};
    struct control_lock *lock = control_lock(control_scene_store(), role, queue, 0, &err);
    ASSERT_OK(lock, err);
    return lock;
}

static lsn_t floor_of(struct hold *hold)
{
    struct error err = {0};
    lsn_t lsn = LSN_MAX;
    ASSERT_OK(hold_floor(hold, &lsn, &err), err);
    return lsn;
}

Test(hold, ends_when_its_owner_dies)
{
    pid_t owner = fork();
    cr_assert_geq(owner, 0);
    if (owner == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        struct error err = {0};
        struct control *control = control_open(control_scene_url(), CONTROL_WRITE, &err);
        if (control && hold_take(control, "g", HOLD_FROZEN, "a test", 0, &err)) {
            pause();
        }
        _exit(1);
    }
    AWAIT(control_scene_view()->hold == HOLD_FROZEN);
    int64_t generation = control_scene_view()->generation;
    struct error err = {0};
    cr_assert_null(hold_take(control_scene_store(), "g", HOLD_FROZEN, "another", 0, &err));
    cr_assert_eq(err.kind, ERROR_HELD);

    cr_assert(kill(owner, SIGKILL) == 0 && waitpid(owner, NULL, 0) == owner);
    AWAIT(control_scene_view()->hold == HOLD_NONE);
    cr_assert_eq(control_scene_view()->generation, generation);

    /* A successor has its lock and has not yet written the row. */
    struct control_lock *successor = take_role(ROLE_HOLDER, "g");
    cr_assert_eq(control_scene_view()->hold, HOLD_NONE);
    control_unlock(successor);
}

Test(hold, only_running_processes_must_acknowledge)
{
    struct control *control = control_scene_store();
    struct error err = {0};
    struct control_lock *applier = take_role(ROLE_APPLIER, "b");
    struct control_lock *producer = take_role(ROLE_PRODUCER, "c");
    cr_assert(!generation_await(control, "g", ROLE_APPLIER, 5, 0, &err));
    cr_assert_eq(err.kind, ERROR_TIMEOUT);
    ASSERT_CONTAINS(err.message, "applier of queue b");

    struct publisher b = control_scene_claim("b");
    control_scene_publish(&b, (struct queue_position){.generation = 5});
    ASSERT_OK(generation_await(control, "g", ROLE_APPLIER, 5, 0, &err), err);
    cr_assert(!generation_await(control, "g", ROLE_PRODUCER, 5, 0, &err));
    ASSERT_OK(publish_producer(control, "g", "c", 5, &err), err);
    ASSERT_OK(generation_await(control, "g", ROLE_PRODUCER, 5, 0, &err), err);
    control_unlock(applier);
    control_unlock(producer);
}

Test(hold, one_that_is_not_acknowledged_is_withdrawn)
{
    struct error err = {0};
    struct control_lock *applier = take_role(ROLE_APPLIER, "a");
    cr_assert_null(hold_take(control_scene_store(), "g", HOLD_FROZEN, "a test", 5, &err));
    cr_assert_eq(err.kind, ERROR_TIMEOUT);
    ASSERT_TEXT(scene_query(control_scene_url(), "SELECT hold_kind FROM mcgparms"), "none");
    control_unlock(take_role(ROLE_HOLDER, "g"));
    control_unlock(applier);
}

static void commit_range(const char *queue, struct lsn_range range)
{
    struct error err = {0};
    struct progress progress = {0};
    int64_t epoch = 0;
    struct target *target =
        stores_open_target(control_scene_store(), control_scene_view(), false, 1000, &err);
    ASSERT_OK(target && target_claim(target, queue, &epoch, &progress, &err), err);
    progress_add(&progress, range);
    ASSERT_OK(target_begin(target, queue, epoch, &err) && target_commit(target, &progress, &err),
              err);
    progress_free(&progress);
    target_free(target);
}

Test(hold, settles_above_all_that_is_applied_or_in_flight)
{
    struct error err = {0};
    struct hold *hold = hold_take(control_scene_store(), "g", HOLD_FROZEN, "a test", 1000, &err);
    ASSERT_OK(hold, err);
    cr_assert_eq(floor_of(hold), 0);

    struct publisher a = control_scene_claim("a");
    control_scene_publish(&a, (struct queue_position){.applied_lsn = 10, .dispatched_lsn = 20});
    cr_assert_eq(floor_of(hold), 10, "a dead applier has nothing in flight");
    struct control_lock *applier = take_role(ROLE_APPLIER, "a");
    cr_assert_eq(floor_of(hold), 20);
    commit_range("b", (struct lsn_range){25, 30});
    cr_assert_eq(floor_of(hold), 30);

    ASSERT_OK(hold_settle(hold, 35, &err), err);
    const struct group_state *view = control_scene_view();
    cr_assert(view->hold == HOLD_AT && view->hold_lsn == 35);
    int64_t generation = view->generation;
    hold_release(hold);
    view = control_scene_view();
    cr_assert(view->hold == HOLD_NONE && view->generation > generation);
    control_unlock(applier);
}

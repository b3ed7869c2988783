#include "coordinator/store/exceptions.h"
#include "coordinator/store/monitor.h"
#include "tests/support/control_scene.h"

#include <poll.h>

TestSuite(publish, .init = control_scene_enter, .fini = control_scene_leave);

static const char *column_of_a(const char *columns)
{
    return scene_query(control_scene_url(),
                       scene_format("SELECT %s FROM mcgsync WHERE recvq = 'a'", columns));
}

static void publish_lsn(const struct publisher *publisher, lsn_t lsn)
{
    control_scene_publish(publisher, (struct queue_position){.max_cmt_lsn = lsn});
}

Test(publish, a_later_claim_fences_every_write)
{
    struct control *control = control_scene_store();
    struct publisher old = control_scene_claim("a");
    struct publisher new = control_scene_claim("a");
    struct error cause = {.message = "broken"};
    struct error errs[5] = {0};
    publish_position(control, &old, &(struct queue_position){.max_cmt_lsn = 9}, &errs[0]);
    publish_stop(control, &old, 9, &cause, &errs[1]);
    publish_trouble(control, &old, &cause, &errs[2]);
    monitor_write(control, &old, &(struct monitor_sample){0}, 7, &errs[3]);
    exceptions_write(control, &old, &(struct exception){.reason = "error"}, 1, &errs[4]);
    for (size_t i = 0; i < 5; i++) {
        cr_assert_eq(errs[i].kind, ERROR_FENCED, "write %zu", i);
    }
    ASSERT_TEXT(column_of_a("max_cmt_lsn, stopped, last_error"), "0|0|NULL");
    publish_lsn(&new, 4);
    ASSERT_TEXT(column_of_a("max_cmt_lsn"), "4");
}

Test(publish, a_queue_is_new_until_it_passes_its_start)
{
    scene_sql(control_scene_url(), "UPDATE recvqueues SET start_lsn = 10");
    struct publisher a = control_scene_claim("a");
    publish_lsn(&a, 10);
    ASSERT_TEXT(column_of_a("state"), "N");
    publish_lsn(&a, 11);
    ASSERT_TEXT(column_of_a("state"), "A");
    scene_sql(control_scene_url(), "UPDATE mcgsync SET state = 'I', advance_time = NULL");
    publish_lsn(&a, 5);
    ASSERT_TEXT(column_of_a("state, max_cmt_lsn, advance_time"), "I|5|NULL");
}

static bool wakes(const struct publisher *publisher, lsn_t lsn)
{
    struct pollfd bell = {.fd = control_wake_fd(control_scene_store(), "g"), .events = POLLIN};
    cr_assert_geq(bell.fd, 0);
    control_clear_wake(control_scene_store());
    publish_lsn(publisher, lsn);
    return poll(&bell, 1, 0) == 1;
}

Test(publish, wakes_the_group_only_when_the_safe_lsn_moves)
{
    struct publisher a = control_scene_claim("a");
    struct publisher b = control_scene_claim("b");
    struct publisher c = control_scene_claim("c");
    cr_assert(!wakes(&a, 10));
    cr_assert(!wakes(&b, 20));
    cr_assert(wakes(&c, 30));
    cr_assert(!wakes(&a, 10));
    cr_assert(!wakes(&b, 25));
    cr_assert(wakes(&a, 11));
    scene_sql(control_scene_url(), "UPDATE mcgsync SET state = 'I' WHERE recvq = 'a'");
    cr_assert(!wakes(&a, 12));
    cr_assert(wakes(&b, 26));
}

Test(publish, a_listener_for_changes_hears_a_stop_but_not_the_safe_lsn)
{
    struct error err = {0};
    struct publisher a = control_scene_claim("a");
    struct publisher b = control_scene_claim("b");
    struct publisher c = control_scene_claim("c");
    struct pollfd bell = {.fd = control_change_fd(control_scene_store(), "g"), .events = POLLIN};
    control_clear_wake(control_scene_store());
    publish_lsn(&a, 10);
    publish_lsn(&b, 10);
    publish_lsn(&c, 10);
    cr_assert_eq(poll(&bell, 1, 0), 0);
    ASSERT_OK(publish_stop(control_scene_store(), &a, 7, &(struct error){.message = "no"}, &err),
              err);
    cr_assert_eq(poll(&bell, 1, 0), 1);
}

Test(publish, a_stop_outlives_trouble_and_restarts)
{
    struct control *control = control_scene_store();
    struct error err = {0};
    struct publisher a = control_scene_claim("a");
    ASSERT_OK(publish_trouble(control, &a, &(struct error){.message = "busy"}, &err), err);
    ASSERT_TEXT(column_of_a("stopped, last_error, last_hint"), "0|busy|NULL");
    a = control_scene_claim("a");
    ASSERT_TEXT(column_of_a("last_error"), "NULL");

    struct error cause = {.message = "no column", .hint = "add it"};
    ASSERT_OK(publish_stop(control, &a, 7, &cause, &err), err);
    ASSERT_OK(publish_trouble(control, &a, NULL, &err), err);
    control_scene_claim("a");
    ASSERT_TEXT(column_of_a("stopped, stopped_lsn, last_error, last_hint"), "1|7|no column|add it");
}

Test(publish, a_repeated_exception_replaces_the_first)
{
    struct error err = {0};
    struct publisher a = control_scene_claim("a");
    const struct exception rows[] = {
        {.lsn = 5, .change_number = 1, .reason = "missing"},
        {.lsn = 5, .change_number = 2, .reason = "missing"},
        {.lsn = 5, .change_number = 1, .reason = "missing", .is_applied = true},
    };
    ASSERT_OK(exceptions_write(control_scene_store(), &a, rows, 3, &err), err);
    ASSERT_TEXT(scene_query(control_scene_url(),
                            "SELECT change_number, is_applied FROM exceptions ORDER BY 1"),
                "1|1\n2|0");
}

#include "tests/support/control_scene.h"

#include "coordinator/hold.h"
#include "db/sqlite.h"

#include <sys/stat.h>
#include <unistd.h>

TestSuite(view, .init = control_scene_enter, .fini = control_scene_leave);

static void change(const char *statements)
{
    scene_sql(control_scene_url(),
              scene_format("%s; UPDATE mcgparms SET generation = generation + 1", statements));
}

Test(view, a_queue_inherits_what_it_does_not_set)
{
    change("INSERT INTO settings VALUES ('g', 'agents', '2'), ('b', 'agents', '3');"
           "INSERT INTO skips VALUES ('b', 9), ('b', 4);"
           "UPDATE mcgsync SET state = 'I' WHERE recvq = 'c'");
    const struct group_state *view = control_scene_view();
    cr_assert_eq(view->queue_count, 3);
    cr_assert_eq(view->applyupto_lsn, LSN_MAX);
    cr_assert_eq(view->queues[0].settings.agents, 2);
    cr_assert_eq(view->queues[1].settings.agents, 3);
    cr_assert(view->queues[1].skip_count == 2 && view->queues[1].skips[0] == 4);
    cr_assert(view->queues[1].settings.sync && !view->queues[2].settings.sync);
}

Test(view, routes_cover_queues_and_ignored_tables)
{
    change("INSERT INTO routes VALUES ('c', 'hist*');"
           "INSERT INTO settings VALUES ('g', 'ignore_tables', 'tmp,audit_*');"
           "UPDATE mcgparms SET target = 'env:LOCKSTEP_NOT_SET'");
    const struct routes *routes = &control_scene_view()->routes;
    struct error err = {0};
    size_t queue = 0;
    ASSERT_OK(routes_find(routes, "History", &queue, &err), err);
    ASSERT_TEXT(routes->queue_names[queue], "c");
    ASSERT_OK(routes_find(routes, "audit_1", &queue, &err), err);
    cr_assert_eq(queue, ROUTE_IGNORED);
}

Test(view, a_refresh_sees_publishes)
{
    struct publisher b = control_scene_claim("b");
    for (lsn_t lsn = 1; lsn <= 3; lsn++) {
        control_scene_publish(&b,
                              (struct queue_position){.max_cmt_lsn = lsn, .pending_time_us = 77});
        const struct queue_state *queue = group_state_queue(control_scene_view(), "b");
        cr_assert(queue->max_cmt_lsn == lsn && queue->pending_time_us == 77);
    }
}

Test(view, a_failed_refresh_leaves_the_view_as_it_was)
{
    struct error err = {0};
    struct group_state *view = group_state_load(control_scene_store(), "b", &err);
    ASSERT_OK(view, err);
    change("UPDATE mcgsync SET max_cmt_lsn = 5; INSERT INTO settings VALUES ('a', 'agents', 'x')");
    cr_assert(!group_state_refresh(control_scene_store(), &view, &err));
    ASSERT_TEXT(view->name, "g");
    cr_assert_eq(view->queues[0].max_cmt_lsn, 0);
    group_state_free(view);
}

Test(view, a_queue_without_its_position_is_never_left_out)
{
    struct error err = {0};
    change("DELETE FROM mcgsync WHERE recvq = 'b'");
    cr_assert_null(group_state_load(control_scene_store(), "g", &err));
    ASSERT_CONTAINS(err.message, "mcgsync");
}

Test(view, a_link_to_the_store_leads_to_the_same_files_and_locks)
{
    if (!control_scene_is_file()) {
        cr_skip_test("a server has no links");
    }
    cr_assert(mkdir("far", 0777) == 0 && symlink("../" CONTROL_FILE, "far/link.db") == 0);
    struct error err = {0};
    struct control *linked = control_open("far/link.db", CONTROL_WRITE, &err);
    ASSERT_OK(linked, err);
    struct url url = {0};
    ASSERT_OK(control_resolve(linked, "target.db", &url, &err), err);
    cr_assert_eq(access(url.location, F_OK), 0, "%s", url.location);

    struct control_lock *lock = control_lock(control_scene_store(), ROLE_APPLIER, "a", 0, &err);
    ASSERT_OK(lock, err);
    cr_assert_null(control_lock(linked, ROLE_APPLIER, "a", 0, &err));
    cr_assert_eq(err.kind, ERROR_HELD);
    ASSERT_CONTAINS(err.message, "queue a already has an applier");
    control_unlock(lock);
    url_free(&url);
    control_free(linked);
}

/* Runs as the reader's statement ends, which is before it tests the holder's lock. */
static int change_and_release(unsigned event, void *context, void *statement, void *elapsed)
{
    (void)event, (void)statement, (void)elapsed;
    struct hold **hold = context;
    if (*hold != NULL) {
        change("UPDATE mcgparms SET applyupto_lsn = 7");
        hold_release(*hold);
        *hold = NULL;
    }
    return 0;
}

Test(view, rule_6_a_change_made_under_a_hold_is_seen_as_soon_as_the_hold_is_gone)
{
    if (!control_scene_is_file()) {
        cr_skip_test("only SQLite has a hook between two statements");
    }
    struct error err = {0};
    struct control *holder = control_open(control_scene_url(), CONTROL_WRITE, &err);
    ASSERT_OK(holder, err);
    struct hold *hold = hold_take(holder, "g", HOLD_FROZEN, "a test", 0, &err);
    ASSERT_OK(hold, err);
    cr_assert_eq(control_scene_view()->hold, HOLD_FROZEN);

    sqlite3 *reader = sqlite_handle(control_sql(control_scene_store()));
    sqlite3_trace_v2(reader, SQLITE_TRACE_PROFILE, change_and_release, &hold);
    const struct group_state *view = control_scene_view();
    sqlite3_trace_v2(reader, 0, NULL, NULL);
    cr_assert(view->hold == HOLD_NONE && view->applyupto_lsn == 7);
    control_free(holder);
}

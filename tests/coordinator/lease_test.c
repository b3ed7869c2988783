/* What only a control store on a server has: a session that can be lost. */
#include "coordinator/hold.h"
#include "coordinator/store/registry.h"
#include "coordinator/stores.h"
#include "targets/loading.h"
#include "tests/support/control_scene.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void enter(void)
{
    setenv("TEST_CONTROL", "postgres", 1);
    control_scene_enter();
}

TestSuite(lease, .init = enter, .fini = control_scene_leave);

static struct control *open_another(void)
{
    struct error err = {0};
    struct control *control = control_open(control_scene_url(), CONTROL_WRITE, &err);
    ASSERT_OK(control, err);
    return control;
}

static struct control_lock *take(struct control *control, enum control_role role, const char *name)
{
    struct error err = {0};
    struct control_lock *lock = control_lock(control, role, name, 0, &err);
    ASSERT_OK(lock, err);
    return lock;
}

static enum error_kind try_reading(struct control *control)
{
    struct error err = {0};
    int64_t one = 0;
    return sql_query_int(control_sql(control), "SELECT 1", NULL, &one, &err) ? ERROR_NONE
                                                                             : err.kind;
}

static int64_t server_pid(struct control *control)
{
    struct error err = {0};
    int64_t pid = 0;
    ASSERT_OK(sql_query_int(control_sql(control), "SELECT pg_backend_pid()", NULL, &pid, &err),
              err);
    return pid;
}

static void end_session(int64_t pid)
{
    scene_sql(control_scene_url(), scene_format("SELECT pg_terminate_backend(%d)", (int)pid));
    AWAIT(scene_query_int(
              control_scene_url(),
              scene_format("SELECT count(*) FROM pg_stat_activity WHERE pid = %d", (int)pid)) == 0);
}

static void cut(struct control *control)
{
    end_session(server_pid(control));
}

static bool is_locked(enum control_role role, const char *name)
{
    struct error err = {0};
    bool locked = false;
    ASSERT_OK(control_is_locked(control_scene_store(), role, name, &locked, &err), err);
    return locked;
}

Test(lease, both_dialects_have_the_same_tables_views_and_columns)
{
    struct error err = {0};
    struct control *file = control_open(CONTROL_FILE, CONTROL_CREATE, &err);
    ASSERT_OK(file, err);
    control_free(file);
    ASSERT_TEXT(
        scene_query(control_scene_url(),
                    "SELECT table_name, column_name FROM information_schema.columns"
                    " WHERE table_schema = 'lockstep' ORDER BY 1, ordinal_position"),
        scene_query(CONTROL_FILE,
                    "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
                    " WHERE t.name NOT GLOB 'sqlite_*' ORDER BY 1, c.cid"));

    const struct error cause = {.message = "no file caf\xE9"};
    struct publisher a = control_scene_claim("a");
    ASSERT_OK(publish_stop(control_scene_store(), &a, 1, &cause, &err), err);
    ASSERT_TEXT(group_state_queue(control_scene_view(), "a")->last_error, "no file caf\\xe9");
}

Test(lease, a_new_session_has_the_standing_locks_and_wakes_of_the_old)
{
    struct control *control = open_another();
    struct control_lock *lock = take(control, ROLE_APPLIER, "a");
    struct pollfd wake = {.fd = control_wake_fd(control, "g"), .events = POLLIN};
    struct error err = {0};
    cr_assert_null(control_lock(control, ROLE_APPLIER, "a", 0, &err));
    ASSERT_CONTAINS(err.message, scene_format("held by process %d on ", (int)getpid()));
    cut(control);
    AWAIT(try_reading(control) == ERROR_NONE);
    cr_assert(is_locked(ROLE_APPLIER, "a"));

    control_clear_wake(control);
    cr_assert_eq(poll(&wake, 1, 0), 0);
    ASSERT_OK(control_begin(control_scene_store(), "g", SQL_WRITE, &err) &&
                  control_finish(control_scene_store(), true, true, &err),
              err);
    AWAIT(poll(&wake, 1, 0) == 1);

    control_free(control);
    cr_assert(is_locked(ROLE_APPLIER, "a"), "a lock outlives its control");
    control_unlock(lock);
    cr_assert_not(is_locked(ROLE_APPLIER, "a"));
}

Test(lease, nothing_can_be_done_on_the_strength_of_a_lost_lock)
{
    struct control *control = open_another();
    struct control_lock *lock = take(control, ROLE_HOLDER, "g");
    struct control_lock *standing = take(control, ROLE_APPLIER, "a");
    cut(control);
    AWAIT(try_reading(control) == ERROR_UNAVAILABLE && is_locked(ROLE_APPLIER, "a"));
    cr_assert_eq(try_reading(control), ERROR_UNAVAILABLE);
    cr_assert_not(is_locked(ROLE_HOLDER, "g"));
    control_unlock(lock);
    cr_assert_eq(try_reading(control), ERROR_NONE);

    int64_t pid = server_pid(control);
    const char *admin = pg_server_url(control_scene_server(), "admin");
    scene_sql(admin, "ALTER DATABASE postgres ALLOW_CONNECTIONS false");
    scene_sql(admin, scene_format("SELECT pg_terminate_backend(%d)", (int)pid));
    AWAIT(!is_locked(ROLE_APPLIER, "a"));
    struct control_lock *successor = take(control_scene_store(), ROLE_APPLIER, "a");
    scene_sql(admin, "ALTER DATABASE postgres ALLOW_CONNECTIONS true");
    AWAIT(try_reading(control) == ERROR_FENCED);
    control_unlock(standing);
    cr_assert_eq(try_reading(control), ERROR_NONE);
    cr_assert(is_locked(ROLE_APPLIER, "a"));
    control_unlock(successor);
    control_free(control);
}

Test(lease, a_transaction_never_continues_on_a_new_session)
{
    struct control *control = open_another();
    struct control_lock *lock = take(control, ROLE_APPLIER, "a");
    struct error err = {0};
    ASSERT_OK(control_begin(control, "g", SQL_WRITE, &err), err);
    cut(control);
    AWAIT(try_reading(control) == ERROR_UNAVAILABLE && is_locked(ROLE_APPLIER, "a"));
    cr_assert_not(sql_exec(control_sql(control), "UPDATE mcgsync SET epoch = 7", NULL, &err));
    cr_assert_not(control_finish(control, true, true, &err));
    cr_assert_eq(try_reading(control), ERROR_NONE);
    cr_assert_eq(control_scene_view()->queues[0].epoch, 0);

    scene_sql(control_scene_url(), "DROP SCHEMA lockstep CASCADE");
    cr_assert_null(group_state_load(control, "g", &err));
    AWAIT(try_reading(control) == ERROR_FENCED);
    control_unlock(lock);
    control_free(control);
}

static void *claim_a(void *control)
{
    struct error err = {0};
    struct publisher publisher = {.group = "g", .queue = "a"};
    return publish_claim(control, &publisher, &err) ? control : NULL;
}

Test(lease, writes_take_turns_by_group_and_names_across_groups)
{
    struct control *first = control_scene_store();
    struct control *second = open_another();
    struct error err = {0};
    ASSERT_OK(control_begin(first, "g", SQL_WRITE, &err) &&
                  registry_add_queue(first, "g", "new", "new.db", 0, &err),
              err);
    ASSERT_OK(control_begin(second, "NEW", SQL_WRITE, &err) &&
                  sql_script(control_sql(second), "SET LOCAL lock_timeout = 20", &err),
              err);
    cr_assert_not(registry_add_group(second, "NEW", "t.db", NULL, &err));
    cr_assert_eq(err.kind, ERROR_HELD);
    control_finish(second, false, false, &err);

    pthread_t thread;
    void *claimed = NULL;
    cr_assert_eq(pthread_create(&thread, NULL, claim_a, second), 0);
    AWAIT(scene_query_int(control_scene_url(), "SELECT count(*) FROM pg_locks WHERE NOT granted"));
    control_finish(first, false, false, &err);
    pthread_join(thread, &claimed);
    cr_assert_not_null(claimed);
    control_free(second);
}

Test(lease, a_hold_fences_those_that_it_cannot_wait_for)
{
    struct control *control = control_scene_store();
    struct error err = {0};
    for (const char *const *name = (const char *const[]){"a", "b", "c", NULL}; *name; name++) {
        struct url url = {0};
        ASSERT_OK(control_resolve(control, scene_format("%s.db", *name), &url, &err) &&
                      queue_create(&url, "g", *name, LSN_NONE, &err),
                  err);
        url_free(&url);
    }
    control_scene_claim("a");
    const struct group_state *view = control_scene_view();
    struct queue *queue = stores_open_queue(control, view, &view->queues[0], 1000, &err);
    struct target *target = stores_open_target(control, view, false, 1000, &err);
    struct queue_info info;
    struct progress progress = {0};
    int64_t fed_epoch = 0;
    int64_t epoch = 0;
    ASSERT_OK(queue && target && queue_claim_writer(queue, &fed_epoch, &info, &err) &&
                  target_claim(target, "a", &epoch, &progress, &err),
              err);

    lsn_t floor = LSN_NONE;
    struct hold *hold = hold_take(control, "g", HOLD_PRODUCERS, "a test", 1000, &err);
    ASSERT_OK(hold && hold_floor(hold, &floor, &err), err);
    cr_assert_not(target_begin(target, "a", epoch, &err) && target_commit(target, &progress, &err));
    cr_assert_eq(err.kind, ERROR_FENCED);
    ASSERT_OK(queue_claim_writer(queue, &epoch, &info, &err), err);
    cr_assert_eq(epoch, fed_epoch + 2);
    hold_release(hold);
    progress_free(&progress);
    target_free(target);
    queue_free(queue);
}

Test(lease, a_copy_that_outlives_its_loader_can_be_ended)
{
    const struct column id = {"id", "integer"};
    const struct definition table = {
        .table = {.name = "t", .columns = &id, .column_count = 1},
        .not_null = (const bool[]){false},
    };
    const struct target_options options = {.group = "g", .lock_timeout_ms = 10000};
    struct error err = {0};
    struct url url = {0};
    scene_sql(control_scene_url(), "CREATE TABLE t (id int)");
    ASSERT_OK(url_resolve(control_scene_url(), NULL, &url, &err), err);
    struct target *frozen = target_open(&url, &options, &err);
    struct target *successor = target_open(&url, &options, &err);
    struct rows_sink sink;
    ASSERT_OK(frozen && successor &&
                  target_load_begin(frozen, &table, &url_sqlite, true, &sink, &err) &&
                  target_end_copies(successor, &err),
              err);
    cr_assert_not(target_load_commit(frozen, 5, &err));
    ASSERT_TEXT(scene_query(control_scene_url(), "SELECT count(*) FROM lockstep_copies"), "0");
    target_rollback(frozen);
    target_free(frozen);
    target_free(successor);
    url_free(&url);
}

#include "db/sqlite.h"
#include "schema/steps.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <pthread.h>

TestSuite(migrate, .init = scene_enter, .fini = scene_leave);

#define STEP(store, text)                                                                          \
    {                                                                                              \
        SQL_SQLITE, store, text                                                                    \
    }
#define CREATE STEP(SCHEMA_QUEUE, "CREATE TABLE t (a); INSERT INTO t VALUES (1)")
#define WIDEN STEP(SCHEMA_QUEUE, "ALTER TABLE t ADD COLUMN b DEFAULT 2")

static const struct schema_step first[] = {CREATE, {0}};
static const struct schema_step broken[] = {CREATE, WIDEN, STEP(SCHEMA_QUEUE, "nonsense"), {0}};
static const struct schema_step third[] = {
    CREATE, STEP(SCHEMA_TARGET, "CREATE TABLE progress (a)"),
    WIDEN,  STEP(SCHEMA_QUEUE, "UPDATE t SET a = a + 10"),
    {0},
};

static struct error err;

static bool migrate(enum schema_store store, const struct schema_step *steps, struct error *failure)
{
    struct sql *db = sqlite_open("site/a.db", SQLITE_MODE_CREATE, 60000, failure);
    bool ok = db != NULL && schema_migrate_with(db, store, steps, failure);
    sql_close(db);
    return ok;
}

static enum schema_state inspect(const struct schema_step *steps)
{
    enum schema_state state = SCHEMA_ABSENT;
    struct sql *db = sqlite_open("site/a.db", SQLITE_MODE_CREATE, 0, &err);
    ASSERT_OK(db != NULL && schema_inspect_with(db, SCHEMA_QUEUE, steps, &state, &err), err);
    sql_close(db);
    return state;
}

static void assert_refused_untouched(enum schema_store store, const char *cause)
{
    const char *const *fingerprint = ARGV("sh", "-c", "cksum site/*");
    const char *before = process_wait(process_start(fingerprint)).out;
    ASSERT_CONTAINS(before, "a.db");
    cr_assert(!migrate(store, first, &err) && err.kind == ERROR_INPUT);
    ASSERT_CONTAINS(err.message, cause);
    ASSERT_TEXT(process_wait(process_start(fingerprint)).out, before);
}

Test(migrate, runs_only_the_missing_steps)
{
    cr_assert(inspect(first) == SCHEMA_ABSENT);
    ASSERT_OK(migrate(SCHEMA_QUEUE, first, &err), err);
    cr_assert(inspect(first) == SCHEMA_CURRENT && inspect(third) == SCHEMA_OLDER);
    ASSERT_OK(migrate(SCHEMA_QUEUE, third, &err), err);
    ASSERT_OK(migrate(SCHEMA_QUEUE, third, &err), err);
    ASSERT_TEXT(scene_query("site/a.db", "SELECT * FROM t, lockstep_format"), "11|2|queue|3");
    ASSERT_TEXT(scene_query("site/a.db", "PRAGMA journal_mode"), "wal");
}

Test(migrate, a_failed_step_undoes_those_before_it)
{
    ASSERT_OK(migrate(SCHEMA_QUEUE, first, &err), err);
    cr_assert_not(migrate(SCHEMA_QUEUE, broken, &err));
    ASSERT_TEXT(scene_query("site/a.db", "SELECT * FROM t, lockstep_format"), "1|queue|1");
}

Test(migrate, a_newer_format_is_refused_untouched)
{
    ASSERT_OK(migrate(SCHEMA_QUEUE, third, &err), err);
    assert_refused_untouched(SCHEMA_QUEUE, "format 3, newer");
    assert_refused_untouched(SCHEMA_CONTROL, "not a Lockstep control store");
}

Test(migrate, only_a_target_may_hold_other_tables)
{
    scene_sql("site/a.db", "CREATE TABLE accounts (id)");
    assert_refused_untouched(SCHEMA_QUEUE, "not a Lockstep queue");
    ASSERT_OK(migrate(SCHEMA_TARGET, third, &err), err);
    ASSERT_TEXT(scene_query("site/a.db", "SELECT * FROM lockstep_format"), "target|1");
}

static void *migrate_in_thread(void *failure)
{
    return migrate(SCHEMA_QUEUE, third, failure) ? NULL : failure;
}

Test(migrate, racing_migrations_run_each_step_once)
{
    pthread_t threads[6];
    static struct error failures[6];
    for (int i = 0; i < 6; i++) {
        cr_assert(pthread_create(&threads[i], NULL, migrate_in_thread, &failures[i]) == 0);
    }
    for (int i = 0; i < 6; i++) {
        void *failure = NULL;
        pthread_join(threads[i], &failure);
        cr_assert_null(failure, "%s", failures[i].message);
    }
    ASSERT_TEXT(scene_query("site/a.db", "SELECT * FROM t"), "11|2");
}

Test(migrate, the_embedded_steps_make_a_control_store)
{
    struct sql *db = sqlite_open("a.db", SQLITE_MODE_CREATE, 0, &err);
    ASSERT_OK(db != NULL && schema_migrate(db, SCHEMA_CONTROL, &err), err);
    sql_close(db);
    ASSERT_TEXT(scene_query("a.db", "SELECT count(*) FROM mcgsync"), "0");
}

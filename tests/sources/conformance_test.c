/* What sources/source.h promises, of every back end. */
#include "tests/support/follower.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <stdlib.h>

static const char *url;
static struct follower follower;
static struct error err;

static void start(const char *source_url)
{
    url = source_url;
    scene_sql(url, "CREATE TABLE t (id integer PRIMARY KEY, name text NOT NULL);"
                   "CREATE TABLE u (n integer, b integer, a integer, PRIMARY KEY (a, b))");
    follower = follower_start(url, "one");
}

static void enter_sqlite(void)
{
    scene_enter();
    start("app.db");
}

static void enter_postgres(void)
{
    scene_enter();
    start(pg_server_url(pg_server_new(NULL), "app"));
}

static void leave(void)
{
    source_free(follower.source);
    source_free(follower.observer);
    scene_leave();
}

TestSuite(sqlite, .init = enter_sqlite, .fini = leave);
TestSuite(postgres, .init = enter_postgres, .fini = leave);

#define CONFORMS(name)                                                                             \
    static void check_##name(void);                                                                \
    Test(sqlite, name)                                                                             \
    {                                                                                              \
        check_##name();                                                                            \
    }                                                                                              \
    Test(postgres, name)                                                                           \
    {                                                                                              \
        check_##name();                                                                            \
    }                                                                                              \
    static void check_##name(void)

static const char *story_of(const char *statements)
{
    scene_sql(url, statements);
    return follower_catch_up(&follower);
}

static struct source_slot slot_named(const char *name)
{
    struct source_slot slot;
    ASSERT_OK(source_read_slot(follower.source, name, &slot, &err), err);
    return slot;
}

static struct follower second_follower(void)
{
    struct source_slot slot;
    ASSERT_OK(source_create_slot(follower.source, "second", "main", &slot, &err), err);
    cr_assert(slot.exists && slot.confirmed_lsn == follower.lsn);
    return (struct follower){follower_open(url, "one"), "second", .lsn = slot.confirmed_lsn};
}

CONFORMS(only_tracked_tables_send_their_committed_changes)
{
    ASSERT_TEXT(story_of("INSERT INTO t VALUES (1, 'a')"), "insert t (id=1 name=a)\ncommit\n");
    ASSERT_TEXT(story_of("BEGIN; DELETE FROM t; ROLLBACK"), "");
    ASSERT_TEXT(story_of("UPDATE t SET name = 'b'"), "update t (id=1) (id=1 name=b)\ncommit\n");
    ASSERT_TEXT(story_of("DELETE FROM t"), "delete t (id=1)\ncommit\n");

    struct definitions tables = {0};
    ASSERT_OK(source_list_tables(follower.source, &tables, &err), err);
    cr_assert(tables.count == 2);
    const struct definition *u = &tables.items[1];
    cr_assert(u->key_count == 2 && u->key[0] == 2 && u->key[1] == 1 && !u->not_null[0]);
    tables.count = 1;
    ASSERT_OK(source_track(follower.source, &tables, &err), err);
    ASSERT_OK(source_track(follower.source, &tables, &err), err);
    arena_free(&tables.arena);
    ASSERT_TEXT(story_of("INSERT INTO u VALUES (1, 1, 1); INSERT INTO t VALUES (2, 'c')"),
                "insert t (id=2 name=c)\ncommit\n");
}

CONFORMS(a_slot_follows_and_cannot_be_read_from_before)
{
    lsn_t start_lsn = follower.lsn;
    follower.observer = follower_open(url, "one");
    story_of("INSERT INTO t VALUES (1, 'a')");
    cr_assert(slot_named("main").confirmed_lsn > start_lsn);
    follower.lsn = start_lsn;
    cr_assert(!follower_run(&follower, &err));
    cr_assert(err.kind == ERROR_INCONSISTENT, "%s", err.message);
}

CONFORMS(a_lost_slot_or_a_short_log_is_inconsistent)
{
    const lsn_t far = follower.lsn + (INT64_C(1) << 40);
    follower.queue_lsns = &far;
    follower.queue_count = 1;
    cr_assert(!follower_run(&follower, &err));
    cr_assert(err.kind == ERROR_INCONSISTENT, "%s", err.message);

    follower.queue_count = 0;
    ASSERT_OK(source_drop_slot(follower.source, "main", &err), err);
    ASSERT_OK(source_drop_slot(follower.source, "main", &err), err);
    cr_assert(!slot_named("main").exists);
    cr_assert(!follower_run(&follower, &err));
    cr_assert(err.kind == ERROR_INCONSISTENT, "%s", err.message);
}

CONFORMS(a_transaction_ends_again_where_a_queue_stands)
{
    struct follower second = second_follower();
    story_of("INSERT INTO t VALUES (1, 'a')");
    scene_sql(url, "INSERT INTO t VALUES (2, 'b')");
    second.queue_lsns = &follower.last_change_lsn;
    second.queue_count = 1;
    ASSERT_TEXT(follower_catch_up(&second),
                "insert t (id=1 name=a)\ncommit\ninsert t (id=2 name=b)\ncommit\n");
    source_free(second.source);
}

CONFORMS(shared_streams_agree_on_transactions)
{
    struct follower second = second_follower();
    follower.is_shared = second.is_shared = true;
    const char *first = story_of("INSERT INTO t VALUES (1, 'a')");
    const char *both = scene_format("%s%s", first, story_of("INSERT INTO t VALUES (2, 'b')"));
    ASSERT_TEXT(follower_catch_up(&second), both);
    cr_assert(second.last_change_lsn == follower.last_change_lsn);
    source_free(second.source);
}

static bool count_row(void *context, const struct value *values, struct error *error)
{
    (void)error;
    *(int *)context += values[1].kind == VALUE_TEXT;
    return true;
}

CONFORMS(a_snapshot_parts_the_stream_at_its_lsn)
{
    struct follower second = second_follower();
    struct definitions tables = {0};
    int count = 0;
    scene_sql(url, "INSERT INTO t VALUES (1, 'a')");
    struct source_snapshot *snapshot = source_snapshot_new(follower.source, &err);
    ASSERT_OK(snapshot, err);
    scene_sql(url, "INSERT INTO t VALUES (2, 'b')");
    ASSERT_OK(source_list_tables(follower.source, &tables, &err), err);
    const struct rows_sink sink = {.context = &count, .form = ROWS_VALUES, .row = count_row};
    ASSERT_OK(source_snapshot_read(snapshot, &tables.items[0], &sink, &err), err);
    cr_assert(count == 1);
    second.lsn = source_snapshot_lsn(snapshot);
    source_snapshot_free(snapshot);
    arena_free(&tables.arena);

    ASSERT_TEXT(follower_catch_up(&follower),
                "insert t (id=1 name=a)\ncommit\ninsert t (id=2 name=b)\ncommit\n");
    ASSERT_TEXT(follower_catch_up(&second), "insert t (id=2 name=b)\ncommit\n");
    source_free(second.source);
}

CONFORMS(the_identity_lasts_and_removal_takes_the_slots)
{
    char *before = NULL;
    char *after = NULL;
    ASSERT_OK(source_identify(follower.source, &before, &err), err);
    story_of("INSERT INTO t VALUES (1, 'a')");
    ASSERT_OK(source_identify(follower.source, &after, &err), err);
    ASSERT_TEXT(after, before);
    free(before);
    free(after);

    ASSERT_OK(source_remove(follower.source, &err), err);
    ASSERT_OK(source_remove(follower.source, &err), err);
    cr_assert(!slot_named("main").exists);
}

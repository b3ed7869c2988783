/* group and queue: creating, listing and removing. */
#include "base/mem.h"
#include "tests/support/bank.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(admin, .init = scene_enter, .fini = scene_leave);

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static const char *control(const char *query)
{
    return scene_query("lockstep.db", query);
}

Test(admin, a_bad_group_leaves_no_control_store)
{
    const char *names[] = {"", ".a", "a/b", "a b", scene_format("%064d", 0)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        LOCKSTEP_EXITS(2, "group", "create", names[i], "--target", "t.db");
    }
    scene_write("notes.txt", "These are notes, and by no means a database.\n");
    LOCKSTEP_EXITS(2, "group", "create", "g");
    LOCKSTEP_EXITS(2, "group", "create", "g", "--target", "notes.txt");
    LOCKSTEP_EXITS(2, "group", "create", "g", "--target", "./lockstep.db");
    LOCKSTEP_EXITS(2, "group", "create", "g", "--target", "t.db", "agents=2", "colour=red");
    LOCKSTEP_EXITS(2, "group", "create", "g", "--target", "t.db", "mode=skip");
    cr_assert_not(exists("lockstep.db"));

    LOCKSTEP_OK("group", "create", "g", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "r", "--group", "g", "--tables", "b");
    LOCKSTEP_OK("modify", "g", "applyupto=5", "skiptrans=3");
    LOCKSTEP_OK("group", "drop", "g");
    cr_assert_not(exists("t.db"));
}

Test(admin, names_and_stores_are_not_shared)
{
    const char *store = "lockstep.db.queues/history.db";
    bank_create(NULL);
    LOCKSTEP_EXITS(2, "group", "create", "History", "--target", BANK_TARGET);
    LOCKSTEP_EXITS(2, "group", "create", "other", "--target", store);
    LOCKSTEP_EXITS(2, "queue", "add", "BANK", "--group", "bank", "--tables", "x");
    LOCKSTEP_EXITS(2, "queue", "add", "q", "--group", "history", "--tables", "x");
    const char *taken[] = {store, BANK_TARGET, "lockstep.db"};
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        LOCKSTEP_EXITS(2, "queue", "add", "q", "--group", "bank", "--tables", "x", "--store",
                       taken[i]);
    }
    ASSERT_TEXT(control("SELECT count(*) FROM recvqueues"), "3");
    cr_assert_not(exists("lockstep.db.queues/q.db"));
}

Test(admin, list_and_show)
{
    bank_create(ARGV("conflict=force"));
    ASSERT_CONTAINS(LOCKSTEP_OK("group", "list").out, "accounts,history,tellers");
    const char *listed = LOCKSTEP_OK("queue", "list", "t*").out;
    ASSERT_CONTAINS(listed, "branches,tellers");
    cr_assert_null(strstr(listed, "history"));
    ASSERT_TEXT(LOCKSTEP_OK("queue", "list", "z*", "--json").out, "[]\n");
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "history").out,
                    " lockstep.db.queues/history.db\n");
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "history", "--json").out,
                    "\"conflict\": \"force\"");
    LOCKSTEP_EXITS(2, "queue", "show", "bank");
}

Test(admin, secrets_are_never_printed)
{
    const char *url = "postgresql://app:hunter2@db.invalid/bank?sslmode=require";
    const struct outcome outcomes[] = {
        LOCKSTEP_OK("group", "create", "g", "--target", "t.db", "--source", url),
        LOCKSTEP_OK("group", "list"),
        LOCKSTEP_OK("group", "list", "--json"),
        LOCKSTEP_OK("modify", "g", scene_format("source=%s", url)),
        LOCKSTEP_EXITS(2, "modify", "g", scene_format("sorce=%s", url)),
        LOCKSTEP_EXITS(2, "modify", "g", url),
        LOCKSTEP_EXITS(2, "group", "create", url, "--target", "t.db"),
    };
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        cr_assert_null(strstr(outcomes[i].out, "hunter2"), "%s", outcomes[i].out);
        cr_assert_null(strstr(outcomes[i].err, "hunter2"), "%s", outcomes[i].err);
    }
}

Test(admin, paths_survive_another_directory_and_a_moved_folder)
{
    const struct bank_stream *stream = bank_generate(5);
    cr_assert(mkdir("site", 0700) == 0 && chdir("site") == 0);
    bank_create(NULL);
    cr_assert(chdir("..") == 0 && rename("site", "moved") == 0);
    setenv("LOCKSTEP_CONTROL", "moved/lockstep.db", 1);
    bank_put(stream, "bank", 1, 5);
    bank_apply_all();
    cr_assert(!exists(BANK_TARGET) && !exists("site") && chdir("moved") == 0);
    bank_assert_at(stream, bank_lsn(5));
}

Test(admin, env_and_file_urls_are_stored_as_given)
{
    const struct bank_stream *stream = bank_generate(2);
    bank_create(NULL);
    setenv("BANK_URL", scene_path(BANK_TARGET), 1);
    scene_write("url.txt", "sqlite:" BANK_TARGET "\n");
    const char *urls[] = {"env:BANK_URL", "file:url.txt"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        LOCKSTEP_OK("modify", "bank", scene_format("target=%s", urls[i]));
        ASSERT_TEXT(control("SELECT target FROM mcgparms"), urls[i]);
        bank_put(stream, "bank", i + 1, i + 1);
        bank_apply_all();
        bank_assert_at(stream, bank_lsn(i + 1));
    }
}

Test(admin, leftover_stores_are_adopted)
{
    const struct bank_stream *stream = bank_generate(6);
    bank_create(NULL);
    bank_put(stream, "bank", 1, 3);
    bank_apply_all();
    bank_put(stream, "bank", 4, 6);
    scene_sql("lockstep.db", "PRAGMA foreign_keys = ON; DELETE FROM mcgparms");
    LOCKSTEP_OK("group", "create", "bank", "--target", BANK_TARGET);
    LOCKSTEP_OK("queue", "add", "accounts", "--group", "bank", "--tables", "accounts");
    LOCKSTEP_OK("queue", "add", "tellers", "--group", "bank", "--tables", "tellers,branches");
    LOCKSTEP_OK("queue", "add", "history", "--group", "bank", "--tables", "history");
    bank_apply_all();
    bank_assert_at(stream, bank_lsn(6));
}

Test(admin, what_is_in_use_is_not_removed)
{
    bank_create(NULL);
    struct process *applier = LOCKSTEP_START("apply", "history");
    AWAIT(scene_query_int("lockstep.db", "SELECT max(epoch) FROM mcgsync") > 0);
    LOCKSTEP_EXITS(4, "queue", "remove", "history", "--force");
    LOCKSTEP_EXITS(4, "group", "drop", "bank");
    process_kill(applier, SIGKILL);
    LOCKSTEP_OK("queue", "remove", "history");
    cr_assert_not(exists("lockstep.db.queues/history.db"));
    ASSERT_TEXT(control("SELECT diverged FROM mcgparms"), "NULL");
}

Test(admin, discarding_transactions_takes_force_and_diverges)
{
    bank_create(NULL);
    bank_put(bank_generate(3), "bank", 1, 3);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "queue", "remove", "history").err, "3 of its transactions");
    LOCKSTEP_OK("queue", "remove", "history", "--force");
    ASSERT_CONTAINS(control("SELECT diverged FROM mcgparms"), "queue history was removed");
}

Test(admin, a_lost_queue_is_taken_out_by_force)
{
    const struct bank_stream *stream = bank_generate(3);
    bank_create(NULL);
    bank_put(stream, "bank", 1, 3);
    cr_assert(unlink("lockstep.db.queues/history.db") == 0);
    struct outcome refused = LOCKSTEP("queue", "remove", "history");
    cr_assert_neq(refused.code, 0);
    ASSERT_CONTAINS(refused.err, "--force");
    LOCKSTEP_OK("queue", "remove", "history", "--force");
    LOCKSTEP_OK("apply", "accounts", "--once");
    LOCKSTEP_OK("apply", "tellers", "--once");
    cr_assert_eq(bank_sums().tellers, bank_expected(stream, bank_lsn(3)).tellers);
}

Test(admin, a_dropped_group_leaves_nothing_for_its_namesake)
{
    const struct bank_stream *stream = bank_generate(4);
    bank_create(ARGV("agents=2"));
    bank_put(stream, "bank", 1, 4);
    bank_apply_all();
    LOCKSTEP_OK("group", "drop", "bank");
    bank_assert_at(stream, bank_lsn(4));
    ASSERT_TEXT(control("SELECT name FROM settings UNION SELECT recvq FROM mcgsync"), "");

    scene_sql(BANK_TARGET,
              "DROP TABLE accounts; DROP TABLE tellers; DROP TABLE branches; DROP TABLE history");
    bank_create(NULL);
    bank_put(stream, "bank", 1, 2);
    bank_apply_all();
    bank_assert_at(stream, bank_lsn(2));
}

Test(admin, a_target_that_cannot_be_read_is_asked_once_by_a_drop)
{
    scene_sql("t.db", "CREATE TABLE x (n)");
    LOCKSTEP_OK("group", "create", "lone", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "one", "--group", "lone", "--tables", "x");
    LOCKSTEP_OK("queue", "add", "two", "--group", "lone", "--tables", "y");
    scene_write("t.db", "no longer a database, whatever its name may suggest");
    const char *warning = strstr(LOCKSTEP_OK("group", "drop", "lone").err, "left as it is");
    cr_assert(warning != NULL && strstr(warning + 1, "left as it is") == NULL);
}

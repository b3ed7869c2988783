/* A password typed in a URL works, and is seen by nobody. */
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PASSWORD "Tr0ub4dor"

static struct pg_server *server;

static void enter(void)
{
    scene_enter();
    umask(0022);
}

TestSuite(secrets, .init = enter, .fini = scene_leave);

/* A target that lets the role `app` in only with its password. */
static const char *guarded_target(void)
{
    server = pg_server_new(NULL);
    scene_sql(pg_server_url(server, "postgres"),
              "CREATE ROLE app SUPERUSER LOGIN PASSWORD '" PASSWORD "';"
              "CREATE TABLE t (id int PRIMARY KEY)");
    scene_write(scene_format("%s/pg_hba.conf", pg_server_directory(server)),
                "host all app 127.0.0.1/32 md5\nhost all all 127.0.0.1/32 trust\n");
    pg_server_stop(server);
    pg_server_start(server);
    return scene_format("postgresql://app:" PASSWORD "@127.0.0.1:%d/postgres",
                        pg_server_port(server));
}

static void assert_silent(struct outcome outcome)
{
    cr_assert_null(strstr(outcome.out, PASSWORD), "%s", outcome.out);
    cr_assert_null(strstr(outcome.err, PASSWORD), "%s", outcome.err);
}

static void assert_no_query_shows_it(void)
{
    static const char *const queries[] = {
        "SELECT * FROM mcgparms",
        "SELECT substr(target, 14), replace(target, ':', ' ') FROM mcgparms",
        "SELECT * FROM events",
        "SELECT value FROM secrets",
        "SELECT CAST(value AS integer) FROM secrets",
        "SELECT query_to_xml('TABLE secrets', true, false, '')",
        "SELECT * FROM pg_stats WHERE tablename = 'secrets'",
    };
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        assert_silent(LOCKSTEP("sql", queries[i]));
    }
    ASSERT_CONTAINS(LOCKSTEP_OK("sql", "SELECT target FROM mcgparms").out, "app:***@127.0.0.1");
}

static void replicate_a_row(const char *target)
{
    LOCKSTEP_OK("group", "create", "g", "--target", target);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t", "--store", "q.db");
    scene_write(
        "in.jsonl",
        "{\"lsn\":1,\"changes\":[{\"op\":\"insert\",\"table\":\"t\",\"row\":{\"id\":1}}]}\n");
    LOCKSTEP_OK("put", "g", "in.jsonl");
    LOCKSTEP_OK("apply", "q", "--once");
    ASSERT_TEXT(scene_query(target, "SELECT id FROM public.t"), "1");
}

static unsigned mode_of(const char *path)
{
    struct stat info;
    cr_assert(stat(path, &info) == 0, "%s is missing", path);
    return info.st_mode & 0777U;
}

Test(secrets, a_file_keeps_them_from_sql_and_from_other_users)
{
    replicate_a_row(guarded_target());
    assert_no_query_shows_it();
    cr_assert_eq(mode_of("lockstep.db"), 0600);
    cr_assert_eq(mode_of("q.db"), 0600);
    LOCKSTEP_OK("modify", "g", scene_format("target=%s", pg_server_url(server, "postgres")));
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT count(*) FROM secrets"), "0");
}

Test(secrets, a_server_keeps_them_from_sql)
{
    const char *target = guarded_target();
    const char *control = pg_server_url(server, "control");
    setenv("LOCKSTEP_CONTROL", control, 1);
    replicate_a_row(target);
    scene_sql(control, "INSERT INTO lockstep.secrets SELECT mcgname, 'twin', value"
                       " FROM lockstep.secrets; ANALYZE lockstep.secrets");
    assert_no_query_shows_it();
}

Test(secrets, a_shared_file_is_closed_to_others_when_it_gets_one)
{
    LOCKSTEP_OK("group", "create", "g", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    cr_assert(chmod("lockstep.db", 0664) == 0);
    struct process *reader = process_start(ARGV("sqlite3", "lockstep.db"));
    process_send(reader, "SELECT mcgname FROM mcgparms;\n");
    AWAIT(process_out(reader)[0] != '\0');
    LOCKSTEP_OK("modify", "g", "agents=2");
    cr_assert_eq(mode_of("lockstep.db"), 0664);

    LOCKSTEP_OK("modify", "g", scene_format("source=postgresql://app:%s@127.0.0.1:1/db", PASSWORD));
    cr_assert_eq(mode_of("lockstep.db"), 0600);
    cr_assert_eq(mode_of("lockstep.db-wal"), 0600);
}

static bool arguments_have(struct process *process, const char *text)
{
    FILE *file = fopen(scene_format("/proc/%d/cmdline", (int)process_pid(process)), "re");
    cr_assert_not_null(file);
    char words[4096];
    size_t size = fread(words, 1, sizeof words, file);
    fclose(file);
    return memmem(words, size, text, strlen(text)) != NULL;
}

Test(secrets, a_running_process_does_not_show_one_in_its_arguments)
{
    const char *url = guarded_target();
    LOCKSTEP_OK("group", "create", "g", "--target", url, "--control", url);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t", "--store", "q.db",
                "--control", url);
    struct process *apply = LOCKSTEP_START("apply", "q", "--control", url);
    AWAIT(arguments_have(apply, "app:***@"));
    cr_assert(!arguments_have(apply, PASSWORD));
    setenv("LOCKSTEP_CONTROL", url, 1);
    AWAIT(report_status_is("queues.0.state", "idle"));
}

/* A group whose target is a webhook, judged by what a real receiver has kept. */
#include "tests/support/report.h"
#include "tests/support/webhook_server.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

TestSuite(webhook, .init = scene_enter, .fini = scene_leave);

#define ASSERT_NO_SECRET(text) cr_assert_null(strstr(text, WEBHOOK_HIDDEN), "%s", text)

static void create(const char *url, const char *setting)
{
    ASSERT_NO_SECRET(LOCKSTEP_OK("group", "create", "g", "--target", url, setting).out);
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a,c");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b");
}

/* One transaction, with a row for each letter of `tables`. */
static void put(int lsn, const char *tables)
{
    const char *changes = "";
    for (const char *table = tables; *table != '\0'; table++) {
        changes = scene_format("%s%s{\"op\":\"insert\",\"table\":\"%c\",\"row\":{\"id\":%d}}",
                               changes, table > tables ? "," : "", *table, lsn / 10);
    }
    scene_write("input", scene_format("{\"lsn\":%d,\"changes\":[%s]}\n", lsn, changes));
    LOCKSTEP_OK("put", "g", "input");
}

static struct process *run(void)
{
    return LOCKSTEP_START("run", "g");
}

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "g");
}

static bool has_changes(const char *expected)
{
    return strcmp(webhook_server_changes(), expected) == 0;
}

static bool status_says(const char *text)
{
    const char *status = LOCKSTEP("status", "--json").out;
    ASSERT_NO_SECRET(status);
    return strstr(status, text) != NULL;
}

static void assert_nothing_shows_the_url(void)
{
    const char *const *const commands[] = {
        ARGV(process_lockstep_path(), "status"),
        ARGV(process_lockstep_path(), "group", "list"),
        ARGV(process_lockstep_path(), "config", "export"),
        ARGV(process_lockstep_path(), "sql", "SELECT * FROM events, mcgparms, mcgsync"),
        ARGV("grep", "-rac", WEBHOOK_HIDDEN, "lockstep.db.receivers"),
    };
    for (size_t i = 0; i < sizeof commands / sizeof commands[0]; i++) {
        struct outcome outcome = process_wait(process_start(commands[i]));
        cr_assert(outcome.out[0] != '\0' && (commands[i][1][0] != '-' || outcome.code == 1), "%s",
                  outcome.err);
        ASSERT_NO_SECRET(outcome.out);
    }
}

Test(webhook, retries_what_may_pass_and_stops_at_anything_else)
{
    create(scene_format("%s&timeout_ms=300", webhook_server_start("http")),
           "monitor_interval_ms=10");
    LOCKSTEP_OK("check", "g");
    cr_assert_eq(webhook_server_requests(), 0);
    put(10, "ab");
    webhook_server_plan("429 1\n503 date+2\n408\n500\nlose\nstall\n");
    struct process *running = run();
    catch_up();
    ASSERT_TEXT(webhook_server_changes(), "10:a:1 10:b:1");
    cr_assert_geq(webhook_server_requests(), 7);
    cr_assert_geq(webhook_server_arrival(1) - webhook_server_arrival(0), 1.0);
    cr_assert_geq(webhook_server_arrival(2) - webhook_server_arrival(1), 1.0);
    AWAIT(scene_query_int("lockstep.db", "SELECT count(*) FROM applymon WHERE retry_time > 2000"));

    LOCKSTEP_OK("modify", "g", "pause");
    put(20, "b");
    put(30, "ab");
    const char *const refusals[] = {"422", "307"};
    for (int i = 0; i < 2; i++) {
        int before = webhook_server_requests();
        webhook_server_plan(refusals[i]);
        LOCKSTEP_OK("modify", "g", "resume");
        AWAIT(status_says(scene_format("it answered HTTP %s: no such shelf \\\\x1b[2J POST ***?***",
                                       refusals[i])));
        cr_assert_eq(webhook_server_requests(), before + 1);
    }
    cr_assert(status_says("stopped at LSN 20") && status_says("redirects are not followed"));
    assert_nothing_shows_the_url();
    LOCKSTEP_OK("modify", "g", "batch_transactions=1", "resume");
    catch_up();
    ASSERT_TEXT(webhook_server_changes(), "10:a:1 10:b:1 20:b:2 30:a:3 30:b:3");

    scene_write("secret", "another-secret-than-the-receiver-has");
    put(40, "a");
    AWAIT(status_says("HTTP 401"));
    ASSERT_NO_SECRET(process_kill(running, SIGTERM).err);
}

Test(webhook, verifies_the_certificate)
{
    const char *url = webhook_server_start("https");
    create(url, "mode=received");
    put(10, "a");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "check", "g").out, "ca_file");
    struct process *running = run();
    AWAIT(status_says("ca_file"));
    cr_assert_eq(webhook_server_requests(), 0);
    scene_write("token", WEBHOOK_HIDDEN "-token-0123456789");
    LOCKSTEP_OK("modify", "g",
                scene_format("target=%s&ca_file=%s&token_file=%s", url,
                             scene_path("certificate.pem"), scene_path("token")));
    LOCKSTEP_OK("check", "g");
    LOCKSTEP_OK("modify", "g", "resume");
    catch_up();
    ASSERT_TEXT(webhook_server_changes(), "10:a:1");
    ASSERT_CONTAINS(scene_read("requests"), "Bearer " WEBHOOK_HIDDEN "-token");
    ASSERT_NO_SECRET(process_kill(running, SIGTERM).err);
}

Test(webhook, refuses_a_bad_url_without_showing_it)
{
    const char *const cases[][2] = {
        {"http://127.0.0.1:x/hidden", "malformed"},
        {"http:/127.0.0.1/hidden", "unknown scheme"},
        {"http://127.0.0.1/hidden#hidden=1", "number 1, that is unknown"},
        {"http://127.0.0.1/#timeout_ms=5&secret_file=hidden", "number 2, that needs an absolute"},
        {"http://127.0.0.1/hidden#timeout_ms=0", "needs a number"},
        {"http://127.0.0.1/hidden#ca_file=/ca.pem", "is not https"},
        {"http://127.0.0.1/***", "masked"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        const char *error = LOCKSTEP_EXITS(2, "group", "create", "g", "--target", cases[i][0]).err;
        ASSERT_CONTAINS(error, cases[i][1]);
        ASSERT_NO_SECRET(error);
    }
}

Test(webhook, a_stuck_request_holds_only_its_own_queue_or_table)
{
    create(webhook_server_start("http"), "mode=received");
    webhook_server_hold("\"a\"");
    struct process *running = run();
    put(10, "ab");
    AWAIT(has_changes("10:b:1") && webhook_server_requests() == 2);
    put(20, "c");
    put(30, "b");
    AWAIT(has_changes("10:b:1 30:b:3"));
    cr_assert_eq(webhook_server_requests(), 3);
    cr_assert_eq(process_kill(running, SIGTERM).code, 0);
    webhook_server_hold("");
    run();
    catch_up();

    LOCKSTEP_OK("modify", "g", "commit_order=any");
    webhook_server_hold("\"id\":4");
    int before = webhook_server_requests();
    put(40, "a");
    AWAIT(webhook_server_requests() > before);
    put(50, "a");
    put(60, "c");
    AWAIT(has_changes("10:b:1 30:b:3 10:a:1 20:c:2 60:c:6"));
    webhook_server_hold("");
    catch_up();
    ASSERT_TEXT(webhook_server_changes(), "10:b:1 30:b:3 10:a:1 20:c:2 60:c:6 40:a:4 50:a:5");

    LOCKSTEP_OK("modify", "g", "max_connections=1", "connect_timeout_ms=200");
    webhook_server_hold("\"a\"");
    before = webhook_server_requests();
    put(70, "a");
    AWAIT(webhook_server_requests() > before);
    put(80, "b");
    AWAIT(status_says("connections that max_connections allows are busy"));
    cr_assert_eq(webhook_server_requests(), before + 1);
    webhook_server_hold("");
    catch_up();
    ASSERT_CONTAINS(webhook_server_changes(), "50:a:5 70:a:7 80:b:8");
}

Test(webhook, a_request_that_was_never_answered_counts_and_is_abandoned_by_a_failover)
{
    create(webhook_server_start("http"), "mode=atomic");
    struct process *running = run();
    put(10, "ab");
    catch_up();
    webhook_server_plan("stall\n");
    put(20, "ab");
    AWAIT(has_changes("10:a:1 10:b:1 20:a:2 20:b:2"));
    process_kill(running, SIGTERM);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", "applyupto=10").err, "LSN 20");
    LOCKSTEP_OK("modify", "g", "mode=received");

    put(30, "b");
    webhook_server_plan("stall\nstall\n");
    run();
    AWAIT(scene_read("steps")[0] == '\0');
    ASSERT_FIELD(LOCKSTEP_OK("failover", "g", "--json").out, "lsn", "30");
    ASSERT_TEXT(webhook_server_changes(), "10:a:1 10:b:1 20:a:2 20:b:2 30:b:3");
}

Test(webhook, a_refused_request_does_not_count_as_delivered)
{
    create(webhook_server_start("http"), "mode=atomic");
    put(10, "ab");
    put(20, "ab");
    webhook_server_plan("429 3000\n");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g").err, "asks for a pause of 3000 s");
    ASSERT_TEXT(
        scene_query("lockstep.db.receivers/g/progress.db", "SELECT count(*) FROM receiver_sent"),
        "0");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(webhook_server_changes(), "10:a:1 10:b:1 20:a:2 20:b:2");
}

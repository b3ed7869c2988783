#include "tests/support/bank.h"
#include "tests/support/receiver.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const struct bank_stream *stream;
static const char *url;

static void arrange(void)
{
    stream = bank_enter(1, 10, ARGV("stall_alert_ms=600"));
    url = receiver_start();
}

TestSuite(alerts, .init = arrange, .fini = scene_leave);

#ifdef LOCKSTEP_WITH_CURL

static void set_url(const char *value)
{
    const char *out = LOCKSTEP_OK("modify", "bank", scene_format("alert_url=%s", value)).out;
    cr_assert_null(strstr(out, "s3cret"));
}

static const char *expect(int status, const char *alert, const char *state)
{
    const char *body = receiver_take(status);
    ASSERT_FIELD(body, "alert", alert);
    ASSERT_FIELD(body, "state", state);
    return body;
}

static int64_t unsent(void)
{
    return scene_query_int("lockstep.db", "SELECT count(*) FROM alert_outbox");
}

Test(alerts, appliers_alone_send_a_stop_once_and_then_its_end)
{
    struct process *appliers[BANK_QUEUE_COUNT];
    bank_start_appliers(appliers);
    bank_put(stream, "bank", 1, 1);
    LOCKSTEP_OK("wait", "bank");
    set_url(url);
    scene_sql(BANK_TARGET, "ALTER TABLE history RENAME TO away");
    bank_put(stream, "bank", 2, 5);
    const char *body = expect(200, "queue_stopped", "firing");
    ASSERT_FIELD(body, "subject", "history");
    ASSERT_CONTAINS(report_field(body, "text"), "queue history has stopped");
    AWAIT(unsent() == 0);

    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        process_kill(appliers[i], SIGKILL);
    }
    bank_start_appliers(appliers);
    scene_sql(BANK_TARGET, "ALTER TABLE away RENAME TO history");
    LOCKSTEP_OK("modify", "history", "resume");
    expect(204, "queue_stopped", "resolved");
    AWAIT(unsent() == 0);
    cr_assert_not(receiver_has_request());
}

Test(alerts, run_sends_a_stall_and_its_end)
{
    scene_write("hook", url);
    set_url("file:hook");
    LOCKSTEP_START("run", "bank");
    bank_put(stream, "accounts", 1, 5);
    bank_put(stream, "tellers", 1, 5);
    expect(200, "stalled", "firing");
    bank_put(stream, "history", 1, 5);
    expect(200, "stalled", "resolved");
}

Test(alerts, serve_sends_them_when_nothing_else_runs)
{
    struct process *serve = LOCKSTEP_START("serve", "--listen", "127.0.0.1:0");
    AWAIT(process_out(serve)[0] != '\0' || !process_running(serve));
    if (strstr(process_err(serve), "left out of this build") != NULL) {
        return;
    }
    set_url(url);
    bank_put(stream, "bank", 1, 5);
    ASSERT_CONTAINS(expect(200, "stalled", "firing"), "it has no applier");
    cr_assert_eq(process_kill(serve, SIGTERM).code, 0);
}

static bool redirect_until_two_wait(const char *first_id)
{
    if (receiver_has_request()) {
        ASSERT_FIELD(receiver_take(307), "id", first_id);
    }
    return unsent() == 2 && strstr(report_status("alert_error"), "HTTP 307") != NULL;
}

Test(alerts, refused_messages_are_kept_in_order_over_a_restart)
{
    set_url(url);
    struct process *run = LOCKSTEP_START("run", "bank");
    LOCKSTEP_OK("modify", "accounts", "mcgsyncoff");
    const char *id = report_field(expect(500, "not_recoverable", "firing"), "id");
    LOCKSTEP_OK("modify", "accounts", "mcgsyncon");
    AWAIT(redirect_until_two_wait(id));
    cr_assert_null(strstr(process_kill(run, SIGTERM).err, "s3cret"));
    while (receiver_has_request()) {
        receiver_drop();
    }

    LOCKSTEP_START("run", "bank");
    ASSERT_FIELD(receiver_take(200), "id", id);
    expect(200, "not_recoverable", "resolved");
}

Test(alerts, a_hanging_receiver_holds_up_neither_apply_nor_shutdown)
{
    setenv("HOOK", url, 1);
    set_url("env:HOOK");
    LOCKSTEP_OK("modify", "accounts", "mcgsyncoff");
    struct process *applier = LOCKSTEP_START("apply", "accounts");
    AWAIT(receiver_has_request());
    bank_put(stream, "accounts", 1, 10);
    LOCKSTEP_OK("wait", "accounts");
    cr_assert_eq(process_kill(applier, SIGTERM).code, 0);
    /* A send that had been waited out would have counted as an attempt. */
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT attempts FROM alert_outbox"), "0");
}

Test(alerts, a_first_load_is_silent_and_a_dead_capture_is_not)
{
    scene_sql("app.db", "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
    LOCKSTEP_OK("group", "create", "g", "--source", "app.db", "--target", "copy.db",
                "stall_alert_ms=600", scene_format("alert_url=%s", url));
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    LOCKSTEP_START("run", "g", "--no-capture");
    expect(200, "capture_stopped", "firing");
    LOCKSTEP_START("capture", "g");
    expect(200, "capture_stopped", "resolved");
}

Test(alerts, the_url_is_never_shown)
{
    set_url(url);
    const struct outcome outcomes[] = {
        LOCKSTEP_OK("sql", "SELECT * FROM settings"),
        LOCKSTEP_OK("sql", "SELECT * FROM events"),
        LOCKSTEP_OK("sql", "SELECT *, value || '' FROM SECRETS"),
        LOCKSTEP_OK("config", "export"),
        LOCKSTEP_OK("group", "list", "--json"),
        LOCKSTEP_OK("queue", "show", "accounts"),
        LOCKSTEP_EXITS(2, "modify", "bank", url),
        LOCKSTEP_EXITS(2, "modify", "bank", scene_format("agents=%s", url)),
        LOCKSTEP_EXITS(2, "modify", "accounts", scene_format("alert_url=%s", url)),
        LOCKSTEP_EXITS(2, "modify", "bank", scene_format("alert_url=env:%s", url)),
        LOCKSTEP_EXITS(2, "modify", "bank", scene_format("alert_url=ftp%s", url + 4)),
    };
    for (size_t i = 0; i < sizeof outcomes / sizeof *outcomes; i++) {
        const char *all = scene_format("%s%s", outcomes[i].out, outcomes[i].err);
        cr_assert_null(strstr(all, "s3cret"), "%s", all);
    }
    set_url("http://***");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT value FROM secrets"), url);
    set_url("none");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT count(*) FROM secrets"), "0");
    LOCKSTEP_EXITS(2, "modify", "bank", "alert_url=http://***");
}

Test(alerts, an_import_keeps_a_masked_url_and_takes_a_real_one)
{
    static const char stored[] = "SELECT value FROM secrets";
    set_url(scene_format("%s/old", url));
    const char *file = LOCKSTEP_OK("config", "export").out;
    scene_write("masked.json", file);
    LOCKSTEP_OK("config", "import", "masked.json");
    ASSERT_TEXT(scene_query("lockstep.db", stored), scene_format("%s/old", url));

    const char *mask = strstr(file, "http://***");
    cr_assert_not_null(mask);
    scene_write("real.json", scene_format("%.*s%s%s", (int)(mask - file), file, url,
                                          mask + strlen("http://***")));
    cr_assert_null(strstr(LOCKSTEP_OK("config", "import", "real.json").out, "s3cret"));
    ASSERT_TEXT(scene_query("lockstep.db", stored), url);
    cr_assert_null(strstr(LOCKSTEP_OK("config", "import", "real.json").out, "alert_url"));
}

#else

Test(alerts, a_build_without_libcurl_refuses_the_setting)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "bank", scene_format("alert_url=%s", url)).err,
                    "without libcurl");
}

#endif

/* People read a PostgreSQL source's LSNs in its own notation, and programs read numbers. */
#include "tests/support/browser.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <string.h>

TestSuite(pg_lsn_text, .init = scene_enter, .fini = scene_leave);

static const char *source;

/* The server's own spelling of a decimal LSN. */
static const char *spelled(const char *lsn)
{
    return scene_query(source, scene_format("SELECT ('0/' || to_hex(%s))::pg_lsn", lsn));
}

static const char *at(const char *before, const char *lsn)
{
    return scene_format("%s%s", before, spelled(lsn));
}

/* The word of `text` that follows `before`. */
static const char *word_after(const char *text, const char *before)
{
    ASSERT_CONTAINS(text, before);
    const char *word = strstr(text, before) + strlen(before);
    return scene_format("%.*s", (int)strcspn(word, " ,;:\n"), word);
}

/* Group "bank" follows PostgreSQL. Group "feed", which status reads after it, has no source. */
static void create_groups(void)
{
    source = pg_server_url(pg_server_new(NULL), "bank");
    scene_sql(source, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    LOCKSTEP_OK("group", "create", "bank", "--source", source, "--target", "t.db", "conflict=stop");
    LOCKSTEP_OK("queue", "add", "main", "--group", "bank", "--tables", "*");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "bank").out, "as of LSN 0/");

    scene_sql("feed.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "feed", "--target", "feed.db");
    LOCKSTEP_OK("queue", "add", "lines", "--group", "feed", "--tables", "*");
    scene_write("in", "{\"lsn\":1042}\n");
    LOCKSTEP_OK("put", "feed", "in");
    ASSERT_CONTAINS(LOCKSTEP_OK("apply", "lines", "--once").out, "now at LSN 1042\n");
}

static void measure_a_backlog(void)
{
    LOCKSTEP_OK("modify", "main", "pause");
    scene_sql(source, "INSERT INTO t SELECT generate_series(100, 1100)");
    const char *why = LOCKSTEP_EXITS(5, "wait", "bank", "--timeout", "0.1").err;
    ASSERT_CONTAINS(why, "has applied through 0/");
    ASSERT_CONTAINS(why, " behind the source");
    AWAIT(strstr(LOCKSTEP_OK("status", "main").out, " kB ") != NULL);
    LOCKSTEP_OK("modify", "main", "resume");
    LOCKSTEP_OK("wait", "bank");
}

static void paste_an_applyupto_hint(void)
{
    const char *refusal = LOCKSTEP_EXITS(2, "modify", "bank", "applyupto=0/10").err;
    ASSERT_CONTAINS(refusal, "applyupto=0/10 is below");
    /* Heartbeats move the lowest possible LSN, so the hint is taken while nothing is applied. */
    LOCKSTEP_OK("modify", "main", "pause");
    refusal = LOCKSTEP_EXITS(2, "modify", "bank", "applyupto=1").err;
    const char *word = word_after(refusal, "lockstep modify bank ");
    ASSERT_CONTAINS(LOCKSTEP_OK("modify", "bank", word).out, word);
    const char *limit = report_status("applyupto_lsn");
    ASSERT_TEXT(word, at("applyupto=", limit));
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT new_value, detail FROM events"
                                           " WHERE kind = 'applyupto'"),
                scene_format("%s|applyupto: none -> %s", limit, spelled(limit)));
    LOCKSTEP_OK("modify", "bank", "applyupto=none");
    LOCKSTEP_OK("modify", "main", "resume");
}

/* An agent's thread words the conflict, and never reads the group. */
static void paste_a_skiptrans_hint(void)
{
    scene_sql("t.db", "INSERT INTO t VALUES (2)");
    scene_sql(source, "INSERT INTO t VALUES (2)");
    AWAIT(report_status_is("queues.0.state", "stopped"));
    const char *lsn = scene_query("lockstep.db", "SELECT max(stopped_lsn) FROM mcgsync");
    ASSERT_CONTAINS(report_status("queues.0.last_error"), at("stopped at LSN ", lsn));
    const char *word = word_after(report_status("queues.0.last_hint"), "conflict=ignore or ");
    ASSERT_TEXT(word, at("skiptrans=", lsn));
    LOCKSTEP_OK("modify", "main", word);
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "main").out, spelled(lsn));
    LOCKSTEP_OK("modify", "main", "resume");
    ASSERT_CONTAINS(LOCKSTEP_OK("wait", "bank", "--lsn", spelled(lsn)).out, at("LSN ", lsn));
    LOCKSTEP_OK("browse", "main", "--after", spelled(lsn));
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "bank").out, "equal at LSN 0/");
}

static void show_both_groups(struct serving serving, const char *point)
{
    const char *text = LOCKSTEP_OK("status").out;
    ASSERT_CONTAINS(text, at("recoverable: yes, to LSN ", point));
    ASSERT_CONTAINS(text, "recoverable: yes, to LSN 1042\n");

    browser_open(scene_format("%s#bank", serving.url));
    AWAIT(browser_shows(".failover p", at("At LSN ", point)));
    ASSERT_CONTAINS(browser_text("[data-queue=main] .figure"), spelled(point));
    ASSERT_CONTAINS(browser_text(".exceptions small"), "LSN 0/");
    browser_eval("location.hash = 'feed'");
    AWAIT(browser_shows(".failover p", "At LSN 1042"));
    ASSERT_TEXT(browser_errors(), "");
}

Test(pg_lsn_text, text_has_the_notation_of_each_group_and_hints_can_be_pasted)
{
    create_groups();
    struct serving serving = serving_start_channels();
    struct process *run = LOCKSTEP_START("run", "bank", "--no-capture");
    struct process *capture =
        LOCKSTEP_START("capture", "bank", SERVING_TO(serving.url), "--source", source);
    AWAIT(strstr(process_err(capture), "capturing for bank after LSN 0/") != NULL);
    LOCKSTEP_OK("wait", "bank");
    measure_a_backlog();
    paste_an_applyupto_hint();
    paste_a_skiptrans_hint();

    const char *lsn = LOCKSTEP_OK("snapshot", "bank", "--", "printenv", "LOCKSTEP_LSN").out;
    cr_assert_eq(strspn(lsn, "0123456789"), strlen(lsn) - 1, "%s", lsn);
    process_kill(capture, SIGTERM);
    process_kill(run, SIGTERM);
    const char *report = LOCKSTEP_OK("failover", "bank").out;
    const char *point = report_status("recovery_lsn");
    ASSERT_CONTAINS(report, at("failed over at LSN ", point));
    show_both_groups(serving_start(NULL), point);
}

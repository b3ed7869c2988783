/* The dashboard in headless Chromium. One test, since the browser is slow to start. */
#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "tests/support/mishap.h"
#include "tests/support/page.h"
#include "tests/support/scene.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <string.h>

#define TOKEN "0123456789abcdef-token"
#define HOSTILE_TABLE "<img src=table onerror=window.hacked=1>"
#define HOSTILE_VALUE "</code><script>window.hacked=1</script><img src=value>"
#define ODD_LSN "9007199254740993001" /* A double cannot hold it. */

TestSuite(serve_page, .init = scene_enter, .fini = scene_leave);

static void stop_a_queue_on_hostile_text(void)
{
    scene_sql("shop.db", "CREATE TABLE \"" HOSTILE_TABLE "\" (id INTEGER PRIMARY KEY, note TEXT);"
                         "INSERT INTO \"" HOSTILE_TABLE "\" VALUES (1, '')");
    LOCKSTEP_OK("group", "create", "shop", "--target", "shop.db");
    LOCKSTEP_OK("queue", "add", "orders", "--group", "shop", "--tables", "*");
    scene_write("in",
                "{\"lsn\":" ODD_LSN ",\"changes\":[{\"op\":\"insert\",\"table\":"
                "\"" HOSTILE_TABLE "\",\"row\":{\"id\":1,\"note\":\"" HOSTILE_VALUE "\"}}]}\n");
    LOCKSTEP_OK("put", "shop", "in");
    cr_assert_neq(LOCKSTEP("apply", "orders", "--once").code, 0);
}

static const char *ago(int seconds)
{
    return scene_format("%s", timestamp_iso(clock_wall_us() - seconds * US_PER_SECOND).text);
}

static bool beat(struct process *put, int lsn)
{
    process_send(put, scene_format("{\"lsn\":%d,\"time\":\"%s\"}\n", lsn, ago(0)));
    return true;
}

static void watch_a_stall_end(const struct bank_stream *stream)
{
    AWAIT(browser_shows(".replication strong", "Held by history for"));
    AWAIT(browser_shows("[data-queue=accounts] .figure", "200|300|"));
    ASSERT_TEXT(browser_text(".safe-lsn"), "200");
    ASSERT_TEXT(browser_text(".failover p"), "At LSN 200, stranding at least 10 transactions");
    AWAIT(text_equal(browser_eval("[...document.querySelectorAll('.bar.read')]"
                                  ".map((bar) => bar.style.width)"),
                     "100%,35%,67.5%"));

    ASSERT_CONTAINS(browser_text("[data-queue=accounts] .notes"), "It waits for queue history");
    page_assert_readable("a stall");

    mishap_cut_feeds(stream, 30, 30, 30);
    AWAIT(browser_shows(".replication strong", "No feed"));
    AWAIT(browser_shows(".failover p", "At LSN 300, stranding nothing"));
    AWAIT(!text_equal(browser_eval("document.querySelector('rect.mcgsync_delay')"), "null"));
    ASSERT_TEXT(browser_eval("document.querySelectorAll('.parts li').length"), "5");
    cr_assert_str_neq(browser_eval("document.querySelector('.throughput .line')"), "null");
}

/* The feed is alive throughout, and one transaction from it is 36 s old. */
static void watch_a_queue_catch_up(void)
{
    struct process *put = LOCKSTEP_START("put", "bank");
    int lsn = 300;
    AWAIT(beat(put, ++lsn) && browser_shows(".replication.good strong", "In step"));
    sqlite3 *lock = mishap_lock(BANK_TARGET);
    LOCKSTEP_OK("modify", "bank", "lock_timeout_ms=600000");
    process_send(put, scene_format("{\"lsn\":%d,\"time\":\"%s\",\"changes\":[{\"op\":\"truncate\","
                                   "\"table\":\"history\"}]}\n",
                                   ++lsn, ago(36)));
    AWAIT(beat(put, ++lsn) && browser_shows("[data-queue=history] .figure.bad", " s"));
    ASSERT_CONTAINS(browser_text(".replication.bad strong"), "Queue history");
    ASSERT_CONTAINS(browser_text(".lag.bad strong"), " s");
    ASSERT_TEXT(browser_text("[data-queue=tellers] .figure.bad"), "");
    sqlite3_close(lock);
    AWAIT(beat(put, ++lsn) && browser_shows(".replication.good strong", "In step"));

    LOCKSTEP_OK("modify", "bank", "mcgsyncoff");
    AWAIT(browser_shows(".failover strong", "Not guaranteed"));
    AWAIT(browser_shows(".events", "sync"));
}

static void use_the_keyboard(void)
{
    page_choose_by_keyboard(".latency summary");
    page_choose_by_keyboard(".filter a:last-child");
    AWAIT(browser_shows(".filter [aria-current]", "tellers"));
    ASSERT_CONTAINS(browser_text(".latency details[open] th"), "Time|Total|Group sync");
    cr_assert_str_not_empty(browser_text(".latency details[open] td"));
    page_choose_by_keyboard("#groups a:last-child");
}

static void read_hostile_text(void)
{
    AWAIT(browser_shows(".replication strong", "Queue orders is stopped"));
    ASSERT_TEXT(browser_text(".exceptions b"), HOSTILE_TABLE);
    ASSERT_CONTAINS(browser_text(".exceptions code"), HOSTILE_VALUE);
    ASSERT_CONTAINS(browser_text(".problems"), HOSTILE_TABLE);
    ASSERT_CONTAINS(browser_text(".exceptions small"), ODD_LSN);
    ASSERT_TEXT(browser_eval("document.querySelectorAll('main img, main script').length"), "0");
    ASSERT_TEXT(browser_eval("window.hacked"), "undefined");
    page_assert_readable("long LSNs and a stop");
}

Test(serve_page, shows_the_real_state_live_and_keeps_to_its_origin)
{
    scene_seed(1);
    const struct bank_stream *stream = bank_generate(30);
    bank_create(ARGV("monitor_interval_ms=200"));
    mishap_cut_feeds(stream, 30, 25, 20);
    LOCKSTEP_START("run", "bank");
    stop_a_queue_on_hostile_text();
    scene_write("token", TOKEN);
    struct serving server = serving_start(ARGV("--token-file", "token"));
    const char *with_token = scene_format("http://me:" TOKEN "@%s", server.url + strlen("http://"));
    browser_open(with_token);

    watch_a_stall_end(stream);
    watch_a_queue_catch_up();
    use_the_keyboard();
    ASSERT_TEXT(browser_text("#banner"), "");
    read_hostile_text();
    cr_assert_eq(process_kill(server.process, SIGTERM).code, 0);
    AWAIT(browser_shows("#banner", "The server cannot be reached"));
    ASSERT_TEXT(browser_eval("document.body.className"), "stale");

    ASSERT_TEXT(browser_errors(), "");
    ASSERT_CONTAINS(browser_requests(), "/status.json\n");
    for (const char *url = browser_requests(); *url != '\0'; url = strchr(url, '\n') + 1) {
        cr_assert(text_starts_with(url, server.url) || text_starts_with(url, with_token), "%s",
                  url);
    }
}

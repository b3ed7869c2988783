/* The dashboard as a new user meets it: started first, over a PostgreSQL control store and target,
 * with a queue that a channel feeds. One test, since the browser is slow to start. */
#include "base/text.h"
#include "tests/support/page.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CARD "4111-1111"

static struct pg_server *primary;
static struct pg_server *standby;
static const char *target;

TestSuite(channel_page, .init = scene_enter, .fini = scene_leave);

static const char *insert(int lsn, const char *table, const char *id)
{
    return scene_format("{\"lsn\":%d,\"changes\":[{\"op\":\"insert\",\"table\":\"%s\","
                        "\"row\":{\"id\":\"%s\"}}]}\n",
                        lsn, table, id);
}

static void follow_the_first_steps(void)
{
    AWAIT(browser_shows(".welcome", "The control store does not exist yet"));
    page_assert_readable("no groups");
    const char *source = pg_server_url(primary, "bank");
    scene_sql(source, "CREATE TABLE accounts (id int PRIMARY KEY, name text)");
    setenv("SOURCE", source, 1);
    setenv("TARGET", pg_server_url(primary, "bank_standby"), 1);
    cr_assert_eq(symlink(process_lockstep_path(), "lockstep"), 0);
    setenv("PATH", scene_format("%s:%s", scene_path("."), getenv("PATH")), 1);
    /* The last command runs on, as the process that the test will end. */
    const char *steps = browser_text(".welcome code");
    const char *last = strrchr(steps, '\n');
    process_start(
        ARGV("sh", "-ec", scene_format("%.*s\nexec %s", (int)(last - steps), steps, last + 1)));
    AWAIT(browser_shows(".replication strong", "In step"));
    AWAIT(browser_shows(".failover strong", "Consistent"));

    LOCKSTEP_OK("modify", "bank", "ddl=off");
    AWAIT(scene_query_int(source, "SELECT count(*) FROM pg_event_trigger") == 0);
    scene_sql(source, "CREATE INDEX accounts_by_name ON accounts (name)");
    AWAIT(browser_shows(".failover", "accounts_by_name"));
    ASSERT_TEXT(browser_text(".failover strong"), "Not consistent");
    page_assert_readable("a schema difference");
}

static void create_a_group_for_a_channel(void)
{
    page_go("shop");
    scene_sql(target, "CREATE TABLE cards (id text PRIMARY KEY); CREATE TABLE notes (id text);"
                      "INSERT INTO cards VALUES ('" CARD "')");
    LOCKSTEP_OK("group", "create", "shop", "--target", target);
    LOCKSTEP_OK("modify", "shop", "monitor_interval_ms=100");
    AWAIT(browser_shows(".replication strong", "No queues"));
    LOCKSTEP_OK("queue", "add", "cards", "--group", "shop", "--tables", "cards", "--store",
                scene_path("cards.queue"));
    LOCKSTEP_OK("queue", "add", "notes", "--group", "shop", "--tables", "notes", "--store",
                scene_path("notes.queue"));
    LOCKSTEP_START("run", "shop");
}

static void mend_a_conflict(struct serving server)
{
    scene_write("in", insert(10, "cards", CARD));
    LOCKSTEP_OK("put", "shop", "in", SERVING_TO(server.url));
    AWAIT(browser_shows(".exceptions small", "not applied yet"));
    AWAIT(browser_shows(".failover strong", "Would fail"));
    AWAIT(browser_shows("[data-queue=cards] .notes", "Channel from 127.0.0.1 over http: closed"));
    ASSERT_CONTAINS(browser_text(".exceptions"), "only with serve --token-file");
    cr_assert_not(browser_shows("body", CARD), "%s", browser_text("body"));

    scene_sql(target, "DELETE FROM cards");
    LOCKSTEP_OK("modify", "cards", "resume");
    AWAIT(browser_shows(".exceptions small", "resolved, and applied"));
    AWAIT(browser_shows(".replication strong", "No feed"));
}

static void stop_the_target(void)
{
    pg_server_stop(standby);
    AWAIT(browser_shows(".replication strong", "Target is unreachable"));
    ASSERT_TEXT(browser_text(".failover strong"), "Unknown");
    page_assert_readable("no target");
    pg_server_start(standby);
    AWAIT(browser_shows(".failover strong", "Consistent"));
}

static void mistype_the_address(void)
{
    page_go("shoe");
    AWAIT(browser_shows(".unknown", "There is no group named shoe"));
    ASSERT_TEXT(browser_text(".verdicts"), "");
    page_go("shop/carts");
    AWAIT(browser_shows(".unknown", "no queue named carts"));
}

static void fail_over_and_purge(void)
{
    scene_write("in", scene_format("%s%s", insert(20, "cards", "a"), insert(30, "cards", "b")));
    LOCKSTEP_OK("put", "cards", "in");
    LOCKSTEP_OK("failover", "shop");
    LOCKSTEP_OK("modify", "shop", "purgeq");
    AWAIT(browser_shows(".events", "purged of everything above"));
    AWAIT(browser_shows(".failover p", "At LSN 10; it stranded 2 transactions"));
}

static void come_back_with_a_token(struct serving server)
{
    const char *address = server.url + strlen("http://");
    cr_assert_eq(process_kill(server.process, SIGTERM).code, 0);
    LOCKSTEP_START("serve", "--listen", scene_format("%.*s", (int)strlen(address) - 1, address),
                   "--token-file", "token");
    AWAIT(browser_shows("#pulse", "Wrong token"));
    ASSERT_CONTAINS(browser_text("#banner"), "refuses the token");
    page_assert_readable("wrong token");
}

Test(channel_page, leads_a_new_user_and_names_each_trouble)
{
    standby = pg_server_new(NULL);
    target = pg_server_url(standby, "shop");
    primary = pg_server_new(NULL);
    setenv("LOCKSTEP_CONTROL", pg_server_url(primary, "control"), 1);
    struct serving server = serving_start_channels();
    browser_open(server.url);
    follow_the_first_steps();
    create_a_group_for_a_channel();
    mend_a_conflict(server);
    stop_the_target();
    mistype_the_address();
    fail_over_and_purge();
    come_back_with_a_token(server);
    ASSERT_TEXT(browser_errors(), "");
}

/* The dashboard, on the bank with its queues in Kafka. */
#include "tests/support/kafka_topic.h"
#include "tests/support/mishap.h"
#include "tests/support/page.h"
#include "tests/support/scene.h"
#include "tests/support/serving.h"

#include <string.h>

TestSuite(kafka_serve_page, .init = scene_enter, .fini = scene_leave);

static void create_bank(void)
{
    scene_sql(BANK_TARGET, scene_read(scene_data("bank.sql")));
    LOCKSTEP_OK("group", "create", "bank", "--target", BANK_TARGET);
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        const char *queue = bank_queues[i];
        LOCKSTEP_OK("queue", "add", queue, "--group", "bank", "--tables",
                    strcmp(queue, "tellers") == 0 ? "tellers,branches" : queue, "--store",
                    kafka_topic_url(kafka_topic_name(queue)));
    }
}

Test(kafka_serve_page, shows_positions_what_is_stranded_and_a_lost_topic)
{
    scene_seed(1);
    create_bank();
    mishap_cut_feeds(bank_generate(30), 30, 25, 20);
    LOCKSTEP_START("run", "bank");
    browser_open(serving_start(NULL).url);
    AWAIT(browser_shows(".replication strong", "Held by history for"));
    AWAIT(browser_shows("[data-queue=accounts] .figure", "200|300|300|"));
    AWAIT(browser_shows(".failover p", "At LSN 200, stranding at least 10 transactions"));

    kafka_topic_delete(kafka_topic_name("tellers"));
    AWAIT(browser_shows(".replication strong", "Queue tellers is unreadable"));
    ASSERT_CONTAINS(browser_text(".problems"), kafka_topic_name("tellers"));
    page_assert_readable("a lost topic");
    ASSERT_TEXT(browser_errors(), "");
}

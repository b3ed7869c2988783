/* The commands, on the bank with its queues in Kafka. */
#include "tests/support/cable.h"
#include "tests/support/hazards.h"
#include "tests/support/kafka_topic.h"
#include "tests/support/mishap.h"
#include "tests/support/report.h"
#include "tests/support/restored_source.h"
#include "tests/support/serving.h"
#include "tests/support/story.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct bank_stream *stream;

static void enter(void)
{
    scene_enter();
    scene_seed(1);
    stream = bank_generate(40);
    scene_sql(BANK_TARGET, scene_read(scene_data("bank.sql")));
    LOCKSTEP_OK("group", "create", "bank", "--target", BANK_TARGET);
}

TestSuite(kafka_commands, .init = enter, .fini = scene_leave);

static struct outcome add(const char *queue, const char *store)
{
    const char *tables = strcmp(queue, "tellers") == 0 ? "tellers,branches" : queue;
    return LOCKSTEP("queue", "add", queue, "--group", "bank", "--tables", tables, "--store", store);
}

static void add_queues(void)
{
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        const char *store = kafka_topic_url(kafka_topic_name(bank_queues[i]));
        process_expect(add(bank_queues[i], store), 0, __FILE__, __LINE__);
    }
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')) != NULL; text++) {
        count++;
    }
    return count;
}

Test(kafka_commands, a_repair_takes_the_lsns_of_a_topic_back)
{
    restored_source_play(kafka_topic_url(kafka_topic_name("mend")));
}

Test(kafka_commands, a_group_fails_over_is_purged_reopened_and_dropped)
{
    add_queues();
    struct process *run = LOCKSTEP_START("run", "bank");
    mishap_cut_feeds(stream, 30, 25, 20);
    AWAIT(bank_sums().history_rows == 20 && bank_is_balanced(bank_sums()));
    AWAIT(report_status_is("queues.0.max_cmt_lsn", "300"));
    ASSERT_TEXT(report_status("waiting_for"), "history");
    cr_assert_eq(count_lines(LOCKSTEP_OK("browse", "accounts").out), 10);

    const char *report = LOCKSTEP_OK("failover", "bank", "--json").out;
    ASSERT_FIELD(report, "lsn", "200");
    ASSERT_FIELD(report, "stranded.accounts", "10");
    ASSERT_FIELD(report, "stranded.tellers", "5");
    LOCKSTEP_OK("modify", "bank", "purgeq");
    ASSERT_TEXT(LOCKSTEP_OK("browse", "accounts").out, "");
    const char *accounts = kafka_topic_name("accounts");
    cr_assert_leq(kafka_topic_high(accounts) - kafka_topic_low(accounts), 2);

    LOCKSTEP_OK("modify", "bank", "reopen");
    bank_put(stream, "bank", 21, 40);
    LOCKSTEP_OK("wait", "bank");
    bank_assert_at(stream, 400);
    ASSERT_TEXT(strstr(process_kill(run, SIGTERM).err, "slow to close") ? "hung" : "", "");

    LOCKSTEP_OK("queue", "remove", "history");
    LOCKSTEP_OK("group", "drop", "bank");
    const char *folder = scene_format("%s/data/%s-0", getenv("TEST_KAFKA_FOLDER"), accounts);
    AWAIT(access(folder, F_OK) != 0);
}

Test(kafka_commands, config_import_makes_topics_and_rebuilds_a_lost_control_store)
{
    add_queues();
    scene_write("bank.json", LOCKSTEP_OK("config", "export").out);
    LOCKSTEP_OK("group", "drop", "bank");
    LOCKSTEP_OK("config", "import", "bank.json");
    mishap_cut_feeds(stream, 30, 20, 20);
    bank_apply_all();

    setenv("LOCKSTEP_CONTROL", "rebuilt.db", 1);
    LOCKSTEP_OK("config", "import", "bank.json");
    bank_put(stream, "bank", 1, 40);
    bank_apply_all();
    bank_assert_at(stream, 400);
    ASSERT_TEXT(report_status("recoverable"), "true");
}

/* The small limit has each frame stored in several records. */
Test(kafka_commands, a_channel_feeds_topics_through_lost_answers_and_a_killed_serve)
{
    kafka_topic_create(kafka_topic_name("history"), 1, ARGV("max.message.bytes=2048"));
    add_queues();
    struct serving serving = serving_start_channels();
    struct cable *cable = cable_new(serving.url);
    struct process *put = LOCKSTEP_START("put", "bank", SERVING_TO(cable_url(cable)));
    process_send(put, bank_lines(stream, 1, 5));
    AWAIT(count_lines(LOCKSTEP_OK("browse", "history").out) == 5);

    cable_set(cable, CABLE_ONE_WAY);
    process_send(put, bank_lines(stream, 6, 6));
    AWAIT(strcmp(serving_channel("history", "frames_repeated"), "0") != 0);
    process_kill(serving.process, SIGKILL);
    process_send(put, bank_lines(stream, 7, 40));
    serving = serving_start_channels();
    cable_point(cable, serving.url);
    cable_set(cable, CABLE_WHOLE);
    ASSERT_CONTAINS(process_expect(process_wait(put), 0, __FILE__, __LINE__).out,
                    "enqueued 40 transactions, skipped 0");

    ASSERT_FIELD(LOCKSTEP_OK("failover", "bank", "--json").out, "lsn", "400");
    bank_assert_at(stream, 400);
    cable_free(cable);
}

Test(kafka_commands, expired_records_stop_the_queue_and_hold_the_group)
{
    add_queues();
    bank_put(stream, "bank", 1, 10);
    bank_apply_all();
    bank_put(stream, "bank", 11, 20);
    const char *history = kafka_topic_name("history");
    int64_t unapplied = kafka_topic_high(history);
    bank_put(stream, "bank", 21, 30);
    kafka_topic_delete_below(history, unapplied);

    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "apply", "history", "--once").err, "expired");
    LOCKSTEP_OK("apply", "accounts", "--once");
    bank_assert_at(stream, 100);
    ASSERT_TEXT(report_status("queues.1.state"), "unreadable");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "check", "bank").out, "expired");

    ASSERT_FIELD(LOCKSTEP_OK("failover", "bank", "--json").out, "lsn", "100");
    LOCKSTEP_OK("modify", "bank", "purgeq");
    LOCKSTEP_OK("modify", "bank", "reopen");
    bank_put(stream, "bank", 11, 40);
    bank_apply_all();
    bank_assert_at(stream, 400);
}

Test(kafka_commands, a_truncation_behind_the_appliers_back_stops_the_queue)
{
    add_queues();
    LOCKSTEP_OK("modify", "bank", "pause");
    bank_put(stream, "bank", 1, 10);
    const char *history = kafka_topic_name("history");
    int64_t kept = kafka_topic_high(history);
    bank_put(stream, "bank", 11, 20);
    LOCKSTEP_OK("apply", "history", "--once");
    kafka_topic_truncate(history, kept);

    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "apply", "history", "--once").err, "truncated");
    ASSERT_TEXT(report_status("queues.1.state"), "stopped");
    ASSERT_FIELD(LOCKSTEP_OK("failover", "bank", "--json").out, "lsn", "100");
    bank_assert_at(stream, 100);
}

Test(kafka_commands, check_warns_of_settings_that_can_lose_records)
{
    kafka_topic_create(kafka_topic_name("history"), 1,
                       ARGV("retention.ms=86400000", "retention.bytes=1000000000",
                            "cleanup.policy=compact", "unclean.leader.election.enable=true"));
    add_queues();
    const char *out = LOCKSTEP_OK("check", "bank").out;
    const char *const *fixes =
        ARGV("retention.ms=-1", "retention.bytes=-1", "cleanup.policy=delete",
             "unclean.leader.election.enable=false", "flush.messages=1");
    for (; *fixes != NULL; fixes++) {
        ASSERT_CONTAINS(out,
                        scene_format("%s --add-config %s", kafka_topic_name("history"), *fixes));
    }
    const char *made = kafka_topic_name("accounts");
    ASSERT_CONTAINS(out, scene_format("%s has 1 replica", made));
    cr_assert_null(strstr(out, scene_format("--topic %s", made)), "%s", out);

    bank_put(stream, "bank", 1, 10);
    ASSERT_CONTAINS(LOCKSTEP_OK("apply", "history", "--once").out, "history");
    bank_apply_all();
    bank_assert_at(stream, 100);
}

static const char *secure_url(const char *password, bool trusting)
{
    const char *trust =
        scene_format("&ssl.ca.location=%s/certificate.pem", getenv("TEST_KAFKA_FOLDER"));
    return scene_format("kafka://%s/%s?security.protocol=SASL_SSL&sasl.mechanism=PLAIN"
                        "&sasl.username=lockstep&sasl.password=%s%s",
                        getenv("TEST_KAFKA_SECURE"), kafka_topic_name("secure"), password,
                        trusting ? trust : "");
}

static const char *without_password(struct outcome outcome, int code)
{
    process_expect(outcome, code, __FILE__, __LINE__);
    const char *text = scene_format("%s%s", outcome.out, outcome.err);
    cr_assert_null(strstr(text, "s3cret"), "%s", text);
    return text;
}

Test(kafka_commands, tls_and_sasl_settings_are_passed_on_and_never_shown)
{
    ASSERT_CONTAINS(without_password(add("history", secure_url("s3cretwrong", true)), 1),
                    "Invalid username or password");
    ASSERT_CONTAINS(without_password(add("history", secure_url("s3cret%26pass", false)), 1),
                    "certificate");
    /* The certificate is trusted, but names the broker by its address alone. */
    const char *port_on = strchr(secure_url("s3cret%26pass", true) + strlen("kafka:"), ':');
    const char *misnamed = scene_format("kafka://localhost%s&broker.address.family=v4", port_on);
    ASSERT_CONTAINS(without_password(add("history", misnamed), 1), "certificate");
    without_password(add("history", secure_url("s3cret%26pass", true)), 0);
    LOCKSTEP_OK("queue", "add", "rest", "--group", "bank", "--tables", "*");
    bank_put(stream, "bank", 1, 10);
    struct process *run = LOCKSTEP_START("run", "bank");
    without_password(LOCKSTEP("wait", "bank"), 0);
    bank_assert_at(stream, 100);
    without_password(process_kill(run, SIGTERM), 0);
    without_password(LOCKSTEP("queue", "show", "history"), 0);
    without_password(LOCKSTEP("queue", "list"), 0);
    without_password(LOCKSTEP("config", "export"), 0);
    without_password(LOCKSTEP("status", "--json"), 0);
    without_password(LOCKSTEP("check", "bank"), 0);
    without_password(LOCKSTEP("sql", "SELECT * FROM recvqueues"), 0);
    without_password(LOCKSTEP("sql", "SELECT * FROM events"), 0);

    /* A host that lacks the authority's file must not take the queue for lost. */
    scene_sql("lockstep.db", "UPDATE secrets SET value = replace(value, '.pem', '.absent')");
    ASSERT_CONTAINS(without_password(LOCKSTEP("failover", "bank"), 2), "ssl.ca.location");
}

TestSuite(kafka_faults, .init = scene_enter, .fini = scene_leave);

static const char *topic_of(const char *queue)
{
    return kafka_topic_url(kafka_topic_name(queue));
}

static const char *topic_for_capture(const char *queue)
{
    return topic_of(scene_format("captured_%s", queue));
}

/* The topics keep all that they were given, while the control store and the target lose writes. */
Test(kafka_faults, a_crash_at_any_point_loses_nothing)
{
    scene_seed(20260512);
    struct fault_run fault_run = {.store_of = topic_of, .hazard = hazard_crashes()};
    story_fed(&fault_run);
    ASSERT_CONTAINS(hazard_points_reached(), "\nput.appended\n");
    ASSERT_CONTAINS(hazard_points_reached(), "\nprune.dropped\n");
    ASSERT_CONTAINS(hazard_points_reached(), "\nfailover.queue_closed\n");
    if (scene_setting("TEST_FAULT_ROUNDS", 1) > 1) {
        struct fault_run captured = {
            .source = "source.db", .store_of = topic_for_capture, .hazard = hazard_crashes()};
        story_captured(&captured);
        ASSERT_CONTAINS(hazard_points_reached(), "\nmend.");
    }
}

Test(kafka_faults, a_crash_behind_a_channel_loses_nothing)
{
    if (scene_setting("TEST_FAULT_ROUNDS", 1) == 1) {
        cr_skip_test("set TEST_FAULT_ROUNDS above 1");
    }
    scene_seed(20260515);
    struct fault_run fault_run = {
        .store_of = topic_of, .over_channel = true, .hazard = hazard_crashes()};
    story_fed(&fault_run);
    ASSERT_CONTAINS(hazard_points_reached(), "\nput.appended\n");
}

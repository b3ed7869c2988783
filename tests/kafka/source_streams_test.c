/* Recorded streams, followed live from a broker while processes are killed. */
#include "base/text.h"
#include "tests/support/kafka_debezium.h"
#include "tests/support/kafka_topic.h"
#include "tests/support/report.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define TARGET "target.db"
#define STEPS 6

TestSuite(source_streams, .init = scene_enter, .fini = scene_leave);

static void create_bank(const char *stream, const char *source, const char *store)
{
    scene_sql(TARGET, scene_read(scene_data(scene_format("debezium/%s.sql", stream))));
    LOCKSTEP_OK("group", "create", "bank", "--source", source, "--target", TARGET);
    LOCKSTEP_OK("queue", "add", "accounts", "--group", "bank", "--tables", "*accounts", "--store",
                store);
    LOCKSTEP_OK("queue", "add", "rest", "--group", "bank", "--tables", "*branches,*transfers");
}

static void assert_balanced(void)
{
    ASSERT_TEXT(scene_query(TARGET, "SELECT count(*) FROM accounts a WHERE balance <> 1000"
                                    " + (SELECT total(amount) FROM transfers WHERE payee = a.id)"
                                    " - (SELECT total(amount) FROM transfers WHERE payer = a.id)"),
                "0");
}

static void assert_final_rows(const char *stream)
{
    json_t *rows =
        json_load_file(scene_data(scene_format("debezium/%s.rows.json", stream)), 0, NULL);
    cr_assert_eq(scene_query_int(TARGET, "SELECT count(*) FROM transfers"),
                 (int64_t)json_array_size(json_object_get(rows, "transfers")));
    ASSERT_TEXT(scene_query(TARGET, "SELECT sum(balance), (SELECT sum(total) FROM branches)"
                                    " FROM accounts"),
                "24000|24000");
    assert_balanced();
    json_decref(rows);
}

/* The topic of `branches` is sent a step behind the others, but for its snapshot. */
static void send_step(struct kafka_debezium *feed, const json_t *records, size_t step)
{
    size_t count = json_array_size(records);
    for (size_t i = 0; i < count; i++) {
        const json_t *record = json_array_get(records, i);
        bool lags = i * STEPS / count > 0 &&
                    strstr(json_string_value(json_object_get(record, "topic")), "branches") != NULL;
        if (i * STEPS / count + lags == step) {
            kafka_debezium_replay(feed, record);
        }
    }
    kafka_debezium_flush(feed);
}

static int64_t count_transfers(void)
{
    return scene_query_int(TARGET, "SELECT count(*) FROM transfers");
}

Test(source_streams, postgresql_over_tls_into_a_kafka_queue_survives_kills)
{
    static const char stream[] = "pg-bank-restarts";
    struct kafka_debezium feed = kafka_debezium_new("pg");
    json_t *records = kafka_debezium_recorded(stream);
    create_bank(stream,
                scene_format("debezium://%s/%s?security.protocol=SASL_SSL&sasl.mechanism=PLAIN"
                             "&sasl.username=lockstep&sasl.password=s3cret%%26pass"
                             "&ssl.ca.location=%s/certificate.pem",
                             getenv("TEST_KAFKA_SECURE"), feed.prefix, getenv("TEST_KAFKA_FOLDER")),
                kafka_topic_url(kafka_topic_name("queue")));
    struct process *run = LOCKSTEP_START("run", "bank");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bank", "--dry-run").err, "load");
    send_step(&feed, records, 0);
    AWAIT(scene_query_int("lockstep.db", "SELECT load_due FROM mcgparms") == 0);
    for (size_t step = 1; step <= STEPS; step++) {
        int64_t before = count_transfers();
        send_step(&feed, records, step);
        AWAIT(step == 1 || count_transfers() > before);
        assert_balanced();
        cr_assert_null(strstr(process_kill(run, SIGKILL).err, "s3cret"));
        run = LOCKSTEP_START("run", "bank");
    }
    LOCKSTEP_OK("wait", "bank", "--timeout", "60");
    assert_final_rows(stream);
    cr_assert_null(strstr(LOCKSTEP_OK("check", "bank").out, "s3cret"));
    cr_assert_null(strstr(LOCKSTEP_OK("status", "--json").out, "s3cret"));
    struct outcome failover = LOCKSTEP_OK("failover", "bank", "--json");
    ASSERT_FIELD(failover.out, "consistent", "true");
    ASSERT_CONTAINS(failover.err, "not audited");
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("group", "drop", "bank");
    json_decref(records);
    kafka_debezium_free(&feed);
}

Test(source_streams, mysql_over_a_channel_survives_kills)
{
    static const char stream[] = "mysql-bank";
    struct kafka_debezium feed = kafka_debezium_new("my");
    json_t *records = kafka_debezium_recorded(stream);
    create_bank(stream, feed.url, "accounts.db");
    LOCKSTEP_START("run", "bank", "--no-capture");
    struct serving serving = serving_start_channels();
    for (size_t step = 0; step <= STEPS; step++) {
        send_step(&feed, records, step);
        if (step != STEPS / 2 && step != STEPS) {
            continue;
        }
        int64_t before = scene_query_int("lockstep.db",
                                         "SELECT coalesce(max(position_lsn), 0) FROM source_slots");
        struct process *capture = LOCKSTEP_START("capture", "bank", "--spare",
                                                 SERVING_TO(serving.url), "--source", feed.url);
        AWAIT(scene_query_int("lockstep.db",
                              "SELECT coalesce(max(position_lsn), 0) FROM source_slots") > before);
        assert_balanced();
        if (step < STEPS) {
            process_kill(capture, SIGKILL);
        }
    }
    LOCKSTEP_OK("wait", "bank", "--timeout", "60");
    assert_final_rows(stream);
    json_decref(records);
    kafka_debezium_free(&feed);
}

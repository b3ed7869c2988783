/* A topic of format version 1 carries on. tests/data/format1/make.sh says what it holds. */
#include "tests/support/kafka_topic.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <stdlib.h>

enum {
    FIRST_OFFSET = 4,
    END_OFFSET = 7,
};

TestSuite(kafka_upgrade, .init = scene_enter, .fini = scene_leave);

static void restore(const char *topic)
{
    kafka_topic_create(topic, 1, ARGV("retention.ms=-1"));
    for (int offset = 0; offset < FIRST_OFFSET; offset++) {
        kafka_topic_write(topic, "deleted");
    }
    for (int offset = FIRST_OFFSET; offset < END_OFFSET; offset++) {
        struct buf record = scene_read_bytes(scene_format("records/%d", offset));
        kafka_topic_write_bytes(topic, record.data, record.size);
        buf_free(&record);
    }
    kafka_topic_delete_below(topic, FIRST_OFFSET);
}

Test(kafka_upgrade, old_records_are_applied_before_new_ones)
{
    const char *const *tar = ARGV("tar", "-xzf", scene_data("format1/stores.tar.gz"),
                                  "--no-same-owner", "--strip-components=1", "kafka");
    cr_assert_eq(process_wait(process_start(tar)).code, 0);
    const char *topic = kafka_topic_name("format1");
    restore(topic);
    setenv("STORE", kafka_topic_url(topic), 1);
    scene_write(
        "in.jsonl",
        "{\"lsn\":3,\"changes\":[{\"op\":\"insert\",\"table\":\"a\",\"row\":{\"id\":3}}]}\n");
    LOCKSTEP_OK("put", "g", "in.jsonl");
    ASSERT_FIELD(LOCKSTEP_OK("failover", "g", "--json").out, "lsn", "3");
    ASSERT_TEXT(scene_query("target.db", "SELECT group_concat(id) FROM a"), "1,2,3");
}

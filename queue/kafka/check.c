/* Warns of the settings under which Kafka may lose records that have not been applied. */
#include "queue/kafka/store.h"

#include "base/mem.h"
#include "base/text.h"
#include "queue/kafka/admin.h"

#include <stdlib.h>
#include <string.h>

enum {
    RETENTION_MS,
    RETENTION_BYTES,
    CLEANUP_POLICY,
    MIN_IN_SYNC,
    UNCLEAN_ELECTION,
    FLUSH_MESSAGES,
    SETTING_COUNT
};

struct review {
    const struct kafka_address *address;
    struct checklist *list;
    struct kafka_topic_facts facts;
    struct kafka_setting settings[SETTING_COUNT];
};

/* Warns unless the setting is as wanted, or the broker does not tell it. */
static void expect(const struct review *review, const char *name, int which, const char *wanted,
                   const char *danger)
{
    const struct kafka_setting *setting = &review->settings[which];
    if (setting->value == NULL || text_equal(setting->value, wanted)) {
        return;
    }
    struct arena *arena = &review->list->arena;
    const struct kafka_address *address = review->address;
    struct buf brokers = {0};
    text_add_shell_word(&brokers, address->brokers);
    checklist_add(review->list, name, CHECKLIST_WARNING,
                  arena_format(arena, "topic %s has %s=%s: %s", address->topic, setting->key,
                               setting->value, danger),
                  arena_format(arena,
                               "kafka-configs.sh --bootstrap-server %s --alter --topic %s"
                               " --add-config %s=%s",
                               buf_text(&brokers), address->topic, setting->key, wanted));
    buf_free(&brokers);
}

static void check_replication(const struct review *review)
{
    static const char name[] = "replication";
    const struct kafka_topic_facts *facts = &review->facts;
    struct checklist *list = review->list;
    const char *topic = review->address->topic;
    bool one_copy_will_do = text_equal(review->settings[MIN_IN_SYNC].value, "1");
    if (facts->replica_count < 3) {
        checklist_add(list, name, CHECKLIST_WARNING,
                      arena_format(&list->arena,
                                   "topic %s has %d replica%s: the loss of one broker can lose "
                                   "records or stop the queue",
                                   topic, facts->replica_count,
                                   facts->replica_count == 1 ? "" : "s"),
                      "give it three, on three brokers, with kafka-reassign-partitions.sh");
        if (one_copy_will_do) {
            expect(review, name, FLUSH_MESSAGES, "1", "a power failure can lose records");
        }
    } else if (one_copy_will_do) {
        expect(review, name, MIN_IN_SYNC, "2", "a record can be acknowledged with only one copy");
    }
    if (facts->in_sync_count < facts->replica_count) {
        checklist_add(list, name, CHECKLIST_WARNING,
                      arena_format(&list->arena,
                                   "only %d of the %d replicas of topic %s are in sync",
                                   facts->in_sync_count, facts->replica_count, topic),
                      "bring back the brokers that are down");
    }
    expect(review, name, UNCLEAN_ELECTION, "false",
           "a replica that lacks records can become the leader");
    checklist_conclude(list, name);
}

static void check_records(struct kafka_queue *store, struct checklist *list)
{
    const struct kafka_state *state = &store->head.state;
    struct error err;
    struct frame *oldest = NULL;
    struct kafka_mark end;
    bool ok;
    int64_t sequence;
    do {
        sequence = state->dropped.sequence + 1;
        ok = kafka_read(store, sequence, &oldest, &end, &err);
        free(oldest);
    } while (!ok && sequence <= state->dropped.sequence);
    ok = ok && (!state->truncated || kafka_report_truncated(store, &err));
    checklist_note(list, "records", ok, &err);
}

void kafka_queue_check(struct queue *queue, struct checklist *list)
{
    static const char expiry[] = "records can expire before they are applied";
    struct kafka_queue *store = kafka_queue_of(queue);
    struct review review = {
        .address = &store->address,
        .list = list,
        .settings =
            {
                [RETENTION_MS] = {"retention.ms"},
                [RETENTION_BYTES] = {"retention.bytes"},
                [CLEANUP_POLICY] = {"cleanup.policy"},
                [MIN_IN_SYNC] = {"min.insync.replicas"},
                [UNCLEAN_ELECTION] = {"unclean.leader.election.enable"},
                [FLUSH_MESSAGES] = {"flush.messages"},
            },
    };
    struct error err;
    check_records(store, list);
    if (!kafka_client_describe(&store->reader, KAFKA_TIMEOUT_MS, &review.facts, &err) ||
        !kafka_admin_settings(&store->reader, store->address.topic, review.settings, SETTING_COUNT,
                              &list->arena, &err)) {
        checklist_add(list, "topic settings", CHECKLIST_WARNING, err.message, err.hint);
        return;
    }
    expect(&review, "retention", RETENTION_MS, "-1", expiry);
    expect(&review, "retention", RETENTION_BYTES, "-1", expiry);
    checklist_conclude(list, "retention");
    expect(&review, "compaction", CLEANUP_POLICY, "delete",
           "compaction can remove records, and can keep applied ones from being deleted");
    checklist_conclude(list, "compaction");
    check_replication(&review);
}

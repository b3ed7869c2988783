/* Makes, opens and removes the topic. Nothing is written until it is known to be this queue's. */
#include "queue/kafka/store.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/mem.h"
#include "base/text.h"
#include "queue/kafka/admin.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define ADMIN_TIMEOUT_MS 10000

/* Callers' timeouts are meant for locks, and may be too short for a connection. */
#define LEAST_TIMEOUT_MS 5000

/* How far one broker may be behind another in knowing of a topic. */
#define PROPAGATION_US (300 * US_PER_MS)
#define PAUSE_MS 20

void kafka_queue_close(struct queue *queue)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    /* Records belong to the client that fetched them, and must go first. */
    for (size_t i = 0; i < KAFKA_WALK_COUNT; i++) {
        kafka_window_free(&store->walks[i].window);
        buf_free(&store->walks[i].pieces);
    }
    if (store->trim_answers != NULL) {
        rd_kafka_queue_destroy(store->trim_answers);
    }
    kafka_sender_close(&store->sender);
    kafka_tail_close(store->tail);
    kafka_client_close(&store->reader);
    kafka_anchors_free(&store->anchors);
    kafka_address_free(&store->address);
    free(store->marks);
    free(store);
}

/* Asks until the topic exists, or the time is up. */
static bool await_topic(struct kafka_queue *store, int64_t timeout_us,
                        struct kafka_topic_facts *facts, struct error *err)
{
    struct deadline deadline = deadline_in(timeout_us / US_PER_MS);
    while (kafka_client_describe(&store->reader, ADMIN_TIMEOUT_MS, facts, err)) {
        if (facts->exists || !deadline_sleep(&deadline)) {
            return true;
        }
    }
    return false;
}

static bool refuse_topic(const struct kafka_queue *store, const char *cause, struct error *err)
{
    error_record(err, ERROR_INPUT, "%s %s", store->address.display, cause);
    return error_hint(err,
                      "name a topic that does not exist yet, or an empty one with one partition");
}

/* Partitions that are added later do no harm: only the first is used. */
static bool read_topic(struct kafka_queue *store, const struct kafka_topic_facts *facts,
                       struct error *err)
{
    if (!facts->exists) {
        return true;
    }
    if (!kafka_find_head(store, err)) {
        return false;
    }
    if (!store->head.known && facts->partition_count > 1) {
        return refuse_topic(store, "has more than one partition", err);
    }
    return store->head.known || !store->foreign ||
           refuse_topic(store, "holds records of another program", err);
}

/* The head is known afterwards if the topic holds a queue. Close the handle either way. */
static bool connect_store(struct kafka_queue *store, const struct url *url, int timeout_ms,
                          struct kafka_topic_facts *facts, struct error *err)
{
    return kafka_address_parse(url, &store->address, err) &&
           kafka_fetch_open(&store->reader, &store->address, err) &&
           kafka_client_describe(&store->reader, timeout_ms, facts, err) &&
           (facts->exists || facts->broker_count == 1 ||
            await_topic(store, PROPAGATION_US, facts, err)) &&
           read_topic(store, facts, err);
}

static bool check_owner(const struct kafka_queue *store, const char *group, const char *name,
                        struct error *err)
{
    const struct kafka_state *state = &store->head.state;
    if (!store->head.known || (text_equal(state->group, group) && text_equal(state->name, name))) {
        return true;
    }
    error_record(err, ERROR_INPUT, "%s is the store of queue %s in group %s",
                 store->address.display, state->name, state->group);
    return error_hint(err, "give each queue a topic of its own");
}

/* Of two processes that do this at once, only one writes an anchor. */
static bool initialize(struct kafka_queue *store, const char *group, const char *name,
                       lsn_t start_lsn, struct error *err)
{
    struct kafka_record first = {KAFKA_NOTE, kafka_random(), .has_state = true};
    struct kafka_state *state = &first.state;
    snprintf(state->group, sizeof state->group, "%s", group);
    snprintf(state->name, sizeof state->name, "%s", name);
    state->end.lsn = state->dropped.lsn = start_lsn;
    int64_t low = 0;
    if (!kafka_client_bounds(&store->reader, &low, &first.known_offset, err) ||
        !kafka_find_head(store, err)) {
        return false;
    }
    struct kafka_receipt receipt = {0};
    if (!store->head.known &&
        !(kafka_sender_put(&store->sender, &store->address, &first, &receipt, err) &&
          kafka_sender_await(&store->sender, &receipt, err) && kafka_find_head(store, err))) {
        return false;
    }
    return store->head.known ||
           refuse_topic(store,
                        "does not accept Lockstep's records, or another program writes to it", err);
}

bool kafka_queue_create(const struct url *url, const char *group, const char *name, lsn_t start_lsn,
                        struct error *err)
{
    struct kafka_queue *store = mem_zeroed(1, sizeof *store);
    struct kafka_topic_facts facts;
    bool ok = connect_store(store, url, ADMIN_TIMEOUT_MS, &facts, err);
    if (ok && !facts.exists) {
        ok = kafka_admin_create(&store->reader, facts.broker_count, err) &&
             await_topic(store, ADMIN_TIMEOUT_MS * US_PER_MS, &facts, err);
    }
    ok = ok && (store->head.known || initialize(store, group, name, start_lsn, err)) &&
         check_owner(store, group, name, err);
    kafka_queue_close(&store->base);
    return ok;
}

/* librdkafka 2.0 may never end a client that sees a topic vanish, so each look takes a new one. */
static bool await_deletion(const struct url *url, struct error *err)
{
    struct kafka_address address;
    struct kafka_topic_facts facts = {.exists = true};
    int64_t since_us = clock_monotonic_us();
    bool ok = kafka_address_parse(url, &address, err);
    while (ok && facts.exists && kafka_keep_waiting(since_us)) {
        struct kafka_client client;
        poll(NULL, 0, PAUSE_MS);
        ok = kafka_fetch_open(&client, &address, err) &&
             kafka_client_describe(&client, ADMIN_TIMEOUT_MS, &facts, err);
        kafka_client_close(&client);
    }
    if (ok && facts.broker_count > 1) {
        /* So that no other broker still shows it to a command that makes it again. */
        poll(NULL, 0, (int)(PROPAGATION_US / US_PER_MS));
    }
    kafka_address_free(&address);
    return ok;
}

bool kafka_queue_destroy(const struct url *url, const char *group, const char *name,
                         struct error *err)
{
    struct kafka_queue *store = mem_zeroed(1, sizeof *store);
    struct kafka_topic_facts facts;
    bool ok = connect_store(store, url, ADMIN_TIMEOUT_MS, &facts, err) &&
              check_owner(store, group, name, err) &&
              (!facts.exists || kafka_admin_delete(&store->reader, err));
    kafka_queue_close(&store->base);
    return ok && (!facts.exists || await_deletion(url, err));
}

bool kafka_queue_is_absent(const struct url *url)
{
    struct kafka_queue *store = mem_zeroed(1, sizeof *store);
    struct kafka_topic_facts facts;
    struct error unknown;
    bool absent =
        connect_store(store, url, ADMIN_TIMEOUT_MS, &facts, &unknown) && !store->head.known;
    kafka_queue_close(&store->base);
    return absent;
}

static bool report_lost(const struct kafka_queue *store, bool exists, struct error *err)
{
    if (store->low_offset > 0) {
        return kafka_report_expired(store, err);
    }
    error_record(err, ERROR_FAILED, "queue store %s is %s", store->address.display,
                 exists ? "an empty topic" : "missing");
    return error_hint(err, "check the URL; if the topic is lost, see: lockstep failover --help");
}

struct queue *kafka_queue_open(const struct url *url, const char *group, const char *name,
                               int timeout_ms, struct error *err)
{
    struct kafka_queue *store = mem_zeroed(1, sizeof *store);
    struct kafka_topic_facts facts;
    timeout_ms = timeout_ms > LEAST_TIMEOUT_MS ? timeout_ms : LEAST_TIMEOUT_MS;
    if (connect_store(store, url, timeout_ms, &facts, err) &&
        check_owner(store, group, name, err) &&
        (store->head.known || report_lost(store, facts.exists, err))) {
        return &store->base;
    }
    kafka_queue_close(&store->base);
    return NULL;
}

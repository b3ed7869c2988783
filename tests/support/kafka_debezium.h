/* Writes to the broker of scripts/with-kafka as a Debezium connector would. */
#ifndef TESTS_SUPPORT_KAFKA_DEBEZIUM_H
#define TESTS_SUPPORT_KAFKA_DEBEZIUM_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct kafka_debezium {
    struct rd_kafka_s *producer;
    const char *prefix; /* No other test has it. */
    const char *url;
    json_t *topics; /* Those that exist, as keys with the partition that rows go to. */
    int first_id;   /* Of its first transaction; 0 until then. */
};

struct kafka_debezium kafka_debezium_new(const char *stem);
void kafka_debezium_free(struct kafka_debezium *feed);

/* The topic PREFIX.`suffix`, which is made with that many partitions unless it exists. */
const char *kafka_debezium_topic(struct kafka_debezium *feed, const char *suffix, int partitions);

/* Gives that topic a second partition, to which rows go from now on. */
void kafka_debezium_grow(struct kafka_debezium *feed, const char *topic);

/* Waits until the broker has all that was sent. */
void kafka_debezium_flush(struct kafka_debezium *feed);

/* The records of tests/data/debezium/NAME.jsonl.gz, as an array. */
json_t *kafka_debezium_recorded(const char *name);

/* Sends one of those, if it is under the prefix "bank". A table `accounts` has three partitions. */
void kafka_debezium_replay(struct kafka_debezium *feed, const json_t *record);

/* Records of PostgreSQL's connector, for tables with the columns `id` and `note`. `flag` is the
 * row's source.snapshot. */
void kafka_debezium_snapshot_row(struct kafka_debezium *feed, int64_t lsn, const char *table,
                                 int id, const char *flag);

/* The notifications of a snapshot with one row in each of two tables. Without them, capture waits
 * some seconds for more rows. */
void kafka_debezium_snapshot_counts(struct kafka_debezium *feed, const char *first,
                                    const char *second);

/* Transaction `id` inserts that row into the tables `a` and `b`, and ends at LSN id * 100 + 50. Its
 * three parts go to three topics. */
void kafka_debezium_bounds(struct kafka_debezium *feed, int id);
void kafka_debezium_insert(struct kafka_debezium *feed, int id, const char *table,
                           const char *note);
void kafka_debezium_transaction(struct kafka_debezium *feed, int id);

#endif

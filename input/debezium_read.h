/* Assembles Debezium's Kafka records into whole transactions, in commit order. Records come in
 * offset order within a partition, and in any order otherwise. What cannot be handed on yet waits
 * in memory, and beyond a limit in a temporary file.
 *
 * The sink is called only from feed, caught_up, idle and finish, and only with a transaction that
 * is whole. After a failure, abort the sink's transaction; the assembler can then only be freed. */
#ifndef INPUT_DEBEZIUM_READ_H
#define INPUT_DEBEZIUM_READ_H

#include "input/json/tree.h"
#include "message/change.h"

struct debezium_header {
    struct slice name;
    struct slice value;
};

/* Borrowed for the call. A key or value that Kafka has as null has NULL data. */
struct debezium_record {
    struct slice topic;
    int32_t partition;
    int64_t offset;
    bool follows; /* The offsets skipped before it, if any, are known to have held no record. */
    struct slice key;
    struct slice value;
    const struct debezium_header *headers;
    size_t header_count;
};

struct debezium_offset {
    const char *topic;
    int32_t partition;
    int64_t offset; /* The first to read again. */
};

/* Where to go on so as to get exactly the transactions after `lsn`. A partition that is not listed
 * is read from its start. */
struct debezium_position {
    lsn_t lsn;
    const char *state; /* One short line of ASCII, for the assembler alone. */
    const struct debezium_offset *offsets;
    size_t offset_count;
};

struct debezium_options {
    const struct debezium_position *resume; /* Or NULL. */
    /* With no position: the transactions up to here, and so the snapshot, are passed over. */
    lsn_t after_lsn;
    const char *prefix;  /* Other connectors' records are passed over; NULL for none. Borrowed. */
    bool awaits_idle;    /* Hand on nothing before the first idle or finish: any topic may come. */
    size_t memory_limit; /* For waiting records; 0 for the default. */
};

struct debezium_assembler;

/* Copies `sink` and the position. `tables` must outlive the assembler. */
struct debezium_assembler *debezium_assembler_new(const struct debezium_options *options,
                                                  struct table_set *tables,
                                                  const struct change_sink *sink,
                                                  struct error *err);
void debezium_assembler_free(struct debezium_assembler *assembler);

/* Takes a record of any topic, and hands on what has become whole. A stream that shows a loss, or a
 * second snapshot after the first load, is ERROR_INPUT. An offset seen before is passed over. */
bool debezium_assembler_feed(struct debezium_assembler *assembler,
                             const struct debezium_record *record, struct error *err);

/* Counts alone cannot prove every transaction whole. While this is true: call `mark`, then list the
 * topics and fetch every partition's high watermark, feed all below them, and call `caught_up`. */
bool debezium_assembler_needs_watermarks(const struct debezium_assembler *assembler);
void debezium_assembler_mark(struct debezium_assembler *assembler);
bool debezium_assembler_caught_up(struct debezium_assembler *assembler, struct error *err);

/* False if the partition is far ahead of the others and may be paused; ask again after feeding.
 * Always true while watermarks are needed. */
bool debezium_assembler_wants(const struct debezium_assembler *assembler, const char *topic,
                              int32_t partition);

/* For input that has no watermarks: since `mark` it has had time to show all its partitions. */
bool debezium_assembler_idle(struct debezium_assembler *assembler, struct error *err);

/* The end of such input. Fails, naming the topic, if a transaction is left that is not whole. */
bool debezium_assembler_finish(struct debezium_assembler *assembler, struct error *err);

/* Between the calls above, not from the sink. Valid until the next call. */
struct debezium_position debezium_assembler_position(struct debezium_assembler *assembler);

/* A sentence on what the next transaction lacks, which names the topic; NULL if nothing waits.
 * Valid until the next call. */
const char *debezium_assembler_waits_for(struct debezium_assembler *assembler);

/* Why the stream cannot go past *lsn; NULL if nothing says so. Transactions above it may have been
 * handed on by then, in this run or an earlier one. It may be asked after a failure. */
const char *debezium_assembler_refused(const struct debezium_assembler *assembler, lsn_t *lsn);

/* How many transactions were passed over for `after_lsn`. */
int64_t debezium_assembler_skipped(const struct debezium_assembler *assembler);

#endif

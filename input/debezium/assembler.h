/* What the files of the assembler share. */
#ifndef INPUT_DEBEZIUM_ASSEMBLER_H
#define INPUT_DEBEZIUM_ASSEMBLER_H

#include "input/debezium/commit_log.h"
#include "input/debezium/proof.h"
#include "input/debezium/snapshot.h"

struct debezium_assembler {
    struct debezium_options options; /* Without the position. */
    struct change_sink sink;
    struct debezium_decoder *decoder;
    struct backlog *backlog;
    struct inventory inventory;
    struct commit_log log;
    bool gaps_are_losses; /* Nobody has vouched for a record's offset. */

    /* The first load. */
    struct snapshot snapshot;
    bool is_loaded;
    lsn_t load_lsn;         /* The snapshot's, or the options' after_lsn. */
    lsn_t skipped_snapshot; /* Its position if it is among `skipped`, or else LSN_NONE. */
    int64_t quiet_rows;     /* How many the snapshot had, */
    int64_t quiet_since_us; /* when watermarks first showed that. */

    /* The transactions after it. */
    struct finished done;
    bool has_streamed;   /* One has been handed on, or passed over at the load's very LSN. */
    bool is_continuous;  /* None can be missing between the load and the next one. */
    int64_t done_count;  /* Of the log's entries. */
    int64_t done_offset; /* In the transaction topic, after the last of those. */
    int64_t skipped;
    uint64_t last_run; /* Of the connector, in the last that was handed on. */

    /* The next one. */
    bool is_gathering;
    struct backlog_cursor after_commit; /* In the log. */
    struct gathering gathering;
    struct merge merge;
    struct proof proof;
    int64_t proved_events; /* How many had been gathered for that; -1 before the first try. */
    enum extent proved_extent;

    /* How far the input has been read since the log's first `extent_count` entries. */
    enum extent extent;
    int64_t extent_count;
    int64_t marked_count;
    int64_t marked_us;

    /* A record that cannot be replicated, and its position; LSN_MAX if there is none. */
    lsn_t stop_lsn;
    struct error stop;
    struct buf truncates; /* Of struct lone_truncate, until the snapshot's position is known. */

    struct error waiting;
    struct buf state;
    struct buf offsets;
};

/* first_load.c: hands on the snapshot if it is whole. `extent` is what has just been learnt. */
bool first_load_try(struct debezium_assembler *assembler, enum extent extent, bool at_end,
                    struct error *err);

/* Sets `cause` to what the first load waits for. */
void first_load_explain(struct debezium_assembler *assembler, bool at_end, struct error *cause);

/* transactions.c: hands on those that are whole. `fed` has just had a record, or is NULL when the
 * extent has grown. */
bool transactions_advance(struct debezium_assembler *assembler, struct topic_partition *fed,
                          struct error *err);

/* MySQL's END has no position, so it takes an event to show that the load includes it. */
bool transactions_note_event(struct debezium_assembler *assembler, const struct envelope *event,
                             struct error *err);

/* Drops the repeats of finished transactions from a partition's head, between transactions. After
 * that *head is its first entry, or NULL. */
bool transactions_drop_repeats(struct debezium_assembler *assembler,
                               struct topic_partition *partition, bool at_end,
                               const struct entry **head, struct error *err);

/* stop.c: the partition's current record cannot be replicated. The transactions before `lsn` are
 * still handed on. */
void stop_at_snapshot(struct debezium_assembler *assembler, struct topic_partition *partition,
                      lsn_t lsn);
void stop_at_truncate(struct debezium_assembler *assembler, struct topic_partition *partition,
                      lsn_t lsn);

/* Once the snapshot has been read: stops at the truncates that it does not include. */
void stop_judge_truncates(struct debezium_assembler *assembler);

/* The lower of `offset` and that of the partition's first record which ends the stream, or may. */
int64_t stop_limit_offset(const struct debezium_assembler *assembler,
                          const struct topic_partition *partition, int64_t offset);

/* position.c */
bool position_resume(struct debezium_assembler *assembler, const struct debezium_position *position,
                     struct error *err);

/* emit.c */
bool emit_transaction(struct debezium_assembler *assembler, lsn_t lsn, struct error *err);
bool emit_snapshot(struct debezium_assembler *assembler, struct error *err);

/* waiting.c: sets `cause` to what keeps the next transaction back, or to ERROR_NONE. */
bool waiting_explain(struct debezium_assembler *assembler, bool at_end, struct error *cause,
                     struct error *err);

/* Always false. */
bool waiting_refuse_gap(const struct topic_partition *partition, const struct entry *gap,
                        struct error *err);

#endif

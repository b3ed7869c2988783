/* Takes the transactions in commit order, and hands on each that is whole. */
#include "input/debezium/assembler.h"

#include "base/lsn_text.h"
#include "input/debezium/new_snapshot.h"

bool transactions_note_event(struct debezium_assembler *assembler, const struct envelope *event,
                             struct error *err)
{
    if (event->id.origin == ORIGIN_POSTGRES || event->position > assembler->load_lsn ||
        assembler->done.lsn > assembler->load_lsn) {
        return true;
    }
    return finished_add(&assembler->done, event->id, LSN_NONE, 0, err);
}

/* Until it has seen a commit, PostgreSQL's connector does not say which one an event follows. */
static bool is_repeat(const struct debezium_assembler *assembler, const struct entry *entry,
                      bool at_end)
{
    if (entry->kind != ENTRY_EVENT) {
        return entry->kind == ENTRY_SNAPSHOT_ROW;
    }
    if (entry->id.origin != ORIGIN_POSTGRES) {
        return finished_has(&assembler->done, entry->id, LSN_NONE) ||
               entry->position <= assembler->load_lsn;
    }
    lsn_t previous = entry->event.previous_commit;
    bool is_sure = assembler->has_streamed || (at_end && assembler->done_count > 0);
    return is_sure && previous < assembler->done.lsn &&
           !commit_log_is_open(&assembler->log, entry->id);
}

bool transactions_drop_repeats(struct debezium_assembler *assembler,
                               struct topic_partition *partition, bool at_end,
                               const struct entry **head, struct error *err)
{
    bool in_use = assembler->is_gathering && partition->turn == assembler->gathering.turn;
    struct backlog_cursor cursor = partition->queue.head;
    for (;;) {
        if (!entry_peek(assembler->backlog, partition, &cursor, head, err)) {
            return false;
        }
        if (!*head || in_use || !is_repeat(assembler, *head, at_end)) {
            return true;
        }
        backlog_step(&cursor);
        backlog_drop(assembler->backlog, &partition->queue, cursor);
    }
}

static bool is_mysql(const struct entry *commit)
{
    return commit->id.origin != ORIGIN_POSTGRES;
}

static bool is_in_load(const struct debezium_assembler *assembler)
{
    const struct gathering *gathering = &assembler->gathering;
    const struct entry *commit = &gathering->commit;
    return finished_has(&assembler->done, commit->id, commit->position) ||
           (is_mysql(commit) && assembler->done.lsn == assembler->load_lsn &&
            (gathering->first_position <= assembler->load_lsn ||
             (commit->id.origin == ORIGIN_BINLOG && commit->id.number < assembler->load_lsn)));
}

/* Whether the transaction follows straight on the last one. Offsets show that within an input. */
static bool check_continuity(struct debezium_assembler *assembler, struct error *err)
{
    const struct gathering *gathering = &assembler->gathering;
    const struct topic_partition *log = assembler->log.partition;
    bool names_previous = gathering->events > 0 && !is_mysql(&gathering->commit);
    bool follows_another = names_previous && gathering->previous_commit > assembler->done.lsn;
    if (!assembler->is_continuous && (names_previous ? follows_another : log->first_offset > 0)) {
        error_record(err, ERROR_INPUT,
                     "topic %s starts at offset %" PRId64 ", which may leave out transactions "
                     "after LSN %s, where the queues end",
                     log->topic, log->first_offset, lsn_text(assembler->done.lsn).text);
        return error_hint(err, "read the topics from earlier, so that the input includes the last "
                               "transaction that was queued; it is skipped");
    }
    if (follows_another && assembler->gaps_are_losses && assembler->has_streamed) {
        error_record(err, ERROR_INPUT, "topic %s lacks the transaction that committed at LSN %s",
                     log->topic, lsn_text(gathering->previous_commit).text);
        return error_hint(
            err, "read the topic again; if Kafka lacks it too, " DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    if (names_previous && gathering->previous_commit == LSN_NONE && assembler->has_streamed) {
        error_record(err, ERROR_INPUT,
                     "after LSN %s the connector started with no offset, so changes may be missing",
                     lsn_text(assembler->done.lsn).text);
        return error_hint(err, DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    assembler->is_continuous = true;
    return true;
}

/* An empty transaction of MySQL's has no position, so it cannot serve as a heartbeat. */
static bool hand_on(struct debezium_assembler *assembler, lsn_t *lsn, struct error *err)
{
    const struct gathering *gathering = &assembler->gathering;
    bool by_events = is_mysql(&gathering->commit);
    if (by_events && gathering->events == 0) {
        return true;
    }
    *lsn = by_events ? gathering->first_position : gathering->commit.position;
    if (*lsn > assembler->stop_lsn) {
        *err = assembler->stop;
        return false;
    }
    if (*lsn <= assembler->done.lsn) {
        error_record(
            err, ERROR_INPUT,
            "the binlog's position goes back from LSN %s to %s, as it does on another server",
            lsn_text(assembler->done.lsn).text, lsn_text(*lsn).text);
        return error_hint(err, DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    if (!check_continuity(assembler, err) || !emit_transaction(assembler, *lsn, err)) {
        return false;
    }
    assembler->has_streamed = true;
    assembler->last_run = gathering->events > 0 ? gathering->runs[0] : assembler->last_run;
    return true;
}

/* A connector that has lost its offset takes a new snapshot and goes on after a gap. With MySQL
 * only that snapshot's rows tell, and they may be in any topic. */
static bool may_follow_gap(const struct debezium_assembler *assembler)
{
    const struct gathering *gathering = &assembler->gathering;
    return is_mysql(&gathering->commit) && gathering->events > 0 &&
           gathering->runs[0] != assembler->last_run;
}

static bool prove(struct debezium_assembler *assembler, bool extent_grew, struct error *err)
{
    struct gathering *gathering = &assembler->gathering;
    bool is_first_try = assembler->proved_events < 0;
    if (is_first_try && (gathering->events < gathering->commit.number ||
                         proof_by_counts(gathering).outcome == PROOF_SHORT)) {
        return true;
    }
    if (is_first_try) {
        assembler->proved_extent = EXTENT_UNKNOWN;
        if (!proof_find(gathering, &assembler->merge, EXTENT_UNKNOWN, &assembler->proof, err)) {
            return false;
        }
        assembler->proved_events = gathering->events;
        if (assembler->proof.outcome == PROOF_WHOLE && may_follow_gap(assembler)) {
            assembler->proof.outcome = PROOF_UNCERTAIN;
        }
    }
    if (assembler->proof.outcome != PROOF_WHOLE && (is_first_try || extent_grew) &&
        assembler->done_count < assembler->extent_count) {
        assembler->proved_extent = assembler->extent;
        if (!proof_find(gathering, &assembler->merge, assembler->extent, &assembler->proof, err)) {
            return false;
        }
        assembler->proved_events = gathering->events;
    }
    return true;
}

/* Turns to the log's first entry, if it has one. */
static bool start(struct debezium_assembler *assembler, struct error *err)
{
    const struct topic_partition *log = assembler->log.partition;
    struct backlog_cursor cursor = log->queue.head;
    const struct entry *commit;
    if (!entry_peek(assembler->backlog, log, &cursor, &commit, err)) {
        return false;
    }
    if (!commit || commit->kind == ENTRY_GAP) {
        return !commit || waiting_refuse_gap(log, commit, err);
    }
    backlog_step(&cursor);
    assembler->after_commit = cursor;
    assembler->is_gathering = true;
    assembler->proof = (struct proof){PROOF_SHORT, NULL};
    assembler->proved_events = -1;
    return gather_start(&assembler->gathering, commit, err);
}

static bool finish(struct debezium_assembler *assembler, lsn_t lsn, struct error *err)
{
    const struct entry *commit = &assembler->gathering.commit;
    gather_drop(&assembler->gathering);
    backlog_drop(assembler->backlog, &assembler->log.partition->queue, assembler->after_commit);
    assembler->is_gathering = false;
    assembler->done_count++;
    assembler->done_offset = commit->offset + 1;
    return finished_add(&assembler->done, commit->id, lsn, commit->commit.time_us, err);
}

static bool refuse_gap_if_any(struct debezium_assembler *assembler, struct error *err)
{
    struct topic_partition *partition = gather_gap(&assembler->gathering);
    const struct entry *gap;
    return !partition || (entry_peek(assembler->backlog, partition, &partition->scan, &gap, err) &&
                          waiting_refuse_gap(partition, gap, err));
}

static bool try_next(struct debezium_assembler *assembler, bool extent_grew, struct error *err)
{
    const struct entry *commit = &assembler->gathering.commit;
    lsn_t lsn = LSN_NONE;
    if (is_in_load(assembler)) {
        assembler->skipped += assembler->options.after_lsn != LSN_NONE && commit->number > 0;
        assembler->is_continuous = true;
        assembler->has_streamed |=
            commit->position == assembler->options.after_lsn && !is_mysql(commit);
        return finish(assembler, lsn, err);
    }
    if (!prove(assembler, extent_grew, err)) {
        return false;
    }
    if (assembler->proof.outcome != PROOF_WHOLE) {
        return !extent_grew || refuse_gap_if_any(assembler, err);
    }
    return hand_on(assembler, &lsn, err) && finish(assembler, lsn, err);
}

bool transactions_advance(struct debezium_assembler *assembler, struct topic_partition *fed,
                          struct error *err)
{
    if (assembler->is_gathering &&
        !(fed ? !fed->collection || gather_partition(&assembler->gathering, fed, err)
              : gather_all(&assembler->gathering, err))) {
        return false;
    }
    while (assembler->log.partition) {
        if (!assembler->is_gathering && !start(assembler, err)) {
            return false;
        }
        if (!assembler->is_gathering) {
            break;
        }
        if (!try_next(assembler, fed == NULL, err)) {
            return false;
        }
        if (assembler->is_gathering) {
            break;
        }
    }
    return true;
}

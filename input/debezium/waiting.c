/* Says what keeps the next transaction back. */
#include "input/debezium/assembler.h"

#include "base/lsn_text.h"
#include "input/debezium/new_snapshot.h"

#define PUT_AGAIN_HINT                                                                             \
    "the transactions before it are queued; read the topics further and put them again. If Kafka " \
    "lacks the records too, " DEBEZIUM_NEW_SNAPSHOT_HINT

bool waiting_refuse_gap(const struct topic_partition *partition, const struct entry *gap,
                        struct error *err)
{
    error_record(err, ERROR_INPUT,
                 "topic %s, partition %" PRId32 ", lacks the records from offset %" PRId64
                 " to %" PRId64,
                 partition->topic, partition->number, gap->offset, gap->number - 1);
    return error_hint(err, "read the topic again. Exactly-once delivery leaves such gaps: use a "
                           "debezium:// source for it. If the records are gone, set "
                           "cleanup.policy=delete, " DEBEZIUM_NEW_SNAPSHOT_HINT);
}

/* The likeliest place for an event that only a later one's number tells of. */
static const struct collection *find_behind(const struct debezium_assembler *assembler)
{
    const struct collection *found = NULL;
    for (size_t i = 0; i < assembler->inventory.collection_count; i++) {
        const struct collection *collection = assembler->inventory.collections[i];
        if (!gather_is_past(&assembler->gathering, collection) &&
            (!found || collection->received < collection->announced)) {
            found = collection;
        }
    }
    return found;
}

static void explain_transaction(struct debezium_assembler *assembler, struct error *cause)
{
    struct proof proof = proof_by_counts(&assembler->gathering);
    proof = proof.outcome == PROOF_SHORT ? proof : assembler->proof;
    const struct collection *collection =
        proof.collection ? proof.collection : find_behind(assembler);
    const char *topic =
        collection ? inventory_topic_of(&assembler->inventory, collection) : "a topic";
    if (proof.outcome == PROOF_HALF_MISSING) {
        error_record(cause, ERROR_INPUT,
                     "%s has only half of a change of key; the connector loses the other half if "
                     "it restarts between the two",
                     topic);
    } else if (proof.outcome == PROOF_SHORT) {
        error_record(cause, ERROR_INPUT, "a record is missing from %s", topic);
    } else {
        error_record(cause, ERROR_INPUT, "its count cannot be trusted, and %s may have more of it",
                     topic);
    }
    error_record_context(cause, "the transaction after LSN %s is not whole",
                         lsn_text(assembler->done.lsn).text);
    error_record_hint(cause, PUT_AGAIN_HINT);
}

static void explain_no_end(const struct debezium_assembler *assembler,
                           const struct topic_partition *partition, struct error *cause)
{
    if (assembler->log.partition) {
        error_record(cause, ERROR_INPUT,
                     "the transaction after LSN %s is not whole: its END is missing from topic %s",
                     lsn_text(assembler->done.lsn).text, assembler->log.partition->topic);
    } else {
        error_record(cause, ERROR_INPUT,
                     "topic %s has changes, but the topic PREFIX.transaction has had no record",
                     partition->topic);
    }
    error_record_hint(cause, PUT_AGAIN_HINT);
}

bool waiting_explain(struct debezium_assembler *assembler, bool at_end, struct error *cause,
                     struct error *err)
{
    if (!assembler->is_loaded) {
        first_load_explain(assembler, at_end, cause);
        return true;
    }
    if (assembler->is_gathering) {
        explain_transaction(assembler, cause);
        return true;
    }
    for (size_t i = 0; i < assembler->inventory.partition_count && cause->kind == ERROR_NONE; i++) {
        struct topic_partition *partition = assembler->inventory.partitions[i];
        const struct entry *head = NULL;
        if (partition->collection &&
            !transactions_drop_repeats(assembler, partition, at_end, &head, err)) {
            return false;
        }
        if (head && head->kind == ENTRY_GAP) {
            waiting_refuse_gap(partition, head, cause);
        } else if (head) {
            explain_no_end(assembler, partition, cause);
        }
    }
    return true;
}

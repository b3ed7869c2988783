/* Records that change rows outside any transaction, and so end the stream. Nothing orders them
 * among the transactions, so one can come after later ones have been handed on. */
#include "input/debezium/assembler.h"

#include "base/lsn_text.h"
#include "input/debezium/new_snapshot.h"

struct lone_truncate {
    struct topic_partition *partition;
    int64_t offset;
    lsn_t lsn;
};

static void stop_at(struct debezium_assembler *assembler, struct topic_partition *partition,
                    int64_t offset, lsn_t lsn, const char *cause, const char *advice)
{
    if (!partition->has_refused || offset < partition->refused_offset) {
        partition->has_refused = true;
        partition->refused_offset = offset;
    }
    if (lsn < assembler->stop_lsn) {
        assembler->stop_lsn = lsn;
        error_record(&assembler->stop, ERROR_INPUT, "at LSN %s, topic %s has %s",
                     lsn_text(lsn).text, partition->topic, cause);
        error_record_hint(&assembler->stop, "%s" DEBEZIUM_NEW_SNAPSHOT_HINT, advice);
    }
}

void stop_at_snapshot(struct debezium_assembler *assembler, struct topic_partition *partition,
                      lsn_t lsn)
{
    stop_at(assembler, partition, partition->next_offset, lsn,
            "a new snapshot, which says nothing of the rows deleted before it",
            "set snapshot.mode=initial, ");
}

static void judge(struct debezium_assembler *assembler, const struct lone_truncate *truncate)
{
    bool is_continued = assembler->options.after_lsn != LSN_NONE;
    if (truncate->lsn > (is_continued ? assembler->skipped_snapshot : assembler->load_lsn)) {
        stop_at(assembler, truncate->partition, truncate->offset, truncate->lsn,
                "a TRUNCATE, which MySQL's connector places in no transaction",
                "empty tables with DELETE; ");
    }
}

/* One below the queues' end is harmless only if a snapshot follows it. */
void stop_at_truncate(struct debezium_assembler *assembler, struct topic_partition *partition,
                      lsn_t lsn)
{
    const struct lone_truncate truncate = {partition, partition->next_offset, lsn};
    if (assembler->is_loaded && lsn > assembler->options.after_lsn) {
        judge(assembler, &truncate);
    } else {
        buf_add(&assembler->truncates, &truncate, sizeof truncate);
    }
}

void stop_judge_truncates(struct debezium_assembler *assembler)
{
    for (size_t i = 0; i < GATHERED_COUNT(assembler->truncates, struct lone_truncate); i++) {
        judge(assembler, &GATHERED(assembler->truncates, struct lone_truncate)[i]);
    }
    assembler->truncates.size = 0;
}

int64_t stop_limit_offset(const struct debezium_assembler *assembler,
                          const struct topic_partition *partition, int64_t offset)
{
    const struct lone_truncate *truncates = GATHERED(assembler->truncates, struct lone_truncate);
    for (size_t i = 0; i < GATHERED_COUNT(assembler->truncates, struct lone_truncate); i++) {
        if (truncates[i].partition == partition && truncates[i].offset < offset) {
            offset = truncates[i].offset;
        }
    }
    return partition->has_refused && partition->refused_offset < offset ? partition->refused_offset
                                                                        : offset;
}

const char *debezium_assembler_refused(const struct debezium_assembler *assembler, lsn_t *lsn)
{
    *lsn = assembler->stop_lsn;
    return assembler->stop_lsn != LSN_MAX ? assembler->stop.message : NULL;
}

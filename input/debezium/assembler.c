/* The assembler's life, and what it is told and asked between records. */
#include "input/debezium/assembler.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_MEMORY_LIMIT (64 * MEBIBYTE)
#define PAUSE_AT_SHARE 8 /* Of the limit, in one partition. */

struct debezium_assembler *debezium_assembler_new(const struct debezium_options *options,
                                                  struct table_set *tables,
                                                  const struct change_sink *sink, struct error *err)
{
    struct debezium_assembler *assembler = mem_zeroed(1, sizeof *assembler);
    assembler->options = *options;
    assembler->options.resume = NULL;
    assembler->options.after_lsn = options->resume ? LSN_NONE : options->after_lsn;
    if (options->memory_limit == 0) {
        assembler->options.memory_limit = DEFAULT_MEMORY_LIMIT;
    }
    assembler->sink = *sink;
    assembler->decoder = debezium_decoder_new(tables);
    assembler->backlog = backlog_new(assembler->options.memory_limit);
    assembler->gathering = (struct gathering){.backlog = assembler->backlog,
                                              .inventory = &assembler->inventory,
                                              .done = &assembler->done};
    assembler->stop_lsn = LSN_MAX;
    assembler->load_lsn = assembler->done.lsn = assembler->options.after_lsn;
    assembler->is_loaded = assembler->load_lsn != LSN_NONE;
    assembler->is_continuous = !assembler->is_loaded;
    if (options->resume && !position_resume(assembler, options->resume, err)) {
        debezium_assembler_free(assembler);
        return NULL;
    }
    return assembler;
}

void debezium_assembler_free(struct debezium_assembler *assembler)
{
    if (!assembler) {
        return;
    }
    debezium_decoder_free(assembler->decoder);
    merge_free(&assembler->merge);
    gather_free(&assembler->gathering);
    commit_log_free(&assembler->log);
    inventory_free(&assembler->inventory, assembler->backlog);
    backlog_free(assembler->backlog);
    buf_free(&assembler->truncates);
    buf_free(&assembler->state);
    buf_free(&assembler->offsets);
    free(assembler);
}

bool debezium_assembler_needs_watermarks(const struct debezium_assembler *assembler)
{
    const struct snapshot *snapshot = &assembler->snapshot;
    if (!assembler->is_loaded) {
        return snapshot->has_last || snapshot->completed_ms > 0 || assembler->log.partition;
    }
    bool may_be_whole =
        assembler->is_gathering && assembler->proved_events >= 0 &&
        (assembler->proof.outcome != PROOF_SHORT || assembler->proved_extent == EXTENT_UNKNOWN ||
         assembler->proved_events != assembler->gathering.events);
    return may_be_whole || assembler->stop_lsn != LSN_MAX || assembler->truncates.size > 0;
}

void debezium_assembler_mark(struct debezium_assembler *assembler)
{
    assembler->marked_count = assembler->log.count;
    assembler->marked_us = clock_monotonic_us();
}

static bool learn_extent(struct debezium_assembler *assembler, enum extent extent, bool at_end,
                         struct error *err)
{
    assembler->extent = extent;
    assembler->extent_count = assembler->marked_count;
    if (!assembler->is_loaded && !first_load_try(assembler, extent, at_end, err)) {
        return false;
    }
    if (!assembler->is_loaded) {
        return true;
    }
    stop_judge_truncates(assembler);
    if (!transactions_advance(assembler, NULL, err)) {
        return false;
    }
    /* All that came before the record at which to stop has had its chance. */
    if (assembler->stop_lsn != LSN_MAX) {
        *err = assembler->stop;
        return false;
    }
    return true;
}

bool debezium_assembler_caught_up(struct debezium_assembler *assembler, struct error *err)
{
    return learn_extent(assembler, EXTENT_WATERMARKS, false, err);
}

bool debezium_assembler_idle(struct debezium_assembler *assembler, struct error *err)
{
    return learn_extent(assembler, EXTENT_ALL_SEEN, false, err);
}

bool debezium_assembler_finish(struct debezium_assembler *assembler, struct error *err)
{
    struct error cause = {0};
    debezium_assembler_mark(assembler);
    if (!learn_extent(assembler, EXTENT_ALL_SEEN, true, err) ||
        !waiting_explain(assembler, true, &cause, err)) {
        return false;
    }
    if (cause.kind != ERROR_NONE) {
        *err = cause;
    }
    return cause.kind == ERROR_NONE;
}

bool debezium_assembler_wants(const struct debezium_assembler *assembler, const char *topic,
                              int32_t number)
{
    const struct topic_partition *partition = inventory_find_partition(
        &assembler->inventory, (struct slice){topic, strlen(topic)}, number);
    if (!partition || !assembler->is_loaded || debezium_assembler_needs_watermarks(assembler) ||
        partition->queue.size < assembler->options.memory_limit / PAUSE_AT_SHARE) {
        return true;
    }
    if (partition == assembler->log.partition || !assembler->is_gathering) {
        return partition == assembler->log.partition && !assembler->is_gathering;
    }
    return partition->turn == assembler->gathering.turn && !partition->is_past;
}

const char *debezium_assembler_waits_for(struct debezium_assembler *assembler)
{
    struct error *cause = &assembler->waiting;
    *cause = (struct error){0};
    waiting_explain(assembler, false, cause, cause);
    return cause->kind != ERROR_NONE ? cause->message : NULL;
}

int64_t debezium_assembler_skipped(const struct debezium_assembler *assembler)
{
    return assembler->skipped;
}

/* Where to go on from, after a kill. */
#include "input/debezium/assembler.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

/* A state is one of these words, the load's LSN and what is finished. */
enum stage {
    STAGE_NEW,
    STAGE_LOADED,
    STAGE_STREAMING
};
static const char *const stage_words[] = {"new ", "loaded ", "streaming "};

static bool read_state(struct debezium_assembler *assembler, const char *text)
{
    for (size_t stage = 0; stage < COUNT_OF(stage_words); stage++) {
        if (text_starts_with(text, stage_words[stage])) {
            text += strlen(stage_words[stage]);
            size_t size = strcspn(text, " ");
            assembler->is_loaded = stage != STAGE_NEW;
            assembler->has_streamed = stage == STAGE_STREAMING;
            return text[size] == ' ' && text_to_int64(text, size, &assembler->load_lsn) &&
                   finished_read(text + size + 1, &assembler->done);
        }
    }
    return false;
}

bool position_resume(struct debezium_assembler *assembler, const struct debezium_position *position,
                     struct error *err)
{
    if (!read_state(assembler, position->state)) {
        return error_set(err, ERROR_INPUT, "the stored position in Debezium's topics is damaged");
    }
    assembler->done.lsn = position->lsn;
    assembler->log.ended = assembler->done;
    for (size_t i = 0; assembler->is_loaded && i < position->offset_count; i++) {
        const struct debezium_offset *at = &position->offsets[i];
        struct topic_partition *partition =
            inventory_partition(&assembler->inventory, (struct slice){at->topic, strlen(at->topic)},
                                at->partition, err);
        if (!partition) {
            return false;
        }
        partition->next_offset = at->offset;
    }
    return true;
}

/* Should a queue's head not be readable, its partition is left to be read from the start. */
static int64_t resume_offset(struct debezium_assembler *assembler,
                             struct topic_partition *partition)
{
    if (partition == assembler->log.partition) {
        return assembler->done_offset;
    }
    const struct entry *head;
    struct error ignored;
    if (!transactions_drop_repeats(assembler, partition, false, &head, &ignored)) {
        return -1;
    }
    return stop_limit_offset(assembler, partition, head ? head->offset : partition->next_offset);
}

struct debezium_position debezium_assembler_position(struct debezium_assembler *assembler)
{
    enum stage stage = assembler->has_streamed ? STAGE_STREAMING : STAGE_LOADED;
    assembler->state.size = assembler->offsets.size = 0;
    buf_add_format(&assembler->state, "%s%" PRI_LSN " ",
                   stage_words[assembler->is_loaded ? stage : STAGE_NEW], assembler->load_lsn);
    finished_write(&assembler->done, &assembler->state);
    for (size_t i = 0; assembler->is_loaded && i < assembler->inventory.partition_count; i++) {
        struct topic_partition *partition = assembler->inventory.partitions[i];
        struct debezium_offset at = {partition->topic, partition->number,
                                     resume_offset(assembler, partition)};
        if (at.offset >= 0) {
            buf_add(&assembler->offsets, &at, sizeof at);
        }
    }
    return (struct debezium_position){
        .lsn = assembler->done.lsn,
        .state = buf_text(&assembler->state),
        .offsets = GATHERED(assembler->offsets, struct debezium_offset),
        .offset_count = GATHERED_COUNT(assembler->offsets, struct debezium_offset),
    };
}

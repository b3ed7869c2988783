#include "applier/read/merger.h"

#include "base/mem.h"

#define SLICE_BYTES (4 * MEBIBYTE)
#define SLICE_FRAMES 4096

static lsn_t read_through(const struct merger *merger)
{
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < merger->count; i++) {
        lowest = lsn_min(lowest, batch_reader_through(merger->inputs[i].reader));
    }
    return lowest;
}

/* The reader whose next transaction comes first, if that is at or below `through`; else NULL. */
static struct batch_reader *earliest(const struct merger *merger, lsn_t through)
{
    struct batch_reader *first = NULL;
    lsn_t first_lsn = LSN_NONE;
    for (size_t i = 0; i < merger->count; i++) {
        const struct work *work = batch_reader_peek(merger->inputs[i].reader);
        if (work != NULL && work->lsn <= through && (first == NULL || work->lsn < first_lsn)) {
            first = merger->inputs[i].reader;
            first_lsn = work->lsn;
        }
    }
    return first;
}

static void add_whole_transactions(struct merger *merger)
{
    lsn_t through = read_through(merger);
    for (struct batch_reader *reader; (reader = earliest(merger, through)) != NULL;) {
        scheduler_add(merger->scheduler, batch_reader_peek(reader));
        batch_reader_take(reader);
    }
    scheduler_fed_through(merger->scheduler, through);
}

const struct work *merger_oldest(struct merger *merger, size_t queue)
{
    const struct work *work = scheduler_oldest(merger->scheduler, queue);
    return work != NULL ? work : batch_reader_peek(merger->inputs[queue].reader);
}

/* `count` if there is none. Every queue is also read as far as its oldest unapplied transaction,
 * whose age is its lag. */
static size_t next_to_read(struct merger *merger, const struct schedule_rules *rules)
{
    bool wants_more = scheduler_wants_more(merger->scheduler, rules);
    lsn_t through = read_through(merger);
    for (size_t i = 0; i < merger->count; i++) {
        const struct merge_input *input = &merger->inputs[i];
        bool is_due = (wants_more && batch_reader_through(input->reader) == through) ||
                      merger_oldest(merger, i) == NULL;
        if (is_due && batch_reader_can_read(input->reader, input->sound_lsn, input->memory_limit)) {
            return i;
        }
    }
    return merger->count;
}

bool merger_has_more(struct merger *merger, const struct schedule_rules *rules)
{
    return next_to_read(merger, rules) < merger->count;
}

bool merger_advance(struct merger *merger, const struct schedule_rules *rules, size_t *failed,
                    struct error *err)
{
    add_whole_transactions(merger);
    size_t bytes = 0;
    for (int frames = 0; frames < SLICE_FRAMES && bytes < SLICE_BYTES; frames++) {
        size_t next = next_to_read(merger, rules);
        if (next == merger->count) {
            break;
        }
        struct merge_input *input = &merger->inputs[next];
        size_t size = 0;
        if (!batch_reader_read(input->reader, input->memory_limit, &size, err)) {
            *failed = next;
            return false;
        }
        if (size == 0) {
            input->sound_lsn = batch_reader_through(input->reader);
        }
        bytes += size;
        add_whole_transactions(merger);
    }
    return true;
}

#include "applier/common/batch.h"

#include <stdlib.h>

void batch_free(struct batch *batch)
{
    free(batch->items);
    free(batch->head_marks);
    *batch = (struct batch){0};
}

/* Only a queue that is applied alone has batches out of order. */
static void add_ranges(const struct batch *batch, size_t count, struct progress *step)
{
    for (size_t i = 0; i < count; i++) {
        struct lsn_range range = {batch->items[i].work.after, batch->items[i].through};
        while (i + 1 < count && batch->items[i + 1].work.after <= range.through) {
            range.through = batch->items[++i].through;
        }
        progress_add(step, range);
    }
}

void batch_progress(const struct batch *batch, size_t count, size_t queue, struct progress *step)
{
    if (batch->in_order) {
        lsn_t through = count > 0 ? batch->items[count - 1].through : batch->quiet_through;
        progress_add(step, (struct lsn_range){batch->after, through});
    } else {
        add_ranges(batch, count, step);
    }
    if (count > 0 && batch->items[count - 1].work.time_us > step->source_time_us) {
        step->source_time_us = batch->items[count - 1].work.time_us;
    }
    while (count > 0 && batch->items[count - 1].work.queue != queue) {
        count--;
    }
    if (count > 0) {
        step->highest_lsn = lsn_max(step->highest_lsn, batch->items[count - 1].work.lsn);
    }
}

size_t batch_transaction_start(const struct batch *batch, size_t item)
{
    while (item > 0 && batch->items[item - 1].work.lsn == batch->items[item].work.lsn) {
        item--;
    }
    return item;
}

size_t batch_transaction_end(const struct batch *batch, size_t item)
{
    size_t end = item + 1;
    while (end < batch->count && batch->items[end].work.lsn == batch->items[item].work.lsn) {
        end++;
    }
    return end;
}

lsn_t batch_highest_lsn(const struct batch *batch)
{
    return batch->count > 0 ? batch->items[batch->count - 1].through : batch->quiet_through;
}

bool batch_is_barrier(const struct batch *batch)
{
    return batch->count > 0 && batch->items[0].work.barrier != BARRIER_NONE;
}

lsn_t batch_carried_barrier(const struct batch *batch, size_t count)
{
    for (size_t i = 0; batch_is_barrier(batch) && i < count; i++) {
        if (batch->items[i].work.barrier == BARRIER_WHOLE) {
            return batch->items[i].work.lsn;
        }
    }
    return LSN_NONE;
}

#include "applier/common/batch.h"

#include <stdlib.h>

void batch_free(struct batch *batch)
{
    free(batch->items);
    *batch = (struct batch){0};
}

void batch_progress(const struct batch *batch, size_t count, struct progress *step)
{
    if (batch->count == 0) {
        progress_add(step, batch->quiet);
    }
    for (size_t i = 0; i < count; i++) {
        struct lsn_range range = {batch->items[i].work.after, batch->items[i].through};
        while (i + 1 < count && batch->items[i + 1].work.after <= range.through) {
            range.through = batch->items[++i].through;
        }
        progress_add(step, range);
        step->highest_lsn = lsn_max(step->highest_lsn, batch->items[i].work.lsn);
    }
}

lsn_t batch_highest_lsn(const struct batch *batch)
{
    return batch->count > 0 ? batch->items[batch->count - 1].through : batch->quiet.through;
}

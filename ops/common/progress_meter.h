/* Shows the progress of a load or a comparison on standard error: one line kept up to date on a
 * terminal, and otherwise a log line now and then. One thread at a time. */
#ifndef OPS_COMMON_PROGRESS_METER_H
#define OPS_COMMON_PROGRESS_METER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct load_reading {
    size_t tables_done;
    size_t table_count;
    int64_t rows;
    double fraction; /* Of the work, by the source's estimates of size. */
};

struct progress_meter {
    const char *activity;
    int64_t start_us;
    int64_t shown_us;
    bool on_terminal;
    bool line_open;
};

/* `activity`, such as "loading", begins each log line. */
struct progress_meter progress_meter_start(const char *activity);

/* Shows the reading if it is time to. */
void progress_meter_show(struct progress_meter *meter, const struct load_reading *reading);

/* Makes way for other output. */
void progress_meter_clear(struct progress_meter *meter);

#endif

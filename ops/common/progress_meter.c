#include "ops/common/progress_meter.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>

#define TERMINAL_EVERY_US (200 * US_PER_MS)
#define FIRST_LOG_US US_PER_SECOND
#define LOG_EVERY_US (5 * US_PER_SECOND)
#define ERASE_LINE "\r\033[K"

struct progress_meter progress_meter_start(const char *activity)
{
    int64_t now_us = clock_monotonic_us();
    return (struct progress_meter){
        .activity = activity,
        .start_us = now_us,
        .shown_us = now_us,
        .on_terminal = log_is_interactive(),
    };
}

static void add_time_left(struct buf *line, double seconds)
{
    if (seconds < 120) {
        buf_add_format(line, ", about %.0f s left", seconds < 1 ? 1 : seconds);
    } else if (seconds < 7200) {
        buf_add_format(line, ", about %.0f min left", seconds / 60);
    } else {
        buf_add_format(line, ", about %.1f h left", seconds / 3600);
    }
}

void progress_meter_show(struct progress_meter *meter, const struct load_reading *reading)
{
    int64_t now_us = clock_monotonic_us();
    int64_t log_every_us = meter->shown_us == meter->start_us ? FIRST_LOG_US : LOG_EVERY_US;
    if (now_us - meter->shown_us < (meter->on_terminal ? TERMINAL_EVERY_US : log_every_us)) {
        return;
    }
    meter->shown_us = now_us;
    double seconds = (double)(now_us - meter->start_us) / (double)US_PER_SECOND;
    struct buf line = {0};
    buf_add_format(&line, "%d%%, %zu of %zu tables, %" PRId64 " rows, %.0f rows/s",
                   (int)(reading->fraction * 100), reading->tables_done, reading->table_count,
                   reading->rows, (double)reading->rows / seconds);
    if (reading->fraction > 0) {
        add_time_left(&line, seconds * (1 - reading->fraction) / reading->fraction);
    }
    if (meter->on_terminal) {
        (void)fprintf(stderr, ERASE_LINE "%s", buf_text(&line));
        meter->line_open = true;
    } else {
        log_info("%s: %s", meter->activity, buf_text(&line));
    }
    buf_free(&line);
}

void progress_meter_clear(struct progress_meter *meter)
{
    if (meter->line_open) {
        (void)fputs(ERASE_LINE, stderr);
        meter->line_open = false;
    }
}

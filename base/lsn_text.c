#include "base/lsn_text.h"

#include "base/mem.h"

#include <stdatomic.h>
#include <stdio.h>

static _Atomic enum lsn_format process_format;
static _Thread_local enum lsn_format thread_format;
static _Thread_local bool has_thread_format;

void lsn_format_use(enum lsn_format format)
{
    thread_format = format;
    has_thread_format = true;
    atomic_store(&process_format, format);
}

enum lsn_format lsn_format_in_use(void)
{
    return has_thread_format ? thread_format : atomic_load(&process_format);
}

struct lsn_text lsn_text(lsn_t lsn)
{
    struct lsn_text out;
    if (lsn_format_in_use() == LSN_WAL) {
        (void)snprintf(out.text, sizeof out.text, "%" PRIX32 "/%" PRIX32,
                       (uint32_t)((uint64_t)lsn >> 32), (uint32_t)lsn);
    } else {
        (void)snprintf(out.text, sizeof out.text, "%" PRI_LSN, lsn);
    }
    return out;
}

struct lsn_text lsn_text_bytes(int64_t bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;
    double size = (double)bytes;
    for (; size >= 10 * 1024 && unit + 1 < COUNT_OF(units); unit++) {
        size /= 1024;
    }
    struct lsn_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRId64 " %s", (int64_t)(size + 0.5), units[unit]);
    return out;
}

struct lsn_text lsn_text_behind(lsn_t lsn, lsn_t goal, const char *goal_name, double seconds)
{
    struct lsn_text out;
    /* Before its first transaction a queue has no place in the log to measure from. */
    if (lsn_format_in_use() != LSN_WAL || lsn == LSN_NONE || lsn >= goal) {
        (void)snprintf(out.text, sizeof out.text, "LSN %.20s of %.20s", lsn_text(lsn).text,
                       lsn_text(goal).text);
        return out;
    }
    char time[20] = "";
    if (seconds > 0) {
        (void)snprintf(time, sizeof time, " and %.1f s", seconds);
    }
    (void)snprintf(out.text, sizeof out.text, "%.17s, %.12s%s behind %.32s", lsn_text(lsn).text,
                   lsn_text_bytes(goal - lsn).text, time,
                   goal_name != NULL ? goal_name : lsn_text(goal).text);
    return out;
}

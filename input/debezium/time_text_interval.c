#include "input/debezium/time_text.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Takes a whole number of at most `limit`, and the letters after it. */
static bool take_part(const char **at, const char *letters, int64_t limit, int64_t *number)
{
    char *end = NULL;
    *number = strtoll(*at, &end, 10);
    if (end == *at || *number > limit || *number < -limit || !text_starts_with(end, letters)) {
        return false;
    }
    *at = end + strlen(letters);
    return true;
}

/* Takes the hours, minutes and seconds, as microseconds. */
static bool take_clock(const char *at, int64_t *clock)
{
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;
    if (!take_part(&at, "H", UINT32_MAX, &hours) || !take_part(&at, "M", INT32_MAX, &minutes)) {
        return false;
    }
    int64_t weight = *at == '-' ? -US_PER_SECOND : US_PER_SECOND;
    int64_t fraction = 0;
    if (!take_part(&at, "", INT64_MAX / 2, &seconds)) {
        return false;
    }
    for (at += *at == '.'; *at >= '0' && *at <= '9' && (weight /= 10) != 0; at++) {
        fraction += (*at - '0') * weight;
    }
    return text_equal(at, "S") &&
           !__builtin_mul_overflow(hours * 3600 + minutes * 60 + seconds, US_PER_SECOND, clock) &&
           !__builtin_add_overflow(*clock, fraction, clock);
}

/* A part that follows a negative one has its sign written, as in "-1 days +02:00:00". */
bool time_text_interval(struct buf *out, const char *text)
{
    static const char *const units[][2] = {{"Y", "year"}, {"M", "mon"}, {"DT", "day"}};
    const char *separator = "";
    bool follows_minus = false;
    if (*text++ != 'P') {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        int64_t count = 0;
        if (!take_part(&text, units[i][0], UINT32_MAX, &count)) {
            return false;
        }
        if (count != 0) {
            buf_add_format(out, "%s%s%" PRId64 " %s%s", separator,
                           follows_minus && count > 0 ? "+" : "", count, units[i][1],
                           count != 1 ? "s" : "");
            separator = " ";
            follows_minus = count < 0;
        }
    }
    int64_t clock = 0;
    if (!take_clock(text, &clock)) {
        return false;
    }
    if (clock != 0 || separator[0] == '\0') {
        buf_add_format(out, "%s%s", separator, follows_minus && clock > 0 ? "+" : "");
        time_text_clock(out, clock, 6);
    }
    return true;
}

#include "input/debezium/time_text.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"
#define SECONDS_PER_DAY 86400
/* The first and last dates that PostgreSQL has. */
#define FIRST_DAY INT64_C(-2440588)
#define LAST_DAY INT64_C(2145042905)
/* The JDBC driver's infinity is this count, of whichever unit it is taken for. */
#define ENDLESS_COUNT INT64_C(9223372036825200000)
#define ENDLESS_YEAR 290000
/* An infinite date overflows to 21 June 5877611, or the day after it if it is negative. The year
 * has either sign. */
#define ENDLESS_DAY INT64_C(2146033979)
#define ENDLESS_DAY_BC INT64_C(-2147472692)
#define ENDLESS_DATE_YEAR 5877611

static bool add_infinity(struct buf *out, bool is_negative)
{
    buf_add_text(out, is_negative ? "-infinity" : "infinity");
    return true;
}

/* printf would take most of the time that a row has. */
static void add_padded(struct buf *out, char before, uint64_t number, int width)
{
    char text[24];
    char *at = text + sizeof text;
    for (; number > 0 || width > 0; number /= 10, width--) {
        *--at = (char)('0' + number % 10);
    }
    if (before != '\0') {
        *--at = before;
    }
    buf_add(out, at, (size_t)(text + sizeof text - at));
}

static int64_t per_second(int digits)
{
    return digits == 3 ? 1000 : digits == 6 ? 1000000 : 1000000000;
}

static void add_year(struct buf *out, int64_t year)
{
    add_padded(out, '\0', (uint64_t)(year > 0 ? year : 1 - year), 4);
}

/* Returns what follows the whole value. */
static const char *add_day(struct buf *out, int64_t days)
{
    time_t seconds = days * SECONDS_PER_DAY;
    struct tm day = {0};
    (void)gmtime_r(&seconds, &day);
    add_year(out, day.tm_year + 1900);
    add_padded(out, '-', (uint64_t)day.tm_mon + 1, 2);
    add_padded(out, '-', (uint64_t)day.tm_mday, 2);
    return day.tm_year + 1900 > 0 ? "" : " BC";
}

bool time_text_date(struct buf *out, int64_t days)
{
    if (days >= FIRST_DAY && days <= LAST_DAY) {
        buf_add_text(out, add_day(out, days));
        return true;
    }
    int64_t endless = days > 0 ? ENDLESS_DAY : ENDLESS_DAY_BC;
    return (days == endless || days == endless + 1) && add_infinity(out, days != endless);
}

/* After a point. */
static void trim_fraction(struct buf *out)
{
    while (out->data[out->size - 1] == '0') {
        out->size--;
    }
    out->size -= out->data[out->size - 1] == '.';
}

void time_text_clock(struct buf *out, int64_t count, int digits)
{
    uint64_t size = count < 0 ? 0 - (uint64_t)count : (uint64_t)count;
    uint64_t seconds = size / (uint64_t)per_second(digits);
    add_padded(out, count < 0 ? '-' : '\0', seconds / 3600, 2);
    add_padded(out, ':', seconds / 60 % 60, 2);
    add_padded(out, ':', seconds % 60, 2);
    add_padded(out, '.', size % (uint64_t)per_second(digits), digits);
    trim_fraction(out);
}

bool time_text_timestamp(struct buf *out, int64_t count, int digits)
{
    int64_t endless = digits == 3 ? ENDLESS_COUNT / 1000 : ENDLESS_COUNT;
    if (count >= endless || count <= -endless) {
        return add_infinity(out, count < 0);
    }
    int64_t per_day = per_second(digits) * SECONDS_PER_DAY;
    int64_t rest = count % per_day;
    int64_t days = count / per_day - (rest < 0);
    if (days < FIRST_DAY) {
        return false;
    }
    const char *era = add_day(out, days);
    buf_add_char(out, ' ');
    time_text_clock(out, rest < 0 ? rest + per_day : rest, digits);
    buf_add_text(out, era);
    return true;
}

/* Adds the text that has the form of `pattern`, in which 0 stands for any digit. */
static bool copy_like(struct buf *out, const char **at, const char *pattern)
{
    size_t size = 0;
    for (; pattern[size] != '\0'; size++) {
        char c = (*at)[size];
        if (pattern[size] == '0' ? c < '0' || c > '9' : c != pattern[size]) {
            return false;
        }
    }
    buf_add(out, *at, size);
    *at += size;
    return true;
}

static bool copy_clock(struct buf *out, const char **at)
{
    if (!copy_like(out, at, "00:00")) {
        return false;
    }
    if (!copy_like(out, at, ":00")) {
        buf_add_text(out, ":00");
    } else if (copy_like(out, at, ".")) {
        size_t size = strspn(*at, DIGITS);
        buf_add(out, *at, size);
        *at += size;
        trim_fraction(out);
    }
    return true;
}

static bool copy_zone(struct buf *out, const char *at, bool keeps_zone)
{
    if (text_equal(at, "Z")) {
        buf_add_text(out, keeps_zone ? "+00" : "");
        return true;
    }
    if (!keeps_zone || (!copy_like(out, &at, "+00") && !copy_like(out, &at, "-00"))) {
        return false;
    }
    return text_equal(at, ":00") || (copy_like(out, &at, ":00") &&
                                     (*at == '\0' || copy_like(out, &at, ":00")) && *at == '\0');
}

bool time_text_iso(struct buf *out, const char *text, bool keeps_zone)
{
    if (text_equal(text + (*text == '-'), "infinity")) {
        return add_infinity(out, *text == '-');
    }
    char *end = NULL;
    int64_t year = strtoll(text, &end, 10);
    if (*end != '-' || end == text) {
        return copy_clock(out, &text) && copy_zone(out, text, keeps_zone);
    }
    bool has_clock = strchr(end, 'T') != NULL;
    if (!has_clock && (year == ENDLESS_DATE_YEAR || year == -ENDLESS_DATE_YEAR)) {
        return add_infinity(out, text_starts_with(end, "-06-22"));
    }
    if (year < -ENDLESS_YEAR || (has_clock && year > ENDLESS_YEAR)) {
        return add_infinity(out, year < 0);
    }
    const char *at = end;
    add_year(out, year);
    bool ok = copy_like(out, &at, "-00-00");
    if (ok && *at == 'T') {
        at++;
        buf_add_char(out, ' ');
        ok = copy_clock(out, &at);
    }
    ok = ok && copy_zone(out, at, keeps_zone);
    buf_add_text(out, year > 0 ? "" : " BC");
    return ok;
}

#include "base/timestamp.h"

#include "base/clock.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define SECONDS_PER_DAY INT64_C(86400)

/* The years 1 to 9999. An offset or a leap second could lead past them, to a time that is written
 * in a form that cannot be read. */
#define EARLIEST_US (INT64_C(-62135596800) * US_PER_SECOND)
#define LATEST_US (INT64_C(253402300800) * US_PER_SECOND - 1)

struct scan {
    const char *at;
    const char *end;
};

/* Takes the next character if it is one of `choices`. */
static bool take(struct scan *scan, const char *choices)
{
    for (; scan->at < scan->end && *choices != '\0'; choices++) {
        if (*scan->at == *choices) {
            scan->at++;
            return true;
        }
    }
    return false;
}

static bool at_digit(const struct scan *scan)
{
    return scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9';
}

static bool take_number(struct scan *scan, int digits, int highest, int *number)
{
    for (*number = 0; digits > 0; digits--) {
        if (!at_digit(scan)) {
            return false;
        }
        *number = *number * 10 + (*scan->at++ - '0');
    }
    return *number <= highest;
}

static bool take_date(struct scan *scan, int64_t *days)
{
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int year = 0;
    int month = 0;
    int day = 0;
    if (!take_number(scan, 4, 9999, &year) || year == 0) {
        return false;
    }
    bool extended = take(scan, "-");
    if (!take_number(scan, 2, 12, &month) || month == 0 || take(scan, "-") != extended) {
        return false;
    }
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    int month_days = days_before[month] - days_before[month - 1] + (leap && month == 2);
    if (!take_number(scan, 2, month_days, &day) || day == 0) {
        return false;
    }
    int past = year - 1;
    int days_to_1970 = 719162;
    *days = past * 365 + past / 4 - past / 100 + past / 400 + days_before[month - 1] +
            (leap && month > 2) + day - 1 - days_to_1970;
    return true;
}

/* Takes hh[:mm[:ss]], with or without the colons, and returns how many fields it had; 0 if it is
 * malformed. A leap second reads as the second after it. */
static int take_clock(struct scan *scan, int64_t *seconds)
{
    static const int highest[] = {24, 59, 60};
    static const int64_t unit[] = {3600, 60, 1};
    int fields = 0;
    *seconds = 0;
    do {
        int number = 0;
        if (!take_number(scan, 2, highest[fields], &number)) {
            return 0;
        }
        *seconds += number * unit[fields++];
    } while (fields < 3 && (take(scan, ":") || at_digit(scan)));
    return *seconds <= SECONDS_PER_DAY ? fields : 0;
}

static bool take_time(struct scan *scan, int64_t *time_us)
{
    int64_t seconds = 0;
    int fields = take_clock(scan, &seconds);
    *time_us = seconds * US_PER_SECOND;
    if (fields == 3 && take(scan, ".,")) {
        if (!at_digit(scan)) {
            return false;
        }
        for (int64_t unit_us = US_PER_SECOND / 10; at_digit(scan); unit_us /= 10) {
            *time_us += (*scan->at++ - '0') * unit_us;
        }
    }
    return fields >= 2;
}

static bool take_zone(struct scan *scan, int64_t *offset_seconds)
{
    if (scan->at == scan->end) {
        return true;
    }
    take(scan, " ");
    if (scan->end - scan->at == 3 && strncasecmp(scan->at, "UTC", 3) == 0) {
        scan->at = scan->end;
        return true;
    }
    if (take(scan, "-")) {
        bool ok = take_clock(scan, offset_seconds) > 0;
        *offset_seconds = -*offset_seconds;
        return ok;
    }
    return take(scan, "+") ? take_clock(scan, offset_seconds) > 0 : take(scan, "Zz");
}

bool timestamp_parse(const char *text, size_t size, int64_t *time_us)
{
    struct scan scan = {text, text + size};
    int64_t days = 0;
    int64_t of_day_us = 0;
    int64_t offset_seconds = 0;
    if (!take_date(&scan, &days)) {
        return false;
    }
    if (take(&scan, "Tt ") &&
        !(take_time(&scan, &of_day_us) && take_zone(&scan, &offset_seconds))) {
        return false;
    }
    int64_t utc_us = (days * SECONDS_PER_DAY - offset_seconds) * US_PER_SECOND + of_day_us;
    if (scan.at != scan.end || utc_us < EARLIEST_US || utc_us > LATEST_US) {
        return false;
    }
    *time_us = utc_us;
    return true;
}

/* Not gmtime_r, which takes a lock: a signal handler writes the time of its last words. Years are
 * counted from March, in eras of 400, so that a leap day ends its year. */
static struct tm split_utc(int64_t seconds)
{
    int of_day = (int)((seconds % SECONDS_PER_DAY + SECONDS_PER_DAY) % SECONDS_PER_DAY);
    int64_t days = (seconds - of_day) / SECONDS_PER_DAY + 719468; /* Since 0000-03-01. */
    int of_era = (int)((days % 146097 + 146097) % 146097);
    int era = (int)((days - of_era) / 146097);
    int year = (of_era - of_era / 1460 + of_era / 36524 - of_era / 146096) / 365;
    int of_year = of_era - (365 * year + year / 4 - year / 100);
    int month = (5 * of_year + 2) / 153;
    return (struct tm){
        .tm_year = era * 400 + year + (month >= 10) - 1900,
        .tm_mon = (month + 2) % 12,
        .tm_mday = of_year - (153 * month + 2) / 5 + 1,
        .tm_hour = of_day / 3600,
        .tm_min = of_day / 60 % 60,
        .tm_sec = of_day % 60,
    };
}

static struct timestamp_text format(int64_t time_us, char separator, const char *zone)
{
    int64_t fraction_us = time_us % US_PER_SECOND;
    time_t seconds = time_us / US_PER_SECOND;
    if (fraction_us < 0) {
        fraction_us += US_PER_SECOND;
        seconds--;
    }
    struct tm utc = split_utc(seconds);
    /* 64 bits of microseconds reach years of six digits and a sign, which still fit. */
    struct timestamp_text out;
    if (snprintf(out.text, sizeof out.text, "%04d-%02d-%02d%c%02d:%02d:%02d.%06d%s",
                 utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, separator, utc.tm_hour,
                 utc.tm_min, utc.tm_sec, (int)fraction_us, zone) < 0) {
        out.text[0] = '\0';
    }
    return out;
}

struct timestamp_text timestamp_iso(int64_t time_us)
{
    return format(time_us, 'T', "Z");
}

struct timestamp_text timestamp_sql(int64_t time_us)
{
    return format(time_us, ' ', "");
}

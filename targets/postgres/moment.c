#include "targets/postgres/moment.h"

#include "base/mem.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(const char *at, const char *end, const char *word)
{
    size_t size = strlen(word);
    return (size_t)(end - at) == size && strncasecmp(at, word, size) == 0;
}

static bool names_zone(const char *at, const char *end)
{
    static const char *const others[] = {"z", "utc", "gmt", "zulu", "am", "pm", "ad", "bc"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (is_word(at, end, others[i])) {
            return false;
        }
    }
    return true;
}

/* A time is the digits around the first colon, or those after the T of ISO 8601. */
static const char *find_time(const char *text, const char *end)
{
    for (const char *at = text; at + 1 < end; at++) {
        if ((*at == 'T' || *at == 't') && at > text && is_digit(at[-1]) && is_digit(at[1])) {
            return at + 1;
        }
        if (*at == ':') {
            while (at > text && is_digit(at[-1])) {
                at--;
            }
            return at;
        }
    }
    return NULL;
}

/* Passes a time or an offset, setting `nonzero` if it is. */
static const char *pass_clock(const char *at, const char *end, bool *nonzero)
{
    for (; at < end && (is_digit(*at) || *at == ':' || *at == '.'); at++) {
        *nonzero = *nonzero || (*at >= '1' && *at <= '9');
    }
    return at;
}

struct pg_moment pg_moment_read(const char *text, size_t size)
{
    struct pg_moment moment = {0};
    const char *end = text + size;
    const char *time = find_time(text, end);
    if (time == NULL) {
        return moment;
    }
    for (const char *at = text; at < time; at++) {
        moment.has_date = moment.has_date || is_digit(*at);
    }
    for (const char *at = pass_clock(time, end, &moment.has_time_of_day); at < end;) {
        const char *start = at++;
        if (*start == '+' || *start == '-') {
            at = pass_clock(at, end, &moment.has_zone);
        } else if (isalpha((unsigned char)*start)) {
            while (at < end && isalpha((unsigned char)*at)) {
                at++;
            }
            moment.has_zone = moment.has_zone || names_zone(start, at);
        }
    }
    return moment;
}

/* Passes one or two digits and the separator after them. Returns their value, or -1. */
static int pass_short_field(const char **at, const char *end)
{
    int value = 0;
    const char *start = *at;
    for (; *at < end && *at < start + 2 && is_digit(**at); ++*at) {
        value = value * 10 + (**at - '0');
    }
    if (*at == start || *at == end || (**at != '/' && **at != '.' && **at != '-' && **at != ' ')) {
        return -1;
    }
    ++*at;
    return value;
}

bool pg_moment_is_ambiguous(const char *text, size_t size)
{
    const char *at = text;
    const char *end = text + size;
    while (at < end && *at == ' ') {
        at++;
    }
    int second = pass_short_field(&at, end) >= 0 ? pass_short_field(&at, end) : -1;
    return second >= 1 && second <= 12 && at < end && is_digit(*at);
}

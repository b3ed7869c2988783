#include "targets/money.h"

#include "targets/number.h"

#include <ctype.h>
#include <string.h>

static bool add_count(void *context, const char *text, size_t size, struct buf *out)
{
    struct number number;
    if (!number_parse(text, size, &number)) {
        buf_add(out, text, size);
        return true;
    }
    int64_t count = 0;
    number.exponent += number.digit_count > 0 ? *(const int *)context : 0;
    if (!number_to_int64(&number, &count)) {
        return false;
    }
    money_add_count(out, count);
    return true;
}

bool money_to_counts(const char *text, size_t size, int scale, struct buf *out)
{
    return money_rewrite(text, size, add_count, &scale, out);
}

bool money_has_cents(const char *text, size_t size)
{
    const char *point = memchr(text, '.', size);
    int digits = 0;
    while (point != NULL && ++point < text + size && isdigit((unsigned char)*point)) {
        digits++;
    }
    return digits == MONEY_PINNED_SCALE;
}

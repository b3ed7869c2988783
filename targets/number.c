#include "targets/number.h"

#include "base/text.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define INT64_DIGITS 19

/* Further from zero than the length of any value can make up for. */
#define EXPONENT_LIMIT INT64_C(1000000000000)

struct scan {
    const char *at;
    const char *end;
};

static bool take(struct scan *scan, char c)
{
    bool found = scan->at < scan->end && *scan->at == c;
    scan->at += found;
    return found;
}

static bool at_digit(const struct scan *scan)
{
    return scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9';
}

/* True for a minus. */
static bool take_sign(struct scan *scan)
{
    return !take(scan, '+') && take(scan, '-');
}

static void skip_space(struct scan *scan)
{
    while (scan->at < scan->end && isspace((unsigned char)*scan->at)) {
        scan->at++;
    }
}

/* Zeros wait in *zeros until a later digit shows that they are not trailing. */
static int64_t take_digits(struct scan *scan, struct number *number, int64_t *zeros)
{
    const char *start = scan->at;
    for (; at_digit(scan); scan->at++) {
        if (*scan->at == '0') {
            *zeros += number->digit_count > 0;
            continue;
        }
        number->digit_count += (size_t)*zeros + 1;
        if (number->digit_count <= INT64_DIGITS) {
            for (int64_t i = 0; i <= *zeros; i++) {
                number->digits *= 10;
            }
            number->digits += (uint64_t)(*scan->at - '0');
        }
        *zeros = 0;
    }
    return scan->at - start;
}

static bool take_exponent(struct scan *scan, struct number *number)
{
    bool negative = take_sign(scan);
    if (!at_digit(scan)) {
        return false;
    }
    int64_t exponent = 0;
    for (; at_digit(scan); scan->at++) {
        if (exponent < EXPONENT_LIMIT) {
            exponent = exponent * 10 + (*scan->at - '0');
        }
    }
    number->exponent += negative ? -exponent : exponent;
    return true;
}

bool number_parse(const char *text, size_t size, struct number *number)
{
    struct scan scan = {text, text + size};
    skip_space(&scan);
    *number = (struct number){.negative = take_sign(&scan)};
    int64_t zeros = 0;
    int64_t whole = take_digits(&scan, number, &zeros);
    bool has_point = take(&scan, '.');
    int64_t fraction = has_point ? take_digits(&scan, number, &zeros) : 0;
    number->exponent = zeros - fraction;
    bool has_exponent = take(&scan, 'e') || take(&scan, 'E');
    if (whole + fraction == 0 || (has_exponent && !take_exponent(&scan, number))) {
        return false;
    }
    if (number->digit_count == 0) {
        number->exponent = 0;
    }
    number->plain = !has_point && !has_exponent;
    skip_space(&scan);
    return scan.at == scan.end;
}

bool number_to_int64(const struct number *number, int64_t *integer)
{
    if (number->exponent < 0 || (int64_t)number->digit_count + number->exponent > INT64_DIGITS) {
        return false;
    }
    uint64_t magnitude = number->digits;
    for (int64_t i = 0; i < number->exponent; i++) {
        magnitude *= 10;
    }
    if (magnitude > (uint64_t)INT64_MAX + number->negative) {
        return false;
    }
    *integer =
        number->negative && magnitude > 0 ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return true;
}

bool number_survives_as(const struct number *number, double real)
{
    if (number->digit_count == 0 || (number->digit_count <= DBL_DIG && isnormal(real))) {
        return true;
    }
    struct real_text text = text_from_real(real);
    struct number shortest;
    return number_parse(text.text, strlen(text.text), &shortest) &&
           shortest.digit_count == number->digit_count && shortest.digits == number->digits &&
           shortest.exponent == number->exponent;
}

#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool text_is_among(const char *text, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(text, texts[i])) {
            return true;
        }
    }
    return false;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_to_int64(const char *text, size_t size, int64_t *number)
{
    bool negative = size > 0 && text[0] == '-';
    size_t at = negative ? 1 : 0;
    if (at == size) {
        return false;
    }
    /* Summed below zero, where there is room for INT64_MIN. */
    int64_t sum = 0;
    for (; at < size; at++) {
        int digit = text[at] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_sub_overflow(sum, digit, &sum)) {
            return false;
        }
    }
    if (!negative && sum == INT64_MIN) {
        return false;
    }
    *number = negative ? sum : -sum;
    return true;
}

/* The length of the well-formed character at `bytes`, or 0. */
static size_t character_size(const unsigned char *bytes, size_t left)
{
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t size = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || size > left) {
        return 0;
    }
    uint32_t point = bytes[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80) {
            return 0;
        }
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point >= lowest[size] && point <= 0x10FFFF && !surrogate ? size : 0;
}

static bool is_ascii_word(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return (word & UINT64_C(0x8080808080808080)) == 0;
}

bool text_is_utf8(const char *text, size_t size)
{
    size_t at = 0;
    while (at < size) {
        size_t step = sizeof(uint64_t);
        if (size - at < step || !is_ascii_word(text + at)) {
            step = character_size((const unsigned char *)text + at, size - at);
        }
        if (step == 0) {
            return false;
        }
        at += step;
    }
    return true;
}

static void add_escape(struct buf *out, unsigned char byte)
{
    if (byte == '\n') {
        buf_add_text(out, "\\n");
    } else if (byte == '\r') {
        buf_add_text(out, "\\r");
    } else if (byte == '\t') {
        buf_add_text(out, "\\t");
    } else {
        buf_add_format(out, "\\x%02x", byte);
    }
}

/* For a well-formed character. */
static bool is_control(const unsigned char *bytes)
{
    return bytes[0] < 0x20 || bytes[0] == 0x7F || (bytes[0] == 0xC2 && bytes[1] < 0xA0);
}

void text_add_printable(struct buf *out, const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    const unsigned char *end = at + strlen(text);
    while (at < end) {
        size_t size = character_size(at, (size_t)(end - at));
        if (size == 0 || is_control(at)) {
            add_escape(out, *at++);
        } else {
            buf_add(out, at, size);
            at += size;
        }
    }
}

static void add_json_escape(struct buf *out, unsigned point)
{
    if (point == '\n' || point == '\t') {
        add_escape(out, (unsigned char)point);
    } else if (point == '"' || point == '\\') {
        buf_add(out, (const char[]){'\\', (char)point}, 2);
    } else {
        buf_add_format(out, "\\u%04x", point);
    }
}

void text_add_json_sized(struct buf *out, const char *text, size_t size)
{
    size_t added = 0;
    buf_add_char(out, '"');
    for (size_t at = 0; at < size;) {
        const unsigned char *bytes = (const unsigned char *)text + at;
        size_t step = character_size(bytes, size - at);
        if (step == 0 || is_control(bytes) || *bytes == '"' || *bytes == '\\') {
            buf_add(out, text + added, at - added);
            add_json_escape(out, step > 0 ? bytes[step - 1] : 0xFFFD);
            step += step == 0;
            added = at + step;
        }
        at += step;
    }
    buf_add(out, text + added, size - added);
    buf_add_char(out, '"');
}

void text_add_json(struct buf *out, const char *text)
{
    text_add_json_sized(out, text, strlen(text));
}

struct real_text text_from_real(double real)
{
    if (isnan(real)) {
        return (struct real_text){"NaN"};
    }
    if (isinf(real)) {
        return real > 0 ? (struct real_text){"Infinity"} : (struct real_text){"-Infinity"};
    }
    /* %g drops trailing zeros, so only a subnormal needs to be tried with fewer than DBL_DIG. */
    struct real_text result = {""};
    for (int digits = isnormal(real) ? DBL_DIG : 1; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(result.text, sizeof result.text, "%.*g", digits, real);
        if (strtod(result.text, NULL) == real) {
            break;
        }
    }
    return result;
}

void text_add_shell_word(struct buf *out, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,:/-";
    if (*text != '\0' && text[strspn(text, plain)] == '\0') {
        buf_add_text(out, text);
        return;
    }
    buf_add_char(out, '\'');
    for (; *text != '\0'; text++) {
        if (*text == '\'') {
            buf_add_text(out, "'\\'");
        }
        buf_add_char(out, *text);
    }
    buf_add_char(out, '\'');
}

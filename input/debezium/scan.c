#include "input/debezium/scan.h"

#include "input/json_read.h"

static const struct slice null_json = SLICE("null");

static void fail(struct scan *scan)
{
    scan->bad = true;
    scan->at = scan->end;
}

/* The next character that is not space; NUL at the end. */
static inline char peek(struct scan *scan)
{
    for (; scan->at < scan->end; scan->at++) {
        char c = *scan->at;
        if (c > ' ' || (c != ' ' && c != '\t' && c != '\r' && c != '\n')) {
            return c;
        }
    }
    return '\0';
}

static inline bool take(struct scan *scan, char c)
{
    bool found = peek(scan) == c;
    scan->at += found;
    return found;
}

struct scan scan_of(struct slice json)
{
    const char *data = json.data ? json.data : "";
    return (struct scan){.at = data, .end = data + json.size};
}

bool scan_enter(struct scan *scan, char bracket)
{
    scan->opened = take(scan, bracket);
    return scan->opened;
}

static inline bool next_member(struct scan *scan, char closing)
{
    bool first = scan->opened;
    scan->opened = false;
    if (take(scan, closing)) {
        return false;
    }
    if (!first && !take(scan, ',')) {
        fail(scan);
    }
    return !scan->bad;
}

/* From just inside a string to just after it. */
static inline void skip_string(struct scan *scan)
{
    for (const char *at = scan->at; at < scan->end; at++) {
        if (*at == '"') {
            scan->at = at + 1;
            return;
        }
        at += *at == '\\' && at + 1 < scan->end;
    }
    fail(scan);
}

bool scan_field(struct scan *scan, struct slice *name)
{
    if (!next_member(scan, '}')) {
        return false;
    }
    if (!take(scan, '"')) {
        fail(scan);
        return false;
    }
    const char *start = scan->at;
    skip_string(scan);
    *name = (struct slice){start, scan->bad ? 0 : (size_t)(scan->at - 1 - start)};
    if (!take(scan, ':')) {
        fail(scan);
    }
    return !scan->bad;
}

bool scan_element(struct scan *scan)
{
    return next_member(scan, ']');
}

static inline void skip_digits(struct scan *scan)
{
    const char *at = scan->at;
    while (at < scan->end && *at >= '0' && *at <= '9') {
        at++;
    }
    bool none = at == scan->at;
    scan->at = at;
    if (none) {
        fail(scan);
    }
}

static inline bool take_either(struct scan *scan, char a, char b)
{
    bool found = scan->at < scan->end && (*scan->at == a || *scan->at == b);
    scan->at += found;
    return found;
}

static void skip_number(struct scan *scan)
{
    take_either(scan, '-', '-');
    skip_digits(scan);
    if (take_either(scan, '.', '.')) {
        skip_digits(scan);
    }
    if (take_either(scan, 'e', 'E')) {
        take_either(scan, '+', '-');
        skip_digits(scan);
    }
}

static inline void skip_word(struct scan *scan, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(scan->end - scan->at) >= size && memcmp(scan->at, word, size) == 0) {
        scan->at += size;
    } else {
        fail(scan);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH. */
static void skip_value(struct scan *scan, int depth)
{
    char first = peek(scan);
    struct slice name;
    if (first == '"') {
        scan->at++;
        skip_string(scan);
    } else if ((first == '{' || first == '[') && depth < JSON_MAX_DEPTH) {
        scan_enter(scan, first);
        while (first == '{' ? scan_field(scan, &name) : scan_element(scan)) {
            skip_value(scan, depth + 1);
        }
    } else if (first == 'n') {
        skip_word(scan, "null");
    } else if (first == 't' || first == 'f') {
        skip_word(scan, first == 't' ? "true" : "false");
    } else {
        skip_number(scan);
    }
}

struct slice scan_value(struct scan *scan)
{
    peek(scan);
    const char *start = scan->at;
    skip_value(scan, 0);
    return scan->bad ? null_json : (struct slice){start, (size_t)(scan->at - start)};
}

bool scan_finish(struct scan *scan)
{
    peek(scan);
    return !scan->bad && scan->at == scan->end;
}

bool json_to_int64(struct slice json, int64_t *integer)
{
    bool negative = json.size > 0 && json.data[0] == '-';
    int64_t below_zero = 0;
    for (size_t i = negative; i < json.size; i++) {
        int digit = json.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(below_zero, 10, &below_zero) ||
            __builtin_sub_overflow(below_zero, digit, &below_zero)) {
            return false;
        }
    }
    if (json.size == (size_t)negative || (!negative && below_zero == INT64_MIN)) {
        return false;
    }
    *integer = negative ? below_zero : -below_zero;
    return true;
}

struct slice json_unquoted(struct slice json)
{
    json.data = json.data ? json.data : "";
    bool quoted = json.size >= 2 && json.data[0] == '"';
    return quoted ? (struct slice){json.data + 1, json.size - 2} : json;
}

struct slice json_field(struct slice json, const char *name)
{
    struct scan scan = scan_of(json);
    if (scan_enter(&scan, '{')) {
        for (struct slice field; scan_field(&scan, &field);) {
            struct slice value = scan_value(&scan);
            if (slice_equals(field, name)) {
                return value;
            }
        }
    }
    return (struct slice){0};
}

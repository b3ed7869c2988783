/* Undoes the escapes of a JSON string. */
#include "input/debezium/scan.h"

#define STEP 512 /* How much text is taken between looks at the room left. */
#define LONGEST_CHARACTER 4

/* The four digits at `at`, or -1. */
static int32_t read_hex(const char *at, const char *end)
{
    int32_t code = end - at >= 4 ? 0 : -1;
    for (int i = 0; i < 4 && code >= 0; i++) {
        int letter = at[i] | 0x20;
        if (at[i] >= '0' && at[i] <= '9') {
            code = code * 16 + (at[i] - '0');
        } else {
            code = letter >= 'a' && letter <= 'f' ? code * 16 + (letter - 'a' + 10) : -1;
        }
    }
    return code;
}

/* The character of the escape after a backslash, or -1. */
static int32_t read_escape(const char **at, const char *end)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    if (*at == end) {
        return -1;
    }
    char letter = *(*at)++;
    if (letter != 'u') {
        const char *found = memchr(letters, letter, sizeof letters - 1);
        return found ? meanings[found - letters] : -1;
    }
    int32_t code = read_hex(*at, end);
    if (code < 0 || (code >= 0xdc00 && code <= 0xdfff)) {
        return -1;
    }
    *at += 4;
    if (code < 0xd800 || code > 0xdbff) {
        return code;
    }
    bool paired = end - *at >= 2 && (*at)[0] == '\\' && (*at)[1] == 'u';
    int32_t low = paired ? read_hex(*at + 2, end) : -1;
    if (low < 0xdc00 || low > 0xdfff) {
        return -1;
    }
    *at += 6;
    return 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
}

static char *write_utf8(char *to, int32_t code)
{
    static const int32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(leads[trailing] | code >> (6 * trailing));
    while (trailing-- > 0) {
        *to++ = (char)(0x80 | ((code >> (6 * trailing)) & 0x3f));
    }
    return to;
}

void scan_string(struct scan *scan, bool inside, struct buf *out)
{
    bool good = inside || scan_enter(scan, '"');
    const char *at = scan->at;
    const char *end = scan->end;
    scan->opened = false;
    while (good && at < end) {
        char *to = buf_reserve(out, STEP + LONGEST_CHARACTER);
        const char *stop = end - at > STEP ? at + STEP : end;
        while (good && at < stop && *at != '"') {
            char c = *at++;
            if (c != '\\') {
                *to++ = c;
            } else if (at < end && *at == '"') {
                *to++ = *at++;
            } else {
                const char *escape = at;
                int32_t code = read_escape(&escape, end);
                at = escape;
                good = code >= 0;
                to = good ? write_utf8(to, code) : to;
            }
        }
        out->size = (size_t)(to - out->data);
        if (good && at < end && *at == '"') {
            scan->at = at + 1;
            return;
        }
    }
    scan->bad = true;
    scan->at = end;
}

#include "base/lsn.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool parse_half(const char *at, const char *end, int64_t *half)
{
    if (at == end || end - at > 8) {
        return false;
    }
    for (*half = 0; at < end; at++) {
        int c = (unsigned char)*at;
        if (!isxdigit(c)) {
            return false;
        }
        *half = *half * 16 + (isdigit(c) ? c - '0' : tolower(c) - 'a' + 10);
    }
    return true;
}

bool lsn_parse(const char *text, size_t size, lsn_t *lsn)
{
    const char *slash = size > 0 ? memchr(text, '/', size) : NULL;
    int64_t value = 0;
    if (slash != NULL) {
        int64_t high = 0;
        if (!parse_half(text, slash, &high) || !parse_half(slash + 1, text + size, &value) ||
            high > INT32_MAX) {
            return false;
        }
        value |= high << 32;
    } else if (!text_to_int64(text, size, &value)) {
        return false;
    }
    if (value < 1) {
        return false;
    }
    *lsn = value;
    return true;
}

#include "input/json/encoding.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

#define ESCAPE_SIZE 6 /* Backslash, u and four digits. */

static const struct signature {
    const char *bytes;
    size_t size;
    const char *name;
    const char *filter;
} signatures[] = {
    {"\xff\xfe\0\0", 4, "UTF-32", "iconv -f UTF-32 -t UTF-8"},
    {"\0\0\xfe\xff", 4, "UTF-32", "iconv -f UTF-32 -t UTF-8"},
    {"\xff\xfe", 2, "UTF-16", "iconv -f UTF-16 -t UTF-8"},
    {"\xfe\xff", 2, "UTF-16", "iconv -f UTF-16 -t UTF-8"},
    {"{\0\"\0", 4, "UTF-16", "iconv -f UTF-16LE -t UTF-8"},
    {"\0{\0\"", 4, "UTF-16", "iconv -f UTF-16BE -t UTF-8"},
    {"\x1f\x8b", 2, "gzip data", "gzip -dc"},
    {"\x28\xb5\x2f\xfd", 4, "zstd data", "zstd -dc"},
};

static bool check_signature(const char *line, size_t size, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const struct signature *signature = &signatures[i];
        if (size >= signature->size && memcmp(line, signature->bytes, signature->size) == 0) {
            error_record(err, ERROR_INPUT, "the input is %s, not UTF-8 text", signature->name);
            return error_hint(err, "pass it through: %s", signature->filter);
        }
    }
    return true;
}

/* `second_digits` tells the high half of a pair from the low. */
static bool is_surrogate(const char *at, const char *end, const char *second_digits)
{
    return end - at >= ESCAPE_SIZE && at[0] == '\\' && at[1] == 'u' &&
           (at[2] == 'd' || at[2] == 'D') && at[3] != '\0' && strchr(second_digits, at[3]);
}

static bool check_escapes(const char *line, size_t size, struct error *err)
{
    const char *end = line + size;
    const char *at = memchr(line, '\\', size);
    while (at && end - at >= ESCAPE_SIZE) {
        bool high = is_surrogate(at, end, "89abAB");
        bool low = is_surrogate(high ? at + ESCAPE_SIZE : at, end, "cdefCDEF");
        if (high != low) {
            error_record(err, ERROR_INPUT, "the escape at byte %td is a lone surrogate",
                         at - line + 1);
            return error_hint(err, "write the whole character, or the value as {\"base64\": ...}");
        }
        at += high ? 2 * ESCAPE_SIZE : 2;
        at = memchr(at, '\\', (size_t)(end - at));
    }
    return true;
}

bool encoding_check(const char *line, size_t size, struct error *err)
{
    bool usual_start = size >= 2 && line[0] == '{' && line[1] != '\0';
    if (!usual_start && !check_signature(line, size, err)) {
        return false;
    }
    if (!text_is_utf8(line, size)) {
        error_record(err, ERROR_INPUT, "the text is not valid UTF-8");
        return error_hint(err, "convert it, for example with: iconv -f WINDOWS-1252 -t UTF-8; "
                               "write binary values as {\"base64\": ...}");
    }
    return check_escapes(line, size, err);
}

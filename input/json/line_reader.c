#include "input/json/line_reader.h"

#include "input/json_read.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct line_reader line_reader_new(line_reader_visit *visit, void *context,
                                   const char *too_long_hint)
{
    return (struct line_reader){visit, context, too_long_hint, .number = 1};
}

void line_reader_free(struct line_reader *lines)
{
    buf_free(&lines->partial);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* Any line may have a byte order mark, as files get concatenated. */
static struct slice trim(const char *data, size_t size)
{
    const char *end = data + size;
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    while ((size_t)(end - data) >= mark_size && memcmp(data, BYTE_ORDER_MARK, mark_size) == 0) {
        data += mark_size;
    }
    while (data < end && is_blank(*data)) {
        data++;
    }
    while (data < end && is_blank(end[-1])) {
        end--;
    }
    return (struct slice){data, (size_t)(end - data)};
}

static bool read_line(const struct line_reader *lines, const char *data, size_t size,
                      struct error *err)
{
    struct slice text = trim(data, size);
    return text.size == 0 || lines->visit(lines->context, text, err);
}

/* Takes a piece of one line, which is copied only if the line comes in several. */
static bool take_piece(struct line_reader *lines, const char *data, size_t size, bool ends_line,
                       struct error *err)
{
    struct buf *partial = &lines->partial;
    if (size > JSON_MAX_LINE_SIZE - partial->size) {
        error_record(err, ERROR_INPUT, "the line is longer than the limit of %zu MiB",
                     JSON_MAX_LINE_SIZE / MEBIBYTE);
        return error_hint(err, "%s", lines->too_long_hint);
    }
    if (ends_line && partial->size == 0) {
        return read_line(lines, data, size, err);
    }
    buf_add(partial, data, size);
    if (!ends_line) {
        return true;
    }
    bool ok = read_line(lines, partial->data, partial->size, err);
    partial->size = 0;
    return ok;
}

bool line_reader_feed(struct line_reader *lines, const void *data, size_t size, struct error *err)
{
    const char *at = data;
    while (size > 0) {
        const char *newline = memchr(at, '\n', size);
        size_t piece_size = newline ? (size_t)(newline - at) : size;
        if (!take_piece(lines, at, piece_size, newline != NULL, err)) {
            return error_wrap(err, "line %zu", lines->number);
        }
        if (!newline) {
            break;
        }
        lines->number++;
        at = newline + 1;
        size -= piece_size + 1;
    }
    return true;
}

/* Cuts input that comes in pieces of any size into lines. */
#ifndef INPUT_JSON_LINE_READER_H
#define INPUT_JSON_LINE_READER_H

#include "base/buf.h"
#include "input/json/tree.h"

/* `line` is not empty, and has no byte order mark or space at either end. */
typedef bool line_reader_visit(void *context, struct slice line, struct error *err);

struct line_reader {
    line_reader_visit *visit;
    void *context;
    const char *too_long_hint;
    struct buf partial; /* The start of a line whose newline has not arrived. */
    size_t number;      /* Of the line being read. */
};

struct line_reader line_reader_new(line_reader_visit *visit, void *context,
                                   const char *too_long_hint);
void line_reader_free(struct line_reader *lines);

/* Visits each line as soon as its newline arrives. Errors gain "line N: ". */
bool line_reader_feed(struct line_reader *lines, const void *data, size_t size, struct error *err);

#endif

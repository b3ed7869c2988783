#include "cli/grid.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/binary.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A longer cell is printed whole, but does not widen its column for every other row. */
enum {
    WIDEST_COLUMN = 120,
    GAP = 2
};

struct layout {
    size_t width;
    bool numeric;
};

/* Replaces `cell` with the value's text, and returns its width in characters. */
static size_t render(struct buf *cell, const struct value *value)
{
    cell->size = 0;
    if (value->kind == VALUE_INT) {
        buf_add_format(cell, "%" PRId64, value->integer);
    } else if (value->kind == VALUE_FLOAT) {
        double size = fabs(value->real);
        buf_add_format(cell, size == 0 || (size >= 1e-3 && size < 1e15) ? "%.3f" : "%.3g",
                       value->real);
    } else if (value->kind == VALUE_TEXT && strlen(value->data) == value->size) {
        text_add_printable(cell, value->data);
    } else if (value->kind == VALUE_TEXT || value->kind == VALUE_BYTES) {
        buf_add_text(cell, "x'");
        binary_add_hex(cell, value->data, value->size);
        buf_add_char(cell, '\'');
    } else {
        buf_add_text(cell, "NULL");
    }
    size_t width = 0;
    for (size_t i = 0; i < cell->size; i++) {
        width += ((unsigned char)cell->data[i] & 0xc0) != 0x80;
    }
    return width;
}

static void measure(struct layout *layout, size_t columns, const struct value *row,
                    struct buf *cell)
{
    for (size_t i = 0; i < columns; i++) {
        size_t width = render(cell, &row[i]);
        width = width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
        layout[i].width = width > layout[i].width ? width : layout[i].width;
        layout[i].numeric |= row[i].kind == VALUE_INT || row[i].kind == VALUE_FLOAT;
    }
}

static void print_row(const struct layout *layout, size_t columns, const struct value *row,
                      struct buf *cell)
{
    int owed = 0;
    for (size_t i = 0; i < columns; i++) {
        size_t width = render(cell, &row[i]);
        int padding = width < layout[i].width ? (int)(layout[i].width - width) : 0;
        printf("%*s%s", layout[i].numeric ? owed + padding : owed, "", buf_text(cell));
        owed = layout[i].numeric ? GAP : GAP + padding;
    }
    putchar('\n');
}

static void print_rule(const struct layout *layout, size_t columns)
{
    for (size_t i = 0; i < columns; i++) {
        printf("%*s", i > 0 ? GAP : 0, "");
        for (size_t j = 0; j < layout[i].width; j++) {
            putchar('-');
        }
    }
    putchar('\n');
}

void grid_print(const struct value *heading, size_t columns, const struct value *cells,
                size_t count)
{
    struct layout *layout = mem_zeroed(columns + 1, sizeof(*layout));
    struct buf cell = {0};
    measure(layout, columns, heading, &cell);
    for (size_t at = 0; at < count; at += columns) {
        measure(layout, columns, &cells[at], &cell);
    }
    print_row(layout, columns, heading, &cell);
    print_rule(layout, columns);
    for (size_t at = 0; at < count && !ferror(stdout); at += columns) {
        print_row(layout, columns, &cells[at], &cell);
    }
    buf_free(&cell);
    free(layout);
}

/* Tables of values on standard output, safe for a terminal. */
#ifndef CLI_GRID_H
#define CLI_GRID_H

#include "message/value.h"

#include <stddef.h>

/* `cells` runs row by row, and `count` is a multiple of `columns`. */
void grid_print(const struct value *heading, size_t columns, const struct value *cells,
                size_t count);

#endif

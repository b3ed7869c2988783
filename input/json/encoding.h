/* The checks on text that yajl leaves out: it accepts overlong UTF-8, and turns half a surrogate
 * pair into another character. */
#ifndef INPUT_JSON_ENCODING_H
#define INPUT_JSON_ENCODING_H

#include "base/error.h"

#include <stddef.h>

/* Refuses a line that is not UTF-8, or whose escapes stand for something that is not. Names the
 * encoding where the first bytes give it away. */
bool encoding_check(const char *line, size_t size, struct error *err);

#endif

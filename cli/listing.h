/* Prints the documents of ops/status/describe.h. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include <jansson.h>
#include <stdbool.h>

/* Prints and frees a document; false if it is NULL. For people, an array is a table with a row for
 * each object, whose `keys` end with NULL and may name settings. An object is a line for each
 * member and setting. */
bool listing_print(json_t *document, const char *const *keys, bool as_json);

#endif

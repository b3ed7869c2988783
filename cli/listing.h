/* Prints the documents of ops/status/describe.h for people. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include <jansson.h>

/* A table with a row for each object. `keys` ends with NULL, and may name settings. */
void listing_print_table(const json_t *objects, const char *const *keys);

/* A line for each member, and for each setting. */
void listing_print_object(json_t *object);

#endif

/* A sink that writes what it is given into frames, reads those back as parcels and as streamed
 * spans, and requires the same transactions from both. */
#ifndef TESTS_FUZZ_ECHO_H
#define TESTS_FUZZ_ECHO_H

#include "message/change.h"

struct echo;

/* The size of the input picks that of the frames, so that spans are cut everywhere. */
struct echo *echo_new(struct table_set *tables, size_t input_size);

struct change_sink echo_sink(struct echo *echo);

/* Drops an open transaction, compares, and frees. */
void echo_finish(struct echo *echo);

#endif

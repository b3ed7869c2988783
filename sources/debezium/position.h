/* A position as the text that capture keeps. docs/internals/formats.md describes it. */
#ifndef SOURCES_DEBEZIUM_POSITION_H
#define SOURCES_DEBEZIUM_POSITION_H

#include "input/debezium_read.h"
#include "sources/debezium/partitions.h"

/* `is_waiting` if the assembler holds part of a transaction. The caller frees the text. */
char *position_write(struct partitions *all, const struct debezium_position *position,
                     bool is_waiting);

/* Adds its partitions to `all`, and fills all of `position` but its LSN from their arena. */
bool position_read(const char *text, struct partitions *all, struct debezium_position *position,
                   struct error *err);

/* The offset in the transaction topic below which every transaction is captured. */
int64_t position_captured_offset(const char *text);

#endif

/* Changes to rows that must wait for a later record, in a temporary file. Start from {0}. */
#ifndef SOURCES_POSTGRES_DDL_SPOOL_H
#define SOURCES_POSTGRES_DDL_SPOOL_H

#include "message/change.h"

#include <stdio.h>

struct change_spool {
    FILE *file;
    size_t count;
};

bool change_spool_add(struct change_spool *spool, const struct change *change, struct error *err);

/* Gives them to the sink in order, and empties the spool. */
bool change_spool_drain(struct change_spool *spool, const struct change_sink *sink,
                        struct error *err);
void change_spool_free(struct change_spool *spool);

#endif

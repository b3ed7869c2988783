/* Stands between the assembler and the queues. A kept position lies at or before what the queues
 * hold, so the transactions up to their LSN come again and are dropped here. Each queue's LSN must
 * be among those that come, or these are not the topics that fed it. */
#ifndef SOURCES_DEBEZIUM_RESUME_H
#define SOURCES_DEBEZIUM_RESUME_H

#include "sources/source.h"

struct resume {
    const struct source_consumer *consumer;
    const char *group;
    lsn_t lsn; /* Of the last transaction that has come; at first, that of the position. */
};

struct change_sink resume_sink(struct resume *resume);

#endif

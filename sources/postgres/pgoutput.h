/* Turns the messages of pgoutput, protocol version 1 with values as text, into changes. No I/O, so
 * they may come from a walsender or from a query. A row allocates nothing, and a message that is
 * cut short or too long gives the sink nothing. */
#ifndef SOURCES_POSTGRES_PGOUTPUT_H
#define SOURCES_POSTGRES_PGOUTPUT_H

#include "message/change.h"

struct pgoutput;

/* How columns' types are spelled. Asked once for each pair of `oid` and `modifier`. */
struct pgoutput_types {
    void *context;
    /* The parser frees *name. NULL means that the type has been dropped since; the name that the
     * stream gave it is then used. */
    bool (*spell)(void *context, uint32_t oid, int32_t modifier, char **name, struct error *err);
};

/* The sink's commit gets each transaction's end LSN, also for one that has no changes. */
struct pgoutput *pgoutput_new(const struct change_sink *sink, struct table_set *tables,
                              const struct pgoutput_types *types);
void pgoutput_free(struct pgoutput *parser);

bool pgoutput_parse(struct pgoutput *parser, const char *message, size_t size, struct error *err);

bool pgoutput_in_transaction(const struct pgoutput *parser);

/* Where the open transaction's commit starts. It lies above a position if this is at or above it.
 */
lsn_t pgoutput_commit_start(const struct pgoutput *parser);

#endif

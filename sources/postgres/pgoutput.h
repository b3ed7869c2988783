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

/* A publication of all tables also has those that are not the application's. */
struct pgoutput_filter {
    void *context;
    const char *truncate_log; /* The one table in schema lockstep that is this group's. */
    /* Whether to leave out a column, or with NULL its whole table. Asked when a table is described.
     */
    bool (*omits)(void *context, uint32_t oid, const char *column, bool *omits, struct error *err);
    /* Takes a row that is inserted into lockstep_source.log. */
    bool (*take_record)(void *context, const struct value *row, size_t count, struct error *err);

    const char *group; /* For hints. */
};

/* The sink's commit gets each transaction's end LSN, also for one that has no changes. */
struct pgoutput *pgoutput_new(const struct change_sink *sink, struct table_set *tables,
                              const struct pgoutput_types *types);
void pgoutput_free(struct pgoutput *parser);

/* Before the first message. */
void pgoutput_set_filter(struct pgoutput *parser, const struct pgoutput_filter *filter);

bool pgoutput_parse(struct pgoutput *parser, const char *message, size_t size, struct error *err);

bool pgoutput_in_transaction(const struct pgoutput *parser);

/* Where the open transaction's commit starts. It lies above a position if this is at or above it.
 */
lsn_t pgoutput_commit_start(const struct pgoutput *parser);

#endif

/* Turns the counts of coins that a source sends into amounts. See message/money.h. */
#ifndef SOURCES_POSTGRES_MONEY_H
#define SOURCES_POSTGRES_MONEY_H

#include "db/sql.h"
#include "message/change.h"
#include "message/rows.h"

/* Start from {0}; free the arena. */
struct money_reader {
    const struct table *plain; /* The last table that was seen to have no money. */
    bool knows_scale;
    int scale;
    struct arena arena;
};

/* The new values last until the next call. The source is asked for its scale once. */
bool money_read_change(struct money_reader *reader, struct sql *source, struct change *change,
                       struct error *err);

/* pg_copy_out, for the columns of `table`. If one is money, the sink must take values. */
bool money_copy_out(struct sql *source, const char *statement, const struct table *table,
                    const struct rows_sink *sink, struct error *err);

#endif

/* Creates what a target lacks of a table that carries its definition: see
 * message/carried_definition.h. It is done as the rows come, in their transaction, so it needs no
 * record of its own. */
#ifndef TARGETS_MISSING_TABLES_H
#define TARGETS_MISSING_TABLES_H

#include "base/buf.h"
#include "db/portable.h"
#include "targets/target.h"

/* One kind of target. Types are PostgreSQL's, and come from the input. */
struct table_maker {
    /* The names of its columns; no rows if there is no such table. */
    struct sql_rows *(*list_columns)(struct target *target, const char *table, struct error *err);
    /* Forgets what it knew of tables, and keeps other makers out until the transaction ends. */
    bool (*prepare)(struct target *target, struct error *err);
    /* The first `schema_size` bytes of the table's name are its schema. */
    bool (*create_table)(struct target *target, const struct portable_table *table,
                         size_t schema_size, struct error *err);
    bool (*add_column)(struct target *target, const char *table, const struct column *column,
                       struct error *err);
};

extern const struct table_maker sqlite_table_maker;
extern const struct table_maker postgres_table_maker;

/* Whether missing_tables_provide has yet to be called for the table. It does no I/O. */
bool missing_tables_is_due(const struct target *target, const struct table *table);

/* Inside a round. A column is added only if the source's older rows must have NULL there; any other
 * is left for its rows to miss. Clears *exists for the truncate of a table that is missing. */
bool missing_tables_provide(struct target *target, const struct table *table, bool *exists,
                            struct error *err);

/* Between rounds: creates the table in a transaction of its own, so that its key can be read and
 * several connections can write to it. Sets *is_truncate if the description is a truncate's. A
 * lasting failure is left for the rows to meet, where it stops the right transaction. */
bool missing_tables_create_ahead(struct target *target, const struct table *table,
                                 bool *is_truncate, struct error *err);

#endif

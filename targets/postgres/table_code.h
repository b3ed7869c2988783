/* Finds the code of lesser roles that reading or writing a table would run.
 *
 * The server runs a table's checks, domains, generated columns, index expressions, defaults, casts
 * and triggers with the rights of whoever writes the row, and evaluates some of them even to plan a
 * read. So a statement about such a table goes through the sandbox, as the table's owner. If that
 * owner has our rights, it runs as the owner of the code.
 *
 * Immutable functions that are built in or written in C cannot do harm, and do not count. */
#ifndef TARGETS_POSTGRES_TABLE_CODE_H
#define TARGETS_POSTGRES_TABLE_CODE_H

#include "base/arena.h"
#include "db/sql.h"

/* All zero for a table with no such code. */
struct pg_table_code {
    const char *role;         /* As whom every statement must run; or NULL. */
    const char *default_role; /* The same, for one that leaves a column to its default. */
    bool in_reads;            /* Planning any query of the table can run it. */
    bool in_partition_key;
};

/* It reads only catalogs. Partitions count with the table that they belong to. */
bool pg_table_code_read(struct sql *db, int64_t table_oid, struct arena *arena,
                        struct pg_table_code *code, struct error *err);

/* The same for refreshing a materialized view, which also runs the code of all that it reads. */
bool pg_table_code_read_view(struct sql *db, int64_t view_oid, struct arena *arena,
                             struct pg_table_code *code, struct error *err);

#endif

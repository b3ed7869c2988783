/* Writes facts to a table with the columns mcgname, kind, parent, name and value, whose key is all
 * but the last. */
#ifndef DB_FACT_TABLE_H
#define DB_FACT_TABLE_H

#include "db/sql.h"
#include "message/facts.h"

struct fact_table {
    struct sql *db;
    const char *name; /* As SQL. */
    const char *group;
};

/* Inside a write. Deletes those of `stored` that `wanted` lacks, and those that it has with a NULL
 * value; and writes the rest of `wanted`, unless they are stored already. Both are sorted. */
bool fact_table_change(const struct fact_table *table, const struct facts *stored,
                       const struct facts *wanted, struct error *err);

#endif

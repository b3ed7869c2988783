/* Writes the statements of mend_schema.h for one table. No I/O. */
#ifndef OPS_VERIFY_MEND_TABLE_H
#define OPS_VERIFY_MEND_TABLE_H

#include "ops/verify/mend_schema.h"

struct mend_table {
    const struct gap_schemas *schemas;
    const char *name;
    const char *owner; /* At the target. */
    struct facts *statements;
};

/* NULL if the table has no part of this kind, or no more. */
const struct fact *mend_table_first_part(const struct facts *facts, const char *kind,
                                         const char *table);
const struct fact *mend_table_next_part(const struct facts *facts, const struct fact *part);

void mend_table_visit(const struct mend_table *table, const struct facts *facts, const char *kind,
                      void (*step)(const struct mend_table *, const struct fact *));

/* Each of these does nothing for an object that is ignored. */

/* "ALTER TABLE table `verb` part `rest`". */
void mend_table_alter(const struct mend_table *table, const struct fact *part, const char *verb,
                      const char *rest);

void mend_table_drop_index(const struct mend_table *table, const struct fact *index);
void mend_table_create_index(const struct mend_table *table, const struct fact *index);

/* It passes over one that is foreign or unlogged. */
void mend_table_create_partition(const struct mend_table *table, const struct fact *partition);

#endif

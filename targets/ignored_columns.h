/* Columns that rows arrive without, because their values stay at the source. */
#ifndef TARGETS_IGNORED_COLUMNS_H
#define TARGETS_IGNORED_COLUMNS_H

#include "message/column_list.h"
#include "targets/target.h"

/* Lets an insert leave these columns out, as far as the target has them. One with no default may
 * then be NULL, and so may one in a unique index, which loses its default. Outside a transaction.
 */
bool target_relax_columns(struct target *target, const struct column_list *columns,
                          struct error *err);

/* The same inside a round, after a schema change, for the columns that it says are ignored. */
bool target_relax_replayed(struct target *target, const struct schema_change *change,
                           struct error *err);

/* Before a table's rows are replaced: ERROR_INPUT if they hold values in this ignored column. */
bool target_check_no_values(struct target *target, const char *table, const char *column,
                            struct error *err);

/* The same before a reverse group's schema change, for each table whose rows it replaces. */
bool target_check_values_kept(struct target *target, const struct schema_change *change,
                              struct error *err);

/* Whether the change says that a column of this name is ignored. */
bool ignored_columns_include(const struct schema_change *change, const char *column);

/* What a back end supplies. A table or a column that it lacks is no error. */
struct ignored_column_ops {
    bool (*relax)(struct target *target, const char *table, const char *column, struct error *err);
    /* Whether any row holds something else than an insert without the column would give it. */
    bool (*has_values)(struct target *target, const char *table, const char *column, bool *has,
                       struct error *err);
};

extern const struct ignored_column_ops postgres_ignored_column_ops;
extern const struct ignored_column_ops sqlite_ignored_column_ops;

#endif

/* How one kind of database is asked for its portable schema. */
#ifndef DB_PORTABLE_DIALECT_H
#define DB_PORTABLE_DIALECT_H

#include "db/portable.h"

struct portable_dialect {
    /* In order, a row for each column, or one for a table that has none: table, its count of
     * columns, name, type, not null, default as SQL, sequence. */
    const char *columns_query;
    /* In order, a row for each part of each index, a table's primary key last: table, index, its
     * count of parts, unique, primary, column, descending, enum portable_equality. */
    const char *indexes_query;
    /* Rows of struct portable_omission. */
    const char *omissions_query;
    /* Sets `default_kind` and `constant`. */
    void (*read_default)(const char *sql, struct arena *arena, struct portable_column *column);
    /* The details that `omissions_query` does not give. */
    bool (*read_details)(struct sql *db, struct portable_schema *schema, struct error *err);
    /* portable_check_values; NULL if every value keeps its meaning. */
    bool (*check_values)(struct sql *source, struct sql *target, const struct definitions *tables,
                         struct error *err);
};

extern const struct portable_dialect portable_sqlite;
extern const struct portable_dialect portable_postgres;

void portable_read_sqlite_default(const char *sql, struct arena *arena,
                                  struct portable_column *column);
void portable_read_postgres_default(const char *sql, struct arena *arena,
                                    struct portable_column *column);

#endif

/* What a dialect supplies to be a `struct sql`. Only the back ends include this. */
#ifndef DB_SQL_BACKEND_H
#define DB_SQL_BACKEND_H

#include "db/sql_batch.h"

struct sql_backend {
    enum sql_dialect dialect;
    void (*close)(struct sql *db);
    bool (*begin)(struct sql *db, enum sql_access access, struct error *err);
    bool (*commit)(struct sql *db, struct error *err);
    /* Harmless outside a transaction. */
    void (*rollback)(struct sql *db);
    bool (*script)(struct sql *db, const char *text, struct error *err);
    /* Runs one statement. Fills `rows`, or if that is NULL and it writes, sets db->changed. */
    bool (*run)(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                struct sql_rows *rows, struct error *err);
    /* NULL if running them one by one is as fast. */
    bool (*run_batch)(struct sql *db, struct sql_request *requests, size_t count,
                      struct error *err);
};

/* The first member of each back end's connection. */
struct sql {
    const struct sql_backend *backend;
    char *name; /* For messages; owned by the back end. */
    int64_t changed;
};

struct sql_rows *sql_rows_new(void);

/* Set the width, then add the cells row by row. A cell that is not NULL has its text in `data`,
 * which is copied, and its value as a number in both `integer` and `real`. */
void sql_rows_set_width(struct sql_rows *rows, size_t width);
void sql_rows_add_cell(struct sql_rows *rows, struct sql_arg cell);

size_t sql_count_args(const struct sql_arg *args);

#endif

/* One connection to a database of any dialect, for the queries that the dialects share.
 * Parameters are written $1, $2. One thread at a time. */
#ifndef DB_SQL_H
#define DB_SQL_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct sql;
struct sql_rows;

enum sql_dialect {
    SQL_SQLITE,
    SQL_POSTGRES,
};

enum sql_access {
    SQL_READ,       /* One consistent view. */
    SQL_WRITE,      /* Durable when sql_commit returns. */
    SQL_WRITE_LAZY, /* A power loss may undo it, whole. */
};

enum sql_type {
    SQL_END, /* Ends a list of arguments. */
    SQL_NULL,
    SQL_INT,
    SQL_REAL,
    SQL_TEXT,
    SQL_BLOB,
    SQL_TIME, /* Only as an argument; read back with sql_rows_time. */
};

struct sql_arg {
    enum sql_type type;
    int64_t integer;
    double real;
    const void *data;
    size_t size;
};

/* The `args` of a statement: SQL_ARGS(sql_text(name), sql_int(lsn)). NULL means none. */
#define SQL_ARGS(...) ((const struct sql_arg[]){__VA_ARGS__, {.type = SQL_END}})

struct sql_arg sql_null(void);
struct sql_arg sql_int(int64_t integer);
struct sql_arg sql_real(double real);
struct sql_arg sql_text(const char *text); /* NULL is SQL's NULL. */
struct sql_arg sql_blob(const void *data, size_t size);
struct sql_arg sql_time(int64_t time_us); /* 0 is SQL's NULL. */

void sql_close(struct sql *db);
enum sql_dialect sql_dialect(const struct sql *db);

/* The path or URL, for messages: it holds no secret. */
const char *sql_name(const struct sql *db);

/* Every write goes between these. A failed commit has rolled back. */
bool sql_begin(struct sql *db, enum sql_access access, struct error *err);
bool sql_commit(struct sql *db, struct error *err);
void sql_rollback(struct sql *db);

/* Commits if `ok`, else rolls back and leaves `err` alone. True if it committed. */
bool sql_finish(struct sql *db, bool ok, struct error *err);

/* Runs one statement, prepared once for each distinct text. */
bool sql_exec(struct sql *db, const char *text, const struct sql_arg *args, struct error *err);

/* How many rows the last sql_exec inserted, updated or deleted. */
int64_t sql_changed(const struct sql *db);

/* Runs several statements that have no parameters. */
bool sql_script(struct sql *db, const char *text, struct error *err);

/* Like sql_exec, returning every row. The rows do not depend on the connection. */
struct sql_rows *sql_query(struct sql *db, const char *text, const struct sql_arg *args,
                           struct error *err);

/* The first column of the first row; 0 if there is none. */
bool sql_query_int(struct sql *db, const char *text, const struct sql_arg *args, int64_t *result,
                   struct error *err);

/* Whether that is other than 0. */
bool sql_query_bool(struct sql *db, const char *text, const struct sql_arg *args, bool *result,
                    struct error *err);

/* A copy of it as text, for the caller to free; NULL if there is none. */
bool sql_query_text(struct sql *db, const char *text, const struct sql_arg *args, char **result,
                    struct error *err);

/* Runs the first column of each row as a script, and frees the rows. NULL is a failed query. */
bool sql_run_rows(struct sql *db, struct sql_rows *rows, struct error *err);

void sql_rows_free(struct sql_rows *rows);

/* Frees the rows, and says whether their query succeeded. Until then, the NULL of one that failed
 * reads as no rows. */
bool sql_rows_end(struct sql_rows *rows);

size_t sql_rows_count(const struct sql_rows *rows);
size_t sql_rows_width(const struct sql_rows *rows);

/* Moves to the next row, the first at the first call. False past the last. */
bool sql_rows_next(struct sql_rows *rows);

/* Columns of the current row. SQL's NULL reads as 0 or NULL; any other value can be read as text,
 * which lives as long as the rows. */
enum sql_type sql_rows_type(const struct sql_rows *rows, size_t column);
int64_t sql_rows_int(const struct sql_rows *rows, size_t column);
double sql_rows_real(const struct sql_rows *rows, size_t column);
int64_t sql_rows_time(const struct sql_rows *rows, size_t column);
const char *sql_rows_text(const struct sql_rows *rows, size_t column);
const void *sql_rows_blob(const struct sql_rows *rows, size_t column, size_t *size);

#endif

#include "db/sql.h"

#include "base/mem.h"
#include "db/sql_backend.h"

#include <string.h>

struct sql_arg sql_null(void)
{
    return (struct sql_arg){.type = SQL_NULL};
}

struct sql_arg sql_int(int64_t integer)
{
    return (struct sql_arg){.type = SQL_INT, .integer = integer};
}

struct sql_arg sql_real(double real)
{
    return (struct sql_arg){.type = SQL_REAL, .real = real};
}

struct sql_arg sql_text(const char *text)
{
    if (text == NULL) {
        return sql_null();
    }
    return (struct sql_arg){.type = SQL_TEXT, .data = text, .size = strlen(text)};
}

struct sql_arg sql_blob(const void *data, size_t size)
{
    /* Drivers read a null pointer as NULL, which an empty value is not. */
    return (struct sql_arg){.type = SQL_BLOB, .data = size > 0 ? data : "", .size = size};
}

struct sql_arg sql_time(int64_t time_us)
{
    return time_us != 0 ? (struct sql_arg){.type = SQL_TIME, .integer = time_us} : sql_null();
}

void sql_close(struct sql *db)
{
    if (db != NULL) {
        db->backend->close(db);
    }
}

enum sql_dialect sql_dialect(const struct sql *db)
{
    return db->backend->dialect;
}

const char *sql_name(const struct sql *db)
{
    return db->name;
}

bool sql_begin(struct sql *db, enum sql_access access, struct error *err)
{
    return db->backend->begin(db, access, err);
}

bool sql_commit(struct sql *db, struct error *err)
{
    if (!db->backend->commit(db, err)) {
        sql_rollback(db);
        return false;
    }
    return true;
}

void sql_rollback(struct sql *db)
{
    db->backend->rollback(db);
}

bool sql_finish(struct sql *db, bool ok, struct error *err)
{
    if (!ok) {
        sql_rollback(db);
        return false;
    }
    return sql_commit(db, err);
}

size_t sql_count_args(const struct sql_arg *args)
{
    size_t count = 0;
    while (args != NULL && args[count].type != SQL_END) {
        count++;
    }
    return count;
}

bool sql_exec(struct sql *db, const char *text, const struct sql_arg *args, struct error *err)
{
    return db->backend->run(db, text, args, sql_count_args(args), NULL, err);
}

int64_t sql_changed(const struct sql *db)
{
    return db->changed;
}

bool sql_script(struct sql *db, const char *text, struct error *err)
{
    return db->backend->script(db, text, err);
}

struct sql_rows *sql_query(struct sql *db, const char *text, const struct sql_arg *args,
                           struct error *err)
{
    struct sql_rows *rows = sql_rows_new();
    if (!db->backend->run(db, text, args, sql_count_args(args), rows, err)) {
        sql_rows_free(rows);
        return NULL;
    }
    return rows;
}

bool sql_query_int(struct sql *db, const char *text, const struct sql_arg *args, int64_t *result,
                   struct error *err)
{
    struct sql_rows *rows = sql_query(db, text, args, err);
    if (rows != NULL) {
        *result = sql_rows_next(rows) ? sql_rows_int(rows, 0) : 0;
    }
    return sql_rows_end(rows);
}

bool sql_query_bool(struct sql *db, const char *text, const struct sql_arg *args, bool *result,
                    struct error *err)
{
    int64_t number = 0;
    bool ok = sql_query_int(db, text, args, &number, err);
    *result = number != 0;
    return ok;
}

bool sql_query_text(struct sql *db, const char *text, const struct sql_arg *args, char **result,
                    struct error *err)
{
    struct sql_rows *rows = sql_query(db, text, args, err);
    *result = sql_rows_next(rows) ? mem_strdup(sql_rows_text(rows, 0)) : NULL;
    return sql_rows_end(rows);
}

bool sql_run_rows(struct sql *db, struct sql_rows *rows, struct error *err)
{
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = sql_script(db, sql_rows_text(rows, 0), err);
    }
    sql_rows_free(rows);
    return ok;
}

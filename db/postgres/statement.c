/* Statements with parameters, prepared once, and their results. */
#include "base/arena.h"
#include "base/buf.h"
#include "base/mem.h"
#include "base/timestamp.h"
#include "db/postgres/connection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The OIDs of built-in types, which never change. */
enum {
    TYPE_INFERRED = 0,
    TYPE_BOOL = 16,
    TYPE_BYTEA = 17,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_TEXT = 25,
    TYPE_OID = 26,
    TYPE_FLOAT4 = 700,
    TYPE_FLOAT8 = 701,
    TYPE_TIMESTAMPTZ = 1184,
    TYPE_NUMERIC = 1700,
};

struct parameters {
    struct arena arena;
    int count;
    Oid *types;
    const char **values;
    int *sizes;
    int *is_binary;
};

static void bind_one(struct parameters *params, size_t i, const struct sql_arg *arg)
{
    char number[32];
    switch (arg->type) {
    case SQL_INT:
        snprintf(number, sizeof number, "%" PRId64, arg->integer);
        params->types[i] = TYPE_INT8;
        params->values[i] = arena_strdup(&params->arena, number);
        break;
    case SQL_REAL:
        snprintf(number, sizeof number, "%.17g", arg->real);
        params->types[i] = TYPE_FLOAT8;
        params->values[i] = arena_strdup(&params->arena, number);
        break;
    case SQL_TIME:
        params->types[i] = TYPE_TIMESTAMPTZ;
        params->values[i] = arena_strdup(&params->arena, timestamp_iso(arg->integer).text);
        break;
    case SQL_TEXT:
    case SQL_BLOB:
        params->types[i] = arg->type == SQL_TEXT ? TYPE_TEXT : TYPE_BYTEA;
        params->values[i] = arg->data;
        params->sizes[i] = (int)arg->size;
        params->is_binary[i] = 1;
        break;
    case SQL_NULL:
    case SQL_END:
        params->types[i] = TYPE_INFERRED;
        break;
    }
}

static void bind_all(struct parameters *params, const struct sql_arg *args, size_t count)
{
    params->count = (int)count;
    params->types = arena_alloc(&params->arena, count, sizeof *params->types);
    params->values = arena_alloc(&params->arena, count, sizeof *params->values);
    params->sizes = arena_alloc(&params->arena, count, sizeof *params->sizes);
    params->is_binary = arena_alloc(&params->arena, count, sizeof *params->is_binary);
    for (size_t i = 0; i < count; i++) {
        bind_one(params, i, &args[i]);
    }
}

/* The types are part of the key, since the server fixes them when it prepares. */
static struct postgres_statement *find_statement(struct postgres_connection *conn, const char *text,
                                                 const struct parameters *params)
{
    struct buf key = {0};
    buf_add(&key, text, strlen(text) + 1);
    buf_add(&key, params->types, (size_t)params->count * sizeof *params->types);
    struct postgres_statement *statement = map_get(&conn->statements, key.data, key.size);
    if (statement == NULL) {
        statement = mem_zeroed(1, sizeof *statement);
        snprintf(statement->name, sizeof statement->name, "lockstep_sql_%zu",
                 conn->statements.count);
        map_put(&conn->statements, key.data, key.size, statement);
    }
    buf_free(&key);
    return statement;
}

bool postgres_send(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                   struct postgres_statement **preparing)
{
    struct postgres_connection *conn = postgres_connection_of(db);
    struct parameters params = {0};
    bind_all(&params, args, arg_count);
    struct postgres_statement *statement = find_statement(conn, text, &params);
    *preparing = statement->is_prepared ? NULL : statement;
    if (!statement->is_prepared) {
        statement->is_prepared =
            PQsendPrepare(conn->handle, statement->name, text, params.count, params.types);
    }
    bool ok = statement->is_prepared &&
              PQsendQueryPrepared(conn->handle, statement->name, params.count, params.values,
                                  params.sizes, params.is_binary, 0);
    arena_free(&params.arena);
    return ok;
}

enum sql_type postgres_type_of(Oid type, const char *text)
{
    switch (type) {
    case TYPE_BOOL:
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
    case TYPE_OID:
        return SQL_INT;
    case TYPE_NUMERIC:
        return text[strspn(text, "-0123456789")] == '\0' ? SQL_INT : SQL_REAL;
    case TYPE_FLOAT4:
    case TYPE_FLOAT8:
        return SQL_REAL;
    default:
        return SQL_TEXT;
    }
}

static void add_cell(struct sql_rows *rows, const PGresult *result, int row, int column)
{
    const char *text = PQgetvalue(result, row, column);
    Oid type = PQftype(result, column);
    if (PQgetisnull(result, row, column)) {
        sql_rows_add_cell(rows, sql_null());
    } else if (type == TYPE_BYTEA) {
        size_t size = 0;
        unsigned char *bytes = PQunescapeBytea((const unsigned char *)text, &size);
        if (bytes == NULL) {
            abort(); /* Out of memory, which ends the process everywhere. */
        }
        sql_rows_add_cell(rows, sql_blob(bytes, size));
        PQfreemem(bytes);
    } else {
        if (type == TYPE_BOOL) {
            text = text[0] == 't' ? "1" : "0";
        }
        struct sql_arg cell = sql_text(text);
        cell.type = postgres_type_of(type, text);
        cell.real = strtod(text, NULL);
        bool fits = cell.type == SQL_REAL && cell.real > -0x1p63 && cell.real < 0x1p63;
        cell.integer =
            fits && strchr(text, 'e') != NULL ? (int64_t)cell.real : strtoll(text, NULL, 10);
        sql_rows_add_cell(rows, cell);
    }
}

void postgres_add_rows(struct sql_rows *rows, const PGresult *result)
{
    sql_rows_set_width(rows, (size_t)PQnfields(result));
    for (int row = 0; row < PQntuples(result); row++) {
        for (int column = 0; column < PQnfields(result); column++) {
            add_cell(rows, result, row, column);
        }
    }
}

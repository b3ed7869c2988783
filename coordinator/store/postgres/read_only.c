/* A read-only transaction alone would still let in SET, COMMIT, DO and COPY. So the statement runs
 * as a cursor, which only a query can be, and which also keeps a huge result out of memory. */
#include "coordinator/store/postgres/read_only.h"

#include "base/mem.h"
#include "base/text.h"
#include "db/postgres.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define READ_ONLY_SQLSTATE "25006"

/* Frees the result. Tells a fault in the statement from one in the store. */
static bool fail(struct sql *db, PGresult *result, struct error *err)
{
    postgres_fail(db, result, err);
    const char *primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (text_equal(postgres_sqlstate(db), READ_ONLY_SQLSTATE)) {
        query_refuse_write(err);
    } else if (err->kind == ERROR_FAILED && primary != NULL) {
        bool several = strstr(primary, "multiple commands") != NULL;
        error_record(err, ERROR_INPUT, "%s", several ? "give one statement at a time" : primary);
        error_record_hint(err, "for the tables and their columns, see: lockstep sql --help");
    }
    PQclear(result);
    return false;
}

/* Parses without running, for an error in the user's own terms. */
static bool check_statement(struct sql *db, const char *text, struct error *err)
{
    if (text[strspn(text, " \t\r\n;")] == '\0') {
        return error_set(err, ERROR_INPUT, "there is no statement");
    }
    PGconn *handle = postgres_handle(db);
    PGresult *result = postgres_answer(db, PQsendPrepare(handle, "", text, 0, NULL));
    if (PQresultStatus(result) == PGRES_COMMAND_OK) {
        PQclear(result);
        result = postgres_answer(db, PQsendDescribePrepared(handle, ""));
    }
    if (PQresultStatus(result) != PGRES_COMMAND_OK) {
        return fail(db, result, err);
    }
    int parameters = PQnparams(result);
    PQclear(result);
    return parameters == 0 ||
           error_set(err, ERROR_INPUT, "parameters cannot be given; write the values in");
}

static bool declare(struct sql *db, const char *text, struct error *err)
{
    char *statement = mem_format("DECLARE lockstep_query NO SCROLL CURSOR FOR %s", text);
    PGresult *result = postgres_answer(
        db, PQsendQueryParams(postgres_handle(db), statement, 0, NULL, NULL, NULL, NULL, 0));
    free(statement);
    if (PQresultStatus(result) == PGRES_COMMAND_OK) {
        PQclear(result);
        return true;
    }
    fail(db, result, err);
    /* It has been parsed once, so a syntax error now means that it is not a query. */
    const char *sqlstate = postgres_sqlstate(db);
    bool is_no_query = text_equal(sqlstate, "42601") || text_equal(sqlstate, "0A000");
    return is_no_query && query_refuse_write(err);
}

static bool add_cell(const PGresult *rows, int row, int column, struct query_result *result,
                     struct error *err)
{
    const char *text = PQgetvalue(rows, row, column);
    size_t size = (size_t)PQgetlength(rows, row, column);
    enum sql_type type = postgres_type_of(PQftype(rows, column), text);
    struct value value = {.kind = VALUE_TEXT, .data = text, .size = (uint32_t)size};
    int64_t integer = text_equal(text, "t");
    if (PQgetisnull(rows, row, column)) {
        value = (struct value){.kind = VALUE_NULL};
    } else if (type == SQL_INT &&
               (strchr("tf", text[0]) != NULL || text_to_int64(text, size, &integer))) {
        value = (struct value){.kind = VALUE_INT, .integer = integer};
    } else if (type == SQL_REAL && isfinite(strtod(text, NULL))) {
        value = (struct value){.kind = VALUE_FLOAT, .real = strtod(text, NULL)};
    }
    return query_add_value(result, value, err);
}

static void set_columns(const PGresult *rows, struct query_result *result)
{
    int width = PQnfields(rows);
    const char **names = (const char **)mem_zeroed((size_t)width + 1, sizeof *names);
    for (int i = 0; i < width; i++) {
        names[i] = PQfname(rows, i);
    }
    query_set_columns(result, names, (size_t)width);
    free((void *)names);
}

static bool collect(struct sql *db, struct query_result *result, struct error *err)
{
    bool ok = true;
    for (bool first = true, more = true; ok && more; first = false) {
        PGresult *rows = postgres_exec(db, "FETCH 200 FROM lockstep_query");
        if (PQresultStatus(rows) != PGRES_TUPLES_OK) {
            return fail(db, rows, err);
        }
        if (first) {
            set_columns(rows, result);
        }
        more = PQntuples(rows) > 0;
        ok = PQnfields(rows) > 0 || error_set(err, ERROR_INPUT, "the query has no columns");
        for (int row = 0; ok && row < PQntuples(rows); row++) {
            for (int column = 0; ok && column < PQnfields(rows); column++) {
                ok = add_cell(rows, row, column, result, err);
            }
        }
        PQclear(rows);
    }
    return ok;
}

/* Whatever reads a table, through however many views and functions, keeps a lock on it. */
static bool check_reads_no_secret(struct sql *db, struct error *err)
{
    int64_t locks = 0;
    if (!sql_query_int(db,
                       "SELECT count(*) FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid()"
                       " AND relation = 'lockstep.secrets'::regclass",
                       NULL, &locks, err)) {
        return false;
    }
    if (locks == 0) {
        return true;
    }
    error_record(err, ERROR_INPUT, "the table secrets cannot be read here");
    return error_hint(err, "mcgparms, recvqueues and settings have the same URLs, masked");
}

/* Checked before the query runs, whose errors could quote a value, and after it, since a function
 * can run a query of its own. */
bool pg_read_only_query(struct sql *db, const char *text, struct query_result *result,
                        struct error *err)
{
    return check_statement(db, text, err) && declare(db, text, err) &&
           check_reads_no_secret(db, err) && collect(db, result, err) &&
           check_reads_no_secret(db, err);
}

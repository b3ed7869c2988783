#include "base/text.h"
#include "db/postgres/connection.h"

bool postgres_script(struct sql *db, const char *text, struct error *err)
{
    PGresult *result = postgres_exec(db, text);
    ExecStatusType status = PQresultStatus(result);
    bool ok = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ||
              status == PGRES_EMPTY_QUERY || postgres_fail(db, result, err);
    PQclear(result);
    return ok;
}

/* The server would only warn, and the two would end as one. */
bool postgres_may_begin(struct sql *db, struct error *err)
{
    return PQtransactionStatus(postgres_handle(db)) != PQTRANS_INTRANS ||
           error_set(err, ERROR_FAILED, "%s: a transaction is already open", db->name);
}

bool postgres_begin(struct sql *db, enum sql_access access, struct error *err)
{
    /* The session's own synchronous_commit is never off. */
    static const char *const statements[] = {
        [SQL_READ] = POSTGRES_BEGIN_READ,
        [SQL_WRITE] = "BEGIN",
        [SQL_WRITE_LAZY] = "BEGIN; SET LOCAL synchronous_commit = off",
    };
    return postgres_may_begin(db, err) && postgres_script(db, statements[access], err);
}

bool postgres_commit(struct sql *db, struct error *err)
{
    if (PQtransactionStatus(postgres_handle(db)) == PQTRANS_IDLE) {
        return error_set(err, ERROR_FAILED, "%s: no transaction is open", db->name);
    }
    PGresult *result = postgres_exec(db, "COMMIT");
    bool ok = PQresultStatus(result) == PGRES_COMMAND_OK || postgres_fail(db, result, err);
    /* After a failed statement the server answers COMMIT with ROLLBACK, and calls that success. */
    if (ok && !text_equal(PQcmdStatus(result), "COMMIT")) {
        ok = error_set(err, ERROR_FAILED, "%s: the transaction had failed, and was rolled back",
                       db->name);
    }
    PQclear(result);
    return ok;
}

void postgres_rollback(struct sql *db)
{
    PGTransactionStatusType status = PQtransactionStatus(postgres_handle(db));
    if (status != PQTRANS_IDLE && status != PQTRANS_UNKNOWN) {
        PQclear(postgres_exec(db, "ROLLBACK"));
    }
}

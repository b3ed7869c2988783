#include "db/postgres/read_each.h"

#include "db/postgres/connection.h"

bool postgres_read_each(struct sql *db, const struct postgres_reads *reads, struct error *err)
{
    if (!postgres_may_begin(db, err)) {
        return false;
    }
    struct sql_batch batch = {0};
    for (const char *const *query = reads->queries; *query != NULL; query++) {
        sql_batch_add(&batch, POSTGRES_BEGIN_READ, NULL);
        for (const char *const *text = reads->setup; *text != NULL; text++) {
            sql_batch_add(&batch, *text, NULL);
        }
        sql_batch_add(&batch, *query, reads->args);
        sql_batch_add(&batch, "COMMIT", NULL);
    }
    bool ok = sql_batch_run(db, &batch, err);
    const char *const *query = reads->queries;
    for (size_t i = 0; i < batch.count && batch.requests[i].rows != NULL; i++) {
        if (batch.requests[i].text == *query) {
            reads->take(reads->context, batch.requests[i].rows);
            query++;
        }
    }
    sql_batch_free(&batch);
    postgres_rollback(db);
    return ok;
}

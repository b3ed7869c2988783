#include "db/postgres/read_each.h"

#include "base/mem.h"
#include "db/postgres/connection.h"

#include <stdlib.h>

/* A statement that has been sent. */
struct step {
    struct postgres_statement *preparing; /* If the answer to that comes first. */
    bool is_query;
};

struct exchange {
    struct sql *db;
    const struct postgres_reads *reads;
    struct step *steps;
    size_t count;
    bool has_failed;
    PGresult *failure; /* The first, unless libpq gave no result for it. */
};

static size_t count_texts(const char *const *texts)
{
    size_t count = 0;
    while (texts[count] != NULL) {
        count++;
    }
    return count;
}

static bool send_step(struct exchange *exchange, const char *text, bool is_query)
{
    const struct sql_arg *args = is_query ? exchange->reads->args : NULL;
    struct step *step = &exchange->steps[exchange->count++];
    step->is_query = is_query;
    return postgres_send(exchange->db, text, args, sql_count_args(args), &step->preparing);
}

/* The flush has each answer sent when it is ready, so that a time limit is one query's. */
static bool send_transaction(struct exchange *exchange, const char *query)
{
    bool ok = send_step(exchange, POSTGRES_BEGIN_READ, false);
    for (const char *const *text = exchange->reads->setup; ok && *text != NULL; text++) {
        ok = send_step(exchange, *text, false);
    }
    return ok && send_step(exchange, query, true) && send_step(exchange, "COMMIT", false) &&
           PQsendFlushRequest(postgres_handle(exchange->db));
}

/* Takes the result. */
static void note_failure(struct exchange *exchange, PGresult *result)
{
    if (exchange->has_failed) {
        PQclear(result);
    } else {
        exchange->has_failed = true;
        exchange->failure = result;
    }
}

static bool receive(struct exchange *exchange, bool is_query)
{
    PGresult *result = postgres_answer(exchange->db, true);
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        note_failure(exchange, result);
        return false;
    }
    if (is_query) {
        struct sql_rows *rows = sql_rows_new();
        postgres_add_rows(rows, result);
        exchange->reads->take(exchange->reads->context, rows);
        sql_rows_free(rows);
    }
    PQclear(result);
    return true;
}

/* The server also answers for each statement that it passes over after a failure. */
static void receive_all(struct exchange *exchange)
{
    PGconn *handle = postgres_handle(exchange->db);
    for (size_t i = 0; i < exchange->count && PQstatus(handle) == CONNECTION_OK; i++) {
        const struct step *step = &exchange->steps[i];
        if (step->preparing != NULL) {
            step->preparing->is_prepared = receive(exchange, false);
        }
        receive(exchange, step->is_query);
    }
    PGresult *end = postgres_next_result(exchange->db);
    if (PQresultStatus(end) == PGRES_PIPELINE_SYNC && PQexitPipelineMode(handle)) {
        PQclear(end);
    } else {
        note_failure(exchange, end);
    }
}

bool postgres_read_each(struct sql *db, const struct postgres_reads *reads, struct error *err)
{
    if (!postgres_may_begin(db, err)) {
        return false;
    }
    postgres_abandon_copy(db);
    size_t most = count_texts(reads->queries) * (count_texts(reads->setup) + 3);
    struct exchange exchange = {db, reads, .steps = mem_zeroed(most, sizeof(struct step))};
    bool ok = PQenterPipelineMode(postgres_handle(db));
    for (const char *const *query = reads->queries; ok && *query != NULL; query++) {
        ok = send_transaction(&exchange, *query);
    }
    ok = ok && PQpipelineSync(postgres_handle(db));
    if (ok) {
        receive_all(&exchange);
    }
    ok = (ok && !exchange.has_failed) || postgres_fail(db, exchange.failure, err);
    PQclear(exchange.failure);
    free(exchange.steps);
    postgres_rollback(db);
    return ok;
}

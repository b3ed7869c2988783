/* Runs statements in one round trip, which also prepares those that are new. */
#include "base/clock.h"
#include "base/mem.h"
#include "db/postgres/connection.h"

#include <stdlib.h>

struct step {
    const char *text;
    const struct sql_arg *args;
    size_t arg_count;
    struct postgres_statement *preparing; /* If the answer to that comes first. */
    PGresult *result;                     /* NULL unless it has succeeded. */
};

struct exchange {
    struct sql *db;
    struct step *steps;
    size_t count;
    bool has_failed;
    PGresult *failure; /* The first, unless libpq gave no result for it. */
};

/* The flush has each answer sent when it is ready, so that a time limit is one statement's. */
static bool send_all(struct exchange *exchange)
{
    PGconn *handle = postgres_handle(exchange->db);
    bool ok = PQenterPipelineMode(handle);
    for (size_t i = 0; ok && i < exchange->count; i++) {
        struct step *step = &exchange->steps[i];
        ok = (i == 0 || PQsendFlushRequest(handle)) &&
             postgres_send(exchange->db, step->text, step->args, step->arg_count, &step->preparing);
    }
    return ok && PQpipelineSync(handle);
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

static PGresult *receive(struct exchange *exchange)
{
    PGresult *result = postgres_answer(exchange->db, true);
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
        return result;
    }
    note_failure(exchange, result);
    return NULL;
}

/* Outside a transaction the end commits, which can fail too. */
static void receive_end(struct exchange *exchange)
{
    PGconn *handle = postgres_handle(exchange->db);
    PGresult *end = postgres_next_result(exchange->db);
    if (PQresultStatus(end) != PGRES_PIPELINE_SYNC) {
        note_failure(exchange, end);
        end = postgres_next_result(exchange->db);
        end = end != NULL ? end : postgres_next_result(exchange->db);
    }
    PQclear(end);
    if (!PQexitPipelineMode(handle)) {
        note_failure(exchange, NULL);
    }
}

/* The server also answers for each statement that it passes over after a failure. */
static void receive_all(struct exchange *exchange)
{
    PGconn *handle = postgres_handle(exchange->db);
    for (size_t i = 0; i < exchange->count && PQstatus(handle) == CONNECTION_OK; i++) {
        struct step *step = &exchange->steps[i];
        if (step->preparing != NULL) {
            PGresult *prepared = receive(exchange);
            step->preparing->is_prepared = prepared != NULL;
            PQclear(prepared);
        }
        step->result = receive(exchange);
    }
    receive_end(exchange);
}

static void note_duration(struct postgres_connection *conn, int64_t took_us)
{
    if (conn->round_trip_us == 0 || took_us < conn->round_trip_us) {
        conn->round_trip_us = took_us;
    }
}

int64_t postgres_round_trip_us(struct sql *db)
{
    return postgres_connection_of(db)->round_trip_us;
}

static bool run_steps(struct sql *db, struct step *steps, size_t count, struct error *err)
{
    postgres_abandon_copy(db);
    struct exchange exchange = {db, steps, .count = count};
    int64_t start_us = clock_monotonic_us();
    bool ok = send_all(&exchange);
    if (ok) {
        receive_all(&exchange);
        note_duration(postgres_connection_of(db), clock_monotonic_us() - start_us);
    }
    ok = (ok && !exchange.has_failed) || postgres_fail(db, exchange.failure, err);
    PQclear(exchange.failure);
    return ok;
}

static bool run_simply(struct sql *db, struct step *step, struct error *err)
{
    step->result = postgres_exec(db, step->text);
    ExecStatusType status = PQresultStatus(step->result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ||
           postgres_fail(db, step->result, err);
}

bool postgres_run(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                  struct sql_rows *rows, struct error *err)
{
    struct step step = {text, args, .arg_count = arg_count};
    bool ok = postgres_connection_of(db)->replication ? run_simply(db, &step, err)
                                                      : run_steps(db, &step, 1, err);
    if (ok && rows == NULL) {
        db->changed = strtoll(PQcmdTuples(step.result), NULL, 10);
    } else if (ok) {
        postgres_add_rows(rows, step.result);
    }
    PQclear(step.result);
    return ok;
}

bool postgres_run_batch(struct sql *db, struct sql_request *requests, size_t count,
                        struct error *err)
{
    struct step *steps = mem_zeroed(count, sizeof *steps);
    for (size_t i = 0; i < count; i++) {
        steps[i] = (struct step){requests[i].text, requests[i].args,
                                 .arg_count = sql_count_args(requests[i].args)};
    }
    bool ok = run_steps(db, steps, count, err);
    for (size_t i = 0; i < count; i++) {
        if (steps[i].result != NULL) {
            requests[i].rows = sql_rows_new();
            postgres_add_rows(requests[i].rows, steps[i].result);
            PQclear(steps[i].result);
        }
    }
    free(steps);
    return ok;
}

#include "targets/postgres/pipeline.h"

#include "base/mem.h"

#include <stdlib.h>

/* libpq moves what is left in a buffer to its front, so large ones cost quadratic time. */
#define MAX_UNSENT_BYTES ((size_t)128 * 1024)
#define MAX_UNANSWERED ((size_t)8192)
#define BYTES_PER_STATEMENT 64

struct pg_pipeline {
    struct sql *db;
    PGconn *handle;
    bool open;
    bool synced; /* The end has been sent, and its answer has not come. */
    size_t unsent_bytes;
    size_t judging; /* How many of the unanswered have a judge for their result. */
    size_t first;   /* The unanswered, in a ring. */
    size_t count;
    struct pg_judge judges[MAX_UNANSWERED];
};

struct pg_pipeline *pg_pipeline_new(struct sql *db)
{
    struct pg_pipeline *pipeline = mem_zeroed(1, sizeof *pipeline);
    pipeline->db = db;
    pipeline->handle = postgres_handle(db);
    return pipeline;
}

void pg_pipeline_free(struct pg_pipeline *pipeline)
{
    free(pipeline);
}

static bool fail_connection(const struct pg_pipeline *pipeline, struct error *err)
{
    return postgres_fail(pipeline->db, NULL, err);
}

static bool judge_result(struct pg_pipeline *pipeline, PGresult *result, struct error *err)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_PIPELINE_SYNC) {
        pipeline->synced = false;
        return true;
    }
    /* A server that shuts down says so unasked. */
    struct pg_judge judge = {0};
    if (pipeline->count > 0) {
        judge = pipeline->judges[pipeline->first];
        pipeline->first = (pipeline->first + 1) % MAX_UNANSWERED;
        pipeline->count--;
        pipeline->judging -= judge.result != NULL;
    }
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
        return judge.result == NULL || judge.result(judge.context, result, err);
    }
    postgres_fail(pipeline->db, result, err);
    if (judge.failure != NULL) {
        judge.failure(judge.context, result, err);
    }
    return false;
}

/* Judges the results that have arrived, up to the first bad one. */
static bool take_results(struct pg_pipeline *pipeline, struct error *err)
{
    bool ok = true;
    /* One NULL ends each statement's results; two say that libpq has no more to give. */
    int nulls = 0;
    while (ok && (pipeline->count > 0 || pipeline->synced) && !PQisBusy(pipeline->handle)) {
        PGresult *result = PQgetResult(pipeline->handle);
        nulls = result == NULL ? nulls + 1 : 0;
        ok = result != NULL ? judge_result(pipeline, result, err)
                            : nulls < 2 || fail_connection(pipeline, err);
        PQclear(result);
    }
    return ok;
}

/* Sends all that is buffered, and reads until at most `unanswered` statements are. */
static bool pump(struct pg_pipeline *pipeline, size_t unanswered, struct error *err)
{
    for (;;) {
        int unsent = PQflush(pipeline->handle);
        if (unsent < 0) {
            return fail_connection(pipeline, err);
        }
        if (!take_results(pipeline, err)) {
            return false;
        }
        if (unsent == 0 && pipeline->count <= unanswered && !pipeline->synced) {
            pipeline->unsent_bytes = 0;
            return true;
        }
        if (!postgres_await(pipeline->db, unsent > 0)) {
            return fail_connection(pipeline, err);
        }
    }
}

static bool make_room(struct pg_pipeline *pipeline, struct error *err)
{
    if (!pipeline->open) {
        if (!PQenterPipelineMode(pipeline->handle)) {
            return fail_connection(pipeline, err);
        }
        pipeline->open = true;
    }
    if (pipeline->count == MAX_UNANSWERED) {
        /* The server keeps its answers until it is asked or its buffer is full. */
        return (PQsendFlushRequest(pipeline->handle) || fail_connection(pipeline, err)) &&
               pump(pipeline, MAX_UNANSWERED / 2, err);
    }
    return pipeline->unsent_bytes < MAX_UNSENT_BYTES || pump(pipeline, MAX_UNANSWERED, err);
}

static bool expect(struct pg_pipeline *pipeline, int sent, size_t bytes, struct pg_judge judge,
                   struct error *err)
{
    if (!sent) {
        return fail_connection(pipeline, err);
    }
    pipeline->judges[(pipeline->first + pipeline->count++) % MAX_UNANSWERED] = judge;
    pipeline->judging += judge.result != NULL;
    pipeline->unsent_bytes += bytes + BYTES_PER_STATEMENT;
    return true;
}

bool pg_pipeline_prepare(struct pg_pipeline *pipeline, const char *name, const char *text,
                         int count, const Oid *types, struct pg_judge judge, struct error *err)
{
    return make_room(pipeline, err) &&
           expect(pipeline, PQsendPrepare(pipeline->handle, name, text, count, types), 0, judge,
                  err);
}

bool pg_pipeline_execute(struct pg_pipeline *pipeline, const char *name, struct pg_params params,
                         struct pg_judge judge, struct error *err)
{
    return make_room(pipeline, err) &&
           expect(pipeline,
                  PQsendQueryPrepared(pipeline->handle, name, params.count, params.values,
                                      params.sizes, params.formats, 0),
                  params.bytes, judge, err);
}

bool pg_pipeline_query(struct pg_pipeline *pipeline, const char *text, struct pg_params params,
                       struct pg_judge judge, struct error *err)
{
    return make_room(pipeline, err) &&
           expect(pipeline,
                  PQsendQueryParams(pipeline->handle, text, params.count, NULL, params.values,
                                    params.sizes, params.formats, 0),
                  params.bytes, judge, err);
}

bool pg_pipeline_is_judging(const struct pg_pipeline *pipeline)
{
    return pipeline->judging > 0;
}

bool pg_pipeline_finish(struct pg_pipeline *pipeline, struct error *err)
{
    if (!pipeline->open) {
        return true;
    }
    if (!pipeline->synced && !PQpipelineSync(pipeline->handle)) {
        return fail_connection(pipeline, err);
    }
    pipeline->synced = true;
    if (!pump(pipeline, 0, err)) {
        return false;
    }
    pipeline->open = false;
    return PQexitPipelineMode(pipeline->handle) || fail_connection(pipeline, err);
}

void pg_pipeline_abandon(struct pg_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->count; i++) {
        pipeline->judges[(pipeline->first + i) % MAX_UNANSWERED] = (struct pg_judge){0};
    }
    pipeline->judging = 0;
    /* Each statement that failed or was passed over ends a try. One that answers none is final. */
    struct error ignored;
    size_t before = pipeline->count + 1;
    while (pipeline->count < before && PQstatus(pipeline->handle) == CONNECTION_OK) {
        before = pipeline->count;
        if (pg_pipeline_finish(pipeline, &ignored)) {
            return;
        }
    }
    /* The connection is lost. Whatever is tried on it next fails, and says so. */
    pipeline->open = pipeline->synced = false;
    pipeline->count = 0;
}

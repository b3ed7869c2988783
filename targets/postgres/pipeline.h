/* Statements sent without waiting for their results, which are judged in order as they arrive.
 *
 * It never blocks in a write, where the server could be blocked in one too, and it bounds both the
 * unsent bytes and the unanswered statements. While it is open the connection serves nothing else.
 */
#ifndef TARGETS_POSTGRES_PIPELINE_H
#define TARGETS_POSTGRES_PIPELINE_H

#include "db/postgres.h"

/* What to make of one statement's result. With {0}, only a failure matters. */
struct pg_judge {
    /* Sees a result that succeeded. The server does not know of its verdict, so a COMMIT must not
     * be sent until it is in: see pg_pipeline_is_judging. */
    bool (*result)(void *context, PGresult *result, struct error *err);
    /* Adds to the error of one that failed. */
    void (*failure)(void *context, const PGresult *result, struct error *err);
    void *context;
};

/* Parameters, as text unless `formats` says otherwise; a NULL is SQL's. */
struct pg_params {
    int count;
    const char *const *values;
    size_t bytes;     /* Roughly, for the bound. */
    const int *sizes; /* As libpq takes them; or both NULL. */
    const int *formats;
};

struct pg_pipeline;

struct pg_pipeline *pg_pipeline_new(struct sql *db);
void pg_pipeline_free(struct pg_pipeline *pipeline);

/* Each opens the pipeline if need be, and may fail for an earlier statement. After a failure, call
 * pg_pipeline_abandon. */
bool pg_pipeline_prepare(struct pg_pipeline *pipeline, const char *name, const char *text,
                         int count, const Oid *types, struct pg_judge judge, struct error *err);
bool pg_pipeline_execute(struct pg_pipeline *pipeline, const char *name, struct pg_params params,
                         struct pg_judge judge, struct error *err);
bool pg_pipeline_query(struct pg_pipeline *pipeline, const char *text, struct pg_params params,
                       struct pg_judge judge, struct error *err);

/* Whether a statement is unanswered whose result we may yet refuse. */
bool pg_pipeline_is_judging(const struct pg_pipeline *pipeline);

/* Waits for every result, and closes the pipeline. One round trip, or none if it is not open. */
bool pg_pipeline_finish(struct pg_pipeline *pipeline, struct error *err);

/* The same, calling no judge. */
void pg_pipeline_abandon(struct pg_pipeline *pipeline);

#endif

#include "db/sql_batch.h"

#include "base/mem.h"
#include "db/sql_backend.h"

#include <stdlib.h>

void sql_batch_add(struct sql_batch *batch, const char *text, const struct sql_arg *args)
{
    size_t count = sql_count_args(args);
    struct sql_arg *copy = arena_alloc(&batch->arena, count + 1, sizeof *copy);
    for (size_t i = 0; i < count; i++) {
        copy[i] = args[i];
    }
    batch->requests =
        mem_grow(batch->requests, &batch->capacity, batch->count + 1, sizeof *batch->requests);
    batch->requests[batch->count++] = (struct sql_request){text, .args = copy};
}

bool sql_batch_run(struct sql *db, struct sql_batch *batch, struct error *err)
{
    if (db->backend->run_batch != NULL) {
        return db->backend->run_batch(db, batch->requests, batch->count, err);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < batch->count; i++) {
        struct sql_request *request = &batch->requests[i];
        request->rows = sql_query(db, request->text, request->args, err);
        ok = request->rows != NULL;
    }
    return ok;
}

void sql_batch_free(struct sql_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        sql_rows_free(batch->requests[i].rows);
    }
    free(batch->requests);
    arena_free(&batch->arena);
}

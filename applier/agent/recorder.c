#include "applier/agent/recorder.h"

#include "base/mem.h"
#include "message/json_write.h"

#include <stdlib.h>

#define PENDING_MAX 1024
#define PENDING_MAX_BYTES MEBIBYTE

struct recorder {
    const struct agent_context *context;
    struct control *control; /* Opened at the first exception; most agents never see one. */
    struct arena arena;
    struct exception pending[PENDING_MAX];
    size_t count;
    size_t bytes;
};

struct recorder *recorder_new(const struct agent_context *context)
{
    struct recorder *recorder = mem_zeroed(1, sizeof *recorder);
    recorder->context = context;
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (recorder != NULL) {
        control_free(recorder->control);
        arena_free(&recorder->arena);
        free(recorder);
    }
}

bool recorder_add(struct recorder *recorder, struct exception exception,
                  const struct change *change, struct error *err)
{
    exception.detail = arena_strdup(&recorder->arena, exception.detail);
    if (change != NULL) {
        struct buf json = {0};
        json_write_change(&json, change);
        exception.table = change->table->name;
        exception.change = arena_copy(&recorder->arena, json.data, json.size);
        recorder->bytes += json.size;
        buf_free(&json);
    }
    recorder->pending[recorder->count++] = exception;
    return (recorder->count < PENDING_MAX && recorder->bytes < PENDING_MAX_BYTES) ||
           recorder_flush(recorder, err);
}

bool recorder_flush(struct recorder *recorder, struct error *err)
{
    if (recorder->count == 0) {
        return true;
    }
    if (recorder->control == NULL) {
        recorder->control = control_open_again(recorder->context->control, err);
    }
    bool ok = recorder->control != NULL &&
              exceptions_write(recorder->control, &recorder->context->publisher, recorder->pending,
                               recorder->count, err);
    recorder_discard(recorder);
    if (ok) {
        return true;
    }
    control_free(recorder->control);
    recorder->control = NULL;
    if (err->kind != ERROR_FENCED && !error_is_transient(err)) {
        err->kind = ERROR_UNAVAILABLE;
    }
    return error_wrap(err, "cannot record an exception");
}

void recorder_discard(struct recorder *recorder)
{
    arena_reset(&recorder->arena);
    recorder->count = 0;
    recorder->bytes = 0;
}

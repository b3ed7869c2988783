#include "applier/agent/exception_buffer.h"

#include "base/mem.h"
#include "message/json_write.h"

#include <stdlib.h>

#define PENDING_MAX 1024
#define PENDING_MAX_BYTES MEBIBYTE

struct exception_buffer {
    const struct agent_context *context;
    struct control *control; /* Opened at the first exception; most agents never see one. */
    struct arena arena;
    struct exception pending[PENDING_MAX];
    size_t count;
    size_t bytes;
};

struct exception_buffer *exception_buffer_new(const struct agent_context *context)
{
    struct exception_buffer *exceptions = mem_zeroed(1, sizeof *exceptions);
    exceptions->context = context;
    return exceptions;
}

void exception_buffer_free(struct exception_buffer *exceptions)
{
    if (exceptions != NULL) {
        control_free(exceptions->control);
        arena_free(&exceptions->arena);
        free(exceptions);
    }
}

bool exception_buffer_add(struct exception_buffer *exceptions, struct exception exception,
                          const struct change *change, struct error *err)
{
    exception.detail = arena_strdup(&exceptions->arena, exception.detail);
    if (change != NULL) {
        struct buf json = {0};
        json_write_change(&json, change);
        exception.table = change->table->name;
        exception.change = arena_copy(&exceptions->arena, json.data, json.size);
        exceptions->bytes += json.size;
        buf_free(&json);
    }
    exceptions->pending[exceptions->count++] = exception;
    return (exceptions->count < PENDING_MAX && exceptions->bytes < PENDING_MAX_BYTES) ||
           exception_buffer_flush(exceptions, err);
}

bool exception_buffer_flush(struct exception_buffer *exceptions, struct error *err)
{
    if (exceptions->count == 0) {
        return true;
    }
    if (exceptions->control == NULL) {
        exceptions->control = control_open_again(exceptions->context->control, err);
    }
    bool ok = exceptions->control != NULL &&
              exceptions_write(exceptions->control, &exceptions->context->publisher,
                               exceptions->pending, exceptions->count, err);
    exception_buffer_discard(exceptions);
    if (ok) {
        return true;
    }
    control_free(exceptions->control);
    exceptions->control = NULL;
    if (err->kind != ERROR_FENCED && !error_is_transient(err)) {
        err->kind = ERROR_UNAVAILABLE;
    }
    return error_wrap(err, "cannot record an exception");
}

void exception_buffer_discard(struct exception_buffer *exceptions)
{
    arena_reset(&exceptions->arena);
    exceptions->count = 0;
    exceptions->bytes = 0;
}

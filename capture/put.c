#include "capture/put.h"

#include "base/log.h"
#include "capture/put_input.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CHUNK_SIZE ((size_t)256 * 1024)

static bool read_all(struct put_input input, const struct put_options *options, struct error *err)
{
    if (options->fd < 0) {
        return (input.feed(input.self, options->text, options->text_size, err) &&
                input.finish(input.self, err)) ||
               error_wrap(err, "%s", options->input_name);
    }
    char *chunk = mem_alloc(CHUNK_SIZE);
    bool ok = true;
    for (ssize_t size = -1; ok && size != 0;) {
        ok = input.await(input.self, options->fd, err);
        if (!ok) {
            break;
        }
        size = read(options->fd, chunk, CHUNK_SIZE);
        if (size < 0) {
            ok = errno == EINTR || errno == EAGAIN ||
                 error_errno(err, "cannot read %s", options->input_name);
        } else if (size > 0 ? !input.feed(input.self, chunk, (size_t)size, err)
                            : !input.finish(input.self, err)) {
            ok = error_wrap(err, "%s", options->input_name);
        }
    }
    free(chunk);
    return ok;
}

/* A failed write outranks whatever ended the reading: that error would imply that the transactions
 * before it are safe. */
static bool flush_rest(struct router *router, bool read_ok, struct error *err)
{
    struct error failure = {0};
    router_abort(router);
    if (router_flush(router, &failure)) {
        return true;
    }
    if (!read_ok && err->kind == ERROR_INPUT) {
        log_error(err);
    }
    if (failure.kind == ERROR_UNAVAILABLE) {
        error_record_hint(
            &failure,
            "%s%srun the same put again: transactions that are already queued are skipped",
            failure.hint, failure.hint[0] != '\0' ? "; then " : "");
    }
    *err = failure;
    return false;
}

bool put_run(struct site_client site, const struct put_options *options, struct put_result *result,
             struct error *err)
{
    *result = (struct put_result){0};
    const struct router_options routing = {.replayed = options->replayed, .refuse_gap = true};
    struct producer *producer = producer_open(site, options->name, &routing, err);
    if (!producer) {
        return false;
    }
    const struct group_state *group = producer_group(producer);
    if (group->source != NULL) {
        /* Capture goes on after the last LSN enqueued, so it would skip what this input lacks. */
        error_record(err, ERROR_INPUT, "group %s has a source, so only capture may feed it",
                     group->name);
        error_record_hint(err, "to feed it yourself from now on: lockstep modify %s source=none",
                          group->name);
        producer_free(producer);
        return false;
    }
    producer_limit_waits(producer, options->wait_limit_ms);
    struct router *router = producer_router(producer);
    struct table_set *tables = table_set_new();
    struct put_input input = options->format == JSON_FORMAT_DEBEZIUM
                                 ? put_input_debezium(producer, site, options, tables)
                                 : put_input_json(producer, options, tables);

    bool read_ok = read_all(input, options, err);
    result->stopped = producer_stopped(producer);
    result->flushed = flush_rest(router, read_ok, err);
    result->counts = router_counts(router);
    result->lsn = router_durable_lsn(router);
    result->counts.skipped += input.close(input.self, read_ok ? NULL : err);

    producer_free(producer);
    table_set_free(tables);
    return result->flushed && (read_ok || result->stopped);
}

#include "server/channel/lines.h"

#include "base/text.h"
#include "capture/put.h"
#include "ops/common/document.h"

/* A post that waited for room for ever would keep the producer's lock after its client had left. */
#define WAIT_LIMIT_MS 5000

static bool read_options(const struct http_request *request, struct put_options *options,
                         struct error *err)
{
    const char *format = http_argument(request, "format");
    const char *replayed = http_argument(request, "replayed");
    options->replayed = text_equal(replayed, "true");
    if (replayed != NULL && !options->replayed && !text_equal(replayed, "false")) {
        return error_set(err, ERROR_INPUT, "replayed must be true or false");
    }
    return format == NULL || json_format_parse(format, &options->format, err);
}

/* The body counts in full for each queue that it fed. Nothing depends on the rows. */
static void record(struct control *control, const char *name, const struct call *call)
{
    struct error ignored;
    struct channel_row row = {call->caller.peer, "JSON Lines", call->caller.transport, "closed",
                              .counters = call->message};
    row.counters.connections = 1;
    struct group_state *group = group_state_load(control, name, &ignored);
    for (size_t i = 0; group != NULL && i < group->queue_count; i++) {
        const char *queue = group->queues[i].name;
        if (text_equal(name, group->name) || text_equal(name, queue)) {
            (void)channels_record(control, group->name, queue, &row, &ignored);
        }
    }
    group_state_free(group);
}

bool lines_put(const struct http_request *request, const struct buf *text, struct call *call)
{
    struct error *err = &call->refusal.error;
    struct put_options options = {
        .name = request->subject,
        .fd = -1,
        .text = text->size > 0 ? text->data : "",
        .text_size = text->size,
        .input_name = "the body",
        .wait_limit_ms = WAIT_LIMIT_MS,
    };
    struct control *control =
        read_options(request, &options, err) ? control_pool_borrow(call->pool, err) : NULL;
    struct put_result result = {0};
    bool ok = control != NULL && put_run(site_client_of(control), &options, &result, err);
    if (ok && result.stopped) {
        error_record(err, ERROR_UNAVAILABLE, "serve is stopping");
        ok = error_hint(
            err, "send the same input again: transactions that are already queued are skipped");
    }
    if (result.flushed) {
        json_object_set_new(call->answer, "enqueued", json_integer(result.counts.enqueued));
        json_object_set_new(call->answer, "skipped", json_integer(result.counts.skipped));
        json_object_set_new(call->answer, "lsn", document_lsn(result.lsn));
    }
    if (result.flushed && (ok || result.counts.enqueued > 0)) {
        record(control, options.name, call);
    }
    /* It now listens for the group's wakes, which would pile up unread. */
    control_free(control);
    return ok;
}

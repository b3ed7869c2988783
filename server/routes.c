#include "server/routes.h"

#include "base/mem.h"
#include "ops/common/document.h"
#include "server/assets.h"
#include "server/metrics.h"

#include <stdlib.h>
#include <string.h>

static void answer_asset(void *context, struct http_reply *reply)
{
    const struct asset *asset = context;
    reply->type = asset->type;
    buf_add_text(&reply->body, asset->text);
}

static void add_member(struct buf *out, const char *key, json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    buf_add_format(out, "\"%s\":%s,", key, text);
    free(text);
    json_decref(value);
}

static void answer_status(void *sampler, struct http_reply *reply)
{
    struct sample sample = sampler_take(sampler);
    bool failed = sample.fault.kind != ERROR_NONE;
    reply->type = "application/json";
    buf_add_char(&reply->body, '{');
    add_member(&reply->body, "time", document_time(sample.time_us));
    add_member(&reply->body, "age_seconds", document_seconds(sample.age_seconds));
    add_member(&reply->body, "error", document_text(failed ? sample.fault.message : NULL));
    add_member(&reply->body, "awaits_store", json_boolean(sample.awaits_store));
    add_member(&reply->body, "shows_rows", json_boolean(sample.shows_rows));
    buf_add_format(&reply->body, "\"groups\":%s}\n", sample.groups != NULL ? sample.groups : "[]");
    sample_free(&sample);
}

static void answer_metrics(void *sampler, struct http_reply *reply)
{
    struct sample sample = sampler_take(sampler);
    /* A store that is missing may be a mistyped one, whose groups nobody is watching. */
    bool is_up = sample.fault.kind == ERROR_NONE && !sample.awaits_store;
    reply->type = METRICS_TYPE;
    metrics_add_own(&reply->body, is_up, sample.age_seconds);
    /* Old values would be stored as new ones, and go on saying that all is well. */
    if (is_up) {
        buf_add_text(&reply->body, sample.metrics);
    }
    sample_free(&sample);
}

static void answer_health(void *context, struct http_reply *reply)
{
    (void)context;
    buf_add_text(&reply->body, "ok\n");
}

static void answer_readiness(void *sampler, struct http_reply *reply)
{
    struct sample sample = sampler_take(sampler);
    bool ready = sample.fault.kind == ERROR_NONE;
    reply->status = ready ? 200 : 503;
    buf_add_text(&reply->body, ready ? "ready\n" : "the status cannot be read\n");
    sample_free(&sample);
}

struct http_route *server_routes(struct sampler *sampler, size_t *count)
{
    const struct http_route fixed[] = {
        {"GET", "/status.json", .answer = answer_status, .context = sampler},
        {"GET", "/metrics", .answer = answer_metrics, .context = sampler},
        {"GET", "/healthz", .is_public = true, .answer = answer_health},
        {"GET", "/readyz", .is_public = true, .answer = answer_readiness, .context = sampler},
    };
    *count = COUNT_OF(fixed) + asset_count;
    struct http_route *routes = mem_zeroed(*count, sizeof *routes);
    memcpy(routes, fixed, sizeof fixed);
    for (size_t i = 0; i < asset_count; i++) {
        routes[COUNT_OF(fixed) + i] = (struct http_route){
            "GET", assets[i].path, .answer = answer_asset, .context = (void *)&assets[i]};
    }
    return routes;
}

#include "ops/common/document.h"
#include "ops/status/status.h"

#include <math.h>

static json_t *seconds_or_null(double seconds)
{
    return isnan(seconds) ? json_null() : document_seconds(seconds);
}

static json_t *queue_to_json(const struct queue_status *queue)
{
    json_t *object = json_object();
    json_object_set_new(object, "name", document_text(queue->name));
    json_object_set_new(object, "state", document_text(queue->state));
    json_object_set_new(object, "detail", document_text(queue->detail));
    json_object_set_new(object, "sync", document_text(queue->sync ? "on" : "off"));
    json_object_set_new(object, "running", json_boolean(queue->running));
    json_object_set_new(object, "producer_running", json_boolean(queue->producer_running));
    json_object_set_new(object, "received_lsn", document_lsn(queue->received_lsn));
    json_object_set_new(object, "max_cmt_lsn", document_lsn(queue->max_cmt_lsn));
    json_object_set_new(object, "applied_lsn", document_lsn(queue->applied_lsn));
    json_object_set_new(object, "bytes", json_integer(queue->bytes));
    json_object_set_new(object, "lag_seconds", seconds_or_null(queue->lag_seconds));
    json_object_set_new(object, "late", json_boolean(queue->late));
    json_object_set_new(object, "feed", document_text(status_feed_name(queue->feed)));
    json_object_set_new(object, "silent_seconds", seconds_or_null(queue->silent_seconds));
    json_object_set_new(object, "stalled", json_boolean(queue->stalled));
    json_object_set_new(object, "waiting_for", document_text(queue->waiting_for));
    json_object_set_new(object, "last_error", document_text(queue->last_error));
    json_object_set_new(object, "last_hint", document_text(queue->last_hint));
    json_object_set_new(object, "store_error", document_text(queue->store_error));
    return object;
}

static json_t *capture_to_json(const struct capture_status *capture)
{
    json_t *object = json_object();
    json_object_set_new(object, "name", document_text(capture->name));
    json_object_set_new(object, "stopped", json_boolean(capture->stopped));
    json_object_set_new(object, "last_error", document_text(capture->last_error));
    json_object_set_new(object, "last_hint", document_text(capture->last_hint));
    json_object_set_new(object, "warning", document_text(capture->warning));
    json_object_set_new(object, "has_slot", json_boolean(capture->has_slot));
    json_object_set_new(object, "held_bytes", json_integer(capture->held_bytes));
    json_object_set_new(object, "measured", json_boolean(capture->measured));
    return object;
}

static json_t *source_to_json(const struct source_status *source)
{
    if (!source->exists) {
        return json_null();
    }
    json_t *captures = json_array();
    for (size_t i = 0; i < source->capture_count; i++) {
        json_array_append_new(captures, capture_to_json(&source->captures[i]));
    }
    json_t *object = json_object();
    json_object_set_new(object, "error", document_text(source->error));
    json_object_set_new(object, "load", document_text(source->load));
    json_object_set_new(object, "load_error", document_text(source->load_error));
    json_object_set_new(object, "load_hint", document_text(source->load_hint));
    json_object_set_new(object, "tables", json_integer((json_int_t)source->table_count));
    json_object_set_new(object, "tables_loaded", json_integer((json_int_t)source->loaded_count));
    json_object_set_new(object, "held_bytes", json_integer(source->held_bytes));
    json_object_set_new(object, "warning", document_text(source->warning));
    json_object_set_new(object, "unread_warning", document_text(source->unread_warning));
    json_object_set_new(object, "captures", captures);
    return object;
}

static json_t *group_to_json(const struct group_status *group)
{
    json_t *queues = json_array();
    for (size_t i = 0; i < group->queue_count; i++) {
        json_array_append_new(queues, queue_to_json(&group->queues[i]));
    }
    json_t *object = json_object();
    json_object_set_new(object, "name", document_text(group->name));
    json_object_set_new(object, "state", document_text(group->state));
    json_object_set_new(object, "sync", document_text(group->sync));
    json_object_set_new(object, "lsn_format",
                        document_text(group->lsn_format == LSN_WAL ? "wal" : "decimal"));
    json_object_set_new(object, "step_lsn",
                        group->is_stepping ? document_lsn(group->step_lsn) : json_null());
    json_object_set_new(object, "applyupto_lsn",
                        group->applyupto_lsn != LSN_MAX ? document_lsn(group->applyupto_lsn)
                                                        : json_null());
    json_object_set_new(object, "applyupto_time", document_time(group->applyupto_time_us));
    json_object_set_new(object, "safe_lsn",
                        group->has_safe_lsn ? document_lsn(group->safe_lsn) : json_null());
    json_object_set_new(object, "lag_seconds", seconds_or_null(group->lag_seconds));
    json_object_set_new(object, "late", json_boolean(group->late));
    json_object_set_new(object, "verdict", document_text(forecast_name(group->verdict)));
    json_object_set_new(object, "recoverable", json_boolean(group->recoverable));
    json_object_set_new(object, "recovery_lsn",
                        group->recoverable ? document_lsn(group->recovery_lsn) : json_null());
    json_object_set_new(object, "reason", document_text(group->reason));
    json_object_set_new(object, "hint", document_text(group->hint));
    json_object_set_new(object, "reads", document_text(group->reads));
    json_object_set_new(object, "reads_consistent", json_boolean(group->reads_reason == NULL));
    json_object_set_new(object, "reads_reason", document_text(group->reads_reason));
    json_object_set_new(object, "waiting_for", document_text(group->waiting_for));
    json_object_set_new(object, "waiting_seconds", document_seconds(group->waiting_seconds));
    json_object_set_new(object, "waiting_reason", document_text(group->waiting_reason));
    json_object_set_new(object, "failover", document_text(group->failover));
    json_object_set_new(object, "schema_warning", document_text(group->schema_warning));
    json_object_set_new(object, "alert_error", document_text(group->alert_error));
    json_object_set_new(object, "target_error", document_text(group->target_error));
    json_object_set_new(object, "input_error", document_text(group->source.input_error));
    json_object_set_new(object, "input_hint", document_text(group->source.input_hint));
    json_object_set_new(object, "source", source_to_json(&group->source));
    json_object_set_new(object, "queues", queues);
    return object;
}

json_t *status_to_json(const struct status *status)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < status->group_count; i++) {
        json_array_append_new(groups, group_to_json(&status->groups[i]));
    }
    return json_pack("{so}", "groups", groups);
}

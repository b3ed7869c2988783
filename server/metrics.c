#include "server/metrics.h"

#include "base/mem.h"

#include <string.h>

enum scope {
    GROUP,
    QUEUE,
    CAPTURE,
};

struct metric {
    enum scope scope;
    const char *name;  /* After "lockstep_". One that ends in _total is a counter. */
    const char *field; /* Of the scope's object, with dots. Null or absent gives no sample. */
    /* NULL for a plain value. Otherwise a string becomes this label of a sample of 1, and an object
     * one sample for each key. */
    const char *label;
    const char *help;
};

static const struct metric metrics[] = {
    {GROUP, "group_state", "state", "state", "1 for the state that the group is in."},
    {GROUP, "group_safe_lsn", "safe_lsn", NULL, "The lowest LSN that its queues have published."},
    {GROUP, "group_recoverable", "recoverable", NULL,
     "1 if a failover now would finish, and be consistent."},
    {GROUP, "group_verdict", "verdict", "verdict",
     "1 for the verdict that a failover would have now."},
    {GROUP, "group_recovery_lsn", "recovery_lsn", NULL, "The LSN that a failover would reach now."},
    {GROUP, "group_reads_consistent", "reads_consistent", NULL,
     "1 if a plain read of the target sees the source at one commit."},
    {GROUP, "group_reads", "reads", "reads",
     "1 for consistent, or for the cause why plain reads are not."},
    {GROUP, "group_lag_seconds", "lag_seconds", NULL,
     "The greatest lag among its queues; absent if one is unknown."},
    {GROUP, "group_waiting_seconds", "waiting_seconds", NULL,
     "How long one queue has held the others back."},
    {GROUP, "source_held_bytes", "source.held_bytes", NULL,
     "Log that the source keeps for the group."},
    {CAPTURE, "capture_held_bytes", "held_bytes", NULL, "Log that one slot keeps."},
    {CAPTURE, "capture_stopped", "stopped", NULL, "1 if capture needs an operator."},
    {QUEUE, "queue_state", "state", "state", "1 for the state that the queue is in."},
    {QUEUE, "queue_received_lsn", "received_lsn", NULL, "How far its store is complete."},
    {QUEUE, "queue_read_lsn", "max_cmt_lsn", NULL, "How far its applier has read and published."},
    {QUEUE, "queue_applied_lsn", "applied_lsn", NULL, "How far it is applied."},
    {QUEUE, "queue_lag_seconds", "lag_seconds", NULL,
     "How far it may be behind the source; absent if that is unknown."},
    {QUEUE, "queue_late", "late", NULL, "1 if its lag is over stall_alert_ms."},
    {QUEUE, "queue_feed", "feed", "feed", "1 for the state that its feed is in."},
    {QUEUE, "queue_silent_seconds", "silent_seconds", NULL,
     "How long ago its source or feed last sent data or a heartbeat."},
    {QUEUE, "queue_size_bytes", "bytes", NULL, "The size of the transactions in its store."},
    {QUEUE, "queue_running", "running", NULL, "1 if it has an applier."},
    {QUEUE, "queue_producer_running", "producer_running", NULL, "1 if it has a producer."},
    {QUEUE, "queue_stopped", "stopped", NULL, "1 if an error has stopped it until resume."},
    {QUEUE, "queue_stalled", "stalled", NULL, "1 if it cannot move without an operator."},
    {QUEUE, "queue_holds_group", "holds_group", NULL, "1 if the others wait for it."},
    {QUEUE, "queue_waiting", "waiting_for", "waiting_for", "1 for the queue that it waits for."},
    {QUEUE, "queue_stranded_transactions", "stranded", NULL,
     "Transactions that a failover now would leave unapplied."},
    {QUEUE, "queue_transactions_total", "totals.transactions", NULL, "Transactions applied."},
    {QUEUE, "queue_rows_total", "totals.rows", NULL, "Row changes applied."},
    {QUEUE, "queue_latency_seconds_total", "totals.latency_seconds", "part",
     "Apply latency, summed over transactions, in its five parts."},
    {QUEUE, "queue_exceptions_total", "totals.exceptions", NULL,
     "Conflicts, errors and skips recorded."},
    {QUEUE, "channel_state", "channel.state", "state", "1 for the state that its channel is in."},
    {QUEUE, "channel_peer", "channel.peer", "peer", "1 for the address of its producer."},
    {QUEUE, "channel_transport", "channel.transport", "transport", "1 for http or https."},
    {QUEUE, "channel_largest_message_bytes", "channel.largest_message", NULL,
     "The largest batch so far, unpacked."},
    {QUEUE, "channel_connections_total", "channel.connections", NULL, "Times opened or resumed."},
    {QUEUE, "channel_messages_total", "channel.messages", NULL, "Batches stored."},
    {QUEUE, "channel_frames_total", "channel.frames", NULL, "Frames stored."},
    {QUEUE, "channel_repeated_frames_total", "channel.frames_repeated", NULL,
     "Frames that were sent again after a disconnect, and skipped."},
    {QUEUE, "channel_bytes_total", "channel.bytes", NULL, "The size of the batches, unpacked."},
    {QUEUE, "channel_wire_bytes_total", "channel.wire_bytes", NULL,
     "The size of the batches, as sent."},
};

static void add_heading(struct buf *out, const char *name, const char *help)
{
    buf_add_format(out, "# HELP lockstep_%s %s\n# TYPE lockstep_%s %s\n", name, help, name,
                   strstr(name, "_total") != NULL ? "counter" : "gauge");
}

static void add_label(struct buf *out, char before, const char *name, const char *value)
{
    buf_add_format(out, "%c%s=\"", before, name);
    for (const char *c = value; *c != '\0'; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n') {
            buf_add_char(out, '\\');
        }
        buf_add(out, *c == '\n' ? "n" : c, 1);
    }
    buf_add_char(out, '"');
}

static json_t *follow(json_t *object, const char *field)
{
    const char *dot = strchr(field, '.');
    if (dot == NULL) {
        return json_object_get(object, field);
    }
    char outer[32];
    snprintf(outer, sizeof outer, "%.*s", (int)(dot - field), field);
    return json_object_get(json_object_get(object, outer), dot + 1);
}

static const char *name_of(const json_t *object)
{
    return json_string_value(json_object_get(object, "name"));
}

static void add_sample(struct buf *out, const struct metric *metric, const json_t *group,
                       const json_t *member, const char *label_value, const json_t *value)
{
    buf_add_format(out, "lockstep_%s", metric->name);
    add_label(out, '{', "group", name_of(group));
    if (metric->scope != GROUP) {
        add_label(out, ',', metric->scope == QUEUE ? "queue" : "capture", name_of(member));
    }
    if (label_value != NULL) {
        add_label(out, ',', metric->label, label_value);
    }
    if (json_is_string(value)) {
        buf_add_format(out, "} %s\n", json_string_value(value));
    } else {
        buf_add_format(out, "} %.15g\n", json_is_true(value) ? 1 : json_number_value(value));
    }
}

static void add_samples(struct buf *out, const struct metric *metric, const json_t *group,
                        json_t *member)
{
    json_t *value = follow(member, metric->field);
    if (value == NULL || json_is_null(value)) {
        return;
    }
    if (metric->label == NULL) {
        add_sample(out, metric, group, member, NULL, value);
    } else if (json_is_string(value)) {
        add_sample(out, metric, group, member, json_string_value(value), json_true());
    } else {
        for (void *at = json_object_iter(value); at != NULL;
             at = json_object_iter_next(value, at)) {
            add_sample(out, metric, group, member, json_object_iter_key(at),
                       json_object_iter_value(at));
        }
    }
}

char *metrics_of_groups(const json_t *groups)
{
    struct buf out = {0};
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        add_heading(&out, metric->name, metric->help);
        for (size_t g = 0; g < json_array_size(groups); g++) {
            json_t *group = json_array_get(groups, g);
            if (metric->scope == GROUP) {
                add_samples(&out, metric, group, group);
                continue;
            }
            json_t *members = follow(group, metric->scope == QUEUE ? "queues" : "source.captures");
            for (size_t i = 0; i < json_array_size(members); i++) {
                add_samples(&out, metric, group, json_array_get(members, i));
            }
        }
    }
    return buf_take(&out);
}

void metrics_add_own(struct buf *out, bool is_up, double age_seconds)
{
    add_heading(out, "up", "1 if the status can be read; otherwise groups are left out.");
    buf_add_format(out, "lockstep_up %d\n", is_up);
    add_heading(out, "status_age_seconds", "How long ago the status was read.");
    buf_add_format(out, "lockstep_status_age_seconds %.3f\n", age_seconds);
}

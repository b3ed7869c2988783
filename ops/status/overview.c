#include "ops/status/overview.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/activity.h"
#include "coordinator/store/phase.h"
#include "ops/common/document.h"
#include "ops/common/group_scan.h"
#include "ops/status/describe.h"
#include "ops/status/status.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_SECONDS = 5,
    BUCKET_COUNT = 180,
    RECENT_ROWS = 10,
    LOCK_TIMEOUT_MS = 500,
};

struct queue_memory {
    struct activity_totals totals;
    struct group_scan_count stranded;
    int64_t stranded_generation;
};

struct overview {
    int64_t start_us;  /* Monotonic. */
    struct map queues; /* Of struct queue_memory, by name. */
};

struct overview *overview_new(void)
{
    struct overview *overview = mem_zeroed(1, sizeof *overview);
    overview->start_us = clock_monotonic_us();
    return overview;
}

void overview_free(struct overview *overview)
{
    if (overview != NULL) {
        map_free(&overview->queues, free);
        free(overview);
    }
}

static struct queue_memory *recall(struct overview *overview, struct control *control,
                                   const char *queue)
{
    struct queue_memory *memory = map_get(&overview->queues, queue, strlen(queue));
    if (memory == NULL) {
        memory = mem_zeroed(1, sizeof *memory);
        int64_t start_us = control_now_us(control) - (clock_monotonic_us() - overview->start_us);
        memory->totals.work_through_us = start_us;
        memory->totals.exceptions_through_us = start_us;
        map_put(&overview->queues, queue, strlen(queue), memory);
    }
    return memory;
}

static json_t *rounded(double number)
{
    return json_real(round(number * 1e6) / 1e6);
}

static json_t *work_to_json(const struct activity_work *work)
{
    json_t *parts = json_object();
    for (size_t i = 0; i < ACTIVITY_PARTS; i++) {
        json_object_set_new(parts, activity_part_names[i], rounded(work->part_ms[i] / 1000));
    }
    return json_pack("{so so so so}", "seconds", rounded(work->covered_ms / 1000), "transactions",
                     rounded(work->transactions), "rows", rounded(work->rows), "latency_seconds",
                     parts);
}

static bool add_history(struct control *control, const char *queue, json_t *object,
                        struct error *err)
{
    const int64_t bucket_us = BUCKET_SECONDS * US_PER_SECOND;
    int64_t start_us = (control_now_us(control) / bucket_us + 1 - BUCKET_COUNT) * bucket_us;
    struct activity_work buckets[BUCKET_COUNT] = {0};
    if (!activity_spread(control, queue, start_us, bucket_us, buckets, BUCKET_COUNT, err)) {
        return false;
    }
    json_t *history = json_array();
    for (int64_t i = 0; i < BUCKET_COUNT; i++) {
        if (buckets[i].covered_ms > 0 || buckets[i].transactions > 0) {
            json_t *bucket = work_to_json(&buckets[i]);
            json_object_set_new(bucket, "time", document_time(start_us + i * bucket_us));
            json_array_append_new(history, bucket);
        }
    }
    json_object_set_new(object, "history", history);
    return true;
}

static void describe_exception(const struct sql_rows *rows, json_t *row)
{
    json_object_set_new(row, "lsn", document_lsn(sql_rows_int(rows, 1)));
    json_object_set_new(row, "table", document_text(sql_rows_text(rows, 2)));
    json_object_set_new(row, "reason", document_text(sql_rows_text(rows, 3)));
    json_object_set_new(row, "detail", document_text(sql_rows_text(rows, 4)));
    json_object_set_new(row, "is_applied", json_boolean(sql_rows_int(rows, 5)));
    json_object_set_new(row, "change", document_text(sql_rows_text(rows, 6)));
    json_object_set_new(row, "resolution", document_text(sql_rows_text(rows, 7)));
}

static void describe_event(const struct sql_rows *rows, json_t *row)
{
    json_object_set_new(row, "queue", document_text(sql_rows_text(rows, 1)));
    json_object_set_new(row, "kind", document_text(sql_rows_text(rows, 2)));
    json_object_set_new(row, "detail", document_text(sql_rows_text(rows, 3)));
    json_object_set_new(row, "actor", document_text(sql_rows_text(rows, 4)));
    json_object_set_new(row, "times", json_integer(sql_rows_int(rows, 5)));
}

/* Takes `rows`, whose first column is a time. False if their query has failed. */
static bool add_recent(json_t *object, const char *key, struct sql_rows *rows,
                       void (*describe)(const struct sql_rows *, json_t *))
{
    json_t *list = json_array();
    while (sql_rows_next(rows)) {
        json_t *row = json_object();
        json_object_set_new(row, "time", document_time(sql_rows_time(rows, 0)));
        describe(rows, row);
        json_array_append_new(list, row);
    }
    json_object_set_new(object, key, list);
    return sql_rows_end(rows);
}

static bool add_totals(struct control *control, const char *queue, struct queue_memory *memory,
                       json_t *object, struct error *err)
{
    if (!activity_accumulate(control, queue, &memory->totals, err)) {
        return false;
    }
    json_t *totals = work_to_json(&memory->totals.work);
    json_object_set_new(totals, "exceptions", json_integer(memory->totals.exceptions));
    json_object_set_new(object, "totals", totals);
    return true;
}

/* In a recoverable group nothing above the point is applied, so all that lies there is stranded.
 * The point stands still during a stall, and the count then goes on from where it had got to.
 * After a failover the count is the one stored with its point, which a purge does not change. */
static void add_stranded(struct group_scan *scan, const struct phase_point *point,
                         const struct group_status *group, const struct queue_status *queue,
                         struct queue_memory *memory, json_t *object)
{
    const struct group_state *state = scan->group_state;
    const struct queue_state *place = group_state_queue(state, queue->name);
    if (point->stranded != NULL && place != NULL) {
        json_object_set_new(object, "stranded",
                            json_integer(point->stranded[place - state->queues]));
        json_object_set_new(object, "stranded_exact", json_true());
        return;
    }
    if (!group->recoverable || place == NULL) {
        json_object_set_new(object, "stranded", json_null());
        json_object_set_new(object, "stranded_exact", json_false());
        return;
    }
    if (memory->stranded.above_lsn != group->recovery_lsn ||
        memory->stranded_generation != state->generation) {
        memory->stranded = (struct group_scan_count){.above_lsn = group->recovery_lsn};
        memory->stranded_generation = state->generation;
    }
    bool exact = group_scan_count(scan, (size_t)(place - state->queues), queue->received_lsn,
                                  &memory->stranded);
    json_object_set_new(object, "stranded", json_integer(memory->stranded.transactions));
    json_object_set_new(object, "stranded_exact", json_boolean(exact));
}

static bool extend_group(struct overview *overview, struct control *control,
                         const struct group_status *group, json_t *group_object, struct error *err)
{
    struct group_state *state = group_state_load_group(control, group->name, err);
    if (state == NULL) {
        return false;
    }
    struct group_scan *scan = group_scan_new(control, state, LOCK_TIMEOUT_MS);
    struct phase_point point = {0};
    bool ok =
        (state->phase != GROUP_FAILED_OVER || phase_load_point(control, state, &point, err)) &&
        add_recent(group_object, "events", activity_events(control, group->name, RECENT_ROWS, err),
                   describe_event);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        struct queue_memory *memory = recall(overview, control, queue->name);
        const struct queue_state *place = group_state_queue(state, queue->name);
        json_t *object = json_array_get(json_object_get(group_object, "queues"), i);
        json_object_set_new(object, "stopped", json_boolean(place != NULL && place->stopped));
        json_object_set_new(object, "holds_group",
                            json_boolean(text_equal(group->waiting_for, queue->name)));
        add_stranded(scan, &point, group, queue, memory, object);
        json_t *channel = describe_channel(control, queue->name, err);
        json_object_set_new(object, "channel", channel);
        ok = channel != NULL && add_totals(control, queue->name, memory, object, err) &&
             add_history(control, queue->name, object, err) &&
             add_recent(object, "exceptions",
                        activity_exceptions(control, queue->name, RECENT_ROWS, err),
                        describe_exception);
    }
    phase_point_free(&point);
    group_scan_free(scan);
    group_state_free(state);
    return ok;
}

json_t *overview_read(struct overview *overview, struct control *control, struct error *err)
{
    struct status status;
    bool ok = status_read(control, NULL, &status, err);
    json_t *document = ok ? status_to_json(&status) : NULL;
    json_t *groups = json_object_get(document, "groups");
    for (size_t i = 0; ok && i < status.group_count; i++) {
        ok = extend_group(overview, control, &status.groups[i], json_array_get(groups, i), err);
    }
    groups = ok ? json_incref(groups) : NULL;
    json_decref(document);
    status_free(&status);
    return groups;
}

/* The functions that are called here are in schema/postgres/target. */
#include "targets/postgres/round.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"

#include <string.h>

#define FENCED_SQLSTATE "LS001"
#define OUT_OF_ORDER_SQLSTATE "LS002"

/* A commit only appends its ranges, unless it is this long since one merged the queue's. A merge
 * leaves a dead version of the queue's row, which every later transaction reads past for as long as
 * any query at the target, such as a backup, is older. */
#define MERGE_INTERVAL_US US_PER_SECOND

/* The server's message names the queue. */
static const char *refused_queue(struct target *target, const PGresult *result)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    size_t i = target->queue_count - 1;
    while (i > 0 && strstr(message, arena_format(&target->round_arena, " of queue %s ",
                                                 target->queues[i].name)) == NULL) {
        i--;
    }
    return target->queues[i].name;
}

static void sort_refusal(void *context, const PGresult *result, struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (text_equal(state, FENCED_SQLSTATE)) {
        target_fail_fenced(refused_queue(context, result), err);
    } else if (text_equal(state, OUT_OF_ORDER_SQLSTATE)) {
        target_fail_out_of_order(refused_queue(context, result), err);
    }
}

/* A statement serves all of a round's queues. The subqueries hide the arrays' length, so that one
 * plan is kept, and OFFSET keeps the server to an index probe for each queue. */
bool pg_target_prepare_transactions(struct sql *db, struct error *err)
{
    return sql_script(
        db,
        "PREPARE lockstep_enter (text, text[], bigint[]) AS"
        " SELECT count(lockstep.enter_epoch($1, queue, epoch))"
        " FROM unnest((SELECT $2), (SELECT $3)) AS round (queue, epoch);"
        "PREPARE lockstep_follow (text, text[], bigint[]) AS"
        " SELECT lockstep.refuse('" OUT_OF_ORDER_SQLSTATE "',"
        " 'the round before this one of queue ' || queue || ' is not committed')"
        " FROM unnest((SELECT $2), (SELECT $3)) AS round (queue, follows)"
        " WHERE EXISTS (SELECT FROM lockstep.lockstep_progress"
        " WHERE mcgname = $1 AND recvq = queue AND watermark < follows OFFSET 0)"
        " AND NOT EXISTS (SELECT FROM lockstep.lockstep_ranges WHERE mcgname = $1"
        " AND recvq = queue AND through_lsn >= follows AND after_lsn < follows OFFSET 0);"
        "PREPARE lockstep_append (text, text[], bigint[], bigint[], bigint[], bigint[]) AS"
        " INSERT INTO lockstep.lockstep_ranges SELECT $1, *"
        " FROM unnest((SELECT $2), (SELECT $3), (SELECT $4), (SELECT $5), (SELECT $6));"
        "PREPARE lockstep_step AS SELECT lockstep.record_step($1, $2, $3, $4, $5, $6, $7)",
        err);
}

static const char *number_text(struct target *target, int64_t number)
{
    return arena_format(&target->round_arena, "%" PRId64, number);
}

#define MOST_NUMBERS 4

/* Rows of a queue and some numbers, as an array for each column. */
struct queue_rows {
    size_t number_count;
    struct buf columns[1 + MOST_NUMBERS];
};

/* A queue's name has no quote or backslash. */
static void add_row(struct queue_rows *rows, const char *queue, const int64_t *numbers)
{
    char before = rows->columns[0].size == 0 ? '{' : ',';
    buf_add_format(&rows->columns[0], "%c\"%s\"", before, queue);
    for (size_t i = 0; i < rows->number_count; i++) {
        buf_add_format(&rows->columns[1 + i], "%c%" PRId64, before, numbers[i]);
    }
}

/* Sends nothing if there are no rows. Frees them. */
static bool send_rows(struct target *target, const char *statement, struct queue_rows *rows,
                      struct error *err)
{
    if (rows->columns[0].size == 0) {
        return true;
    }
    const char *values[2 + MOST_NUMBERS] = {target->group};
    struct pg_params params = {.count = 2 + (int)rows->number_count, .values = values};
    for (size_t i = 0; i <= rows->number_count; i++) {
        buf_add_char(&rows->columns[i], '}');
        values[1 + i] = buf_text(&rows->columns[i]);
        params.bytes += rows->columns[i].size;
    }
    bool ok =
        pg_pipeline_execute(pg_target_of(target)->pipeline, statement, params,
                            (struct pg_judge){.failure = sort_refusal, .context = target}, err);
    for (size_t i = 0; i <= rows->number_count; i++) {
        buf_free(&rows->columns[i]);
    }
    return ok;
}

bool pg_round_send_epochs(struct target *target, struct error *err)
{
    struct queue_rows rows = {.number_count = 1};
    for (size_t i = 0; i < target->queue_count; i++) {
        add_row(&rows, target->queues[i].name, &target->queues[i].epoch);
    }
    return send_rows(target, "lockstep_enter", &rows, err);
}

static bool send_follows(struct target *target, const struct round_step *steps, struct error *err)
{
    struct queue_rows rows = {.number_count = 1};
    for (size_t i = 0; i < target->queue_count; i++) {
        if (steps[i].follows != LSN_NONE) {
            add_row(&rows, target->queues[i].name, &steps[i].follows);
        }
    }
    return send_rows(target, "lockstep_follow", &rows, err);
}

static bool has_watermark(const struct progress *step)
{
    return step->watermark > LSN_NONE || step->range_count == 0;
}

/* The queues take turns, since merging them all would hold one commit up for milliseconds. */
static const bool *choose_merges(struct target *target, const struct round_step *steps)
{
    struct pg_target *connection = pg_target_of(target);
    size_t count = target->queue_count;
    int64_t turn_us = MERGE_INTERVAL_US / (int64_t)count;
    int64_t now_us = clock_monotonic_us();
    if (connection->merged_us < now_us - MERGE_INTERVAL_US) {
        connection->merged_us = now_us - MERGE_INTERVAL_US;
    }
    bool *merges = arena_alloc(&target->round_arena, count, sizeof *merges);
    for (size_t i = 0; i < count; i++) {
        merges[i] = has_watermark(&steps[i].progress) || steps[i].progress.diverged != NULL;
    }
    for (; connection->merged_us + turn_us <= now_us; connection->merged_us += turn_us) {
        merges[connection->merge_turns++ % count] = true;
    }
    return merges;
}

static bool send_appends(struct target *target, const struct round_step *steps, const bool *merges,
                         struct error *err)
{
    struct queue_rows rows = {.number_count = MOST_NUMBERS};
    for (size_t i = 0; i < target->queue_count; i++) {
        const struct progress *step = &steps[i].progress;
        for (size_t at = 0; !merges[i] && at < step->range_count; at++) {
            add_row(&rows, target->queues[i].name,
                    (const int64_t[]){step->ranges[at].after, step->ranges[at].through,
                                      step->highest_lsn, step->source_time_us});
        }
    }
    return send_rows(target, "lockstep_append", &rows, err);
}

/* The watermark goes as a range from 0, which is also the empty one that stands for no progress. */
static bool send_merge(struct target *target, const char *queue, const struct progress *step,
                       struct error *err)
{
    struct buf afters = {0};
    struct buf throughs = {0};
    if (has_watermark(step)) {
        buf_add_text(&afters, ",0");
        buf_add_format(&throughs, ",%" PRI_LSN, step->watermark);
    }
    for (size_t i = 0; i < step->range_count; i++) {
        buf_add_format(&afters, ",%" PRI_LSN, step->ranges[i].after);
        buf_add_format(&throughs, ",%" PRI_LSN, step->ranges[i].through);
    }
    buf_add_char(&afters, '}');
    buf_add_char(&throughs, '}');
    afters.data[0] = throughs.data[0] = '{';
    const char *const values[] = {target->group,
                                  queue,
                                  buf_text(&afters),
                                  buf_text(&throughs),
                                  number_text(target, step->highest_lsn),
                                  number_text(target, step->source_time_us),
                                  step->diverged};
    bool ok = pg_pipeline_execute(
        pg_target_of(target)->pipeline, "lockstep_step",
        (struct pg_params){.count = COUNT_OF(values), .values = values, .bytes = 2 * afters.size},
        (struct pg_judge){0}, err);
    buf_free(&afters);
    buf_free(&throughs);
    return ok;
}

bool pg_round_send_steps(struct target *target, const struct round_step *steps, struct error *err)
{
    const bool *merges = choose_merges(target, steps);
    bool ok = send_follows(target, steps, err) && send_appends(target, steps, merges, err);
    for (size_t i = 0; ok && i < target->queue_count; i++) {
        ok = !merges[i] || send_merge(target, target->queues[i].name, &steps[i].progress, err);
    }
    return ok;
}

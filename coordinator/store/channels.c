#include "coordinator/store/channels.h"

#include "base/text.h"
#include "coordinator/store/statement.h"

void channels_add(struct channel_counters *sum, const struct channel_counters *more)
{
    sum->connections += more->connections;
    sum->messages += more->messages;
    sum->frames += more->frames;
    sum->frames_repeated += more->frames_repeated;
    sum->bytes += more->bytes;
    sum->wire_bytes += more->wire_bytes;
    if (more->largest_message > sum->largest_message) {
        sum->largest_message = more->largest_message;
    }
}

bool channels_record(struct control *control, const char *group, const char *queue,
                     const struct channel_row *row, struct error *err)
{
    const struct channel_counters *more = &row->counters;
    int64_t now_us = control_now_us(control);
    return control_write_lazily(
        control, group,
        "INSERT INTO channels AS c (recvq, peer, producer, transport, state, update_time,"
        " connections, messages, frames, frames_repeated, bytes, wire_bytes, largest_message)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)"
        " ON CONFLICT (recvq) DO UPDATE SET peer = excluded.peer, producer = excluded.producer,"
        " transport = excluded.transport, state = excluded.state,"
        " update_time = excluded.update_time, connections = c.connections + excluded.connections,"
        " messages = c.messages + excluded.messages, frames = c.frames + excluded.frames,"
        " frames_repeated = c.frames_repeated + excluded.frames_repeated,"
        " bytes = c.bytes + excluded.bytes, wire_bytes = c.wire_bytes + excluded.wire_bytes,"
        " largest_message = CASE WHEN excluded.largest_message > c.largest_message"
        " THEN excluded.largest_message ELSE c.largest_message END",
        SQL_ARGS(sql_text(queue), sql_text(row->peer), sql_text(row->producer),
                 sql_text(row->transport), sql_text(row->state), sql_time(now_us),
                 sql_int(more->connections), sql_int(more->messages), sql_int(more->frames),
                 sql_int(more->frames_repeated), sql_int(more->bytes), sql_int(more->wire_bytes),
                 sql_int(more->largest_message)),
        false, err);
}

bool channels_read(struct control *control, const char *queue, struct arena *arena,
                   struct channel_row *row, struct error *err)
{
    *row = (struct channel_row){0};
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT peer, producer, transport, state, update_time, connections, messages,"
                  " frames, frames_repeated, bytes, wire_bytes, largest_message"
                  " FROM channels WHERE recvq = $1",
                  SQL_ARGS(sql_text(queue)), err);
    if (rows == NULL) {
        return false;
    }
    if (sql_rows_next(rows)) {
        *row = (struct channel_row){
            .peer = arena_strdup(arena, sql_rows_text(rows, 0)),
            .producer = arena_strdup(arena, sql_rows_text(rows, 1)),
            .transport = arena_strdup(arena, sql_rows_text(rows, 2)),
            .state = arena_strdup(arena, sql_rows_text(rows, 3)),
            .update_time_us = sql_rows_time(rows, 4),
            .counters = {sql_rows_int(rows, 5), sql_rows_int(rows, 6), sql_rows_int(rows, 7),
                         sql_rows_int(rows, 8), sql_rows_int(rows, 9), sql_rows_int(rows, 10),
                         sql_rows_int(rows, 11)},
        };
    }
    sql_rows_free(rows);
    bool is_fed = true;
    if (text_equal(row->state, "connected") &&
        !control_is_locked(control, ROLE_PRODUCER, queue, &is_fed, err)) {
        return false;
    }
    row->state = is_fed ? row->state : "broken";
    return true;
}

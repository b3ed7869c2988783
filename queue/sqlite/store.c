/* Appends and reads.
 *
 * The end of the queue is the newest row of `frames`, or the end of the dropped prefix if there is
 * no row. Writers check epoch, closing and sequence inside their own write transaction. Readers
 * take no lock of ours and run one statement at a time, so they never hold back a checkpoint. */
#include "queue/sqlite/store.h"

#include <stdlib.h>

/* Dropping takes the write lock from the producer, so it is done in rounds. */
#define DROP_INTERVAL_MS 100

static bool report_no_state(const struct sqlite_queue *store, struct error *err)
{
    return error_set(err, ERROR_INCONSISTENT, "queue store %s has lost its state row", store->path);
}

static bool take_state(const struct sqlite_queue *store, const struct sql_rows *rows,
                       struct sqlite_queue_state *state, struct error *err)
{
    struct sqlite_queue_mark start;
    bool sound = sqlite_queue_read_mark(rows, 3, &start);
    struct sqlite_queue_mark end = start;
    if (!sound || (sql_rows_type(rows, 8) != SQL_NULL && !sqlite_queue_read_mark(rows, 8, &end))) {
        error_record(err, ERROR_INCONSISTENT,
                     "queue store %s is damaged: its record of where it %s fails its checksum",
                     store->path, sound ? "ends" : "begins");
        return error_hint(err, "if the queue is lost, see: lockstep failover --help");
    }
    state->writer_epoch = sql_rows_int(rows, 0);
    state->reader_epoch = sql_rows_int(rows, 1);
    state->end_offset = end.offset;
    state->info = (struct queue_info){
        .closed = sql_rows_int(rows, 2) != 0,
        .first_sequence = start.sequence + 1,
        .deleted_lsn = start.lsn,
        .deleted_time_us = start.time_us,
        .bytes = end.offset - start.offset,
        .next_sequence = end.sequence + 1,
        .complete_lsn = end.lsn,
        .complete_time_us = end.time_us,
        .file_identity = store->file_identity,
    };
    return true;
}

bool sqlite_queue_state(struct sqlite_queue *store, struct sqlite_queue_state *state,
                        struct error *err)
{
    struct sql_rows *rows = sql_query(
        store->db,
        "SELECT writer_epoch, reader_epoch, closed,"
        " deleted_sequence, deleted_lsn, deleted_time_us, deleted_offset, deleted_seal,"
        " sequence, through_lsn, through_time_us, end_offset, seal"
        " FROM queue_state LEFT JOIN frames ON sequence = (SELECT max(sequence) FROM frames)",
        NULL, err);
    if (rows == NULL) {
        return false;
    }
    bool ok =
        sql_rows_next(rows) ? take_state(store, rows, state, err) : report_no_state(store, err);
    sql_rows_free(rows);
    return ok;
}

static bool read_info(struct queue *queue, struct queue_info *info, struct error *err)
{
    struct sqlite_queue_state state;
    if (!sqlite_queue_state(sqlite_queue_of(queue), &state, err)) {
        return false;
    }
    *info = state.info;
    return true;
}

static bool claim_writer(struct queue *queue, int64_t *epoch, struct queue_info *info,
                         struct error *err)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    struct sqlite_queue_state state = {0};
    if (!sql_begin(store->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok =
        sqlite_queue_state(store, &state, err) && queue_require_open(state.info.closed, err) &&
        sql_exec(store->db, "UPDATE queue_state SET writer_epoch = writer_epoch + 1", NULL, err);
    if (!sql_finish(store->db, ok, err)) {
        return false;
    }
    *epoch = state.writer_epoch + 1;
    *info = state.info;
    return true;
}

static bool resume_writer(struct queue *queue, int64_t epoch, struct queue_info *info,
                          struct error *err)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    struct sqlite_queue_state state = {0};
    if (!sql_begin(store->db, SQL_WRITE, err)) {
        return false;
    }
    /* The write is for its sync, as in set_closed. */
    bool ok = sqlite_queue_state(store, &state, err) &&
              queue_require_open(state.info.closed, err) &&
              queue_require_writer(epoch == state.writer_epoch, err) &&
              sql_exec(store->db, "UPDATE queue_state SET closings = closings + 1", NULL, err);
    *info = state.info;
    return sql_finish(store->db, ok, err);
}

static bool insert_frame(struct sqlite_queue *store, struct sqlite_queue_state *state,
                         const struct frame *frame, struct error *err)
{
    const struct frame_header *header = &frame->header;
    if (!queue_require_writer(header->epoch == state->writer_epoch, err) ||
        !queue_require_sequence(store->path, state->info.next_sequence, header->sequence, err)) {
        return false;
    }
    state->info.next_sequence++;
    state->end_offset += (int64_t)frame->size;
    const struct sqlite_queue_mark mark = {header->sequence, header->through_lsn,
                                           header->through_time_us, state->end_offset};
    return sql_exec(store->db,
                    "INSERT INTO frames (sequence, through_lsn, through_time_us, end_offset, seal,"
                    " frame) VALUES ($1, $2, $3, $4, $5, $6)",
                    SQL_ARGS(sql_int(mark.sequence), sql_int(mark.lsn), sql_int(mark.time_us),
                             sql_int(mark.offset), sql_int(sqlite_queue_seal(mark)),
                             sql_blob(frame->bytes, frame->size)),
                    err);
}

static bool append(struct queue *queue, struct frame *const *frames, size_t count,
                   struct error *err)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    struct sqlite_queue_state state;
    if (!sql_begin(store->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok = sqlite_queue_state(store, &state, err) && queue_require_open(state.info.closed, err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = insert_frame(store, &state, frames[i], err);
    }
    if (!sql_finish(store->db, ok, err)) {
        return false;
    }
    file_wakeup_ring(store->wakeup);
    return true;
}

/* Judges the row that `store->read` stands on. */
static bool take_frame(struct sqlite_queue *store, int64_t sequence, struct frame **frame,
                       struct error *err)
{
    if (sqlite3_column_type(store->read, 0) == SQLITE_NULL) {
        if (sequence <= sqlite3_column_int64(store->read, 1)) {
            return error_set(err, ERROR_INCONSISTENT, "it has been dropped");
        }
        return sequence > sqlite3_column_int64(store->read, 2) ||
               error_set(err, ERROR_INCONSISTENT, "it is missing");
    }
    const void *bytes = sqlite3_column_blob(store->read, 0);
    return queue_parse_frame(bytes, (size_t)sqlite3_column_bytes(store->read, 0), sequence, frame,
                             err);
}

static bool read_frame(struct queue *queue, int64_t sequence, struct frame **frame,
                       struct error *err)
{
    /* The bounds come from the same view as the frame, or an append could pass for a gap. */
    static const char query[] = "SELECT frame, deleted_sequence, (SELECT max(sequence) FROM frames)"
                                " FROM queue_state LEFT JOIN frames ON sequence = ?1";
    struct sqlite_queue *store = sqlite_queue_of(queue);
    if (store->read == NULL &&
        sqlite3_prepare_v3(sqlite_handle(store->db), query, -1, SQLITE_PREPARE_PERSISTENT,
                           &store->read, NULL) != SQLITE_OK) {
        return sqlite_fail(store->db, err);
    }
    sqlite3_bind_int64(store->read, 1, sequence);
    int code = sqlite3_step(store->read);
    bool ok;
    if (code == SQLITE_ROW) {
        ok = take_frame(store, sequence, frame, err) ||
             error_wrap(err, "frame %" PRId64 " of %s", sequence, store->path);
    } else if (code == SQLITE_DONE) {
        ok = report_no_state(store, err);
    } else {
        ok = sqlite_fail(store->db, err);
    }
    sqlite3_reset(store->read);
    return ok;
}

static int wake_fd(struct queue *queue)
{
    return file_wakeup_fd(sqlite_queue_of(queue)->wakeup);
}

static void clear_wake(struct queue *queue)
{
    file_wakeup_clear(sqlite_queue_of(queue)->wakeup);
}

static bool set_closed(struct queue *queue, bool closed, struct error *err)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    if (!sql_begin(store->db, SQL_WRITE, err)) {
        return false;
    }
    /* SQLite neither writes nor syncs a row that is set to what it already holds. The counter
     * makes a repeat sync too, in case the process before it died ahead of its own sync. */
    bool ok = sql_exec(store->db, "UPDATE queue_state SET closed = $1, closings = closings + 1",
                       SQL_ARGS(sql_int(closed)), err);
    return sql_finish(store->db, ok, err);
}

const struct queue_ops sqlite_queue_ops = {
    .scheme = &url_sqlite,
    .traits = {.drop_interval_ms = DROP_INTERVAL_MS},
    .create = sqlite_queue_create,
    .destroy = sqlite_queue_destroy,
    .is_absent = url_is_missing_file,
    .open = sqlite_queue_open,
    .close = sqlite_queue_close,
    .info = read_info,
    .claim_writer = claim_writer,
    .resume_writer = resume_writer,
    .append = append,
    .read = read_frame,
    .wake_fd = wake_fd,
    .clear_wake = clear_wake,
    .claim_reader = sqlite_queue_claim_reader,
    .drop = sqlite_queue_drop,
    .set_closed = set_closed,
    .purge = sqlite_queue_purge,
};

/* A receiver's progress is kept as a database's is. These add what its files need. */
#include "targets/receiver/state.h"

#include "targets/sqlite/connection.h"

#define AND_SENT " UNION ALL SELECT 0, lsn, NULL, 0, 0, 0 FROM receiver_sent WHERE recvq = $2"

/* The first row gives the watermark, and a queue has notes only while it has progress. */
const struct stored_dialect receiver_dialect = {
    .progress_query = SQLITE_PROGRESS_QUERY("source_time_us") AND_SENT,
    .older_progress_query = SQLITE_PROGRESS_QUERY("0") AND_SENT,
};

/* As a reader of SQLite completes the recovery of a file, so that what it reports as applied can be
 * seen. One without the right to leaves that to the next applier. */
static bool read_progress(struct target *target, const char *const *queues, size_t count,
                          struct progress *progress, struct error *err)
{
    bool ok = receiver_attach(receiver_of(target), target->group, err) &&
              stored_progress_ops.read(target, queues, count, progress, err);
    if (ok && target->db != NULL) {
        struct error left;
        (void)receiver_publish(target, &left);
    }
    return ok;
}

static bool read_copies(struct target *target, struct table_copies *copies, struct error *err)
{
    return receiver_attach(receiver_of(target), target->group, err) &&
           stored_read_copies(target, copies, err);
}

static bool claim(struct target *target, struct round_queue *queues, size_t count,
                  struct progress *progress, struct error *err)
{
    /* Before too: on a full disk, the claim needs the room that a dead process's copy takes. */
    spool_sweep(receiver_folder(target), target->db, NULL);
    if (!stored_progress_ops.claim(target, queues, count, progress, err)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        spool_sweep(receiver_folder(target), target->db, queues[i].name);
    }
    return receiver_publish(target, err);
}

/* A copy that will never be delivered must not count as made. */
static bool drop_copies(struct target *target, const char *queue, struct error *err)
{
    const struct sql_arg *args = SQL_ARGS(sql_text(queue));
    if (!stored_begin_alone(target, TARGET_COPIES, err)) {
        return false;
    }
    bool ok = sql_exec(target->db,
                       "DELETE FROM lockstep_copies WHERE table_name IN (SELECT table_name"
                       " FROM receiver_copies WHERE recvq = coalesce($1, recvq))",
                       args, err) &&
              sql_exec(target->db, "DELETE FROM receiver_copies WHERE recvq = coalesce($1, recvq)",
                       args, err);
    return sql_finish(target->db, ok, err);
}

static bool forget(struct target *target, const char *queue, struct error *err)
{
    bool ok = receiver_publish(target, err) && drop_copies(target, queue, err) &&
              stored_progress_ops.forget(target, queue, err) && receiver_forget_sent(target, err);
    spool_sweep(receiver_folder(target), target->db, ok ? queue : NULL);
    return ok;
}

static bool record_copy(struct target *target, const char *table, lsn_t lsn, struct error *err)
{
    if (!stored_begin_alone(target, TARGET_COPIES, err)) {
        return false;
    }
    bool ok = sql_exec(target->db, "DELETE FROM receiver_copies WHERE table_name = $1",
                       SQL_ARGS(sql_text(table)), err);
    bool had_file = ok && sql_changed(target->db) > 0;
    ok = sql_finish(target->db, ok && stored_store_copy(target, table, lsn, err), err);
    if (had_file) {
        spool_sweep(receiver_folder(target), target->db, NULL);
    }
    return ok;
}

static bool end_copies(struct target *target, struct error *err)
{
    const char *text = "UPDATE receiver_state SET copy_epoch = copy_epoch + 1";
    return stored_begin_alone(target, TARGET_COPIES, err) &&
           sql_finish(target->db, sql_exec(target->db, text, NULL, err), err);
}

const struct progress_ops receiver_progress_ops = {
    .read = read_progress,
    .list_queues = stored_list_queues,
    .claim = claim,
    .rewind = stored_rewind,
    .count_divergences = stored_count_divergences,
    .clear_diverged = stored_clear_diverged,
    .forget = forget,
    .uninstall = receiver_uninstall,
    .read_copies = read_copies,
    .record_copy = record_copy,
    .awaits_copy = stored_awaits_copy,
    .end_copies = end_copies,
    .follow_effect = receiver_follow_effect,
};

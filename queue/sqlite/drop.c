/* Removes frames, and gives their space back to the file system. */
#include "queue/sqlite/store.h"

#include "base/mem.h"

#include <stdlib.h>

/* One drop holds the write lock, and so the producer, for no more than this much work. */
#define DROP_MAX_FRAMES 16384
#define DROP_MAX_BYTES ((int64_t)(8 * MEBIBYTE))
#define SHRINK_MAX_PAGES 8192

/* Free pages that a queue in steady use keeps for its next appends. */
#define SPARE_PAGES 2048

bool sqlite_queue_claim_reader(struct queue *queue, struct error *err)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    struct sqlite_queue_state state = {0};
    /* This commit syncs the whole log, with anything that recovery found in it unsynced. */
    if (!sql_begin(store->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok =
        sql_exec(store->db, "UPDATE queue_state SET reader_epoch = reader_epoch + 1", NULL, err) &&
        sqlite_queue_state(store, &state, err);
    if (!sql_finish(store->db, ok, err)) {
        return false;
    }
    store->reader_epoch = state.reader_epoch;
    return true;
}

/* Shrinking moves live pages from the end of the file, so it waits until few of them are left.
 * *more says whether another call would release more. */
static bool shrink(struct sql *db, bool *more, struct error *err)
{
    int64_t free_pages;
    int64_t all_pages;
    *more = false;
    if (!sql_query_int(db, "PRAGMA freelist_count", NULL, &free_pages, err)) {
        return false;
    }
    int64_t excess = free_pages - SPARE_PAGES;
    if (excess < SPARE_PAGES) {
        return true;
    }
    if (!sql_query_int(db, "PRAGMA page_count", NULL, &all_pages, err)) {
        return false;
    }
    if (free_pages < 3 * (all_pages - free_pages)) {
        return true;
    }
    char *pragma = mem_format("PRAGMA incremental_vacuum(%" PRId64 ")",
                              excess < SHRINK_MAX_PAGES ? excess : SHRINK_MAX_PAGES);
    int64_t left = free_pages;
    bool ok =
        sql_script(db, pragma, err) && sql_query_int(db, "PRAGMA freelist_count", NULL, &left, err);
    free(pragma);
    *more = left < free_pages;
    return ok;
}

/* Drops from the oldest frame towards `last`, which is kept in the store. */
static bool drop_prefix(struct sqlite_queue *store, int64_t last, int64_t *dropped,
                        struct error *err)
{
    if (!sql_query_int(store->db,
                       "SELECT sequence FROM frames WHERE sequence <= $1 AND (sequence = $1 OR"
                       " end_offset >= (SELECT deleted_offset FROM queue_state) + $2)"
                       " ORDER BY sequence LIMIT 1",
                       SQL_ARGS(sql_int(last), sql_int(DROP_MAX_BYTES)), dropped, err)) {
        return false;
    }
    if (*dropped == 0) {
        return error_set(err, ERROR_INCONSISTENT, "frame %" PRId64 " of %s is missing", last,
                         store->path);
    }
    return sql_exec(store->db,
                    "UPDATE queue_state"
                    " SET (deleted_sequence, deleted_lsn, deleted_time_us, deleted_offset,"
                    " deleted_seal) = (SELECT sequence, through_lsn, through_time_us, end_offset,"
                    " seal FROM frames WHERE sequence = $1)",
                    SQL_ARGS(sql_int(*dropped)), err) &&
           sql_exec(store->db, "DELETE FROM frames WHERE sequence <= $1",
                    SQL_ARGS(sql_int(*dropped)), err);
}

static bool drop_locked(struct sqlite_queue *store, int64_t sequence, int64_t *dropped,
                        struct error *err)
{
    struct sqlite_queue_state state;
    if (!sqlite_queue_state(store, &state, err) ||
        !queue_require_reader(store->reader_epoch != 0 && store->reader_epoch == state.reader_epoch,
                              err)) {
        return false;
    }
    *dropped = state.info.first_sequence - 1;
    int64_t last = sequence < state.info.next_sequence ? sequence : state.info.next_sequence - 1;
    if (last > *dropped + DROP_MAX_FRAMES) {
        last = *dropped + DROP_MAX_FRAMES;
    }
    bool more;
    return (last <= *dropped || drop_prefix(store, last, dropped, err)) &&
           shrink(store->db, &more, err);
}

bool sqlite_queue_drop(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    int64_t last = 0;
    if (!sql_begin(store->db, SQL_WRITE_LAZY, err) ||
        !sql_finish(store->db, drop_locked(store, sequence, &last, err), err)) {
        return false;
    }
    *dropped = last;
    return true;
}

static bool purge_locked(struct sqlite_queue *store, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct sqlite_queue_state state;
    if (!sqlite_queue_state(store, &state, err) || !queue_require_closed(state.info.closed, err)) {
        return false;
    }
    const struct sqlite_queue_mark mark = {state.info.next_sequence - 1, lsn, time_us,
                                           state.end_offset};
    /* Both epochs rise: whoever knew the queue before has a wrong idea of where it ends. */
    return sql_exec(store->db,
                    "UPDATE queue_state SET deleted_sequence = $1, deleted_lsn = $2,"
                    " deleted_time_us = $3, deleted_offset = $4, deleted_seal = $5,"
                    " writer_epoch = writer_epoch + 1, reader_epoch = reader_epoch + 1",
                    SQL_ARGS(sql_int(mark.sequence), sql_int(mark.lsn), sql_int(mark.time_us),
                             sql_int(mark.offset), sql_int(sqlite_queue_seal(mark))),
                    err) &&
           sql_exec(store->db, "DELETE FROM frames", NULL, err);
}

bool sqlite_queue_purge(struct queue *queue, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    struct sql *db = store->db;
    if (!sql_begin(db, SQL_WRITE, err) ||
        !sql_finish(db, purge_locked(store, lsn, time_us, err), err)) {
        return false;
    }
    for (bool more = true; more;) {
        if (!sql_begin(db, SQL_WRITE_LAZY, err) || !sql_finish(db, shrink(db, &more, err), err)) {
            return false;
        }
    }
    return sqlite_checkpoint(db, err);
}

#include "tests/support/mishap.h"

#include "tests/support/scene.h"

#include <unistd.h>

void mishap_cut_feeds(const struct bank_stream *stream, size_t accounts, size_t tellers,
                      size_t history)
{
    bank_put(stream, "accounts", 1, accounts);
    bank_put(stream, "tellers", 1, tellers);
    bank_put(stream, "history", 1, history);
}

static const char *store_path(const char *queue)
{
    return scene_format("lockstep.db.queues/%s.db", queue);
}

void mishap_lose_queue(const char *queue)
{
    cr_assert_eq(unlink(store_path(queue)), 0);
    (void)unlink(scene_format("%s-wal", store_path(queue)));
    (void)unlink(scene_format("%s-shm", store_path(queue)));
}

void mishap_damage_queue(const char *queue, lsn_t lsn)
{
    scene_sql(store_path(queue), scene_format("UPDATE frames SET frame = zeroblob(length(frame))"
                                              " WHERE through_lsn > %" PRI_LSN,
                                              lsn));
}

sqlite3 *mishap_lock(const char *path)
{
    sqlite3 *db = NULL;
    cr_assert(sqlite3_open(path, &db) == SQLITE_OK);
    AWAIT(sqlite3_exec(db, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK);
    return db;
}

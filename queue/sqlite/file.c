/* Makes, opens and removes the file. Nothing is written until it is known to be this queue's. */
#include "queue/sqlite/store.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "schema/migrate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define ADMIN_TIMEOUT_MS 10000
#define WAKEUP_SUFFIX "-bell"

/* Frames are written once and read in order, so a cache gains little. Some builds of SQLite zero
 * deleted pages by default, which would write every frame twice. */
static const char connection_pragmas[] = "PRAGMA secure_delete = OFF; PRAGMA cache_size = -128";

/* Fails if the file is anything but this queue's store or, with *owned false, nobody's yet. */
static bool check_owner(struct sql *db, const char *path, const char *group, const char *name,
                        bool *owned, struct error *err)
{
    enum schema_state schema;
    *owned = false;
    if (!schema_inspect(db, SCHEMA_QUEUE, &schema, err)) {
        return false;
    }
    if (schema == SCHEMA_ABSENT) {
        return true;
    }
    struct sql_rows *rows = sql_query(db, "SELECT mcgname, recvq FROM queue_state", NULL, err);
    if (rows == NULL) {
        return false;
    }
    *owned = sql_rows_next(rows);
    bool ok = !*owned || (text_equal(sql_rows_text(rows, 0), group) &&
                          text_equal(sql_rows_text(rows, 1), name));
    if (!ok) {
        error_record(err, ERROR_INPUT, "%s is the store of queue %s in group %s", path,
                     sql_rows_text(rows, 1), sql_rows_text(rows, 0));
        error_record_hint(err, "give each queue a store of its own");
    }
    sql_rows_free(rows);
    return ok;
}

/* A crash part-way leaves a file that is nobody's, which the next try finishes. */
static bool initialize(struct sql *db, const char *group, const char *name, lsn_t start_lsn,
                       struct error *err)
{
    /* The vacuum mode can only be chosen before the first page is written. */
    if (!sql_script(db, "PRAGMA auto_vacuum = INCREMENTAL", err) ||
        !schema_migrate(db, SCHEMA_QUEUE, err) || !sql_begin(db, SQL_WRITE, err)) {
        return false;
    }
    int64_t seal = sqlite_queue_seal((struct sqlite_queue_mark){.lsn = start_lsn});
    bool ok =
        sql_exec(db,
                 "INSERT INTO queue_state (id, mcgname, recvq, deleted_lsn, deleted_seal)"
                 " VALUES (1, $1, $2, $3, $4) ON CONFLICT DO NOTHING",
                 SQL_ARGS(sql_text(group), sql_text(name), sql_int(start_lsn), sql_int(seal)), err);
    return sql_finish(db, ok, err);
}

bool sqlite_queue_create(const struct url *url, const char *group, const char *name,
                         lsn_t start_lsn, struct error *err)
{
    /* It will hold rows that the source may show to few. */
    if (!path_create_private(url->location, err)) {
        return false;
    }
    struct sql *db = sqlite_open(url->location, SQLITE_MODE_CREATE, ADMIN_TIMEOUT_MS, err);
    if (db == NULL) {
        return false;
    }
    bool owned;
    bool ok = check_owner(db, url->location, group, name, &owned, err);
    if (ok && !owned) {
        /* Checked again, since another process may have been making it for another queue. */
        ok = initialize(db, group, name, start_lsn, err) &&
             check_owner(db, url->location, group, name, &owned, err);
    }
    sql_close(db);
    return ok;
}

static bool remove_files(const char *path, struct error *err)
{
    /* The database goes first: without its log it would pass for an older state of the queue. */
    static const char *const suffixes[] = {"", "-wal", "-shm", "-lock", WAKEUP_SUFFIX};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(suffixes); i++) {
        char *file = mem_format("%s%s", path, suffixes[i]);
        if (unlink(file) != 0 && errno != ENOENT) {
            ok = error_errno(err, "cannot remove %s", file);
        }
        free(file);
    }
    return ok;
}

bool sqlite_queue_destroy(const struct url *url, const char *group, const char *name,
                          struct error *err)
{
    if (url_is_missing_file(url)) {
        return remove_files(url->location, err);
    }
    struct sql *db = sqlite_open(url->location, SQLITE_MODE_WRITE, ADMIN_TIMEOUT_MS, err);
    if (db == NULL) {
        return false;
    }
    bool owned;
    bool ok = check_owner(db, url->location, group, name, &owned, err);
    sql_close(db);
    return ok && remove_files(url->location, err);
}

static bool report_lost(const char *path, const char *how, struct error *err)
{
    error_record(err, ERROR_FAILED, "queue store %s is %s", path, how);
    return error_hint(err, "put the file back; if it is lost, see: lockstep failover --help");
}

/* Nothing inside the file would do, since a copy has that too. Device numbers change at a boot. */
static bool identify(struct sqlite_queue *store, struct error *err)
{
    struct statx file = {0};
    if (statx(AT_FDCWD, store->path, 0, STATX_INO | STATX_BTIME, &file) != 0) {
        return error_errno(err, "cannot inspect %s", store->path);
    }
    const uint64_t words[] = {file.stx_ino, (uint64_t)file.stx_btime.tv_sec,
                              file.stx_btime.tv_nsec};
    store->file_identity = (int64_t)(XXH3_64bits(words, sizeof words) >> 1 | 1);
    return true;
}

static bool connect_store(struct sqlite_queue *store, const char *group, const char *name,
                          int timeout_ms, struct error *err)
{
    bool owned;
    store->db = sqlite_open(store->path, SQLITE_MODE_WRITE, timeout_ms, err);
    if (store->db == NULL || !check_owner(store->db, store->path, group, name, &owned, err)) {
        return false;
    }
    if (!owned) {
        return report_lost(store->path, "an empty file", err);
    }
    return identify(store, err) && schema_migrate(store->db, SCHEMA_QUEUE, err) &&
           sql_script(store->db, connection_pragmas, err);
}

struct queue *sqlite_queue_open(const struct url *url, const char *group, const char *name,
                                int timeout_ms, struct error *err)
{
    if (url_is_missing_file(url)) {
        report_lost(url->location, "missing", err);
        return NULL;
    }
    struct sqlite_queue *store = mem_zeroed(1, sizeof *store);
    store->path = mem_strdup(url->location);
    if (!connect_store(store, group, name, timeout_ms, err)) {
        sqlite_queue_close(&store->base);
        return NULL;
    }
    char *bell_path = mem_format("%s" WAKEUP_SUFFIX, store->path);
    store->wakeup = file_wakeup_open(bell_path);
    free(bell_path);
    return &store->base;
}

void sqlite_queue_close(struct queue *queue)
{
    struct sqlite_queue *store = sqlite_queue_of(queue);
    sqlite3_finalize(store->read);
    sql_close(store->db);
    file_wakeup_close(store->wakeup);
    free(store->path);
    free(store);
}

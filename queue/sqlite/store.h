/* A queue in a SQLite file of its own: what the files of this back end share. */
#ifndef QUEUE_SQLITE_STORE_H
#define QUEUE_SQLITE_STORE_H

#include "base/file_wakeup.h"
#include "db/sqlite.h"
#include "queue/backend.h"
#include "queue/refusal.h"

struct sqlite_queue {
    struct queue base;
    struct sql *db;
    struct file_wakeup *wakeup;
    char *path;
    int64_t file_identity;
    sqlite3_stmt *read;   /* Prepared at the first read. */
    int64_t reader_epoch; /* 0 until claimed. */
};

struct sqlite_queue_state {
    struct queue_info info;
    int64_t writer_epoch;
    int64_t reader_epoch;
    int64_t end_offset; /* Bytes ever appended. */
};

/* Where a frame, or the dropped prefix, ends. It is stored with a seal, since SQLite has no
 * checksums and a wrong one would have a reader or a producer pass over transactions. */
struct sqlite_queue_mark {
    int64_t sequence;
    lsn_t lsn;
    int64_t time_us;
    int64_t offset;
};

static inline struct sqlite_queue *sqlite_queue_of(struct queue *queue)
{
    return (struct sqlite_queue *)queue;
}

/* mark.c */

int64_t sqlite_queue_seal(struct sqlite_queue_mark mark);

/* Reads a mark's four columns and then its seal. False if they do not agree. */
bool sqlite_queue_read_mark(const struct sql_rows *rows, size_t column,
                            struct sqlite_queue_mark *mark);

/* store.c */

/* One statement, so it is consistent inside a transaction or out of one. */
bool sqlite_queue_state(struct sqlite_queue *store, struct sqlite_queue_state *state,
                        struct error *err);

/* file.c */

bool sqlite_queue_create(const struct url *url, const char *group, const char *name,
                         lsn_t start_lsn, struct error *err);
bool sqlite_queue_destroy(const struct url *url, const char *group, const char *name,
                          struct error *err);
struct queue *sqlite_queue_open(const struct url *url, const char *group, const char *name,
                                int timeout_ms, struct error *err);
void sqlite_queue_close(struct queue *queue);

/* drop.c */

bool sqlite_queue_claim_reader(struct queue *queue, struct error *err);
bool sqlite_queue_drop(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err);
bool sqlite_queue_purge(struct queue *queue, lsn_t lsn, int64_t time_us, struct error *err);

#endif

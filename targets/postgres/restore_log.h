/* Lets a schema be created over several transactions, and be finished after a kill.
 *
 * A transaction keeps a lock on each object that it makes, and the server has room for only some
 * thousands. So one is committed after every few hundred, together with a record of them in
 * lockstep_restores. A later load takes it for no error that those exist, and still counts the
 * tables as missing, since their indexes and constraints may be. */
#ifndef TARGETS_POSTGRES_RESTORE_LOG_H
#define TARGETS_POSTGRES_RESTORE_LOG_H

#include "base/buf.h"
#include "base/map.h"
#include "targets/backend.h"
#include "targets/postgres/script.h"

/* Start from {.target = ...}. */
struct pg_restore_log {
    struct target *target;
    bool whole;          /* Every object is to be made, not only what the tables need. */
    const char **tables; /* Those to make; an unfinished load's come first. */
    size_t table_count;
    size_t unfinished_count;

    size_t table_capacity;
    size_t stored_tables;
    struct map made;   /* By earlier loads. */
    struct buf recent; /* By the open transaction. */
    size_t recent_count;
    struct arena arena;
};

/* Takes up what an unfinished load has recorded, if anything. */
bool pg_restore_log_read(struct pg_restore_log *log, struct error *err);
void pg_restore_log_free(struct pg_restore_log *log);

void pg_restore_log_add_table(struct pg_restore_log *log, const char *table);

/* Whether an earlier load made this object. */
bool pg_restore_log_has(const struct pg_restore_log *log, const struct pg_script *script,
                        const struct pg_object *object);

/* Notes an object that the open transaction has made. If that one has made enough, commits it and
 * begins another, and sets *committed. */
bool pg_restore_log_note(struct pg_restore_log *log, const struct pg_script *script,
                         const struct pg_object *object, bool *committed, struct error *err);

/* Inside the last transaction. */
bool pg_restore_log_end(struct pg_restore_log *log, struct error *err);

#endif

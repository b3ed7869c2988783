/* A batch is durable under a hidden name before its progress commits, and that commit gives it the
 * next name in order. Whoever then finds it still hidden renames it. A rename can happen only once,
 * whatever the consumer has deleted since; and everyone goes in the order of the names, so no file
 * appears behind another. */
#include "targets/dir/outbox.h"

#include "base/crash.h"
#include "base/mem.h"
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LSN_DIGITS = 19,
    NUMBER_DIGITS = 12,
};

/* What a name begins with. */
struct position {
    lsn_t lsn; /* The highest of this file and all before it. */
    int64_t number;
};

static void raise_to(struct position *position, const char *name)
{
    static const char digits[] = "0123456789";
    if (strspn(name, digits) == LSN_DIGITS && name[LSN_DIGITS] == '-' &&
        strspn(name + LSN_DIGITS + 1, digits) == NUMBER_DIGITS) {
        int64_t number = strtoll(name + LSN_DIGITS + 1, NULL, 10);
        position->lsn = lsn_max(position->lsn, strtoll(name, NULL, 10));
        position->number = number > position->number ? number : position->number;
    }
}

/* A new group goes on after the files that an earlier one has left. */
static bool raise_past_files(struct position *position, const char *folder, struct error *err)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return error_errno(err, "cannot read %s", folder);
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        raise_to(position, entry->d_name);
    }
    closedir(listing);
    return true;
}

static bool find_last(struct target *target, struct position *position, struct error *err)
{
    char *last = NULL;
    bool ok = sql_query_text(target->db, "SELECT max(name) FROM receiver_outbox", NULL, &last, err);
    if (last != NULL) {
        raise_to(position, last);
    }
    ok = ok && (last != NULL || raise_past_files(position, receiver_context(target), err));
    free(last);
    return ok;
}

/* The sync is for a process that has died between a rename and its own. */
static bool empty_outbox(struct target *target, struct error *err)
{
    return outbox_publish(target, err) && path_sync_parent(receiver_folder(target), err) &&
           sql_exec(target->db, "DELETE FROM receiver_outbox", NULL, err);
}

bool outbox_reserve(struct target *target, const struct receiver_batch *batch, struct error *err)
{
    struct position last = {0};
    if (!find_last(target, &last, err) || !empty_outbox(target, err)) {
        return false;
    }
    bool is_alone = target->queue_count == 1;
    char *name = mem_format("%0*" PRI_LSN "-%0*" PRId64 "%s%s.jsonl", LSN_DIGITS,
                            lsn_max(last.lsn, batch->last_lsn), NUMBER_DIGITS, last.number + 1,
                            is_alone ? "." : "", is_alone ? target->queues[0].name : "");
    bool ok = sql_exec(target->db, "INSERT INTO receiver_outbox VALUES ($1, $2)",
                       SQL_ARGS(sql_text(name), sql_text(batch->file)), err);
    free(name);
    return ok;
}

static bool reveal(struct target *target, const char *file, const char *name, struct error *err)
{
    char *from = mem_format("%s/%s", receiver_folder(target), file);
    char *to = mem_format("%s/%s", (const char *)receiver_context(target), name);
    bool ok = rename(from, to) == 0 ? CRASH_POINT("receiver.renamed") && path_sync_parent(to, err)
                                    : errno == ENOENT || error_errno(err, "cannot create %s", to);
    free(from);
    free(to);
    return ok;
}

bool outbox_publish(struct target *target, struct error *err)
{
    struct sql_rows *rows =
        sql_query(target->db, "SELECT file, name FROM receiver_outbox ORDER BY name", NULL, err);
    bool ok = true;
    while (ok && sql_rows_next(rows)) {
        ok = reveal(target, sql_rows_text(rows, 0), sql_rows_text(rows, 1), err);
    }
    return sql_rows_end(rows) && ok;
}

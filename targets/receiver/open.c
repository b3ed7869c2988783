/* Opens a receiver's progress file, and removes it. */
#include "targets/receiver/state.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "db/sqlite.h"
#include "schema/migrate.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define PROGRESS_FILE "progress.db"

/* The LSNs of two groups have no order among them. */
static bool check_owner(const struct receiver *receiver, struct sql *db, const char *group,
                        struct error *err)
{
    char *owner = NULL;
    bool ok = sql_query_text(db, "SELECT mcgname FROM receiver_state", NULL, &owner, err);
    if (ok && !text_equal(owner, group)) {
        error_record(err, ERROR_INPUT, "%s belongs to group %s", receiver->folder,
                     owner != NULL ? owner : "(unknown)");
        ok = error_hint(err, "give each group a target of its own");
    }
    free(owner);
    return ok;
}

struct newcomer {
    struct sql *db;
    const char *group;
};

static bool store_owner(void *context, struct error *err)
{
    const struct newcomer *newcomer = context;
    return sql_exec(newcomer->db,
                    "INSERT INTO receiver_state (mcgname)"
                    " SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM receiver_state)",
                    SQL_ARGS(sql_text(newcomer->group)), err);
}

static bool open_to_write(struct receiver *receiver, const char *group, struct error *err)
{
    char *path = mem_format("%s/" PROGRESS_FILE, receiver->folder);
    struct sql *db = sqlite_open(path, SQLITE_MODE_CREATE, receiver->timeout_ms, err);
    free(path);
    receiver->base.db = db;
    return db != NULL &&
           schema_migrate_then(db, SCHEMA_RECEIVER, store_owner, &(struct newcomer){db, group},
                               err) &&
           check_owner(receiver, db, group, err) && schema_migrate(db, SCHEMA_TARGET, err);
}

bool receiver_attach(struct receiver *receiver, const char *group, struct error *err)
{
    if (receiver->base.db != NULL) {
        return true;
    }
    char *path = mem_format("%s/" PROGRESS_FILE, receiver->folder);
    bool ok = access(path, F_OK) != 0 && errno == ENOENT;
    struct sql *db = ok ? NULL : sqlite_open(path, SQLITE_MODE_READ, receiver->timeout_ms, err);
    free(path);
    if (db == NULL) {
        return ok;
    }
    enum schema_state schema = SCHEMA_ABSENT;
    ok = schema_inspect(db, SCHEMA_RECEIVER, &schema, err) &&
         (schema == SCHEMA_ABSENT || check_owner(receiver, db, group, err));
    if (ok && schema != SCHEMA_ABSENT) {
        receiver->base.db = db;
    } else {
        sql_close(db);
    }
    return ok;
}

struct target *receiver_target_open(const struct receiver_ops *ops, void *context,
                                    const char *folder, const struct target_options *options,
                                    struct error *err)
{
    struct receiver *receiver = mem_zeroed(1, sizeof *receiver);
    receiver->ops = ops;
    receiver->context = context;
    receiver->folder = mem_strdup(folder);
    receiver->timeout_ms = options->lock_timeout_ms;
    if (!(options->read_only ? receiver_attach : open_to_write)(receiver, options->group, err)) {
        receiver_target_close(&receiver->base);
        return NULL;
    }
    return &receiver->base;
}

void receiver_target_close(struct target *target)
{
    struct receiver *receiver = receiver_of(target);
    sql_close(target->db);
    if (receiver->ops->free_context != NULL) {
        receiver->ops->free_context(receiver->context);
    }
    buf_free(&receiver->json);
    free(receiver->folder);
    free(receiver);
}

void *receiver_context(const struct target *target)
{
    return ((const struct receiver *)target)->context;
}

const char *receiver_folder(const struct target *target)
{
    return ((const struct receiver *)target)->folder;
}

bool receiver_check_writable(const struct target *target, struct error *err)
{
    char *path = mem_format("%s/" PROGRESS_FILE, receiver_folder(target));
    bool ok = path_check_writable(path, err);
    free(path);
    return ok;
}

/* Whatever someone else has put there stays, and so does the folder then. */
static bool remove_folder(const char *folder, struct error *err)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return error_errno(err, "cannot read %s", folder);
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (text_starts_with(entry->d_name, PROGRESS_FILE) ||
            text_starts_with(entry->d_name, SPOOL_PREFIX)) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
    }
    closedir(listing);
    return rmdir(folder) == 0 || errno == ENOTEMPTY || error_errno(err, "cannot remove %s", folder);
}

bool receiver_uninstall(struct target *target, struct error *err)
{
    bool is_used = false;
    bool ok = sql_query_bool(target->db,
                             "SELECT (SELECT count(*) FROM lockstep_progress)"
                             " + (SELECT count(*) FROM lockstep_copies)",
                             NULL, &is_used, err);
    if (!ok || is_used) {
        return ok;
    }
    sql_close(target->db);
    target->db = NULL;
    return remove_folder(receiver_folder(target), err);
}

#include "targets/postgres/restore.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/postgres.h"
#include "message/statement_secrets.h"
#include "targets/postgres/restore_as_owner.h"
#include "targets/postgres/restore_order.h"
#include "targets/postgres/search_path.h"

#include <stdlib.h>
#include <string.h>

struct restore {
    struct sql *db;
    const struct pg_script *script;
    struct pg_restore_log *log;
    struct buf settings; /* The script's so far, for each new transaction. */
    bool *required;      /* For each object. */
    bool *made;
    struct pg_owners *owners;
    size_t lost_right_count;
    struct error first_lost_right;
};

/* Objects come after what they need, so one pass backwards finds it all. A foreign key does not
 * bring along the table that it points to: that one may be left out on purpose. */
static void mark_required(struct restore *restore, const struct map *addresses)
{
    for (size_t i = restore->script->object_count; i-- > 1;) {
        const struct pg_object *object = &restore->script->objects[i];
        if (map_get(addresses, &object->address, sizeof object->address) != NULL) {
            restore->required[i] = true;
        }
        if (restore->required[i] && !text_equal(object->type, "FK CONSTRAINT")) {
            for (size_t n = 0; n < object->need_count; n++) {
                restore->required[object->needs[n]] = true;
            }
        }
    }
}

static bool is_due(const struct restore *restore, size_t index)
{
    const struct pg_object *object = &restore->script->objects[index];
    if (object->address.catalog != 0 || object->need_count == 0) {
        return restore->log->whole || restore->required[index];
    }
    for (size_t n = 0; n < object->need_count; n++) {
        if (restore->made[object->needs[n]]) {
            return true;
        }
    }
    return false;
}

/* The script's settings must end with the transaction, and our own timeouts and encoding stay. */
static bool apply_setting(struct restore *restore, const char *statement, struct error *err)
{
    if (strstr(statement, "_timeout = ") != NULL ||
        text_starts_with(statement, "SET client_encoding ")) {
        return true;
    }
    char *local = mem_format("SET LOCAL %s", statement + strlen("SET "));
    buf_add_text(&restore->settings, local);
    bool ok = sql_script(restore->db, local, err);
    free(local);
    return ok;
}

static bool is_setting(const char *statement)
{
    return text_starts_with(statement, "SET ") &&
           !text_starts_with(statement, "SET SESSION AUTHORIZATION ");
}

static bool is_duplicate(const char *sqlstate)
{
    static const char *const states[] = {"42710", "42P06", "42P07", "42723"};
    return text_is_among(sqlstate, states, COUNT_OF(states));
}

/* Whether the replicated tables would be wrong without it. A schema that is truly missing fails
 * the next object in it, but one that exists is refused too if the user could not have made it. */
static bool is_vital(const struct restore *restore, size_t index, const char *sqlstate)
{
    const struct pg_object *object = &restore->script->objects[index];
    if (text_equal(object->type, "FK CONSTRAINT")) {
        return restore->required[index] && !text_equal(sqlstate, "42P01") &&
               !text_equal(sqlstate, "3F000");
    }
    if (text_equal(object->type, "TABLE ATTACH") || text_equal(object->type, "ROW SECURITY")) {
        return true;
    }
    return restore->required[index] && !text_equal(object->type, "SCHEMA");
}

/* A name that cannot be found may be in the body of a function that the server has expanded. */
static bool attempt(struct restore *restore, size_t index, const char *statement,
                    struct pg_refusal *refusal, struct error *err)
{
    if (!pg_owners_attempt(restore->owners, index, statement, refusal, err)) {
        return false;
    }
    bool lacks_name = refusal->refused && (text_equal(refusal->sqlstate, "42883") ||
                                           text_equal(refusal->sqlstate, "42704") ||
                                           text_equal(refusal->sqlstate, "42P01"));
    return !lacks_name || text_starts_with(statement, "GRANT ") ||
           pg_script_sets_owner(statement) || strstr(statement, " FOREIGN KEY ") != NULL ||
           (pg_search_path_pin_inlined(restore->log->target, err) &&
            pg_owners_attempt(restore->owners, index, statement, refusal, err));
}

/* Clears *due if the rest of the object's statements are to be left out. */
static bool run_statement(struct restore *restore, size_t index, const char *statement, bool *due,
                          struct error *err)
{
    const struct pg_object *object = &restore->script->objects[index];
    struct pg_refusal refusal;
    if (!attempt(restore, index, statement, &refusal, err)) {
        return false;
    }
    if (!refusal.refused) {
        restore->made[index] = true;
        return true;
    }
    statement_mask_secrets(statement, refusal.error.message);
    error_record_context(&refusal.error, "%s %s", object->type, object->name);
    if (error_is_transient(&refusal.error)) {
        *err = refusal.error;
        return false;
    }
    if (pg_restore_log_has(restore->log, restore->script, object)) {
        *due = false;
        restore->made[index] = true;
        return true;
    }
    bool about_owner = restore->made[index] && pg_script_sets_owner(statement);
    if (about_owner || text_equal(object->type, "ACL") || text_equal(object->type, "DEFAULT ACL")) {
        if (restore->lost_right_count++ == 0) {
            restore->first_lost_right = refusal.error;
        }
        return true;
    }
    *due = false;
    if (is_duplicate(refusal.sqlstate) || text_equal(object->type, "COMMENT")) {
        return true;
    }
    if (!is_vital(restore, index, refusal.sqlstate)) {
        log_warning("not created at the target: %s", refusal.error.message);
        return true;
    }
    *err = refusal.error;
    return !text_starts_with(err->hint, "at the ") &&
           error_hint(err, "give the target the role, extension or right that "
                           "it lacks, or create the schema there yourself, and load again");
}

/* The triggers of a group that replicates the source belong to that source alone. */
static bool is_ours(const struct pg_object *object)
{
    return (text_equal(object->type, "TRIGGER") && strstr(object->name, " _lockstep_") != NULL) ||
           (text_equal(object->type, "EVENT TRIGGER") &&
            text_starts_with(object->name, "_lockstep_"));
}

/* Those that stand after an object's statements, and are for the objects that follow. */
static bool apply_settings(struct restore *restore, size_t index, struct error *err)
{
    const struct pg_object *object = &restore->script->objects[index];
    bool ok = true;
    for (size_t i = 0; ok && i < object->statement_count; i++) {
        const char *statement = restore->script->statements[object->first_statement + i];
        ok = !is_setting(statement) || apply_setting(restore, statement, err);
    }
    return ok;
}

static bool run_object(struct restore *restore, size_t index, struct error *err)
{
    const struct pg_object *object = &restore->script->objects[index];
    bool due = index > 0 && !is_ours(object) && is_due(restore, index);
    bool ok = true;
    for (size_t i = 0; ok && i < object->statement_count; i++) {
        const char *statement = restore->script->statements[object->first_statement + i];
        if (due && !is_setting(statement)) {
            ok = run_statement(restore, index, statement, &due, err);
        }
    }
    bool committed = false;
    if (ok && restore->made[index]) {
        ok = pg_restore_log_note(restore->log, restore->script, object, &committed, err);
    }
    return ok && (!committed || sql_script(restore->db, buf_text(&restore->settings), err));
}

bool pg_restore(struct pg_restore_log *log, const struct pg_script *script,
                const struct map *required, struct error *err)
{
    struct restore restore = {.db = log->target->db, .script = script, .log = log};
    restore.required = mem_zeroed(script->object_count, sizeof *restore.required);
    restore.made = mem_zeroed(script->object_count, sizeof *restore.made);
    mark_required(&restore, required);
    buf_add_text(&restore.settings, "SET LOCAL search_path = '';");
    restore.owners = pg_owners_new(log->target, script, err);
    size_t *order = pg_restore_order(script);
    bool ok = restore.owners != NULL && sql_script(restore.db, buf_text(&restore.settings), err);
    for (size_t i = 0; ok && i < script->object_count; i++) {
        ok = run_object(&restore, order[i], err) && apply_settings(&restore, order[i], err);
    }
    free(order);
    pg_owners_free(restore.owners);
    if (ok && restore.lost_right_count > 0) {
        log_warning("%zu of the source's owners and grants could not be set at the target, where "
                    "such objects belong to the user that loads; the first: %s",
                    restore.lost_right_count, restore.first_lost_right.message);
    }
    buf_free(&restore.settings);
    free(restore.required);
    free(restore.made);
    return ok;
}

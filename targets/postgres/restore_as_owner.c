#include "targets/postgres/restore_as_owner.h"

#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/schema_loan.h"
#include "targets/postgres/script_code.h"

#include <stdlib.h>
#include <string.h>

struct pg_owners {
    struct target *target;
    const struct pg_script *script;
    bool *is_lesser; /* For each object, of its owner. */
    bool *is_usable; /* Likewise: we can act as it. */
    enum pg_code_use *uses;
};

struct role {
    bool is_lesser; /* So is one that is missing. */
    bool is_usable;
};

static bool read_role(struct sql *db, const char *name, struct role *role, struct error *err)
{
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT " PG_IS_LESSER(
                      "oid") ", pg_has_role(oid, 'USAGE') FROM pg_roles WHERE rolname = $1",
                  SQL_ARGS(sql_text(name)), err);
    bool exists = sql_rows_next(rows);
    role->is_lesser = !exists || sql_rows_int(rows, 0) != 0;
    role->is_usable = exists && sql_rows_int(rows, 1) != 0;
    return sql_rows_end(rows);
}

/* Nothing narrower counts, since the source's roles choose the names. */
bool pg_owners_are_ignored(const struct target *target)
{
    return object_list_has(&target->ignored, "owner", "", "");
}

static bool read_roles(struct pg_owners *owners, struct error *err)
{
    struct map roles = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < owners->script->object_count; i++) {
        const struct pg_object *object = &owners->script->objects[i];
        size_t size = strlen(object->owner);
        if (size == 0) {
            continue;
        }
        struct role *role = map_get(&roles, object->owner, size);
        if (role == NULL) {
            role = mem_zeroed(1, sizeof *role);
            map_put(&roles, object->owner, size, role);
            ok = read_role(owners->target->db, object->owner, role, err);
        }
        owners->is_usable[i] = role->is_usable;
        owners->is_lesser[i] =
            role->is_lesser && (role->is_usable || !pg_owners_are_ignored(owners->target));
    }
    map_free(&roles, free);
    return ok;
}

struct pg_owners *pg_owners_new(struct target *target, const struct pg_script *script,
                                struct error *err)
{
    if (script->ambiguous != NULL) {
        error_record(err, ERROR_FAILED, "a name hides what kind of object this is, or whose: %s",
                     script->ambiguous);
        error_record_hint(err,
                          "rename it at the source, or create the schema at the target yourself");
        return NULL;
    }
    struct pg_owners *owners = mem_zeroed(1, sizeof *owners);
    owners->target = target;
    owners->script = script;
    owners->is_lesser = mem_zeroed(script->object_count, sizeof *owners->is_lesser);
    owners->is_usable = mem_zeroed(script->object_count, sizeof *owners->is_usable);
    if (!read_roles(owners, err)) {
        pg_owners_free(owners);
        return NULL;
    }
    owners->uses = pg_script_code(script, owners->is_lesser);
    return owners;
}

void pg_owners_free(struct pg_owners *owners)
{
    if (owners != NULL) {
        free(owners->is_lesser);
        free(owners->is_usable);
        free(owners->uses);
        free(owners);
    }
}

static bool give_to_owner(struct sql *db, const struct pg_object *object, const char *statement,
                          struct pg_refusal *refusal, struct error *err)
{
    if (!pg_attempt(db, statement, refusal, err)) {
        return false;
    }
    if (!refusal->refused || error_is_transient(&refusal->error)) {
        return true;
    }
    const struct pg_schema_loan loan = {object->owner, object->schema, -1};
    if (!pg_attempt_with_loan(db, &loan, statement, refusal, err)) {
        return false;
    }
    if (refusal->refused && !text_equal(object->type, "SCHEMA")) {
        *err = refusal->error;
        return false;
    }
    return true;
}

static bool run_as_owner(struct sql *db, const struct pg_object *object, const char *statement,
                         struct pg_refusal *refusal, struct error *err)
{
    static const char *const parts[] = {"INDEX", "TRIGGER", "POLICY", "RULE"};
    bool adds = text_starts_with(statement, "CREATE ") &&
                !text_is_among(object->type, parts, COUNT_OF(parts));
    const struct pg_schema_loan loan = {object->owner, object->schema, adds};
    struct buf call = {0};
    pg_sandbox_add_script(&call, object->owner, 0, statement);
    bool is_lesser = false;
    bool ok = pg_sandbox_check_role(db, object->owner, &is_lesser, err) &&
              pg_attempt_with_loan(db, &loan, buf_text(&call), refusal, err);
    buf_free(&call);
    return ok;
}

/* For code whose owner we cannot act as. One that the target already has is no error. */
static bool refuse_unless_there(struct sql *db, const struct pg_object *object,
                                const char *statement, enum pg_code_use use,
                                struct pg_refusal *refusal, struct error *err)
{
    bool is_lesser = false;
    refusal->refused = false;
    return (use != PG_CODE_UNUSED || pg_attempt(db, statement, refusal, err)) &&
           (refusal->refused ||
            (pg_sandbox_check_role(db, object->owner, &is_lesser, err) &&
             error_set(err, ERROR_UNAVAILABLE, "the target's roles have just changed")));
}

bool pg_owners_attempt(const struct pg_owners *owners, size_t index, const char *statement,
                       struct pg_refusal *refusal, struct error *err)
{
    struct sql *db = owners->target->db;
    const struct pg_object *object = &owners->script->objects[index];
    bool is_lesser = owners->is_lesser[index];
    bool ok = false;
    if (is_lesser && !owners->is_usable[index] && pg_script_holds_code(owners->script, object)) {
        ok = refuse_unless_there(db, object, statement, owners->uses[index], refusal, err);
    } else if (is_lesser && pg_script_sets_owner(statement)) {
        if (!owners->is_usable[index]) {
            return pg_attempt(db, statement, refusal, err);
        }
        ok = give_to_owner(db, object, statement, refusal, err);
    } else if (is_lesser && owners->uses[index] != PG_CODE_UNUSED) {
        ok = run_as_owner(db, object, statement, refusal, err);
    } else if (owners->uses[index] == PG_CODE_RUN) {
        *refusal = (struct pg_refusal){.refused = true};
        error_record(&refusal->error, ERROR_FAILED,
                     "making it would run another role's code with the rights of %s",
                     object->owner);
        error_record_hint(
            &refusal->error,
            "at the source, give it an owner that is no superuser, or give the functions "
            "and domains that it uses to its owner");
        return true;
    } else {
        return pg_attempt(db, statement, refusal, err);
    }
    return ok || error_wrap(err, "%s %s of role %s", object->type, object->name, object->owner);
}

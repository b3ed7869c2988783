/* Runs changes, one statement each, and tells conflicts from errors. */
#include "targets/sqlite/connection.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/carried_definition.h"
#include "targets/naming.h"
#include "targets/sqlite/order.h"

#include <stdlib.h>
#include <string.h>

static bool name_change(const struct plan *plan, const struct change *change, struct error *err)
{
    return target_name_change(plan->layout.name, change, plan->in_primary_key, err);
}

/* The change outlives the statement's run, so only what is in the scratch buffer is copied. */
static int bind_converted(sqlite3_stmt *statement, int parameter, const struct value *value,
                          const struct buf *scratch)
{
    if (value->kind == VALUE_INT) {
        return sqlite3_bind_int64(statement, parameter, value->integer);
    }
    if (value->kind == VALUE_FLOAT) {
        return sqlite3_bind_double(statement, parameter, value->real);
    }
    if (value->kind == VALUE_NULL) {
        return sqlite3_bind_null(statement, parameter);
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLITE_TRANSIENT is such a cast. */
    sqlite3_destructor_type keep = value->data == scratch->data ? SQLITE_TRANSIENT : SQLITE_STATIC;
    if (value->kind == VALUE_BYTES) {
        return sqlite3_bind_blob64(statement, parameter, value->data, value->size, keep);
    }
    return sqlite3_bind_text64(statement, parameter, value->data, value->size, keep, SQLITE_UTF8);
}

/* The target's column says what such a value is. */
static bool settle_meaning(struct plan_column *column, struct value *value, struct error *err)
{
    if (type_has_no_schema(column->unsure_type)) {
        return no_schema_check(value, column->unsure_type, column->target->purpose, err);
    }
    if (value->kind == VALUE_BYTES && column->target->affinity == AFFINITY_TEXT &&
        text_is_utf8(value->data, value->size) && memchr(value->data, '\0', value->size) == NULL) {
        value->kind = VALUE_TEXT;
        column->form = FORM_TEXT;
    }
    return true;
}

static bool bind_value(struct sqlite_target *connection, sqlite3_stmt *statement, int parameter,
                       const struct plan_column *column, struct value value, struct error *err)
{
    const struct layout_column *target = column->target;
    bool ok;
    if (value.kind == VALUE_NULL && target->is_rowid) {
        ok = error_set(err, ERROR_FAILED, "SQLite would generate a number in place of NULL");
    } else {
        struct plan_column settled = *column;
        ok = (settled.unsure_type == NULL || settle_meaning(&settled, &value, err)) &&
             convert_value(&value, settled.form, target->affinity, &connection->scratch, err) &&
             (bind_converted(statement, parameter, &value, &connection->scratch) == SQLITE_OK ||
              sqlite_fail(connection->base.db, err));
    }
    return ok || error_wrap(err, "column \"%s\"", target->name);
}

static bool bind_change(struct sqlite_target *connection, sqlite3_stmt *statement,
                        const struct plan *plan, const struct change *change, struct error *err)
{
    int parameter = 0;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        const struct plan_column *column = &plan->columns[i];
        if (change->row != NULL && (plan->shape[i] & USE_WRITE) != 0 &&
            !bind_value(connection, statement, ++parameter, column, change->row[i], err)) {
            return false;
        }
        if (change->key != NULL && (plan->shape[i] & USE_MATCH) != 0 &&
            !bind_value(connection, statement, ++parameter, column, change->key[i], err)) {
            return false;
        }
    }
    return true;
}

/* Sorts a failed step into a conflict or an error. */
static bool judge_failure(struct sql *db, enum target_conflict *conflict, struct error *err)
{
    int code = sqlite3_extended_errcode(sqlite_handle(db));
    if (code == SQLITE_CONSTRAINT_PRIMARYKEY || code == SQLITE_CONSTRAINT_UNIQUE ||
        code == SQLITE_CONSTRAINT_ROWID) {
        *conflict = CONFLICT_DUPLICATE;
        return true;
    }
    if (code == SQLITE_MISMATCH) {
        error_record(err, ERROR_FAILED, "its INTEGER PRIMARY KEY holds only integers");
    } else if (code % 256 == SQLITE_CONSTRAINT) {
        error_record(err, ERROR_FAILED, "%s", sqlite3_errmsg(sqlite_handle(db)));
    } else {
        return sqlite_fail(db, err);
    }
    return error_hint(err, "change the target table so that it accepts the source's rows");
}

static bool attempt(struct sqlite_target *connection, struct plan *plan,
                    const struct change *change, enum plan_attempt how,
                    enum target_conflict *conflict, struct error *err)
{
    struct sql *db = connection->base.db;
    *conflict = CONFLICT_NONE;
    sqlite3_stmt *statement = plan_statement(&connection->plans, db, plan, change, how, err);
    if (statement == NULL) {
        return false;
    }
    if (!bind_change(connection, statement, plan, change, err)) {
        return name_change(plan, change, err);
    }
    int code = sqlite3_step(statement);
    bool ok = code == SQLITE_DONE || code == SQLITE_ROW || judge_failure(db, conflict, err);
    if (code == SQLITE_DONE && change->key != NULL &&
        (sqlite3_stmt_readonly(statement) || sqlite3_changes(sqlite_handle(db)) == 0)) {
        *conflict = CONFLICT_MISSING;
    }
    sqlite3_reset(statement);
    return ok || name_change(plan, change, err);
}

/* Rows are numbered otherwise here if they came without their rowids, or after a VACUUM. */
static bool run(struct sqlite_target *connection, struct plan *plan, const struct change *change,
                enum target_conflict *conflict, struct error *err)
{
    if (plan->is_counter && change->op == CHANGE_INSERT && change->row[0].kind == VALUE_INT) {
        const struct sequence_value value = {plan->layout.name, change->row[0].integer,
                                             .is_used = true};
        bool exists = false;
        *conflict = CONFLICT_NONE;
        return sqlite_target_carry_sequence(&connection->base, &value, false, &exists, err);
    }
    return attempt(connection, plan, change, ATTEMPT_WITH_ROWID, conflict, err) &&
           (*conflict == CONFLICT_NONE || !plan->has_rowid ||
            attempt(connection, plan, change, ATTEMPT_PLAIN, conflict, err));
}

static bool report_conflict(const struct plan *plan, const struct change *change,
                            enum target_conflict conflict, struct error *err)
{
    error_record(err, ERROR_FAILED, "%s",
                 conflict == CONFLICT_MISSING ? "the row is missing"
                                              : "a duplicate row is in the way");
    return name_change(plan, change, err);
}

bool sqlite_target_apply(struct target *target, const struct change *change,
                         enum target_conflict *conflict, struct error *err)
{
    struct sqlite_target *connection = sqlite_target_of(target);
    struct plan *plan = plan_for(&connection->plans, target->db, change->table, err);
    return plan != NULL && run(connection, plan, change, conflict, err);
}

static bool apply_without_conflict(struct sqlite_target *connection, const struct change *change,
                                   struct error *err)
{
    enum target_conflict conflict;
    struct plan *plan = plan_for(&connection->plans, connection->base.db, change->table, err);
    return plan != NULL && run(connection, plan, change, &conflict, err) &&
           (conflict == CONFLICT_NONE || report_conflict(plan, change, conflict, err));
}

/* Sorted changes lie scattered in memory. One is fetched two turns ahead, and its values one. */
static void prefetch_changes(const struct change *changes, const struct change_place *places,
                             size_t count)
{
    if (count > 2) {
        __builtin_prefetch(&changes[places[2].position]);
        __builtin_prefetch(changes[places[1].position].key);
        __builtin_prefetch(changes[places[1].position].row);
    }
}

bool sqlite_target_apply_all(struct target *target, const struct change *changes, size_t count,
                             struct error *err)
{
    struct sqlite_target *connection = sqlite_target_of(target);
    struct change_place *places =
        order_changes(&connection->plans, target->db, changes, count, err);
    bool ok = places != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        prefetch_changes(changes, places + i, count - i);
        ok = apply_without_conflict(connection, &changes[places[i].position], err);
    }
    free(places);
    return ok;
}

/* Tried plainly first, because REPLACE would also put a default in place of a refused NULL. */
static bool overwrite(struct sqlite_target *connection, struct plan *plan,
                      const struct change *change, struct error *err)
{
    enum target_conflict conflict;
    if (!run(connection, plan, change, &conflict, err) ||
        (conflict == CONFLICT_DUPLICATE &&
         !attempt(connection, plan, change, ATTEMPT_REPLACE, &conflict, err))) {
        return false;
    }
    return conflict == CONFLICT_NONE || report_conflict(plan, change, conflict, err);
}

static bool gives(const struct plan *plan, const struct value *row,
                  const struct layout_column *target)
{
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if (plan->columns[i].target == target && row[i].kind != VALUE_ABSENT) {
            return true;
        }
    }
    return false;
}

/* Inserts what an update tells of its row: the new values, and the key's for the rest. */
static bool insert_missing(struct sqlite_target *connection, struct plan *plan,
                           const struct change *update, bool *whole, struct error *err)
{
    size_t count = update->table->column_count;
    struct value *row = mem_zeroed(count, sizeof *row);
    for (size_t i = 0; i < count; i++) {
        row[i] =
            gives(plan, update->row, plan->columns[i].target) ? update->row[i] : update->key[i];
    }
    for (size_t i = 0; i < plan->layout.column_count; i++) {
        const struct layout_column *column = &plan->layout.columns[i];
        *whole = *whole && (column->generated || gives(plan, row, column));
    }
    struct change insert = {.op = CHANGE_INSERT, .table = update->table, .row = row};
    bool ok = overwrite(connection, plan, &insert, err);
    free(row);
    return ok;
}

bool sqlite_target_force(struct target *target, const struct change *change,
                         enum target_conflict conflict, bool *whole, struct error *err)
{
    struct sqlite_target *connection = sqlite_target_of(target);
    if (conflict == CONFLICT_NONE || change->op == CHANGE_DELETE) {
        return true;
    }
    struct plan *plan = plan_for(&connection->plans, target->db, change->table, err);
    if (plan == NULL) {
        return false;
    }
    return conflict == CONFLICT_MISSING ? insert_missing(connection, plan, change, whole, err)
                                        : overwrite(connection, plan, change, err);
}

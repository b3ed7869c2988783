/* Replays a PostgreSQL source's schema change inside the round's transaction, so that a crash or an
 * error at any line leaves the target as it was before the round. */
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "targets/ignored_columns.h"
#include "targets/postgres/deferred.h"
#include "targets/postgres/prepare.h"
#include "targets/postgres/replay_facts.h"
#include "targets/postgres/replay_statement.h"
#include "targets/postgres/sandbox.h"
#include "targets/translation_replay.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Ends the work on the rows so far, and leaves the statement the schema that the source had. */
static bool settle(struct pg_target *connection, struct error *err)
{
    bool ok = pg_plans_confirm(connection, err) && pg_pipeline_finish(connection->pipeline, err) &&
              pg_prepare_to_replay(connection, err);
    if (ok) {
        pg_deferred_postpone(connection);
        pg_plans_clear(connection->plans);
        connection->has_replayed = true;
    }
    return ok;
}

static bool renames(const struct schema_change *change)
{
    return schema_change_has_effect(change, EFFECT_TABLE_RENAMED, NULL) ||
           schema_change_has_effect(change, EFFECT_COLUMN_RENAMED, NULL);
}

static bool drops(const struct schema_change *change)
{
    for (size_t i = 0; i < change->fact_count; i++) {
        if (text_equal(change->facts[i].kind, "dropped")) {
            return true;
        }
    }
    return false;
}

/* Whether the statement failed as it would when run twice: what it makes is there, or what it drops
 * or renames is not. */
static bool looks_repeated(const struct schema_change *change, const char *sqlstate)
{
    static const char *const duplicate[] = {"42701", "42710", "42723", "42P06", "42P07"};
    static const char *const undefined[] = {"3F000", "42703", "42704", "42883", "42P01"};
    if (text_is_among(sqlstate, duplicate, COUNT_OF(duplicate))) {
        return !renames(change);
    }
    return text_is_among(sqlstate, undefined, COUNT_OF(undefined)) &&
           (renames(change) || drops(change));
}

/* SET NOT NULL on an ignored column fails on the target's rows. The statement is then passed over
 * if the target has all its other results. */
static bool fails_on_ignored(const struct schema_change *change, const char *sqlstate)
{
    bool has_ignored = false;
    for (size_t i = 0; i < change->fact_count; i++) {
        const struct fact *fact = &change->facts[i];
        has_ignored |=
            text_equal(fact->kind, "column") && ignored_columns_include(change, fact->name);
    }
    return has_ignored && text_equal(sqlstate, "23502");
}

/* Whether someone has made the change at the target already. If not, *difference says why. */
static bool find_made(struct target *target, const struct schema_change *change, bool *is_made,
                      struct error *difference, struct error *err)
{
    char *text = NULL;
    bool ok = pg_replay_compare(target, change, true, &text, err);
    *is_made = ok && text == NULL;
    if (*is_made) {
        log_warning("the target already has the result of this statement, which is not run: %s",
                    schema_change_summary(change).text);
    } else if (ok) {
        error_record(difference, ERROR_FAILED, "%s", text);
    }
    free(text);
    return ok;
}

/* An object in another place than the source's would take no rows, or the wrong ones. */
static bool check_result(struct target *target, const struct schema_change *change,
                         struct error *err)
{
    char *difference = NULL;
    bool ok =
        pg_replay_compare(target, change, false, &difference, err) &&
        (difference == NULL || error_set(err, ERROR_FAILED, "after the statement, %s", difference));
    free(difference);
    return ok;
}

/* From version 17 on, a value can be used in the transaction that adds it to a new enum, but only
 * if neither step was under a savepoint. */
static bool may_use_savepoint(struct pg_target *connection, const struct schema_change *change,
                              bool *may, struct error *err)
{
    bool is_about_type = false;
    bool is_new = false;
    bool ok = pg_replay_find_type(connection->base.db, change, &is_about_type, &is_new, err);
    connection->has_made_type = connection->has_made_type || is_new;
    *may = !is_about_type || !connection->has_made_type;
    return ok;
}

static bool creates_only_an_index(const struct schema_change *change)
{
    bool has_index = false;
    for (size_t i = 0; i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        bool is_index = effect->kind == EFFECT_OTHER && text_equal(effect->detail, "index");
        if (!is_index && effect->kind != EFFECT_INDEX_CREATED &&
            effect->kind != EFFECT_TABLE_ALTERED) {
            return false;
        }
        has_index = has_index || is_index;
    }
    return has_index && strncasecmp(change->statement, "create", strlen("create")) == 0;
}

/* Sets *is_repeat, and leaves the transaction usable, if it failed as it would when run twice. */
static bool run(struct pg_target *connection, const struct schema_change *change, bool *is_repeat,
                struct error *err)
{
    struct target *target = &connection->base;
    struct sql *db = target->db;
    bool is_lesser = false;
    bool has_savepoint = false;
    if (!pg_sandbox_check_role(db, change->role, &is_lesser, err) ||
        !may_use_savepoint(connection, change, &has_savepoint, err) ||
        (has_savepoint && !sql_script(db, "SAVEPOINT replay", err))) {
        return false;
    }
    if (pg_replay_statement(db, change, is_lesser, err)) {
        return (!has_savepoint || sql_script(db, "RELEASE replay", err)) &&
               check_result(target, change, err);
    }
    *is_repeat = !pg_hint_at_missing_role(err) && has_savepoint &&
                 (looks_repeated(change, postgres_sqlstate(db)) ||
                  fails_on_ignored(change, postgres_sqlstate(db))) &&
                 sql_script(db, "ROLLBACK TO replay; RELEASE replay", err);
    return false;
}

/* Most statements fail when they are run twice. CREATE INDEX without a name makes a second index,
 * so it is looked for first. */
static bool run_unless_made(struct pg_target *connection, const struct schema_change *change,
                            struct error *err)
{
    struct target *target = &connection->base;
    struct error difference;
    bool is_made = false;
    bool is_repeat = false;
    if (creates_only_an_index(change) && !find_made(target, change, &is_made, &difference, err)) {
        return false;
    }
    if (is_made || run(connection, change, &is_repeat, err)) {
        return true;
    }
    struct error failure = *err;
    if (!is_repeat || !find_made(target, change, &is_made, &difference, err)) {
        return false;
    }
    if (!is_made) {
        error_record(err, failure.kind, "%s; and %s", failure.message, difference.message);
        error_record_hint(err, "%s", failure.hint);
    }
    return is_made;
}

bool pg_target_replay(struct target *target, const struct schema_change *change, struct error *err)
{
    struct pg_target *connection = pg_target_of(target);
    if (!text_equal(change->dialect, target->ops->traits.name)) {
        return settle(connection, err) &&
               translation_replay(target, &postgres_alterer, change, err);
    }
    return settle(connection, err) && run_unless_made(connection, change, err) &&
           pg_replay_fill_columns(connection, change, err);
}

/* Carries out a schema change inside the round. What somebody has already done by hand is passed
 * over, so a stop can be mended at the target. The audit judges the result. */
#include "base/log.h"
#include "base/text.h"
#include "db/sqlite/effect.h"
#include "db/sqlite/fence.h"
#include "targets/sqlite/connection.h"
#include "targets/translation_replay.h"

#include <inttypes.h>
#include <string.h>

static bool run_effect(struct target *target, const struct schema_effect *effect, struct error *err)
{
    struct buf text = {0};
    sqlite_effect_write(&text, effect);
    bool ok = sql_exec(target->db, buf_text(&text), NULL, err) ||
              error_wrap(err, "%.200s", buf_text(&text));
    buf_free(&text);
    return ok;
}

static bool drop(struct target *target, const char *type, const char *name, struct error *err)
{
    char *text = sqlite3_mprintf("DROP %s IF EXISTS main.\"%w\"", type, name);
    bool ok = sql_exec(target->db, text, NULL, err);
    sqlite3_free(text);
    return ok;
}

static bool has_column(struct target *target, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(sqlite_handle(target->db), "main", table, column, NULL,
                                         NULL, NULL, NULL, NULL) == SQLITE_OK;
}

/* As at a load, what needs the application's own code is left for the audit to name. */
static bool create_if_possible(struct target *target, const char *type, const char *name,
                               const char *text, struct error *err)
{
    if (sql_exec(target->db, text, NULL, err)) {
        return true;
    }
    if (err->kind != ERROR_FAILED || !text_starts_with(err->message, "no such ") ||
        text_starts_with(err->message, "no such column")) {
        return error_wrap(err, "creating %s %s", type, name);
    }
    log_warning("%s %s cannot be created at the target: %s", type, name, err->message);
    return true;
}

/* The target lacks tables that the group ignores, and those that are yet to be loaded. */
static bool replay_on_table(struct target *target, const struct schema_effect *effect,
                            struct error *err)
{
    switch (effect->kind) {
    case EFFECT_TABLE_CREATED:
        return translation_check_unused(target, effect->table, err);
    case EFFECT_TABLE_ALTERED:
        return drop(target, "TABLE", effect->table, err) && run_effect(target, effect, err);
    case EFFECT_INDEX_CREATED:
        return object_list_has(&target->ignored, "index", effect->table, effect->name) ||
               (drop(target, "INDEX", effect->name, err) &&
                create_if_possible(target, "index", effect->name, effect->detail, err));
    case EFFECT_COLUMN_ADDED:
        return has_column(target, effect->table, effect->name) || run_effect(target, effect, err);
    case EFFECT_COLUMN_DROPPED:
    case EFFECT_COLUMN_RENAMED:
        return !has_column(target, effect->table, effect->name) || run_effect(target, effect, err);
    default:
        return run_effect(target, effect, err);
    }
}

static bool replay_effect(struct target *target, const struct schema_effect *effect,
                          struct error *err)
{
    bool exists = false;
    if (effect->kind == EFFECT_OTHER) {
        return true;
    }
    if (!sqlite_target_has_table(target, effect->table, &exists, err)) {
        return false;
    }
    return exists ? replay_on_table(target, effect, err)
                  : effect->kind != EFFECT_TABLE_CREATED || run_effect(target, effect, err);
}

/* The type of object in a fact of this verb, unless the group ignores it; else NULL. */
static const char *type_of(const struct target *target, const struct fact *fact, const char *verb)
{
    static const char *const types[] = {"view", "trigger", "table"};
    const char *type = text_starts_with(fact->kind, verb) ? fact->kind + strlen(verb) : "";
    return text_is_among(type, types, sizeof types / sizeof *types) &&
                   !object_list_has(&target->ignored, type, fact->parent, fact->name)
               ? type
               : NULL;
}

static bool set_header_field(struct target *target, const struct fact *setting, struct error *err)
{
    int64_t value = 0;
    if (object_list_has(&target->ignored, setting->kind, "", setting->name) ||
        !text_to_int64(setting->value, strlen(setting->value), &value)) {
        return true;
    }
    const char *name =
        text_equal(setting->name, "user_version") ? "user_version" : "application_id";
    return sql_script(target->db,
                      arena_format(&target->round_arena, "PRAGMA %s = %" PRId64, name, value), err);
}

static bool create_other(struct target *target, const struct fact *fact, struct error *err)
{
    if (text_equal(fact->kind, SQLITE_FACT_SETTING)) {
        return set_header_field(target, fact, err);
    }
    const char *type = type_of(target, fact, SQLITE_FACT_CREATE);
    bool has_table = true;
    return type == NULL ||
           ((fact->parent[0] == '\0' ||
             sqlite_target_has_table(target, fact->parent, &has_table, err)) &&
            (!has_table || create_if_possible(target, type, fact->name, fact->value, err)));
}

/* An object that is about to be created goes too, if somebody has made it already. */
static bool drop_other(struct target *target, const struct fact *fact, struct error *err)
{
    const char *type = type_of(target, fact, SQLITE_FACT_DROP);
    if (type != NULL) {
        return drop(target, type, fact->name, err);
    }
    type = type_of(target, fact, SQLITE_FACT_CREATE);
    bool exists = false;
    return type == NULL || !text_starts_with(fact->value, "CREATE ") ||
           (sql_query_bool(target->db,
                           "SELECT 1 FROM sqlite_schema WHERE type = $1 AND name = $2"
                           " AND rootpage = 0",
                           SQL_ARGS(sql_text(type), sql_text(fact->name)), &exists, err) &&
            (!exists || drop(target, type, fact->name, err)));
}

static bool replay_alike(struct target *target, const struct schema_change *change,
                         struct error *err)
{
    bool ok = true;
    /* The source's statements may have strings in double quotes. */
    sqlite3_db_config(sqlite_handle(target->db), SQLITE_DBCONFIG_DQS_DDL, 1, NULL);
    sqlite3_db_config(sqlite_handle(target->db), SQLITE_DBCONFIG_DQS_DML, 1, NULL);
    for (size_t i = 0; ok && i < change->fact_count; i++) {
        ok = drop_other(target, &change->facts[i], err);
    }
    for (size_t i = 0; ok && i < change->effect_count; i++) {
        ok = replay_effect(target, &change->effects[i], err);
    }
    for (size_t i = 0; ok && i < change->fact_count; i++) {
        ok = create_other(target, &change->facts[i], err);
    }
    sqlite3_db_config(sqlite_handle(target->db), SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
    sqlite3_db_config(sqlite_handle(target->db), SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return ok;
}

bool sqlite_target_replay(struct target *target, const struct schema_change *change,
                          struct error *err)
{
    struct sqlite_target *connection = sqlite_target_of(target);
    plan_cache_clear(&connection->plans);
    connection->schema_version = 0;
    bool is_alike = text_equal(change->dialect, target->ops->traits.name);
    /* After a switchover the old source's fence must cover its new tables too. */
    bool is_fenced = false;
    return sqlite_target_drop_log_triggers(target, err) &&
           sqlite_fence_lift(target->db, &is_fenced, err) &&
           (is_alike ? replay_alike(target, change, err)
                     : translation_replay(target, &sqlite_alterer, change, err)) &&
           (!is_fenced || sqlite_fence_raise(target->db, err)) &&
           sqlite_target_copy_log_triggers(target, err);
}

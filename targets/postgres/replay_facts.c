#include "targets/postgres/replay_facts.h"

#include "base/mem.h"
#include "base/text.h"
#include "targets/ignored_columns.h"
#include "targets/postgres/loading.h"
#include "targets/postgres/prepare.h"
#include "targets/postgres/sandbox.h"

/* The table $1, and its column $2 if it has one. */
#define FROM_COLUMN                                                                                \
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_attribute"        \
    " ON attrelid = c.oid AND attname = $2 AND NOT attisdropped WHERE c.oid = to_regclass($1)"

static const char column_query[] =
    "SELECT " POSTGRES_TABLE_NAME ", format_type(atttypid, atttypmod)"
    " || CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END" FROM_COLUMN;

/* The rows of an unlogged table are not replicated. */
static const char fill_query[] =
    "SELECT " POSTGRES_TABLE_NAME ","
    " format('UPDATE ONLY %s SET %I = %L', c.oid::regclass, attname, $3::text)" FROM_COLUMN
    " AND relkind = 'r' AND relpersistence = 'p' AND attgenerated = ''"
    " AND (attmissingval::text::text[])[1] IS DISTINCT FROM $3::text";

static bool is_kind(const struct fact *fact, const char *kind)
{
    return text_equal(fact->kind, kind);
}

/* *answer is -1 if the server cannot tell. */
static bool has_object(struct sql *db, const struct fact *fact, int64_t *answer, struct error *err)
{
    return sql_query_int(
        db, "SELECT coalesce(lockstep.has_object($1, $2::text::text[], $3::text::text[])::int, -1)",
        SQL_ARGS(sql_text(fact->parent), sql_text(fact->name),
                 sql_text(fact->value[0] != '\0' ? fact->value : "{}")),
        answer, err);
}

static bool compare_object(struct sql *db, const struct fact *fact, char **difference,
                           struct error *err)
{
    bool is_wanted = is_kind(fact, "object");
    int64_t answer = 0;
    if (!has_object(db, fact, &answer, err)) {
        return false;
    }
    if (answer == (is_wanted ? 0 : 1)) {
        *difference = mem_format("the target %s %s %s", is_wanted ? "lacks" : "still has",
                                 fact->parent, fact->name);
    }
    return true;
}

static bool is_same_type(const char *at_source, const char *at_target, bool may_be_null)
{
    return text_equal(at_source, at_target) ||
           (may_be_null && text_starts_with(at_source, at_target) &&
            text_equal(at_source + strlen(at_target), " NOT NULL"));
}

static bool compare_column(struct target *target, const struct fact *fact, bool exactly,
                           bool may_be_null, char **difference, struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, column_query,
                                      SQL_ARGS(sql_text(fact->parent), sql_text(fact->name)), err);
    if (rows == NULL) {
        return false;
    }
    bool has_table = sql_rows_next(rows);
    const char *type = has_table ? sql_rows_text(rows, 1) : NULL;
    bool is_ignored = has_table && object_list_has(&target->ignored, "column",
                                                   sql_rows_text(rows, 0), fact->name);
    if (!is_ignored && type == NULL) {
        *difference = mem_format("the target lacks column %s of %s", fact->name, fact->parent);
    } else if (!is_ignored && exactly && !is_same_type(fact->value, type, may_be_null)) {
        *difference = mem_format("column %s of %s is %s at the source and %s at the target",
                                 fact->name, fact->parent, fact->value, type);
    }
    sql_rows_free(rows);
    return true;
}

static bool compare_new_tables(struct target *target, const struct schema_change *change,
                               char **difference, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && *difference == NULL && i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        bool has_rows = false;
        ok = effect->kind != EFFECT_TABLE_CREATED ||
             pg_has_rows(target, effect->table, &has_rows, err);
        if (has_rows) {
            *difference = mem_format("the target's table %s has rows", effect->table);
        }
    }
    return ok;
}

bool pg_replay_compare(struct target *target, const struct schema_change *change, bool exactly,
                       char **difference, struct error *err)
{
    *difference = NULL;
    bool ok = true;
    for (size_t i = 0; ok && *difference == NULL && i < change->fact_count; i++) {
        const struct fact *fact = &change->facts[i];
        if (is_kind(fact, "column")) {
            ok = compare_column(target, fact, exactly, ignored_columns_include(change, fact->name),
                                difference, err);
        } else if (is_kind(fact, "object") || (exactly && is_kind(fact, "dropped"))) {
            ok = compare_object(target->db, fact, difference, err);
        }
    }
    return ok && (!exactly || compare_new_tables(target, change, difference, err));
}

bool pg_replay_find_type(struct sql *db, const struct schema_change *change, bool *is_about_type,
                         bool *is_new, struct error *err)
{
    for (size_t i = 0; i < change->fact_count; i++) {
        const struct fact *fact = &change->facts[i];
        if (is_kind(fact, "object") && text_equal(fact->parent, "type")) {
            int64_t answer = 0;
            bool ok = has_object(db, fact, &answer, err);
            *is_about_type = true;
            *is_new = answer == 0;
            return ok;
        }
    }
    *is_about_type = *is_new = false;
    return true;
}

static bool fill_column(struct pg_target *connection, const struct fact *fact, struct error *err)
{
    struct sql *db = connection->base.db;
    struct sql_rows *due = sql_query(
        db, fill_query,
        SQL_ARGS(sql_text(fact->parent), sql_text(fact->name), sql_text(fact->value)), err);
    bool ok = due != NULL;
    if (ok && sql_rows_next(due)) {
        struct arena arena = {0};
        struct pg_layout layout;
        ok = pg_prepare_to_apply(connection, sql_rows_text(due, 0), true, &arena, &layout, err) &&
             pg_sandbox_script(db, layout.code.role, layout.oid, sql_rows_text(due, 1), err);
        arena_free(&arena);
    }
    sql_rows_free(due);
    return ok || error_wrap(err, "filling column %s of %s", fact->name, fact->parent);
}

bool pg_replay_fill_columns(struct pg_target *connection, const struct schema_change *change,
                            struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < change->fact_count; i++) {
        ok = !is_kind(&change->facts[i], "missing value") ||
             fill_column(connection, &change->facts[i], err);
    }
    return ok;
}

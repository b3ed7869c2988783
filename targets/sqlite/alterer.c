/* A PostgreSQL source's changes to a table, in SQLite's words. What ALTER TABLE cannot do takes a
 * new table, so it is done only to one that is as we would have made it. */
#include "audit/tokens.h"
#include "base/text.h"
#include "message/money.h"
#include "targets/sqlite/connection.h"
#include "targets/sqlite/translator.h"
#include "targets/translation_replay.h"

#include <stdlib.h>
#include <string.h>

#define OLD_TABLE "lockstep_rebuilt"
#define BY_HAND_HINT "make the same change to the target's table"

static bool write_name(struct buf *out, const char *name, struct error *err)
{
    (void)err;
    buf_add_quoted(out, name, '"');
    return true;
}

static bool is_of_both(const char *a, const char *b, const char *const *prefixes, size_t count)
{
    bool has_a = false;
    bool has_b = false;
    for (size_t i = 0; i < count; i++) {
        has_a = has_a || (text_starts_with(a, prefixes[i]) && strchr(a, '[') == NULL);
        has_b = has_b || (text_starts_with(b, prefixes[i]) && strchr(b, '[') == NULL);
    }
    return has_a && has_b;
}

/* Whether a plain cast between the types leaves each value as we hold it. */
static bool keeps_values(const char *from, const char *to)
{
    static const char *const integers[] = {"smallint", "integer", "bigint"};
    static const char *const texts[] = {"text", "character varying"};
    const char *from_scale = strchr(from, ',');
    const char *to_scale = strchr(to, ',');
    return text_equal(from, to) || is_of_both(from, to, integers, 3) ||
           is_of_both(from, to, texts, 2) ||
           (is_of_both(from, to, (const char *const[]){"numeric"}, 1) &&
            (text_equal(to, "numeric") || (to_scale != NULL && text_equal(from_scale, to_scale))));
}

static bool check_values(const struct alteration *alteration, const struct portable_column *column,
                         struct error *err)
{
    const struct portable_column *old = portable_find_number(alteration->before, column->number);
    if (old != NULL && !keeps_values(old->type, column->type)) {
        error_record(err, ERROR_FAILED,
                     "column %s has changed from %s to %s, and its values were not sent",
                     column->name, old->type, column->type);
    } else if (old == NULL && column->number <= alteration->before->highest_number) {
        error_record(err, ERROR_FAILED,
                     "column %s is no longer generated, and its values were not sent",
                     column->name);
    } else {
        return true;
    }
    return error_hint(err, TRANSLATION_LOAD_HINT);
}

/* What an amount is worth depends on the source's currency, which a change does not say. */
static void forget_money_defaults(struct portable_table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (money_is_type(table->columns[i].type) &&
            table->columns[i].default_kind == DEFAULT_CONSTANT) {
            table->columns[i].default_kind = DEFAULT_OTHER;
        }
    }
}

static bool judge_origin(struct alteration *alteration, struct error *err)
{
    struct portable_schema omissions = {0};
    struct buf made = {0};
    struct buf texts[2] = {0};
    char *held = NULL;
    bool ok =
        sql_query_text(alteration->target->db,
                       "SELECT sql || ';' FROM sqlite_schema WHERE type = 'table' AND name = $1",
                       SQL_ARGS(sql_text(alteration->held->name)), &held, err) &&
        sqlite_translator.write_table(&made, alteration->before, &omissions, err);
    if (ok && held != NULL) {
        tokens_add_plain(&texts[0], buf_text(&made), NULL);
        tokens_add_plain(&texts[1], held, NULL);
        alteration->is_as_translated = text_starts_with(buf_text(&texts[0]), buf_text(&texts[1]));
    }
    free(held);
    buf_free(&made);
    buf_free(&texts[0]);
    buf_free(&texts[1]);
    portable_free(&omissions);
    return ok;
}

static bool prepare(struct alteration *alteration, struct error *err)
{
    const struct portable_table *after = alteration->after;
    bool ok = true;
    for (size_t i = 0; ok && i < after->column_count; i++) {
        ok = alteration->rows_follow || alteration->rows_are_due ||
             check_values(alteration, &after->columns[i], err);
    }
    forget_money_defaults(alteration->before);
    forget_money_defaults(alteration->after);
    return ok && judge_origin(alteration, err);
}

static bool has_retyped_column(const struct alteration *alteration)
{
    for (size_t i = 0; i < alteration->after->column_count; i++) {
        const struct portable_column *column = &alteration->after->columns[i];
        const struct portable_column *old =
            portable_find_number(alteration->before, column->number);
        if (old != NULL && !text_equal(old->type, column->type)) {
            return true;
        }
    }
    return false;
}

/* A default that left no value in the old rows was set after the column was added, unless the same
 * statement rewrote them. */
static bool write_old_value(struct buf *out, const struct alteration *alteration,
                            const struct portable_column *column)
{
    struct value value = column->constant;
    if (column->missing != NULL) {
        value =
            (struct value){VALUE_TEXT, (uint32_t)strlen(column->missing), .data = column->missing};
    } else if (!has_retyped_column(alteration)) {
        buf_add_text(out, "NULL");
        return true;
    }
    return !money_is_type(column->type) && sqlite_translate_constant(out, column, value);
}

static bool fill_column(struct alteration *alteration, const struct portable_column *column,
                        struct error *err)
{
    struct buf literal = {0};
    bool ok = write_old_value(&literal, alteration, column);
    if (ok) {
        alteration_begin(alteration, "UPDATE");
        for (int i = 0; i < 2; i++) {
            buf_add_text(&alteration->sql, i == 0 ? " SET " : " WHERE ");
            buf_add_quoted(&alteration->sql, column->name, '"');
            buf_add_format(&alteration->sql, " %s %s", i == 0 ? "=" : "IS NOT", buf_text(&literal));
        }
    } else {
        error_record(err, ERROR_FAILED, "the value that existing rows get cannot be translated");
        error_record_hint(err, "add the column at the target, with that value");
    }
    buf_free(&literal);
    return ok && alteration_run(alteration, err);
}

/* To a table that has rows, SQLite adds only a column whose default is a constant that it allows.
 */
static bool add_column(struct alteration *alteration, const struct portable_column *column,
                       struct error *err)
{
    bool is_constant = column->default_kind == DEFAULT_CONSTANT;
    bool is_simple = column->sequence == NULL &&
                     (is_constant || (column->default_kind == DEFAULT_NONE && !column->not_null));
    alteration_begin(alteration, "ALTER TABLE");
    buf_add_text(&alteration->sql, " ADD COLUMN ");
    if (is_simple) {
        sqlite_translate_column(&alteration->sql, alteration->after, column, alteration->schema);
    } else {
        layout_add_column(&alteration->sql, &(struct column){column->name, column->type});
        alteration->needs_redefining = true;
    }
    return alteration_run(alteration, err) &&
           (alteration->rows_follow || alteration->rows_are_due ||
            (column->missing == NULL && !is_constant) || fill_column(alteration, column, err));
}

/* Under legacy_alter_table, views and foreign keys go on naming the table and not its old self. */
static bool swap_table(struct alteration *alteration, struct error *err)
{
    struct buf *sql = &alteration->sql;
    struct buf names = {0};
    for (size_t i = 0; i < alteration->after->column_count; i++) {
        buf_add_text(&names, i > 0 ? ", " : "");
        buf_add_quoted(&names, alteration->after->columns[i].name, '"');
    }
    alteration_begin(alteration, "PRAGMA legacy_alter_table = ON; ALTER TABLE");
    buf_add_text(sql, " RENAME TO " OLD_TABLE ";");
    bool ok = sqlite_translator.write_table(sql, alteration->after, alteration->schema, err);
    if (ok && !alteration->rows_are_due) {
        alteration_begin(alteration, "INSERT INTO");
        buf_add_format(sql, " SELECT %s FROM " OLD_TABLE ";", buf_text(&names));
    }
    buf_add_text(sql, "DROP TABLE " OLD_TABLE);
    ok = ok && alteration_run(alteration, err);
    sqlite3_db_config(sqlite_handle(alteration->target->db), SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, 0,
                      NULL);
    buf_free(&names);
    return ok;
}

static bool rebuild(struct alteration *alteration, struct error *err)
{
    struct sql *db = alteration->target->db;
    const struct sql_arg *table = SQL_ARGS(sql_text(alteration->held->name));
    int64_t last_id = 0;
    if (sqlite_has_autoincrement(db, alteration->held->name) &&
        !sql_query_int(db, "SELECT seq FROM sqlite_sequence WHERE name = $1", table, &last_id,
                       err)) {
        return false;
    }
    for (size_t i = 0; i < alteration->after->column_count; i++) {
        alteration->after->columns[i].last_id = last_id;
    }
    struct sql_rows *others =
        sql_query(db,
                  "SELECT sql FROM sqlite_schema WHERE tbl_name = $1 COLLATE NOCASE"
                  " AND type <> 'table' AND sql NOT NULL ORDER BY rowid",
                  table, err);
    if (others != NULL && !swap_table(alteration, err)) {
        sql_rows_free(others);
        return false;
    }
    return sql_run_rows(db, others, err);
}

/* A table that somebody has shaped must at least take the source's rows. */
static bool check_by_hand(struct alteration *alteration, struct error *err)
{
    const struct portable_table *after = alteration->after;
    const char *lack = alteration_changes_key(alteration) && !alteration_holds_key(alteration)
                           ? "its primary key has changed"
                           : NULL;
    for (size_t i = 0; i < after->column_count; i++) {
        const struct portable_column *column = &after->columns[i];
        const struct portable_column *old =
            portable_find_number(alteration->before, column->number);
        const struct portable_column *held = alteration_find_held(alteration, column->name);
        if (old != NULL && held != NULL && old->not_null && held->not_null && !column->not_null) {
            lack =
                arena_format(&alteration->schema->arena, "column %s now allows NULL", column->name);
        } else if (old != NULL && held != NULL &&
                   strcasecmp(held->type, translation_type_for_sqlite(column->type)) != 0 &&
                   !text_equal(translation_type_for_sqlite(old->type),
                               translation_type_for_sqlite(column->type))) {
            lack = arena_format(&alteration->schema->arena, "column %s is now %s", column->name,
                                column->type);
        }
    }
    if (lack != NULL) {
        error_record(err, ERROR_FAILED, "%s, and the target's table is not one that Lockstep made",
                     lack);
        return error_hint(err, BY_HAND_HINT);
    }
    portable_omit(
        alteration->schema, after->name,
        "a new default, type or NOT NULL: the target's table is not one that Lockstep made");
    return true;
}

static bool redefine(struct alteration *alteration, struct error *err)
{
    return (alteration->is_as_translated ? rebuild : check_by_hand)(alteration, err);
}

/* The index of a UNIQUE constraint, which only a table made by hand has, cannot be dropped. */
static bool drop_index(struct alteration *alteration, const struct portable_index *held,
                       struct error *err)
{
    buf_add_text(&alteration->sql, "DROP INDEX ");
    buf_add_quoted(&alteration->sql, held->name, '"');
    return alteration_run(alteration, err) || error_hint(err, BY_HAND_HINT);
}

const struct alterer sqlite_alterer = {SQL_POSTGRES, "",       write_name, prepare,
                                       add_column,   redefine, drop_index};

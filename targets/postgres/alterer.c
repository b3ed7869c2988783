/* A SQLite source's changes to a table, in PostgreSQL's words. The source can redefine a column
 * only by rebuilding the table, so the target's is then empty. It is altered in place, and keeps
 * its grants, unless its key has changed. */
#include "base/text.h"
#include "targets/postgres/translator.h"
#include "targets/translation_replay.h"

/* For an index of the target's: a constraint that it stands for, and the index on expressions that
 * a unique one under NOCASE or RTRIM comes with. */
static const char drops_query[] =
    "SELECT CASE WHEN k.oid IS NULL THEN 'DROP INDEX ' || x.indexrelid::regclass"
    "  ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', x.indrelid::regclass, k.conname) END"
    " FROM pg_index own JOIN pg_index x ON x.indrelid = own.indrelid"
    " LEFT JOIN pg_constraint k ON k.conindid = x.indexrelid AND k.contype = 'u'"
    " WHERE own.indexrelid = format('public.%I', $1::text)::regclass"
    " AND (x.indexrelid = own.indexrelid OR own.indisunique AND x.indisunique"
    "  AND x.indexprs IS NOT NULL AND x.indpred IS NULL AND x.indnatts = own.indnatts"
    "  AND NOT EXISTS (SELECT FROM generate_series(1, x.indnatts) n,"
    "   pg_get_indexdef(own.indexrelid, n, true) c WHERE pg_get_indexdef(x.indexrelid, n, true)"
    "   NOT IN (c, format('lower(%s COLLATE \"C\")', c), format('rtrim(%s)', c))))";

static bool drop_index(struct alteration *alteration, const struct portable_index *held,
                       struct error *err)
{
    struct sql *db = alteration->target->db;
    return sql_run_rows(db, sql_query(db, drops_query, SQL_ARGS(sql_text(held->name)), err), err);
}

static bool add_column(struct alteration *alteration, const struct portable_column *column,
                       struct error *err)
{
    bool has_value = pg_translate_default(&alteration->sql, column);
    alteration->sql.size = 0;
    if (!has_value && !alteration->rows_follow) {
        error_record(err, ERROR_FAILED,
                     "existing rows get its default, %s, which type %s cannot hold",
                     column->default_sql, translation_type_for_postgres(column->type));
        return error_hint(err, "add the column at the target, with a type that holds that default");
    }
    alteration_begin(alteration, "ALTER TABLE");
    buf_add_text(&alteration->sql, " ADD COLUMN ");
    return pg_translate_column(&alteration->sql, alteration->after, column, alteration->schema,
                               err) &&
           alteration_run(alteration, err);
}

static struct buf *begin_column(struct alteration *alteration, const struct portable_column *column)
{
    alteration_begin(alteration, ";ALTER TABLE");
    buf_add_text(&alteration->sql, " ALTER COLUMN ");
    buf_add_quoted(&alteration->sql, column->name, '"');
    return &alteration->sql;
}

static void redefine_column(struct alteration *alteration, const struct portable_column *old,
                            const struct portable_column *column)
{
    const char *type = translation_type_for_postgres(column->type);
    bool is_retyped = !text_equal(type, translation_type_for_postgres(old->type));
    if (old->not_null != column->not_null) {
        buf_add_text(begin_column(alteration, column),
                     column->not_null ? " SET NOT NULL" : " DROP NOT NULL");
    }
    if (column->sequence != NULL ||
        (!is_retyped && text_equal(old->default_sql, column->default_sql))) {
        return;
    }
    buf_add_text(begin_column(alteration, column), " DROP DEFAULT");
    if (is_retyped) {
        buf_add_format(begin_column(alteration, column), " TYPE %s USING NULL", type);
    }
    struct buf clause = {0};
    if (!pg_translate_default(&clause, column)) {
        portable_omit(alteration->schema, alteration->after->name, "the default of column %s",
                      column->name);
    } else if (clause.size > 0) {
        buf_add_format(begin_column(alteration, column), " SET%s", buf_text(&clause));
    }
    buf_free(&clause);
}

/* Whether a column of the key allows NULL decides what kind of constraint that is. */
static bool keeps_key(const struct alteration *alteration)
{
    const struct portable_index *key = portable_primary_key(alteration->after);
    bool is_kept = !alteration_changes_key(alteration);
    for (size_t i = 0; is_kept && key != NULL && i < key->part_count; i++) {
        const struct portable_column *column = key->parts[i].column;
        const struct portable_column *old =
            portable_find_number(alteration->before, column->number);
        is_kept = old->not_null == column->not_null &&
                  (old->sequence == NULL) == (column->sequence == NULL);
    }
    return is_kept;
}

static bool redefine(struct alteration *alteration, struct error *err)
{
    if (!alteration->rows_follow) {
        return error_set(err, ERROR_INCONSISTENT, "it is redefined, but its rows were not sent");
    }
    if (!keeps_key(alteration)) {
        alteration_begin(alteration, "DROP TABLE");
        return alteration_run(alteration, err) && alteration_create(alteration, err);
    }
    for (size_t i = 0; i < alteration->after->column_count; i++) {
        const struct portable_column *column = &alteration->after->columns[i];
        const struct portable_column *old =
            portable_find_number(alteration->before, column->number);
        if (old != NULL) {
            redefine_column(alteration, old, column);
        }
    }
    return alteration_run(alteration, err);
}

const struct alterer postgres_alterer = {SQL_SQLITE, "public.", pg_translate_name, NULL,
                                         add_column, redefine,  drop_index};

/* Changes to columns that give rows new values without logging them. */
#include "base/buf.h"
#include "base/text.h"
#include "sources/postgres/table_drift.h"

#include <inttypes.h>

/* Whether the column's default is the same wherever it is computed, and the value that the catalog
 * holds for rows older than the column. Each partition keeps that value for itself. */
static const char default_query[] =
    "SELECT (SELECT (adbin::text !~ 'SQLVALUEFUNCTION|NEXTVALUEEXPR|COERCEVIAIO' AND NOT EXISTS ("
    "    SELECT FROM regexp_matches(adbin::text, 'funcid ([0-9]+)', 'g') m"
    "    JOIN pg_proc p ON p.oid = m[1]::oid WHERE p.provolatile <> 'i'))::int"
    "   FROM pg_attrdef WHERE oid = $3::int8::oid),"
    " (SELECT min(quote_literal(array_to_string(attmissingval, ''))) FROM pg_attribute"
    "  WHERE attname = $2 AND atthasmissing AND (attrelid = $1::int8::oid"
    "   OR attrelid IN (SELECT relid::oid FROM pg_partition_tree($1::int8::oid))))";

/* Met by a row that nothing has written since the column last changed. */
static const char *not_written_since(struct table_drift *drift, const json_t *column)
{
    return arena_format(drift->arena, "age(xmin) >= age('%" PRId64 "'::xid)",
                        fact_int(column, "xid"));
}

/* Whether rows got a value in a new column without being written. That takes a value in the
 * catalog, or a rewrite. */
static bool was_filled(struct table_drift *drift, const char *name, const json_t *column,
                       bool has_stored_value)
{
    struct buf condition = {0};
    buf_add_format(&condition, "%s AND num_nonnulls(", not_written_since(drift, column));
    buf_add_quoted(&condition, name, '"');
    buf_add_text(&condition, ") = 1");
    bool filled = false;
    const char *oid = NULL;
    json_t *part = NULL;
    json_object_foreach(json_object_get(drift->now, "parts"), oid, part)
    {
        bool may_be = has_stored_value || table_drift_refiled(drift, oid, part) != NULL;
        filled = filled || (may_be && fact_int(part, "file") != 0 &&
                            table_drift_has_row(drift, part, buf_text(&condition), true));
    }
    buf_free(&condition);
    return filled;
}

static const char *judge_added(struct table_drift *drift, const char *name, const json_t *column)
{
    struct sql_rows *rows =
        table_drift_ask(drift, default_query,
                        SQL_ARGS(sql_int(fact_int(drift->now, "oid")), sql_text(name),
                                 sql_int(fact_int(column, "default"))));
    bool is_known = rows != NULL && sql_rows_next(rows);
    bool is_constant = is_known && sql_rows_int(rows, 0) != 0;
    const char *value = is_known ? arena_strdup(drift->arena, sql_rows_text(rows, 1)) : NULL;
    sql_rows_free(rows);

    if (is_constant && value != NULL) {
        table_drift_add_notice(drift, arena_format(drift->arena,
                                                   "existing rows have %s in its new column %s: add"
                                                   " it to the target with that default",
                                                   value, name));
    }
    if (is_constant || !was_filled(drift, name, column, value != NULL || !is_known)) {
        return NULL;
    }
    return arena_format(drift->arena,
                        "column %s was added with a default that is not constant, or is gone, and"
                        " the values that existing rows got were not sent",
                        name);
}

static bool was_rewritten(struct table_drift *drift, const char *oid, const json_t *part,
                          const json_t *column)
{
    const json_t *before = table_drift_refiled(drift, oid, part);
    if (before == NULL) {
        return false;
    }
    /* Only ALTER TABLE replaces the TOAST table. */
    int64_t toast = fact_int(before, "toast");
    if (toast != 0 && toast == fact_int(part, "toast")) {
        return false;
    }
    /* A row written after the table's entry in the catalog came after its file too. */
    const char *condition = arena_format(
        drift->arena,
        "xmin = '%" PRId64 "'::xid OR (%s AND age(xmin) >= (SELECT age(c.xmin) FROM pg_class c"
        " WHERE c.oid = %s))",
        fact_int(column, "xid"), not_written_since(drift, column), oid);
    return !table_drift_has_old_row(drift, part) &&
           table_drift_has_row(drift, part, condition, true);
}

/* A new label changes no row, and is the schema audit's to report. Without `each_label`, as in the
 * first release, any change has to count. */
static bool has_renamed_label(const json_t *before, const json_t *column)
{
    json_t *labels = json_object_get(before, "each_label");
    bool is_renamed = labels == NULL;
    const char *oid = NULL;
    json_t *label = NULL;
    json_object_foreach(labels, oid, label)
    {
        is_renamed |=
            !json_equal(label, json_object_get(json_object_get(column, "each_label"), oid));
    }
    return is_renamed && !text_equal(fact_text(before, "labels"), fact_text(column, "labels"));
}

static const char *judge_kept(struct table_drift *drift, const char *name, const json_t *before,
                              const json_t *column)
{
    if (fact_int(before, "type") == fact_int(column, "type") && has_renamed_label(before, column)) {
        return arena_format(drift->arena, "an enum in column %s has a renamed label", name);
    }
    /* ALTER COLUMN TYPE writes the column's entry anew, and that of its default. */
    int64_t default_oid = fact_int(before, "default");
    if (fact_int(before, "xid") == fact_int(column, "xid") ||
        (default_oid != 0 && default_oid == fact_int(column, "default"))) {
        return NULL;
    }
    const char *oid = NULL;
    json_t *part = NULL;
    json_object_foreach(json_object_get(drift->now, "parts"), oid, part)
    {
        if (was_rewritten(drift, oid, part, column)) {
            return arena_format(drift->arena,
                                "column %s was altered and the table rewritten, as by ALTER COLUMN"
                                " TYPE, and the new values were not sent",
                                name);
        }
    }
    return NULL;
}

static const json_t *find_by_number(json_t *columns, int64_t number)
{
    const char *name = NULL;
    json_t *column = NULL;
    json_object_foreach(columns, name, column)
    {
        if (fact_int(column, "number") == number) {
            return column;
        }
    }
    return NULL;
}

const char *table_drift_columns(struct table_drift *drift)
{
    json_t *earlier = json_object_get(drift->before, "columns");
    const char *name = NULL;
    json_t *column = NULL;
    json_object_foreach(json_object_get(drift->now, "columns"), name, column)
    {
        const json_t *before = find_by_number(earlier, fact_int(column, "number"));
        const json_t *namesake = json_object_get(earlier, name);
        if (namesake != NULL && namesake != before) {
            return arena_format(drift->arena, "another column has taken the name %s", name);
        }
        /* Whichever end changes first, the target has rows without the source's values. */
        if (fact_is(json_object_get(drift->before, "generated"),
                    arena_format(drift->arena, "%" PRId64, fact_int(column, "number")))) {
            return arena_format(
                drift->arena, "column %s is no longer generated, so the target may lack its values",
                name);
        }
        const char *reason = before == NULL ? judge_added(drift, name, column)
                                            : judge_kept(drift, name, before, column);
        if (reason != NULL) {
            return reason;
        }
    }
    return NULL;
}

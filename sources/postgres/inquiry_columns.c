/* Changes to columns that give rows new values without logging them. */
#include "base/buf.h"
#include "base/text.h"
#include "sources/postgres/inquiry.h"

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
static const char *not_written_since(struct inquiry *inquiry, const json_t *column)
{
    return arena_format(inquiry->arena, "age(xmin) >= age('%" PRId64 "'::xid)",
                        fact_int(column, "xid"));
}

/* Whether rows got a value in a new column without being written. That takes a value in the
 * catalog, or a rewrite. */
static bool was_filled(struct inquiry *inquiry, const char *name, const json_t *column,
                       bool has_stored_value)
{
    struct buf condition = {0};
    buf_add_format(&condition, "%s AND num_nonnulls(", not_written_since(inquiry, column));
    buf_add_quoted(&condition, name, '"');
    buf_add_text(&condition, ") = 1");
    bool filled = false;
    const char *oid = NULL;
    json_t *part = NULL;
    json_object_foreach(json_object_get(inquiry->now, "parts"), oid, part)
    {
        bool may_be = has_stored_value || inquiry_refiled(inquiry, oid, part) != NULL;
        filled = filled || (may_be && fact_int(part, "file") != 0 &&
                            inquiry_has_row(inquiry, part, buf_text(&condition), true));
    }
    buf_free(&condition);
    return filled;
}

static const char *judge_added(struct inquiry *inquiry, const char *name, const json_t *column)
{
    struct sql_rows *rows =
        inquiry_ask(inquiry, default_query,
                    SQL_ARGS(sql_int(fact_int(inquiry->now, "oid")), sql_text(name),
                             sql_int(fact_int(column, "default"))));
    bool is_known = rows != NULL && sql_rows_next(rows);
    bool is_constant = is_known && sql_rows_int(rows, 0) != 0;
    const char *value = is_known ? arena_strdup(inquiry->arena, sql_rows_text(rows, 1)) : NULL;
    sql_rows_free(rows);

    if (is_constant && value != NULL) {
        inquiry_add_notice(inquiry, arena_format(inquiry->arena,
                                                 "existing rows have %s in its new column %s: add"
                                                 " it to the target with that default",
                                                 value, name));
    }
    if (is_constant || !was_filled(inquiry, name, column, value != NULL || !is_known)) {
        return NULL;
    }
    return arena_format(inquiry->arena,
                        "column %s was added with a default that is not constant, or is gone, and"
                        " the values that existing rows got were not sent",
                        name);
}

static bool was_rewritten(struct inquiry *inquiry, const char *oid, const json_t *part,
                          const json_t *column)
{
    const json_t *before = inquiry_refiled(inquiry, oid, part);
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
        inquiry->arena,
        "xmin = '%" PRId64 "'::xid OR (%s AND age(xmin) >= (SELECT age(c.xmin) FROM pg_class c"
        " WHERE c.oid = %s))",
        fact_int(column, "xid"), not_written_since(inquiry, column), oid);
    return !inquiry_has_old_row(inquiry, part) && inquiry_has_row(inquiry, part, condition, true);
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

static const char *judge_kept(struct inquiry *inquiry, const char *name, const json_t *before,
                              const json_t *column)
{
    if (fact_int(before, "type") == fact_int(column, "type") && has_renamed_label(before, column)) {
        return arena_format(inquiry->arena, "an enum in column %s has a renamed label", name);
    }
    /* ALTER COLUMN TYPE writes the column's entry anew, and that of its default. */
    int64_t default_oid = fact_int(before, "default");
    if (fact_int(before, "xid") == fact_int(column, "xid") ||
        (default_oid != 0 && default_oid == fact_int(column, "default"))) {
        return NULL;
    }
    const char *oid = NULL;
    json_t *part = NULL;
    json_object_foreach(json_object_get(inquiry->now, "parts"), oid, part)
    {
        if (was_rewritten(inquiry, oid, part, column)) {
            return arena_format(inquiry->arena,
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

const char *inquiry_columns(struct inquiry *inquiry)
{
    json_t *earlier = json_object_get(inquiry->before, "columns");
    const char *name = NULL;
    json_t *column = NULL;
    json_object_foreach(json_object_get(inquiry->now, "columns"), name, column)
    {
        const json_t *before = find_by_number(earlier, fact_int(column, "number"));
        const json_t *namesake = json_object_get(earlier, name);
        if (namesake != NULL && namesake != before) {
            return arena_format(inquiry->arena, "another column has taken the name %s", name);
        }
        /* Whichever end changes first, the target has rows without the source's values. */
        if (fact_is(json_object_get(inquiry->before, "generated"),
                    arena_format(inquiry->arena, "%" PRId64, fact_int(column, "number")))) {
            return arena_format(
                inquiry->arena,
                "column %s is no longer generated, so the target may lack its values", name);
        }
        const char *reason = before == NULL ? judge_added(inquiry, name, column)
                                            : judge_kept(inquiry, name, before, column);
        if (reason != NULL) {
            return reason;
        }
    }
    return NULL;
}

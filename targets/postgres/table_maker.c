/* Makes tables from the definitions that they carry. */
#include "base/mem.h"
#include "base/text.h"
#include "message/carried_definition.h"
#include "targets/missing_tables.h"
#include "targets/postgres/deferred.h"
#include "targets/postgres/translator.h"
#include "targets/translation.h"

#include <stdlib.h>
#include <string.h>

/* A type's name comes with the input, so it reaches SQL only if it is one of these. */
static bool is_built_in(const char *type)
{
    static const char *const names[] = {"boolean",
                                        "smallint",
                                        "integer",
                                        "bigint",
                                        "real",
                                        "double precision",
                                        "numeric",
                                        "text",
                                        "bytea",
                                        "bit varying",
                                        "json",
                                        "jsonb",
                                        "uuid",
                                        "tsvector",
                                        "point",
                                        "date",
                                        "interval",
                                        "time without time zone",
                                        "time with time zone",
                                        "timestamp without time zone",
                                        "timestamp with time zone",
                                        "inet",
                                        "cidr",
                                        "macaddr",
                                        "macaddr8",
                                        "int4range",
                                        "int8range",
                                        "numrange",
                                        "daterange",
                                        "tsrange",
                                        "tstzrange"};
    size_t size = strcspn(type, "([");
    const char *rest = type + size;
    if (*rest == '(' && rest[1 + strspn(rest + 1, "0123456789,")] == ')') {
        rest = strchr(rest, ')') + 1;
    }
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        is_known |= strlen(names[i]) == size && strncmp(type, names[i], size) == 0;
    }
    return is_known && (*rest == '\0' || text_equal(rest, "[]"));
}

static bool write_column(struct buf *out, const char *name, const char *type, struct error *err)
{
    type = text_equal(type, TYPE_BYTES_OR_TEXT) ? "bytea" : type;
    bool ok = pg_translate_name(out, name, err);
    buf_add_format(out, " %s", is_built_in(type) ? type : "text");
    return ok;
}

static struct sql_rows *list_columns(struct target *target, const char *table, struct error *err)
{
    int64_t oid = 0;
    bool ok = postgres_find_table(target->db, table, &oid, NULL, err);
    return ok ? sql_query(target->db,
                          "SELECT attname::text FROM pg_attribute"
                          " WHERE attrelid = $1::bigint::oid AND attnum > 0 AND NOT attisdropped",
                          SQL_ARGS(sql_int(oid)), err)
              : NULL;
}

/* The plans in use are confirmed now, since their guards would take our change for another's. */
static bool prepare(struct target *target, struct error *err)
{
    struct pg_target *connection = pg_target_of(target);
    if (!pg_plans_confirm(connection, err) || !pg_pipeline_finish(connection->pipeline, err)) {
        return false;
    }
    pg_deferred_postpone(connection);
    pg_plans_clear(connection->plans);
    return sql_script(target->db, "SELECT pg_advisory_xact_lock(hashtext('lockstep tables'), 0)",
                      err);
}

/* CREATE SCHEMA IF NOT EXISTS would need the right to create one even if it exists. */
static bool write_schema(struct sql *db, const char *schema, struct buf *out, struct error *err)
{
    int64_t count = 0;
    bool ok = sql_query_int(db, "SELECT count(*) FROM pg_namespace WHERE nspname = $1",
                            SQL_ARGS(sql_text(schema)), &count, err);
    if (ok && count == 0) {
        buf_add_text(out, "CREATE SCHEMA ");
        ok = pg_translate_name(out, schema, err);
        buf_add_char(out, ';');
    }
    return ok;
}

static bool create_table(struct target *target, const struct portable_table *table,
                         size_t schema_size, struct error *err)
{
    struct buf sql = {0};
    char *schema =
        schema_size > 0 ? mem_format("%.*s", (int)schema_size, table->name) : mem_strdup("public");
    bool ok = write_schema(target->db, schema, &sql, err);
    buf_add_text(&sql, "CREATE TABLE ");
    buf_add_quoted(&sql, schema, '"');
    buf_add_char(&sql, '.');
    ok = ok && pg_translate_name(&sql, table->name + schema_size + (schema_size > 0), err);
    for (size_t i = 0; ok && i < table->column_count; i++) {
        buf_add_text(&sql, i == 0 ? " (" : ", ");
        ok = write_column(&sql, table->columns[i].name, table->columns[i].type, err);
    }
    if (portable_primary_key(table) != NULL) {
        buf_add_text(&sql, ", PRIMARY KEY");
        translation_add_columns(&sql, portable_primary_key(table), false);
    }
    buf_add_char(&sql, ')');
    ok = ok && sql_script(target->db, buf_text(&sql), err);
    free(schema);
    buf_free(&sql);
    return ok;
}

static bool add_column(struct target *target, const char *table, const struct column *column,
                       struct error *err)
{
    int64_t oid = 0;
    char *quoted = NULL;
    struct buf sql = {0};
    bool ok = postgres_find_table(target->db, table, &oid, &quoted, err) &&
              (oid != 0 || error_set(err, ERROR_HELD, "it has just been dropped in the target"));
    if (ok) {
        buf_add_format(&sql, "ALTER TABLE %s ADD COLUMN ", quoted);
        ok = write_column(&sql, column->name, column->type, err) &&
             sql_script(target->db, buf_text(&sql), err);
    }
    free(quoted);
    buf_free(&sql);
    return ok;
}

const struct table_maker postgres_table_maker = {list_columns, prepare, create_table, add_column};

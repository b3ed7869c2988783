#include "targets/sqlite/layout.h"

#include "audit/virtual_table.h"
#include "base/mem.h"
#include "base/text.h"
#include "targets/missing_column.h"
#include "targets/translation.h"

#include <sqlite3.h>
#include <string.h>

struct layout_column *layout_find(const struct layout *layout, const char *name)
{
    for (size_t i = 0; name != NULL && i < layout->column_count; i++) {
        if (sqlite3_stricmp(layout->columns[i].name, name) == 0) {
            return &layout->columns[i];
        }
    }
    return NULL;
}

void layout_add_column(struct buf *out, const struct column *column)
{
    const char *type = translation_type_for_sqlite(column->type);
    buf_add_quoted(out, column->name, '"');
    buf_add_format(out, "%s%s", type[0] != '\0' ? " " : "", type);
}

bool layout_report_missing(const struct layout *layout, const struct column *column,
                           struct error *err)
{
    struct buf added = {0};
    layout_add_column(&added, column);
    target_fail_missing_column(layout->name, column->name, buf_text(&added), err);
    buf_free(&added);
    return false;
}

/* A change shows neither the table's key nor all its columns, so no statement is offered. */
static bool report_missing_table(const struct table *source, struct error *err)
{
    struct buf name = {0};
    buf_add_quoted(&name, source->name, '"');
    error_record(err, ERROR_FAILED, "the target has no table %s", buf_text(&name));
    error_record_hint(err, "CREATE TABLE %s in the target, with the source's columns and key",
                      buf_text(&name));
    buf_free(&name);
    return false;
}

static struct layout_key *new_key(struct arena *arena, size_t part_count)
{
    struct layout_key *key = arena_alloc(arena, 1, sizeof *key);
    key->parts = arena_alloc(arena, part_count, sizeof *key->parts);
    key->part_count = part_count;
    return key;
}

static struct layout_key *rowid_key(struct arena *arena, const struct layout_column *column)
{
    struct layout_key *key = new_key(arena, 1);
    key->parts[0] = (struct layout_key_part){column, "BINARY"};
    return key;
}

static bool read_columns(struct sql *db, bool strict, struct arena *arena, struct layout *layout,
                         struct error *err)
{
    struct sql_rows *rows =
        sql_query(db, "SELECT name, type, pk, hidden FROM pragma_table_xinfo($1) WHERE hidden <> 1",
                  SQL_ARGS(sql_text(layout->name)), err);
    layout->columns = arena_alloc(arena, sql_rows_count(rows) + 1, sizeof *layout->columns);
    while (sql_rows_next(rows)) {
        layout->columns[layout->column_count++] = (struct layout_column){
            .name = arena_strdup(arena, sql_rows_text(rows, 0)),
            .affinity = convert_affinity(sql_rows_text(rows, 1), strict),
            .purpose = no_schema_sqlite_purpose(sql_rows_text(rows, 1)),
            .in_primary_key = sql_rows_int(rows, 2) != 0,
            .generated = sql_rows_int(rows, 3) != 0,
        };
    }
    return sql_rows_end(rows);
}

/* *key is left NULL if the index has an expression among its columns. */
static bool read_index(struct sql *db, const char *name, struct arena *arena, struct layout *layout,
                       struct layout_key **key, struct error *err)
{
    struct sql_rows *rows = sql_query(db, "SELECT name, coll FROM pragma_index_xinfo($1) WHERE key",
                                      SQL_ARGS(sql_text(name)), err);
    if (rows == NULL) {
        return false;
    }
    struct layout_key *found = new_key(arena, sql_rows_count(rows));
    bool plain = found->part_count > 0;
    for (size_t i = 0; sql_rows_next(rows); i++) {
        struct layout_column *column = layout_find(layout, sql_rows_text(rows, 0));
        const char *collation = arena_strdup(arena, sql_rows_text(rows, 1));
        found->parts[i] = (struct layout_key_part){column, collation};
        if (column == NULL) {
            plain = false;
        } else if (sqlite3_stricmp(collation, "BINARY") != 0) {
            column->index_collation = collation;
        }
    }
    sql_rows_free(rows);
    *key = plain ? found : NULL;
    return true;
}

/* *primary is left NULL if the table has no primary key, or if that is its rowid. */
static bool read_indexes(struct sql *db, struct arena *arena, struct layout *layout,
                         const struct layout_key **primary, struct error *err)
{
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT name, \"unique\" AND NOT partial, origin = 'pk', \"unique\""
                  " FROM pragma_index_list($1)",
                  SQL_ARGS(sql_text(layout->name)), err);
    if (rows == NULL) {
        return false;
    }
    bool ok = true;
    while (ok && sql_rows_next(rows)) {
        struct layout_key *key = NULL;
        ok = read_index(db, sql_rows_text(rows, 0), arena, layout, &key, err);
        if (key != NULL && sql_rows_int(rows, 1) != 0) {
            key->next = layout->keys;
            layout->keys = key;
        }
        if (sql_rows_int(rows, 2) != 0) {
            *primary = key;
        }
        layout->has_unique_index |= sql_rows_int(rows, 3) != 0;
    }
    sql_rows_free(rows);
    return ok;
}

static void find_rowid(struct arena *arena, struct layout *layout, bool is_primary_key)
{
    static const struct layout_column aliases[] = {
        {.name = "rowid", .affinity = AFFINITY_NUMERIC},
        {.name = "_rowid_", .affinity = AFFINITY_NUMERIC},
        {.name = "oid", .affinity = AFFINITY_NUMERIC},
    };
    for (size_t i = 0; is_primary_key && i < layout->column_count; i++) {
        if (layout->columns[i].in_primary_key) {
            layout->columns[i].is_rowid = true;
            struct layout_key *key = rowid_key(arena, &layout->columns[i]);
            key->next = layout->keys;
            layout->keys = key;
            layout->identity = key;
        }
    }
    for (size_t i = 0; layout->identity == NULL && i < COUNT_OF(aliases); i++) {
        if (layout_find(layout, aliases[i].name) == NULL) {
            layout->identity = rowid_key(arena, &aliases[i]);
            layout->bare_rowid = &aliases[i];
        }
    }
}

/* The catalog shows no key for a virtual table. It is the rowid, which is an R*Tree's first column,
 * and which a source gives as the first column of a full-text table. */
static void find_virtual_key(struct layout *layout, const char *statement,
                             const struct table *source)
{
    enum virtual_table_kind kind = virtual_table_kind(statement);
    if (kind == VIRTUAL_RTREE) {
        layout->columns[0].in_primary_key = true;
    } else if (kind == VIRTUAL_TEXT && source->column_count > 0 &&
               text_equal(source->columns[0].name, "rowid") &&
               layout_find(layout, "rowid") == NULL) {
        layout->columns[layout->column_count++] = (struct layout_column){
            .name = "rowid", .affinity = AFFINITY_NUMERIC, .in_primary_key = true};
    }
}

/* `entry` stands on the table's row of pragma_table_list. */
static bool read_table(struct sql *db, const struct sql_rows *entry, const struct table *source,
                       struct arena *arena, struct layout *layout, struct error *err)
{
    *layout = (struct layout){.name = arena_strdup(arena, sql_rows_text(entry, 0)),
                              .root_page = sql_rows_int(entry, 5)};
    if (text_equal(sql_rows_text(entry, 1), "view")) {
        error_record(err, ERROR_FAILED, "%s is a view in the target", layout->name);
        return error_hint(err, "replace the view with a table");
    }
    const struct layout_key *primary = NULL;
    if (!read_columns(db, sql_rows_int(entry, 3) != 0, arena, layout, err) ||
        !read_indexes(db, arena, layout, &primary, err)) {
        return false;
    }
    if (text_equal(sql_rows_text(entry, 1), "virtual")) {
        find_virtual_key(layout, sql_rows_text(entry, 4), source);
    }
    if (sql_rows_int(entry, 2) != 0) {
        layout->identity = primary;
    } else {
        find_rowid(arena, layout, primary == NULL);
    }
    return true;
}

static bool has_prefix(const char *name, const char *prefix)
{
    return sqlite3_strnicmp(name, prefix, (int)strlen(prefix)) == 0;
}

bool layout_read(struct sql *db, const struct table *source, struct arena *arena,
                 struct layout *layout, struct error *err)
{
    if (has_prefix(source->name, "lockstep_") || has_prefix(source->name, "sqlite_")) {
        error_record(err, ERROR_FAILED,
                     "table %s cannot be changed: names that begin with lockstep_ or sqlite_ are "
                     "reserved in the target",
                     source->name);
        return error_hint(err, "add the table to ignore_tables, and skip this transaction");
    }
    struct sql_rows *rows = sql_query(
        db,
        "SELECT t.name, t.type, wr, strict, s.sql, s.rootpage FROM pragma_table_list($1) t"
        " LEFT JOIN sqlite_schema s ON s.type = 'table' AND s.name = t.name WHERE schema = 'main'",
        SQL_ARGS(sql_text(source->name)), err);
    if (rows == NULL) {
        return false;
    }
    bool ok = sql_rows_next(rows) ? read_table(db, rows, source, arena, layout, err)
                                  : report_missing_table(source, err);
    sql_rows_free(rows);
    return ok;
}

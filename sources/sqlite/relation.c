#include "sources/sqlite/relation.h"

#include "audit/virtual_table.h"
#include "base/mem.h"
#include "base/text.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/index_text.h"

static const char *quote(struct arena *arena, const char *name)
{
    struct buf text = {0};
    buf_add_quoted(&text, name, '"');
    const char *quoted = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
    return quoted;
}

static bool refuse(const struct relation *relation, const char *cause, struct error *err)
{
    error_record(err, ERROR_INPUT, "table %s cannot be replicated: %s", relation->name, cause);
    return error_hint(err, "change the table, or add it to ignore_tables");
}

static bool check_module(const struct relation *relation, const char *statement, struct error *err)
{
    enum virtual_table_kind kind = virtual_table_kind(statement);
    if (kind == VIRTUAL_UNKNOWN) {
        return refuse(relation, "it is a virtual table of a module other than FTS or R*Tree", err);
    }
    if (kind == VIRTUAL_UNREADABLE) {
        return refuse(relation, "it is a full-text table whose contents cannot be read back whole",
                      err);
    }
    return !virtual_table_is_derived(kind) || refuse(relation, "it has no rows of its own", err);
}

/* A virtual table's rowid is its key and its first column; a full-text table does not list it. */
static bool read_columns(struct sqlite_source *sqlite, const char *name,
                         enum virtual_table_kind kind, struct arena *arena,
                         struct relation *relation, struct error *err)
{
    struct sql_rows *rows = sql_query(
        sqlite->db,
        "SELECT 'rowid', 'INTEGER', NULL, 1, 1, 0 WHERE $2 UNION ALL"
        " SELECT name, type, dflt_value, pk + ($3 AND cid = 0), \"notnull\", hidden"
        " FROM pragma_table_xinfo($1, 'main') WHERE hidden <> 1",
        SQL_ARGS(sql_text(name), sql_int(kind == VIRTUAL_TEXT), sql_int(kind == VIRTUAL_RTREE)),
        err);
    if (rows == NULL) {
        if (kind != VIRTUAL_NONE && err->kind == ERROR_FAILED) {
            /* As when a full-text table needs the application's own tokenizer. */
            const struct error cause = *err;
            refuse(relation, cause.message, err);
        }
        return false;
    }
    *relation = (struct relation){
        .name = arena_strdup(arena, name),
        .quoted = quote(arena, name),
        .columns = arena_alloc(arena, sql_rows_count(rows), sizeof *relation->columns),
        .is_virtual = kind != VIRTUAL_NONE,
    };
    while (sql_rows_next(rows)) {
        relation->columns[relation->column_count++] = (struct relation_column){
            .name = arena_strdup(arena, sql_rows_text(rows, 0)),
            .quoted = quote(arena, sql_rows_text(rows, 0)),
            .type = arena_strdup(arena, sql_rows_text(rows, 1)),
            .fallback = arena_strdup(arena, sql_rows_text(rows, 2)),
            .key_position = (int)sql_rows_int(rows, 3),
            .is_permanent = sql_rows_int(rows, 3) != 0,
            .not_null = sql_rows_int(rows, 4) != 0,
            .generated = sql_rows_int(rows, 5) != 0,
        };
        relation->stored_count += sql_rows_int(rows, 5) == 0;
    }
    sql_rows_free(rows);
    return true;
}

bool relation_read_columns(struct sqlite_source *sqlite, const char *name, const char *statement,
                           struct arena *arena, struct relation *relation, struct error *err)
{
    *relation = (struct relation){.name = arena_strdup(arena, name)};
    return check_module(relation, statement, err) &&
           read_columns(sqlite, name, virtual_table_kind(statement), arena, relation, err);
}

/* `entry` has the index's name and its statement, which a constraint's own index lacks. */
static bool read_index(struct sqlite_source *sqlite, const struct sql_rows *entry,
                       struct arena *arena, struct relation *relation, struct relation_index *index,
                       struct error *err)
{
    struct sql_rows *rows = sql_query(
        sqlite->db, "SELECT cid, upper(coll) FROM pragma_index_xinfo($1, 'main') WHERE key",
        SQL_ARGS(sql_text(sql_rows_text(entry, 0))), err);
    if (rows == NULL) {
        return false;
    }
    size_t count = sql_rows_count(rows);
    const char **texts = (const char **)arena_alloc(arena, count, sizeof *texts);
    *index = (struct relation_index){arena_alloc(arena, count, sizeof *index->terms), count, NULL};
    const char *sql = sql_rows_text(entry, 1);
    bool ok = sql == NULL || index_text_split(sql, arena, texts, count, &index->where) ||
              refuse(relation, "one of its unique indexes is not understood", err);
    bool is_plain = index->where == NULL;
    for (size_t i = 0; ok && sql_rows_next(rows); i++) {
        int64_t position = sql_rows_int(rows, 0);
        const char *collation = quote(arena, sql_rows_text(rows, 1));
        if (position < 0) {
            index->terms[i] = (struct relation_term){NULL, texts[i], collation};
            is_plain = false;
            continue;
        }
        struct relation_column *column = &relation->columns[position];
        index->terms[i] = (struct relation_term){column, column->quoted, collation};
        is_plain = is_plain && !column->generated;
        column->in_unique = true;
        column->is_permanent = column->is_permanent || sql == NULL;
    }
    for (size_t i = 0; !is_plain && i < relation->column_count; i++) {
        relation->columns[i].in_unique = true;
    }
    sql_rows_free(rows);
    return ok;
}

static bool is_bytewise(const struct relation_index *index)
{
    for (size_t i = 0; i < index->term_count; i++) {
        if (!text_equal(index->terms[i].collation, "\"BINARY\"")) {
            return false;
        }
    }
    return true;
}

static bool read_indexes(struct sqlite_source *sqlite, struct arena *arena,
                         struct relation *relation, bool *has_key_index, struct error *err)
{
    struct sql_rows *rows =
        sql_query(sqlite->db,
                  "SELECT name, (SELECT sql FROM sqlite_schema s WHERE s.name = i.name"
                  " AND s.type = 'index'), origin = 'pk' FROM pragma_index_list($1, 'main') i"
                  " WHERE \"unique\" ORDER BY name",
                  SQL_ARGS(sql_text(relation->name)), err);
    if (rows == NULL) {
        return false;
    }
    relation->uniques = arena_alloc(arena, sql_rows_count(rows), sizeof *relation->uniques);
    bool ok = true;
    while (ok && sql_rows_next(rows)) {
        struct relation_index *index = &relation->uniques[relation->unique_count];
        bool is_key = sql_rows_int(rows, 2) != 0;
        bool is_identity = is_key && !relation->has_rowid;
        *has_key_index = *has_key_index || is_key;
        ok = read_index(sqlite, rows, arena, relation, index, err);
        if (ok && is_identity) {
            relation->identity = *index;
        }
        /* Identities are compared bytewise, so under NOCASE 'a' displaces another row, 'A'. */
        relation->unique_count += ok && !(is_identity && is_bytewise(index));
    }
    sql_rows_free(rows);
    return ok;
}

const struct relation_column *relation_find_column(const struct relation *relation,
                                                   const char *name)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        if (sqlite3_stricmp(relation->columns[i].name, name) == 0) {
            return &relation->columns[i];
        }
    }
    return NULL;
}

const char *relation_rowid_name(const struct relation *relation)
{
    static const char *const names[] = {"rowid", "_rowid_", "oid"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (relation_find_column(relation, names[i]) == NULL) {
            return names[i];
        }
    }
    return NULL;
}

static bool find_rowid(struct arena *arena, struct relation *relation, bool has_key_index,
                       struct error *err)
{
    struct relation_term *term = arena_alloc(arena, 1, sizeof *term);
    *term = (struct relation_term){NULL, relation_rowid_name(relation), "\"BINARY\""};
    for (size_t i = 0; !has_key_index && i < relation->column_count; i++) {
        if (relation->columns[i].key_position != 0) {
            term->column = &relation->columns[i];
            term->text = term->column->quoted;
        }
    }
    relation->identity = (struct relation_index){term, 1, NULL};
    relation->vacuum_renumbers = term->column == NULL && relation->unique_count == 0;
    return term->text != NULL ||
           refuse(relation, "its columns rowid, _rowid_ and oid hide its rowid", err);
}

bool relation_read(struct sqlite_source *sqlite, const char *name, struct arena *arena,
                   struct relation *relation, struct error *err)
{
    struct sql_rows *rows = sql_query(
        sqlite->db,
        "SELECT s.sql, t.wr, t.type, EXISTS (SELECT 1 FROM sqlite_schema WHERE"
        " type = 'trigger' AND tbl_name = $1 COLLATE NOCASE AND name NOT GLOB 'lockstep_*')"
        " FROM sqlite_schema s, pragma_table_list($1) t"
        " WHERE s.name = $1 AND s.type = 'table' AND t.schema = 'main'",
        SQL_ARGS(sql_text(name)), err);
    if (rows == NULL) {
        return false;
    }
    *relation = (struct relation){.name = name};
    bool ok = false;
    if (!sql_rows_next(rows)) {
        error_record(err, ERROR_INPUT, "%s has no table %s", sql_name(sqlite->db), name);
    } else if (text_equal(sql_rows_text(rows, 2), "shadow")) {
        refuse(relation, "it is part of a virtual table", err);
    } else if (relation_read_columns(sqlite, name, sql_rows_text(rows, 0), arena, relation, err)) {
        bool has_key_index = false;
        relation->definition = arena_strdup(arena, sql_rows_text(rows, 0));
        relation->has_triggers = sql_rows_int(rows, 3) != 0;
        relation->has_rowid = sql_rows_int(rows, 1) == 0;
        ok = read_indexes(sqlite, arena, relation, &has_key_index, err) &&
             (!relation->has_rowid || find_rowid(arena, relation, has_key_index, err));
    }
    sql_rows_free(rows);
    return ok && (relation->stored_count + relation->identity.term_count + LOG_FIXED_COLUMNS <=
                      TABLE_MAX_COLUMNS ||
                  refuse(relation, "with its key it has more than 1994 columns", err));
}

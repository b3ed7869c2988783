#include "db/portable_dialect.h"

#include "base/mem.h"
#include "base/text.h"
#include "db/sqlite.h"

#ifdef LOCKSTEP_WITH_POSTGRES
#include "db/postgres.h"
#endif

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct portable_dialect *dialect_of(const struct sql *db)
{
#ifdef LOCKSTEP_WITH_POSTGRES
    return sql_dialect(db) == SQL_SQLITE ? &portable_sqlite : &portable_postgres;
#else
    (void)db;
    return &portable_sqlite;
#endif
}

struct sql *portable_open(const struct url *url, int timeout_ms, struct error *err)
{
#ifdef LOCKSTEP_WITH_POSTGRES
    if (url->scheme == &url_postgres) {
        const struct postgres_options options = {.application = "lockstep load",
                                                 .connect_timeout_ms = timeout_ms,
                                                 .lock_timeout_ms = timeout_ms};
        return postgres_open(url, &options, err);
    }
#endif
    bool ok = url->scheme == &url_sqlite || url_fail_not_database(url, err);
    return ok ? sqlite_open(url->location, SQLITE_MODE_READ, timeout_ms, err) : NULL;
}

bool portable_check_values(struct sql *source, struct sql *target, const struct definitions *tables,
                           struct error *err)
{
    const struct portable_dialect *dialect = dialect_of(source);
    return dialect->check_values == NULL || dialect->check_values(source, target, tables, err);
}

/* Reads from the table's first row to its last. */
static void add_table(const struct portable_dialect *dialect, struct sql_rows *rows,
                      struct portable_schema *schema)
{
    struct arena *arena = &schema->arena;
    struct portable_table *table = arena_alloc(arena, 1, sizeof *table);
    table->name = arena_strdup(arena, sql_rows_text(rows, 0));
    table->column_count = (size_t)sql_rows_int(rows, 1);
    table->columns = arena_alloc(arena, table->column_count, sizeof *table->columns);
    for (size_t i = 0; i < table->column_count && (i == 0 || sql_rows_next(rows)); i++) {
        table->columns[i] = (struct portable_column){
            .name = arena_strdup(arena, sql_rows_text(rows, 2)),
            .type = arena_strdup(arena, sql_rows_text(rows, 3)),
            .not_null = sql_rows_int(rows, 4) != 0,
            .sequence = arena_strdup(arena, sql_rows_text(rows, 6)),
            .default_sql = arena_strdup(arena, sql_rows_text(rows, 5)),
            .number = (int64_t)i + 1,
        };
        if (table->columns[i].sequence == NULL && sql_rows_text(rows, 5) != NULL) {
            dialect->read_default(sql_rows_text(rows, 5), arena, &table->columns[i]);
        }
    }
    table->next = schema->tables;
    schema->tables = table;
    map_put(&schema->by_name, table->name, strlen(table->name), table);
}

/* Likewise. One whose table or column has come since the columns were read is passed over. */
static void add_index(struct sql_rows *rows, struct portable_schema *schema)
{
    struct portable_table *table = portable_find(schema, sql_rows_text(rows, 0));
    struct portable_index *index = arena_alloc(&schema->arena, 1, sizeof *index);
    index->name = arena_strdup(&schema->arena, sql_rows_text(rows, 1));
    index->part_count = (size_t)sql_rows_int(rows, 2);
    index->is_unique = sql_rows_int(rows, 3) != 0;
    index->is_primary = sql_rows_int(rows, 4) != 0;
    index->parts = arena_alloc(&schema->arena, index->part_count, sizeof *index->parts);
    bool whole = table != NULL;
    for (size_t i = 0; i < index->part_count && (i == 0 || sql_rows_next(rows)); i++) {
        index->parts[i] = (struct portable_index_part){
            .column = whole ? portable_find_column(table, sql_rows_text(rows, 5)) : NULL,
            .descending = sql_rows_int(rows, 6) != 0,
            .equality = (enum portable_equality)sql_rows_int(rows, 7),
        };
        whole = index->parts[i].column != NULL;
    }
    if (whole) {
        index->next = table->indexes;
        table->indexes = index;
    }
}

bool portable_read(struct sql *db, struct portable_schema *schema, struct error *err)
{
    const struct portable_dialect *dialect = dialect_of(db);
    struct sql_rows *columns = sql_query(db, dialect->columns_query, NULL, err);
    struct sql_rows *indexes =
        columns != NULL ? sql_query(db, dialect->indexes_query, NULL, err) : NULL;
    bool ok = indexes != NULL;
    while (ok && sql_rows_next(columns)) {
        add_table(dialect, columns, schema);
    }
    while (ok && sql_rows_next(indexes)) {
        add_index(indexes, schema);
    }
    sql_rows_free(columns);
    sql_rows_free(indexes);
    return ok;
}

bool portable_read_details(struct sql *db, struct portable_schema *schema, struct error *err)
{
    const struct portable_dialect *dialect = dialect_of(db);
    struct sql_rows *rows = sql_query(db, dialect->omissions_query, NULL, err);
    if (rows == NULL) {
        return false;
    }
    while (sql_rows_next(rows)) {
        portable_omit(schema, sql_rows_text(rows, 0), "%s", sql_rows_text(rows, 1));
    }
    sql_rows_free(rows);
    return dialect->read_details(db, schema, err);
}

void portable_free(struct portable_schema *schema)
{
    map_free(&schema->by_name, NULL);
    free(schema->omissions);
    arena_free(&schema->arena);
    *schema = (struct portable_schema){0};
}

struct portable_table *portable_find(const struct portable_schema *schema, const char *name)
{
    return map_get(&schema->by_name, name, strlen(name));
}

struct portable_column *portable_find_column(const struct portable_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (text_equal(table->columns[i].name, name)) {
            return &table->columns[i];
        }
    }
    return NULL;
}

struct portable_column *portable_find_number(const struct portable_table *table, int64_t number)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].number == number) {
            return &table->columns[i];
        }
    }
    return NULL;
}

struct portable_table *portable_from_definition(const struct definition *definition,
                                                struct arena *arena)
{
    const struct table *given = &definition->table;
    struct portable_table *table = arena_alloc(arena, 1, sizeof *table);
    table->name = given->name;
    table->column_count = given->column_count;
    table->columns = arena_alloc(arena, given->column_count, sizeof *table->columns);
    for (size_t i = 0; i < given->column_count; i++) {
        const char *type = given->columns[i].type;
        table->columns[i] = (struct portable_column){.name = given->columns[i].name,
                                                     .type = *type != '\0' ? type : "TEXT",
                                                     .not_null = definition->not_null[i],
                                                     .number = (int64_t)i + 1};
    }
    if (definition->key_count > 0) {
        struct portable_index *key = table->indexes = arena_alloc(arena, 1, sizeof *key);
        *key = (struct portable_index){.name = given->name, .is_unique = true, .is_primary = true};
        key->parts = arena_alloc(arena, definition->key_count, sizeof *key->parts);
        for (; key->part_count < definition->key_count; key->part_count++) {
            key->parts[key->part_count].column = &table->columns[definition->key[key->part_count]];
        }
    }
    return table;
}

const struct portable_index *portable_primary_key(const struct portable_table *table)
{
    return table->indexes != NULL && table->indexes->is_primary ? table->indexes : NULL;
}

void portable_omit(struct portable_schema *schema, const char *table, const char *format, ...)
{
    char what[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(what, sizeof what, format, args);
    va_end(args);
    schema->omissions = mem_grow(schema->omissions, &schema->omission_capacity,
                                 schema->omission_count + 1, sizeof *schema->omissions);
    schema->omissions[schema->omission_count++] = (struct portable_omission){
        arena_strdup(&schema->arena, table), arena_strdup(&schema->arena, what)};
}

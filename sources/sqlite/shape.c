#include "sources/sqlite/shape.h"

#include "sources/sqlite/changelog.h"

bool shape_store(struct sqlite_source *sqlite, const struct relation *relation, int64_t parent,
                 int64_t *number, struct error *err)
{
    size_t id_count = relation->identity.term_count;
    bool ok =
        changelog_widen(sqlite, id_count + relation->stored_count, err) &&
        sqlite_source_query_int(sqlite, "SELECT ifnull(max(shape), 0) + 1 FROM @shapes", NULL,
                                number, err) &&
        sqlite_source_exec(sqlite,
                           "INSERT INTO @shapes VALUES ($1,"
                           " ifnull((SELECT lineage FROM @shapes WHERE shape = $2), $1), $3, $4)",
                           SQL_ARGS(sql_int(*number), sql_int(parent), sql_text(relation->name),
                                    sql_int((int64_t)id_count)),
                           err);
    for (size_t i = 0; ok && i < relation->column_count; i++) {
        const struct relation_column *column = &relation->columns[i];
        ok = column->generated ||
             sqlite_source_exec(sqlite, "INSERT INTO @columns VALUES ($1, $2, $3, $4, $5, $6)",
                                SQL_ARGS(sql_int(*number), sql_int((int64_t)i),
                                         sql_text(column->name), sql_text(column->type),
                                         sql_int(column->key_position != 0),
                                         sql_int(column->in_unique)),
                                err);
    }
    return ok;
}

bool shape_read(struct sqlite_source *sqlite, int64_t number, struct arena *arena,
                struct shape *shape, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(
        sqlite,
        "SELECT s.name, s.id_count, c.name, c.type, c.in_key, c.in_unique, s.lineage FROM @shapes s"
        " JOIN @columns c USING (shape) WHERE shape = $1 ORDER BY c.position",
        SQL_ARGS(sql_int(number)), err);
    if (rows == NULL) {
        return false;
    }
    size_t count = sql_rows_count(rows);
    struct column *columns = arena_alloc(arena, count, sizeof *columns);
    *shape = (struct shape){
        .table = {.columns = columns, .column_count = count},
        .in_key = arena_alloc(arena, count, sizeof(bool)),
        .in_unique = arena_alloc(arena, count, sizeof(bool)),
    };
    for (size_t i = 0; sql_rows_next(rows); i++) {
        if (i == 0) {
            shape->table.name = arena_strdup(arena, sql_rows_text(rows, 0));
            shape->lineage = sql_rows_int(rows, 6);
            shape->id_count = (size_t)sql_rows_int(rows, 1);
        }
        columns[i].name = arena_strdup(arena, sql_rows_text(rows, 2));
        columns[i].type = arena_strdup(arena, sql_rows_text(rows, 3));
        shape->in_key[i] = sql_rows_int(rows, 4) != 0;
        shape->in_unique[i] = sql_rows_int(rows, 5) != 0;
    }
    sql_rows_free(rows);
    if (count == 0) {
        error_record(err, ERROR_INCONSISTENT,
                     "the change log in %s has lost table definition %" PRId64,
                     sql_name(sqlite->db), number);
        return error_hint(err, LOG_START_AFRESH_HINT, sqlite->group);
    }
    return true;
}

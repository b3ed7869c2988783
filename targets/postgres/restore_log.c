#include "targets/postgres/restore_log.h"

#include "base/mem.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A table takes up to eight locks, with its row type, its TOAST table and that one's index. */
#define OBJECTS_PER_TRANSACTION 300

/* OIDs change if the source is restored in between, and the SQL does not. */
static int64_t hash_of(const struct pg_script *script, const struct pg_object *object)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < object->statement_count; i++) {
        const char *statement = script->statements[object->first_statement + i];
        if (!text_starts_with(statement, "SET ")) {
            hash = XXH64(statement, strlen(statement), hash);
        }
    }
    return (int64_t)(hash >> 1);
}

void pg_restore_log_add_table(struct pg_restore_log *log, const char *table)
{
    log->tables = (const char **)mem_grow((void *)log->tables, &log->table_capacity,
                                          log->table_count + 1, sizeof *log->tables);
    log->tables[log->table_count++] = arena_strdup(&log->arena, table);
}

bool pg_restore_log_read(struct pg_restore_log *log, struct error *err)
{
    struct sql_rows *rows = sql_query(log->target->db,
                                      "SELECT whole::int, unnest(made), unnest(tables)"
                                      " FROM lockstep.lockstep_restores WHERE mcgname = $1",
                                      SQL_ARGS(sql_text(log->target->group)), err);
    if (rows == NULL) {
        return false;
    }
    while (sql_rows_next(rows)) {
        int64_t hash = sql_rows_int(rows, 1);
        log->whole = log->whole || sql_rows_int(rows, 0) != 0;
        map_put(&log->made, &hash, sizeof hash, log);
        if (sql_rows_text(rows, 2) != NULL) {
            pg_restore_log_add_table(log, sql_rows_text(rows, 2));
        }
    }
    log->stored_tables = log->unfinished_count = log->table_count;
    sql_rows_free(rows);
    return true;
}

void pg_restore_log_free(struct pg_restore_log *log)
{
    free((void *)log->tables);
    map_free(&log->made, NULL);
    buf_free(&log->recent);
    arena_free(&log->arena);
}

bool pg_restore_log_has(const struct pg_restore_log *log, const struct pg_script *script,
                        const struct pg_object *object)
{
    int64_t hash = hash_of(script, object);
    return map_get(&log->made, &hash, sizeof hash) != NULL;
}

static bool store(struct pg_restore_log *log, struct error *err)
{
    struct buf statement = {0};
    buf_add_format(
        &statement,
        "INSERT INTO lockstep.lockstep_restores VALUES ($1, $2::int8 <> 0, '{%s}', ARRAY[",
        buf_text(&log->recent));
    for (size_t i = log->stored_tables; i < log->table_count; i++) {
        buf_add_text(&statement, i > log->stored_tables ? "," : "");
        buf_add_quoted(&statement, log->tables[i], '\'');
    }
    buf_add_text(&statement, "]::text[])");
    bool ok = sql_exec(log->target->db, buf_text(&statement),
                       SQL_ARGS(sql_text(log->target->group), sql_int(log->whole)), err);
    buf_free(&statement);
    log->stored_tables = log->table_count;
    log->recent.size = log->recent_count = 0;
    return ok;
}

bool pg_restore_log_note(struct pg_restore_log *log, const struct pg_script *script,
                         const struct pg_object *object, bool *committed, struct error *err)
{
    struct sql *db = log->target->db;
    buf_add_format(&log->recent, "%s%" PRId64, log->recent_count++ > 0 ? "," : "",
                   hash_of(script, object));
    *committed = log->recent_count == OBJECTS_PER_TRANSACTION;
    return !*committed || (store(log, err) && sql_commit(db, err) && sql_begin(db, SQL_WRITE, err));
}

bool pg_restore_log_end(struct pg_restore_log *log, struct error *err)
{
    return sql_exec(log->target->db, "DELETE FROM lockstep.lockstep_restores WHERE mcgname = $1",
                    SQL_ARGS(sql_text(log->target->group)), err);
}

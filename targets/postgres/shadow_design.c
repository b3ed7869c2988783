/* What a shadow table is like. If the real table can take over its files, it stores and checks rows
 * just as that does. Otherwise it only holds the values, and runs nobody's code: they are checked
 * when they go on into the real table. */
#include "targets/postgres/shadow.h"

#include "base/buf.h"
#include "targets/postgres/copy_form.h"
#include "targets/postgres/staging.h"

static const char name_query[] =
    "SELECT 'lockstep.lockstep_shadow_' || to_hex(lockstep.queue_lock($1, $2))";

static const char twin_query[] =
    "SELECT format('SET LOCAL default_tablespace = %L; CREATE TABLE %s (LIKE %s INCLUDING ALL"
    " EXCLUDING COMMENTS EXCLUDING DEFAULTS EXCLUDING IDENTITY EXCLUDING INDEXES"
    " EXCLUDING STATISTICS) USING heap %s;',"
    "  coalesce((SELECT spcname FROM pg_tablespace WHERE oid = reltablespace), ''), $2::text,"
    "  oid::regclass, (SELECT 'WITH (' || string_agg(o, ', ') || ')' FROM unnest(reloptions) o"
    "   WHERE o ~ '^(fillfactor|toast_tuple_target)=[0-9]+$'))"
    " FROM pg_class WHERE oid = $1::int8::oid";

static bool ask(struct sql *db, const char *query, const struct sql_arg *args, struct arena *arena,
                const char **answer, struct error *err)
{
    struct sql_rows *rows = sql_query(db, query, args, err);
    *answer = arena_strdup(arena, sql_rows_next(rows) ? sql_rows_text(rows, 0) : "");
    return sql_rows_end(rows);
}

/* Lengths and scales are left to the real table, too. */
static const char *plain_script(struct shadow *shadow, const struct pg_column *const *columns)
{
    struct buf list = {0};
    for (size_t i = 0; i < shadow->table->table.column_count; i++) {
        buf_add_format(&list, "%s%s %s", i > 0 ? ", " : "", columns[i]->quoted,
                       shadow->form == ROWS_COPY_BINARY ? columns[i]->bare_type : "text");
    }
    const char *script =
        arena_format(&shadow->arena, "CREATE TABLE %s (%s);", shadow->name, buf_text(&list));
    buf_free(&list);
    return script;
}

/* NULL if the target lacks one. */
static const struct pg_column **find_columns(const struct pg_layout *layout, struct shadow *shadow)
{
    const struct table *table = &shadow->table->table;
    const struct pg_column **columns =
        (const struct pg_column **)arena_alloc(&shadow->arena, table->column_count, sizeof(void *));
    for (size_t i = 0; i < table->column_count; i++) {
        columns[i] = pg_layout_find(layout, table->columns[i].name);
        if (columns[i] == NULL) {
            return NULL;
        }
    }
    return columns;
}

static size_t count_written(const struct pg_layout *layout)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        count += layout->columns[i].generated ? 0 : 1;
    }
    return count;
}

/* A publication of all tables would refuse a DELETE from a table with no replica identity. Row
 * security keeps out whoever default privileges would let in. */
bool pg_shadow_design(struct target *target, const struct pg_layout *layout, struct shadow *shadow,
                      const struct url_scheme *source_scheme, const char **script,
                      struct error *err)
{
    const struct table *table = &shadow->table->table;
    struct arena *arena = &shadow->arena;
    const struct pg_column **columns = find_columns(layout, shadow);
    shadow->form = columns != NULL ? pg_copy_form(table, columns, source_scheme) : ROWS_VALUES;
    if (shadow->form == ROWS_VALUES) {
        return true;
    }
    bool is_sandboxed = pg_staging_role(layout, columns, table->column_count) != NULL;
    shadow->form = is_sandboxed ? ROWS_COPY_TEXT : shadow->form;
    if (!ask(target->db, name_query, SQL_ARGS(sql_text(target->group), sql_text(table->name)),
             arena, &shadow->name, err) ||
        (count_written(layout) == table->column_count &&
         !pg_shadow_read_storage(target->db, layout, arena, &shadow->storage, err))) {
        return false;
    }
    const char *create = plain_script(shadow, columns);
    if (shadow->storage != NULL &&
        !ask(target->db, twin_query, SQL_ARGS(sql_int(layout->oid), sql_text(shadow->name)), arena,
             &create, err)) {
        return false;
    }
    *script = arena_format(arena,
                           "%s ALTER TABLE %s REPLICA IDENTITY FULL, ENABLE ROW LEVEL SECURITY,"
                           " SET (autovacuum_enabled = off, toast.autovacuum_enabled = off)",
                           create, shadow->name);
    return true;
}

/* Tells which of a table's columns were dropped, renamed and added. */
#include "sources/sqlite/migration.h"

#include "audit/sqlite/clauses.h"
#include "base/text.h"
#include "db/token.h"
#include "sources/sqlite/shape.h"

#include <stdlib.h>
#include <string.h>

/* The names after UPDATE OF, which SQLite rewrites at a rename and leaves alone at a drop. False
 * unless there are `count`. */
static bool read_names(const char *trigger, struct arena *arena, const char **names, size_t count)
{
    struct token token = token_next(&trigger);
    while (token.size > 0 && !token_is(token, "OF")) {
        token = token_next(&trigger);
    }
    for (size_t i = 0; i < count; i++) {
        token = token_next(&trigger);
        if (*token.text != '"') {
            return false;
        }
        struct buf name = {0};
        token_add_name(&name, token);
        names[i] = arena_strdup(arena, buf_text(&name));
        buf_free(&name);
        token = token_next(&trigger);
    }
    return token_is(token, "ON");
}

/* The text that defines a table's column, without the spaces before it. */
static const char *column_text(const char *definition, size_t position, struct arena *arena)
{
    struct buf clauses = {0};
    struct facts constraints = {0};
    const char *at = clauses_find_list(definition);
    const char *start = at;
    for (size_t i = 0; i <= position && *at != '\0'; i++) {
        start = at + 1 + strspn(at + 1, " ");
        clauses_read(&at, "", &clauses, &constraints);
    }
    buf_free(&clauses);
    facts_free(&constraints);
    return arena_copy(arena, start, at > start ? (size_t)(at - start) : 0);
}

static size_t skip_generated(const struct relation *relation, size_t position)
{
    while (position < relation->column_count && relation->columns[position].generated) {
        position++;
    }
    return position;
}

/* The columns that are left must come first, in their old order: one that does not was dropped,
 * and its name is another's now. */
static bool match(struct migration *migration, struct migrated_table *table,
                  const struct table *old, const char *const *names)
{
    const struct relation *relation = &table->relation;
    size_t next = skip_generated(relation, 0);
    for (size_t i = 0; i < old->column_count; i++) {
        const struct relation_column *column = relation_find_column(relation, names[i]);
        if (column == NULL) {
            effects_add(&table->columns, (struct schema_effect){EFFECT_COLUMN_DROPPED, table->name,
                                                                .name = old->columns[i].name});
        } else if (column != relation->columns + next) {
            return false;
        } else {
            next = skip_generated(relation, next + 1);
        }
    }
    for (size_t i = 0; i < old->column_count; i++) {
        const struct relation_column *column = relation_find_column(relation, names[i]);
        if (column != NULL && !text_equal(column->name, old->columns[i].name)) {
            effects_add(&table->columns,
                        (struct schema_effect){EFFECT_COLUMN_RENAMED, table->name,
                                               old->columns[i].name, .new_name = column->name});
        }
    }
    for (; next < relation->column_count; next = skip_generated(relation, next + 1)) {
        const char *text = column_text(relation->definition, next, &migration->arena);
        effects_add(&table->columns,
                    (struct schema_effect){EFFECT_COLUMN_ADDED, table->name,
                                           relation->columns[next].name, .detail = text});
    }
    return true;
}

bool migration_match_columns(struct migration *migration, struct migrated_table *table,
                             struct error *err)
{
    struct arena *arena = &migration->arena;
    struct shape shape;
    if (!shape_read(migration->sqlite, table->tracked.shape, arena, &shape, err)) {
        return false;
    }
    struct sql_rows *rows = sqlite_source_query(
        migration->sqlite, "SELECT sql FROM sqlite_schema WHERE name = '@' || $1 || 'columns'",
        SQL_ARGS(sql_text(table->tracked.stem)), err);
    size_t count = shape.table.column_count;
    const char **names = (const char **)arena_alloc(arena, count, sizeof *names);
    bool is_read = sql_rows_next(rows) && read_names(sql_rows_text(rows, 0), arena, names, count);
    for (size_t i = 0; is_read && i < count; i++) {
        const char *old_name = shape.table.columns[i].name;
        const struct relation_column *column = relation_find_column(&table->relation, names[i]);
        if (column != NULL && !text_equal(column->name, old_name)) {
            facts_add(&migration->traces,
                      (struct fact){FACT_TRACED_COLUMN, table->name, old_name, column->name});
        }
    }
    if (!is_read || !match(migration, table, &shape.table, names)) {
        table->columns.count = 0;
        table->fate = TABLE_REBUILT;
    }
    return sql_rows_end(rows);
}

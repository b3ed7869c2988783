#include "ops/verify/mend_schema.h"

#include "audit/describe.h"
#include "base/text.h"
#include "ops/verify/mend_table.h"

#include <string.h>

#define NOT_NULL " NOT NULL"

/* The table's columns in their order, ended by NULL. NULL if the description has no order for it,
 * or a name has the separator in it. */
static const struct fact **list_columns(const struct facts *facts, const char *table,
                                        struct arena *arena)
{
    const struct fact *order = mend_table_first_part(facts, FACT_COLUMN_ORDER, table);
    if (order == NULL) {
        return NULL;
    }
    const struct fact **columns =
        (const struct fact **)arena_alloc(arena, strlen(order->value) + 1, sizeof(void *));
    char *name = arena_strdup(arena, order->value);
    for (size_t count = 0; name != NULL; count++) {
        char *end = strstr(name, ", ");
        if (end != NULL) {
            *end = '\0';
        }
        columns[count] = facts_find(facts, "column", table, name);
        if (columns[count] == NULL) {
            return NULL;
        }
        name = end != NULL ? end + 2 : NULL;
    }
    return columns;
}

static const struct fact *twin_in(const struct facts *facts, const struct fact *fact)
{
    return facts_find(facts, fact->kind, fact->parent, fact->name);
}

bool mend_schema_can_alter(const struct gap_schemas *schemas, const char *table)
{
    struct arena arena = {0};
    const struct fact **column = list_columns(&schemas->source, table, &arena);
    bool can = schemas->is_alterable && column != NULL &&
               facts_find(&schemas->target, "owner", "", table) != NULL;
    for (bool has_new = false; can && *column != NULL; column++) {
        bool is_new = gap_schemas_target_lacks(schemas, *column);
        can = is_new || !has_new;
        has_new |= is_new;
    }
    arena_free(&arena);
    return can;
}

/* Its definition, without a NOT NULL that the existing rows would break. */
static const char *nullable(const struct mend_table *table, const struct fact *column)
{
    const char *found = strstr(column->value, NOT_NULL);
    return found == NULL || !text_equal(found, NOT_NULL)
               ? column->value
               : arena_format(&table->statements->arena, "%.*s", (int)(found - column->value),
                              column->value);
}

static bool is_ignored(const struct mend_table *table, const struct fact *column)
{
    return column_list_has(&table->schemas->group->ignored_columns, table->name, column->name);
}

/* What only the target's owner has made stays. */
static bool is_outdated(const struct mend_table *table, const struct fact *part)
{
    const struct fact *wanted = twin_in(&table->schemas->source, part);
    return wanted != NULL ? !text_equal(wanted->value, part->value)
                          : audit_had(&table->schemas->earlier, part);
}

static bool is_reference(const struct fact *constraint)
{
    return text_starts_with(constraint->value, "FOREIGN KEY");
}

static void drop_reference(const struct mend_table *table, const struct fact *constraint)
{
    if (is_reference(constraint) && is_outdated(table, constraint)) {
        mend_table_alter(table, constraint, "DROP CONSTRAINT", "");
    }
}

static void drop_constraint(const struct mend_table *table, const struct fact *constraint)
{
    if (!is_reference(constraint) && is_outdated(table, constraint)) {
        mend_table_alter(table, constraint, "DROP CONSTRAINT", "");
    }
}

static void drop_index(const struct mend_table *table, const struct fact *index)
{
    if (is_outdated(table, index)) {
        mend_table_drop_index(table, index);
    }
}

/* Values that only the target may have stay. */
static void drop_or_relax_column(const struct mend_table *table, const struct fact *column)
{
    const struct fact *wanted = twin_in(&table->schemas->source, column);
    if (wanted != NULL && strstr(column->value, NOT_NULL) && !strstr(wanted->value, NOT_NULL)) {
        mend_table_alter(table, column, "ALTER COLUMN", "DROP NOT NULL");
    } else if (wanted == NULL && is_outdated(table, column) &&
               !(table->schemas->group->ignored_columns.is_at_target &&
                 is_ignored(table, column))) {
        mend_table_alter(table, column, "DROP COLUMN IF EXISTS", "");
    }
}

static void add_partition(const struct mend_table *table, const struct fact *partition)
{
    if (gap_schemas_target_lacks(table->schemas, partition)) {
        mend_table_create_partition(table, partition);
    }
    struct mend_table below = *table;
    below.name = partition->name;
    mend_table_visit(&below, &table->schemas->source, "table", add_partition);
}

static void require_value(const struct mend_table *table, const struct fact *column)
{
    const struct fact *found = twin_in(&table->schemas->target, column);
    if (found != NULL && !is_ignored(table, column) && strstr(found->value, NOT_NULL) == NULL &&
        strstr(column->value, NOT_NULL) != NULL) {
        mend_table_alter(table, column, "ALTER COLUMN", "SET NOT NULL");
    }
}

static void add_index(const struct mend_table *table, const struct fact *index)
{
    if (gap_schemas_target_lacks(table->schemas, index)) {
        mend_table_create_index(table, index);
    }
}

static void add_constraint(const struct mend_table *table, const struct fact *constraint)
{
    if (!is_reference(constraint) && gap_schemas_target_lacks(table->schemas, constraint)) {
        mend_table_alter(table, constraint, "ADD CONSTRAINT", constraint->value);
    }
}

static void add_reference(const struct mend_table *table, const struct fact *constraint)
{
    if (is_reference(constraint) && gap_schemas_target_lacks(table->schemas, constraint)) {
        mend_table_alter(table, constraint, "ADD CONSTRAINT", constraint->value);
    }
}

static void drop_references(const struct mend_table *table)
{
    mend_table_visit(table, &table->schemas->target, "constraint", drop_reference);
}

static void reshape(const struct mend_table *table)
{
    const struct gap_schemas *schemas = table->schemas;
    mend_table_visit(table, &schemas->target, "constraint", drop_constraint);
    mend_table_visit(table, &schemas->target, "index", drop_index);
    mend_table_visit(table, &schemas->target, "column", drop_or_relax_column);
    const struct fact **column =
        list_columns(&schemas->source, table->name, &table->statements->arena);
    for (; column != NULL && *column != NULL; column++) {
        if (gap_schemas_target_lacks(table->schemas, *column)) {
            mend_table_alter(table, *column, "ADD COLUMN", nullable(table, *column));
        }
    }
    mend_table_visit(table, &schemas->source, "table", add_partition);
}

static void constrain(const struct mend_table *table)
{
    mend_table_visit(table, &table->schemas->source, "column", require_value);
    mend_table_visit(table, &table->schemas->source, "index", add_index);
    mend_table_visit(table, &table->schemas->source, "constraint", add_constraint);
}

static void add_references(const struct mend_table *table)
{
    mend_table_visit(table, &table->schemas->source, "constraint", add_reference);
}

static void for_each_table(const struct gap_schemas *schemas, const struct definitions *tables,
                           struct facts *statements, void (*step)(const struct mend_table *))
{
    for (size_t i = 0; i < tables->count; i++) {
        const char *name = tables->items[i].table.name;
        if (mend_schema_can_alter(schemas, name)) {
            const char *owner = facts_find(&schemas->target, "owner", "", name)->value;
            step(&(struct mend_table){schemas, name, owner, statements});
        }
    }
}

/* A foreign key goes before the key that it points to, and comes after it. */

void mend_schema_before_rows(const struct gap_schemas *schemas, const struct definitions *tables,
                             struct facts *statements)
{
    for_each_table(schemas, tables, statements, drop_references);
    for_each_table(schemas, tables, statements, reshape);
}

void mend_schema_after_rows(const struct gap_schemas *schemas, const struct definitions *tables,
                            struct facts *statements)
{
    for_each_table(schemas, tables, statements, constrain);
    for_each_table(schemas, tables, statements, add_references);
}

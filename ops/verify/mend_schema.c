#include "ops/verify/mend_schema.h"

#include "audit/describe.h"
#include "base/buf.h"
#include "base/text.h"

#include <string.h>

#define NOT_NULL " NOT NULL"
#define UNIQUE "UNIQUE "

struct alteration {
    const struct mend_schemas *schemas;
    const char *table;
    struct facts *statements;
};

static bool is_part(const struct fact *fact, const char *kind, const char *table)
{
    return text_equal(fact->kind, kind) && text_equal(fact->parent, table);
}

/* NULL if the table has no part of this kind. */
static const struct fact *first_part(const struct facts *facts, const char *kind, const char *table)
{
    size_t low = 0;
    for (size_t high = facts->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(facts->items[middle].kind, kind);
        if ((order != 0 ? order : strcmp(facts->items[middle].parent, table)) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < facts->count && is_part(&facts->items[low], kind, table) ? &facts->items[low]
                                                                          : NULL;
}

/* The table's columns in their order, ended by NULL. NULL if the description has no order for it,
 * or a name has the separator in it. */
static const struct fact **list_columns(const struct facts *facts, const char *table,
                                        struct arena *arena)
{
    const struct fact *order = first_part(facts, FACT_COLUMN_ORDER, table);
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

bool mend_schema_can_alter(const struct mend_schemas *schemas, const char *table)
{
    struct arena arena = {0};
    const struct fact **column = list_columns(&schemas->source, table, &arena);
    bool can = column != NULL && facts_find(&schemas->target, "owner", "", table) != NULL;
    for (bool has_new = false; can && *column != NULL; column++) {
        bool is_new = twin_in(&schemas->target, *column) == NULL;
        can = is_new || !has_new;
        has_new |= is_new;
    }
    arena_free(&arena);
    return can;
}

static const char *quoted(const struct alteration *run, const char *name)
{
    struct buf text = {0};
    buf_add_quoted(&text, name, '"');
    const char *kept = arena_strdup(&run->statements->arena, buf_text(&text));
    buf_free(&text);
    return kept;
}

/* An object in the table's schema; with NULL, the table. A schema's own name may have dots. */
static const char *qualified(const struct alteration *run, const char *name)
{
    struct arena *arena = &run->statements->arena;
    const char *schema = "public";
    const char *table = run->table;
    for (const char *dot = strchr(table, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        const char *object =
            arena_format(arena, SCHEMA_PREFIX "%.*s", (int)(dot - run->table), run->table);
        if (facts_find(&run->schemas->target, "owner", "", object) != NULL) {
            schema = object + strlen(SCHEMA_PREFIX);
            table = dot + 1;
        }
    }
    return arena_format(arena, "%s.%s", quoted(run, schema), quoted(run, name ? name : table));
}

/* Defaults and indexes may run code, which must get no more rights than the table's owner has. */
static void add(const struct alteration *run, const struct fact *object, const char *statement)
{
    const struct fact *owner = facts_find(&run->schemas->target, "owner", "", run->table);
    if (!object_list_has(&run->schemas->group->ignored_objects, object->kind, object->parent,
                         object->name)) {
        facts_add(run->statements, (struct fact){"statement", run->table, owner->value, statement});
    }
}

static void alter(const struct alteration *run, const struct fact *column, const char *verb,
                  const char *rest)
{
    add(run, column,
        arena_format(&run->statements->arena, "ALTER TABLE %s %s %s %s", qualified(run, NULL), verb,
                     quoted(run, column->name), rest));
}

/* Its definition, without a NOT NULL that the existing rows would break. */
static const char *nullable(const struct alteration *run, const struct fact *column)
{
    const char *found = strstr(column->value, NOT_NULL);
    return found == NULL || !text_equal(found, NOT_NULL)
               ? column->value
               : arena_format(&run->statements->arena, "%.*s", (int)(found - column->value),
                              column->value);
}

static bool is_ignored(const struct alteration *run, const struct fact *column)
{
    return column_list_has(&run->schemas->group->ignored_columns, run->table, column->name);
}

/* What only the target's owner has made stays, and so do values that only the target may have. */
static void drop_if_gone(const struct alteration *run, const struct fact *fact)
{
    const struct mend_schemas *schemas = run->schemas;
    const struct fact *wanted = twin_in(&schemas->source, fact);
    bool is_gone = wanted == NULL && twin_in(&schemas->earlier, fact) != NULL;
    if (text_equal(fact->kind, "index")) {
        if (is_gone || (wanted != NULL && !text_equal(wanted->value, fact->value))) {
            add(run, fact,
                arena_format(&run->statements->arena, "DROP INDEX %s", qualified(run, fact->name)));
        }
    } else if ((is_gone || (wanted == NULL && facts_find(&schemas->earlier, FACT_FORMER_COLUMN,
                                                         run->table, fact->name) != NULL)) &&
               !(schemas->group->ignored_columns.is_at_target && is_ignored(run, fact))) {
        alter(run, fact, "DROP COLUMN IF EXISTS", "");
    }
}

static void visit(const struct alteration *run, const struct facts *facts, const char *kind,
                  void (*step)(const struct alteration *, const struct fact *))
{
    const struct fact *fact = first_part(facts, kind, run->table);
    for (; fact != NULL && fact < facts->items + facts->count && is_part(fact, kind, run->table);
         fact++) {
        step(run, fact);
    }
}

void mend_schema_before_rows(const struct mend_schemas *schemas, const char *table,
                             struct facts *statements)
{
    const struct alteration run = {schemas, table, statements};
    visit(&run, &schemas->target, "index", drop_if_gone);
    visit(&run, &schemas->target, "column", drop_if_gone);
    const struct fact **column = list_columns(&schemas->source, table, &statements->arena);
    for (; column != NULL && *column != NULL; column++) {
        if (twin_in(&schemas->target, *column) == NULL) {
            alter(&run, *column, "ADD COLUMN", nullable(&run, *column));
        }
    }
}

static void require_value(const struct alteration *run, const struct fact *column)
{
    const struct fact *found = twin_in(&run->schemas->target, column);
    if (found != NULL && !is_ignored(run, column) && !text_equal(found->value, column->value) &&
        text_equal(found->value, nullable(run, column))) {
        alter(run, column, "ALTER COLUMN", "SET NOT NULL");
    }
}

static void create_if_missing(const struct alteration *run, const struct fact *index)
{
    const char *unique = text_starts_with(index->value, UNIQUE) ? UNIQUE : "";
    if (twin_in(&run->schemas->target, index) == NULL) {
        add(run, index,
            arena_format(&run->statements->arena, "CREATE %sINDEX %s ON %s USING %s", unique,
                         quoted(run, index->name), qualified(run, NULL),
                         index->value + strlen(unique)));
    }
}

void mend_schema_after_rows(const struct mend_schemas *schemas, const char *table,
                            struct facts *statements)
{
    const struct alteration run = {schemas, table, statements};
    visit(&run, &schemas->source, "column", require_value);
    visit(&run, &schemas->source, "index", create_if_missing);
}

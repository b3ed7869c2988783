#include "ops/verify/mend_table.h"

#include "audit/describe.h"
#include "base/buf.h"
#include "base/text.h"

#include <string.h>

#define UNIQUE "UNIQUE "
#define LOGGED "logged, "
#define PARTITIONED "partitioned by "

static bool is_part(const struct fact *fact, const char *kind, const char *table)
{
    return text_equal(fact->kind, kind) && text_equal(fact->parent, table);
}

const struct fact *mend_table_first_part(const struct facts *facts, const char *kind,
                                         const char *table)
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

const struct fact *mend_table_next_part(const struct facts *facts, const struct fact *part)
{
    const struct fact *next = part + 1;
    return next < facts->items + facts->count && is_part(next, part->kind, part->parent) ? next
                                                                                         : NULL;
}

void mend_table_visit(const struct mend_table *table, const struct facts *facts, const char *kind,
                      void (*step)(const struct mend_table *, const struct fact *))
{
    const struct fact *fact = mend_table_first_part(facts, kind, table->name);
    for (; fact != NULL; fact = mend_table_next_part(facts, fact)) {
        step(table, fact);
    }
}

static const char *quoted(const struct mend_table *table, const char *name)
{
    struct buf text = {0};
    buf_add_quoted(&text, name, '"');
    const char *kept = arena_strdup(&table->statements->arena, buf_text(&text));
    buf_free(&text);
    return kept;
}

/* An object in the schema of `relation`; with NULL, that itself. A schema's name may have dots. */
static const char *qualified(const struct mend_table *table, const char *relation, const char *name)
{
    struct arena *arena = &table->statements->arena;
    const char *schema = "public";
    const char *bare = relation;
    for (const char *dot = strchr(relation, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        const char *object =
            arena_format(arena, SCHEMA_PREFIX "%.*s", (int)(dot - relation), relation);
        if (facts_find(&table->schemas->source, "owner", "", object) != NULL) {
            schema = object + strlen(SCHEMA_PREFIX);
            bare = dot + 1;
        }
    }
    return arena_format(arena, "%s.%s", quoted(table, schema), quoted(table, name ? name : bare));
}

/* Defaults and indexes may run code, which must get no more rights than the table's owner has. */
static void add(const struct mend_table *table, const struct fact *object, const char *statement)
{
    if (!object_list_has(&table->schemas->group->ignored_objects, object->kind, object->parent,
                         object->name)) {
        facts_add(table->statements,
                  (struct fact){"statement", table->name, table->owner, statement});
    }
}

void mend_table_alter(const struct mend_table *table, const struct fact *part, const char *verb,
                      const char *rest)
{
    add(table, part,
        arena_format(&table->statements->arena, "ALTER TABLE %s %s %s %s",
                     qualified(table, table->name, NULL), verb, quoted(table, part->name), rest));
}

void mend_table_drop_index(const struct mend_table *table, const struct fact *index)
{
    add(table, index,
        arena_format(&table->statements->arena, "DROP INDEX %s",
                     qualified(table, table->name, index->name)));
}

void mend_table_create_index(const struct mend_table *table, const struct fact *index)
{
    const char *unique = text_starts_with(index->value, UNIQUE) ? UNIQUE : "";
    add(table, index,
        arena_format(&table->statements->arena, "CREATE %sINDEX %s ON %s USING %s", unique,
                     quoted(table, index->name), qualified(table, table->name, NULL),
                     index->value + strlen(unique)));
}

/* It is described as "logged, BOUNDS", or as "logged, partitioned by KEY, BOUNDS". */
void mend_table_create_partition(const struct mend_table *table, const struct fact *partition)
{
    struct arena *arena = &table->statements->arena;
    if (!text_starts_with(partition->value, LOGGED)) {
        return;
    }
    const char *definition = partition->value + strlen(LOGGED);
    if (text_starts_with(definition, PARTITIONED)) {
        const char *key = definition + strlen(PARTITIONED);
        const char *end = strstr(key, "), FOR VALUES ");
        end = end != NULL ? end : strrchr(key, ')');
        definition = arena_format(arena, "%s PARTITION BY %.*s)", end + strlen("), "),
                                  (int)(end - key), key);
    }
    add(table, partition,
        arena_format(arena, "CREATE TABLE %s PARTITION OF %s %s",
                     qualified(table, partition->name, NULL), qualified(table, table->name, NULL),
                     definition));
}

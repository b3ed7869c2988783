#include "sources/postgres/ddl/effects.h"

#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "sources/postgres/json_facts.h"

#include <stdlib.h>
#include <string.h>

enum {
    REASON_COLUMN_TYPE = 4, /* Of pg_event_trigger_table_rewrite_reason. */
};

static void add(struct effects *effects, struct schema_effect effect)
{
    effects->items =
        mem_grow(effects->items, &effects->capacity, effects->count + 1, sizeof effect);
    effects->items[effects->count++] = effect;
}

/* The item of `list` that has the same member `key` as `like`; or NULL. */
static const json_t *find(const json_t *list, const json_t *like, const char *key)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (json_equal(json_object_get(item, key), json_object_get(like, key))) {
            return item;
        }
    }
    return NULL;
}

/* An effect for each item of `list` that `others` lack. */
static void add_lacking(struct effects *effects, struct schema_effect effect, const json_t *list,
                        const json_t *others, const char *key)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (find(others, item, key) == NULL) {
            effect.name = fact_text(item, "name");
            add(effects, effect);
        }
    }
}

static void add_changed_columns(struct effects *effects, const char *table, const json_t *before,
                                const json_t *after)
{
    for (size_t i = 0; i < json_array_size(before); i++) {
        const json_t *was = json_array_get(before, i);
        const json_t *is = find(after, was, "number");
        const char *name = fact_text(was, "name");
        if (is != NULL && !text_equal(fact_text(was, "type_id"), fact_text(is, "type_id"))) {
            add(effects, (struct schema_effect){EFFECT_COLUMN_RETYPED, table, .name = name});
        }
        if (is != NULL && !text_equal(name, fact_text(is, "name"))) {
            add(effects, (struct schema_effect){EFFECT_COLUMN_RENAMED, table, name,
                                                .new_name = fact_text(is, "name")});
        }
    }
}

static void add_alterations(struct effects *effects, const json_t *before, const json_t *after)
{
    const char *table = fact_text(before, "name");
    const json_t *columns[] = {json_object_get(before, "columns"),
                               json_object_get(after, "columns")};
    const json_t *indexes[] = {json_object_get(before, "indexes"),
                               json_object_get(after, "indexes")};
    if (!text_equal(table, fact_text(after, "name"))) {
        add(effects, (struct schema_effect){EFFECT_TABLE_RENAMED, table,
                                            .new_name = fact_text(after, "name")});
        return;
    }
    size_t count = effects->count;
    add_lacking(effects, (struct schema_effect){EFFECT_INDEX_DROPPED, .table = table}, indexes[0],
                indexes[1], "name");
    add_lacking(effects, (struct schema_effect){EFFECT_COLUMN_DROPPED, .table = table}, columns[0],
                columns[1], "number");
    add_changed_columns(effects, table, columns[0], columns[1]);
    add_lacking(effects, (struct schema_effect){EFFECT_COLUMN_ADDED, .table = table}, columns[1],
                columns[0], "number");
    add_lacking(effects, (struct schema_effect){EFFECT_INDEX_CREATED, .table = table}, indexes[1],
                indexes[0], "name");
    if (effects->count == count) {
        add(effects, (struct schema_effect){EFFECT_TABLE_ALTERED, .table = table});
    }
}

/* Whether its rows travel under its own name. */
static bool is_root(const json_t *shape)
{
    return fact_text(shape, "root") != NULL && !fact_is(shape, "is_partition");
}

static const char *root_of_partition(const json_t *shape)
{
    return fact_is(shape, "is_partition") ? fact_text(shape, "root") : NULL;
}

/* `gone` has the names of the tables that the statement has dropped. */
static void add_table_effects(struct effects *effects, const json_t *before, const json_t *after,
                              const struct map *gone)
{
    const char *left = root_of_partition(before);
    if (left != NULL && map_get(gone, left, strlen(left)) != NULL) {
        return;
    }
    const char *joined = root_of_partition(after);
    const char *name = fact_text(before, "name");
    if (is_root(before) && is_root(after)) {
        add_alterations(effects, before, after);
    } else if (is_root(before)) {
        add(effects, (struct schema_effect){EFFECT_TABLE_DROPPED, name, .new_name = joined});
    } else if (is_root(after)) {
        add(effects,
            (struct schema_effect){EFFECT_TABLE_CREATED, fact_text(after, "name"), .name = left});
    }
    if (name != NULL && (left == NULL) != (joined == NULL)) {
        add(effects, (struct schema_effect){EFFECT_TABLE_ALTERED, left != NULL ? left : joined,
                                            name, .detail = "partition"});
    }
}

static void add_shape(struct effects *effects, const char *kind, const char *name,
                      const json_t *shape)
{
    char *text = is_root(shape) ? json_dumps(shape, JSON_COMPACT) : NULL;
    if (text != NULL) {
        facts_add(&effects->facts, (struct fact){kind, "", name, text});
    }
    free(text);
}

static void add_column_facts(struct effects *effects, const json_t *shape, const json_t *missing)
{
    const char *table = fact_text_or_empty(shape, "sql");
    const json_t *columns = json_object_get(shape, "columns");
    for (size_t i = 0; fact_text(shape, "root") != NULL && i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        const char *name = fact_text_or_empty(column, "name");
        const char *value = fact_text(missing, name);
        char *declared = mem_format("%s%s", fact_text_or_empty(column, "declared"),
                                    fact_is(column, "not_null") ? " NOT NULL" : "");
        facts_add(&effects->facts, (struct fact){"column", table, name, declared});
        free(declared);
        if (value != NULL) {
            json_object_set_new(column, "missing", json_string(value));
        }
        if (value != NULL && fact_is(shape, "has_rows")) {
            facts_add(&effects->facts, (struct fact){"missing value", table, name, value});
        }
    }
}

static void add_objects(struct effects *effects, const json_t *objects, const char *kind)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        const char *type = fact_text(object, "type");
        const char *names = fact_text(object, "names");
        if (type == NULL || names == NULL ||
            json_is_false(json_object_get(object, "is_replicated"))) {
            continue;
        }
        facts_add(&effects->facts,
                  (struct fact){kind, type, names, fact_text_or_empty(object, "arguments")});
        if (!text_equal(type, "table") && !text_equal(type, "table column")) {
            add(effects, (struct schema_effect){EFFECT_OTHER, .name = fact_text(object, "identity"),
                                                .detail = type});
        }
    }
}

static void add_tables(struct effects *effects, const json_t *tables)
{
    struct map gone = {0};
    struct map seen = {0};
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        const char *name = fact_text_or_empty(json_object_get(table, "before"), "name");
        if (!json_is_object(json_object_get(table, "after"))) {
            map_put(&gone, name, strlen(name), effects);
        }
    }
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        const json_t *before = json_object_get(table, "before");
        const json_t *after = json_object_get(table, "after");
        const char *name = fact_text_or_empty(json_is_object(after) ? after : before, "name");
        /* A table can be reached twice: by itself, and through its parent. */
        if (map_put(&seen, name, strlen(name), effects) == NULL) {
            add_table_effects(effects, before, after, &gone);
            add_column_facts(effects, after, json_object_get(table, "missing"));
            add_shape(effects, "table before", name, before);
            add_shape(effects, "table after", name, after);
        }
    }
    map_free(&seen, NULL);
    map_free(&gone, NULL);
}

void effects_read(struct effects *effects, const json_t *record, const json_t *dropped,
                  bool only_casts)
{
    add_tables(effects, json_object_get(record, "tables"));
    const json_t *rewrites = json_object_get(record, "rewrites");
    for (size_t i = 0; i < json_array_size(rewrites); i++) {
        const json_t *rewrite = json_array_get(rewrites, i);
        bool is_sent = fact_is(rewrite, "is_sent");
        if (is_sent || !only_casts || fact_int(rewrite, "reason") != REASON_COLUMN_TYPE) {
            add(effects,
                (struct schema_effect){is_sent ? EFFECT_ROWS_REPLACED : EFFECT_ROWS_NOT_SENT,
                                       .table = fact_text(rewrite, "table")});
        }
    }
    add_objects(effects, json_object_get(record, "objects"), "object");
    add_objects(effects, dropped, "dropped");
}

void effects_free(struct effects *effects)
{
    free(effects->items);
    facts_free(&effects->facts);
}

#include "sources/sqlite/baseline.h"

#include "base/mem.h"
#include "base/text.h"
#include "db/portable_json.h"
#include "db/sqlite/effect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SELECT_PRESENT                                                                             \
    "SELECT * FROM (SELECT type, tbl_name, name, sql FROM sqlite_schema WHERE sql IS NOT NULL"     \
    "  AND lower(name) NOT GLOB 'sqlite_*' AND name NOT GLOB '@*' AND (type <> 'table' OR"         \
    "  name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow'))"                    \
    "  ORDER BY rowid LIMIT -1)"                                                                   \
    " UNION ALL SELECT '" SQLITE_FACT_SETTING "', '', 'user_version', * FROM pragma_user_version"  \
    " UNION ALL SELECT '" SQLITE_FACT_SETTING "', '', 'application_id', *"                         \
    "  FROM pragma_application_id"                                                                 \
    " UNION ALL SELECT '" BASELINE_VERSION "', '', 'schema', * FROM pragma_schema_version"         \
    " UNION ALL SELECT '" BASELINE_VERSION "', '', 'stamp', " SCHEMA_STAMP_SQL

static bool read_objects(struct sqlite_source *sqlite, const char *query,
                         struct schema_objects *objects, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite, query, NULL, err);
    while (sql_rows_next(rows)) {
        facts_add(&objects->facts, (struct fact){sql_rows_text(rows, 0), sql_rows_text(rows, 1),
                                                 sql_rows_text(rows, 2), sql_rows_text(rows, 3)});
    }
    for (size_t i = 0; i < objects->facts.count; i++) {
        struct fact *object = &objects->facts.items[i];
        char *key = mem_format("%s %s", object->kind, object->name);
        map_put(&objects->by_name, key, strlen(key), object);
        free(key);
    }
    return sql_rows_end(rows);
}

bool baseline_read(struct sqlite_source *sqlite, struct schema_objects *objects, struct error *err)
{
    return read_objects(sqlite, "SELECT * FROM @baseline ORDER BY rowid", objects, err);
}

bool baseline_read_present(struct sqlite_source *sqlite, struct schema_objects *objects,
                           struct error *err)
{
    return read_objects(sqlite, SELECT_PRESENT, objects, err);
}

const struct fact *schema_objects_find(const struct schema_objects *objects, const char *kind,
                                       const char *name)
{
    char *key = mem_format("%s %s", kind, name);
    const struct fact *object = map_get(&objects->by_name, key, strlen(key));
    free(key);
    return object;
}

bool schema_objects_have(const struct schema_objects *objects, const struct fact *object)
{
    const struct fact *found = schema_objects_find(objects, object->kind, object->name);
    return found != NULL && text_equal(found->value, object->value);
}

void schema_objects_free(struct schema_objects *objects)
{
    map_free(&objects->by_name, NULL);
    facts_free(&objects->facts);
}

bool baseline_is_current(struct sqlite_source *sqlite, bool *is_current, struct error *err)
{
    int64_t count = 0;
    bool ok = sqlite_source_query_int(sqlite,
                                      "SELECT count(*) FROM @baseline WHERE name = 'stamp' AND"
                                      " type = '" BASELINE_VERSION "' AND sql = " SCHEMA_STAMP_SQL,
                                      NULL, &count, err);
    *is_current = count > 0;
    return ok;
}

struct portable_table *baseline_describe(struct portable_schema *schema,
                                         const struct relation *relation)
{
    struct portable_table *table = portable_find(schema, relation->name);
    if (table != NULL) {
        return table;
    }
    struct definition definition;
    relation_define(relation, &schema->arena, &definition);
    return portable_from_definition(&definition, &schema->arena);
}

bool baseline_create(struct sqlite_source *sqlite, struct error *err)
{
    return sqlite_source_exec(sqlite, "CREATE TABLE @baseline (type, tbl_name, name, sql)", NULL,
                              err) &&
           sqlite_source_exec(sqlite,
                              "CREATE TABLE IF NOT EXISTS @barriers (lsn INTEGER, position INTEGER,"
                              " part TEXT, kind, parent, name, new_name, value,"
                              " PRIMARY KEY (lsn, position))",
                              NULL, err) &&
           sqlite_source_exec(sqlite, "UPDATE @state SET version = max(version, $1)",
                              SQL_ARGS(sql_int(LOG_FORMAT_WITH_BARRIERS)), err);
}

bool baseline_drop(struct sqlite_source *sqlite, struct error *err)
{
    return sqlite_source_exec(sqlite, "DROP TABLE @baseline", NULL, err) &&
           sqlite_source_exec(sqlite, "DROP VIEW IF EXISTS @newest", NULL, err);
}

/* Its text changes each time, so that other groups on the file can account for the statements. */
static bool renew_newest(struct sqlite_source *sqlite, struct error *err)
{
    int64_t shape = 0;
    bool ok = sqlite_source_query_int(sqlite, "SELECT max(shape) FROM @shapes", NULL, &shape, err);
    char *text = mem_format("CREATE VIEW @newest AS SELECT %" PRId64 " AS shape", shape);
    ok = ok && sqlite_source_exec(sqlite, "DROP VIEW IF EXISTS @newest", NULL, err) &&
         sqlite_source_exec(sqlite, text, NULL, err);
    free(text);
    return ok;
}

static bool store_description(struct sqlite_source *sqlite, struct portable_schema *schema,
                              const char *name, struct error *err)
{
    struct relation relation = {.name = name};
    if (portable_find(schema, name) == NULL &&
        !relation_read(sqlite, name, &schema->arena, &relation, err)) {
        return false;
    }
    struct buf text = {0};
    portable_json_write(&text, baseline_describe(schema, &relation));
    bool ok = sqlite_source_exec(
        sqlite, "INSERT INTO @baseline VALUES ('" BASELINE_DESCRIPTION "', $1, $1, $2)",
        SQL_ARGS(sql_text(name), sql_text(buf_text(&text))), err);
    buf_free(&text);
    return ok;
}

bool baseline_store(struct sqlite_source *sqlite, bool has_new_triggers, struct error *err)
{
    struct portable_schema schema = {0};
    struct sql_rows *rows = sqlite_source_query(
        sqlite, "SELECT name FROM @tables WHERE definition NOT NULL", NULL, err);
    bool ok = rows != NULL && (!has_new_triggers || renew_newest(sqlite, err)) &&
              sqlite_source_exec(sqlite, "DELETE FROM @baseline", NULL, err) &&
              sqlite_source_exec(sqlite, "INSERT INTO @baseline " SELECT_PRESENT, NULL, err) &&
              portable_read(sqlite->db, &schema, err);
    while (ok && sql_rows_next(rows)) {
        ok = store_description(sqlite, &schema, sql_rows_text(rows, 0), err);
    }
    sql_rows_free(rows);
    portable_free(&schema);
    return ok;
}

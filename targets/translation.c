#include "targets/translation.h"

#include "base/log.h"
#include "targets/backend.h"

#include <string.h>

struct translation {
    struct target *target;
    const struct translator *translator;
    struct portable_schema schema;
    struct map created; /* By name. */
    struct buf sql;
};

void translation_add_columns(struct buf *out, const struct portable_index *index, bool with_order)
{
    for (size_t i = 0; i < index->part_count; i++) {
        buf_add_text(out, i == 0 ? " (" : ", ");
        buf_add_quoted(out, index->parts[i].column->name, '"');
        buf_add_text(out, with_order && index->parts[i].descending ? " DESC" : "");
    }
    buf_add_char(out, ')');
}

static bool run_written(struct translation *run, struct error *err)
{
    bool ok = run->sql.size == 0 || sql_script(run->target->db, buf_text(&run->sql), err);
    run->sql.size = 0;
    return ok;
}

static bool create_table(struct translation *run, const struct definition *definition,
                         struct error *err)
{
    const char *name = definition->table.name;
    bool exists = false;
    if (!run->translator->has_table(run->target, name, &exists, err)) {
        return false;
    }
    if (exists) {
        return true;
    }
    struct portable_table *table = portable_find(&run->schema, name);
    if (table == NULL) {
        table = portable_from_definition(definition, &run->schema.arena);
    }
    map_put(&run->created, name, strlen(name), table);
    return run->translator->write_table(&run->sql, table, &run->schema, err) &&
           run_written(run, err);
}

static bool create_indexes(struct translation *run, const struct definition *definition,
                           struct error *err)
{
    const char *name = definition->table.name;
    const struct portable_table *table = map_get(&run->created, name, strlen(name));
    for (const struct portable_index *index = table != NULL ? table->indexes : NULL; index != NULL;
         index = index->next) {
        const char *index_name = NULL;
        if (!run->translator->name_index(run->target->db, index, &run->schema.arena, &index_name,
                                         err)) {
            return false;
        }
        run->translator->write_index(&run->sql, table, index, index_name, &run->schema);
        if (!run_written(run, err)) {
            return error_wrap(err, "index %s", index->name);
        }
    }
    return true;
}

static bool for_each_table(struct translation *run, const struct definitions *tables,
                           bool (*create)(struct translation *, const struct definition *,
                                          struct error *),
                           struct error *err)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (!create(run, &tables->items[i], err)) {
            return error_wrap(err, "creating table %s", tables->items[i].table.name);
        }
    }
    return true;
}

static void warn_of_omissions(const struct translation *run)
{
    for (size_t i = 0; run->created.count > 0 && i < run->schema.omission_count; i++) {
        const struct portable_omission *omission = &run->schema.omissions[i];
        if (omission->table[0] == '\0') {
            log_warning("not translated: %s", omission->what);
        } else if (map_get(&run->created, omission->table, strlen(omission->table)) != NULL) {
            log_warning("not translated, in table %s: %s", omission->table, omission->what);
        }
    }
}

static bool read_source(struct sql *source, struct portable_schema *schema, struct error *err)
{
    if (!sql_begin(source, SQL_READ, err)) {
        return false;
    }
    bool ok = portable_read(source, schema, err) && portable_read_details(source, schema, err);
    return sql_finish(source, ok, err) || error_wrap(err, "reading the source's schema");
}

/* Tables come first, so that no index takes a name that one of them needs. */
bool translation_create_tables(struct target *target, struct sql *source,
                               const struct schema_origin *origin, const struct definitions *tables,
                               struct error *err)
{
    struct translation run = {.target = target, .translator = target->ops->load->translator};
    bool ok = read_source(source, &run.schema, err) && origin->confirm(origin->context, err) &&
              sql_begin(target->db, SQL_WRITE, err);
    if (ok) {
        ok = for_each_table(&run, tables, create_table, err) &&
             for_each_table(&run, tables, create_indexes, err);
        ok = sql_finish(target->db, ok, err);
    }
    if (ok) {
        warn_of_omissions(&run);
    }
    buf_free(&run.sql);
    map_free(&run.created, NULL);
    portable_free(&run.schema);
    return ok;
}

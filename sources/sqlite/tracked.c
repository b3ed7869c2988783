#include "sources/sqlite/tracked.h"

#include "sources/sqlite/digests.h"
#include "sources/sqlite/drift.h"
#include "sources/sqlite/shape.h"
#include "sources/sqlite/triggers.h"

#include <inttypes.h>

struct tracked tracked_at(const struct sql_rows *rows)
{
    return (struct tracked){
        .id = sql_rows_int(rows, 0),
        .name = sql_rows_text(rows, 1),
        .stem = sql_rows_text(rows, 2),
        .shape = sql_rows_int(rows, 3),
        .definition = sql_rows_text(rows, 4),
        .indexes = sql_rows_text(rows, 5),
        .triggers = sql_rows_text(rows, 6),
    };
}

bool tracked_add(struct sqlite_source *sqlite, const char *name, struct arena *arena,
                 struct tracked *tracked, struct error *err)
{
    bool ok = sqlite_source_exec(sqlite, "INSERT INTO @tables (name) VALUES ($1)",
                                 SQL_ARGS(sql_text(name)), err);
    int64_t id = sqlite3_last_insert_rowid(sqlite_handle(sqlite->db));
    *tracked = (struct tracked){id, name, .stem = arena_format(arena, "t%" PRId64 "_", id)};
    return ok;
}

bool tracked_write(struct sqlite_source *sqlite, struct tracked *tracked,
                   const struct relation *relation, struct arena *arena, struct error *err)
{
    struct trigger_plan plan = {sqlite->prefix, tracked->stem, .relation = relation};
    if (!sqlite_source_has(sqlite, "baseline", &plan.allows_ddl, err) ||
        !sqlite_source_drop_objects(sqlite, tracked->stem, err) ||
        !shape_store(sqlite, relation, tracked->shape, &plan.shape, err)) {
        return false;
    }
    struct buf script = {0};
    if (relation->is_virtual) {
        digests_write_tables(sqlite->prefix, tracked->stem, &script);
    } else {
        triggers_write(&plan, &script);
    }
    const char *triggers = NULL;
    tracked->shape = plan.shape;
    bool ok = sql_script(sqlite->db, buf_text(&script), err) &&
              drift_describe_triggers(sqlite, tracked->stem, arena, &triggers, err) &&
              sqlite_source_exec(sqlite,
                                 "UPDATE @tables SET name = $2, shape = $3, definition = $4,"
                                 " indexes = $5, triggers = $6 WHERE id = $1",
                                 SQL_ARGS(sql_int(tracked->id), sql_text(relation->name),
                                          sql_int(plan.shape), sql_text(relation->definition),
                                          sql_text(drift_describe_indexes(relation, arena)),
                                          sql_text(triggers)),
                                 err);
    buf_free(&script);
    return ok || error_wrap(err, "cannot put triggers on table %s", relation->name);
}

bool tracked_record_loss(struct sqlite_source *sqlite, const struct tracked *tracked,
                         const char *loss, struct error *err)
{
    return sqlite_source_exec(
               sqlite,
               "UPDATE @tables SET history = hex(randomblob(8)), loss = $2, definition = NULL"
               " WHERE id = $1",
               SQL_ARGS(sql_int(tracked->id), sql_text(loss)), err) &&
           sqlite_source_exec(sqlite, "UPDATE @state SET losses = losses + 1", NULL, err);
}

bool tracked_remove(struct sqlite_source *sqlite, const struct tracked *tracked, struct error *err)
{
    return sqlite_source_drop_objects(sqlite, tracked->stem, err) &&
           sqlite_source_exec(sqlite, "DELETE FROM @tables WHERE id = $1",
                              SQL_ARGS(sql_int(tracked->id)), err);
}

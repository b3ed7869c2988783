#include "targets/postgres/prepare.h"

#include "targets/postgres/loading.h"
#include "targets/postgres/not_valid.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/search_path.h"
#include "targets/postgres/triggers.h"

/* In a group that has no source, all of a table's code is the target's own. */
static bool read_layout(struct target *target, const char *table, struct arena *arena,
                        struct pg_layout *layout, struct error *err)
{
    if (!pg_layout_read(target->db, table, arena, layout, err)) {
        return false;
    }
    if (!target->mirrors_source) {
        layout->code = (struct pg_table_code){0};
    }
    bool is_lesser = false;
    return layout->code.role == NULL ||
           pg_sandbox_check_role(target->db, layout->code.role, &is_lesser, err) ||
           error_wrap(err, "table %s", table);
}

bool pg_prepare_to_apply(struct pg_target *connection, const char *table, bool careful,
                         struct arena *arena, struct pg_layout *layout, struct error *err)
{
    struct target *target = &connection->base;
    bool suspend = target->mirrors_source && (careful || target->writes_old_rows);
    size_t suspended_before = connection->suspended.size;
    bool changed = false;
    bool ok = read_layout(target, table, arena, layout, err) &&
              (layout->is_bare || pg_search_path_pin(target, layout->oid, err)) &&
              (!layout->may_have_triggers ||
               pg_triggers_hold(target, table, layout->oid, &changed, err)) &&
              (!suspend ||
               pg_not_valid_suspend(target->db, layout->oid, false, &connection->suspended, err));
    changed = changed || connection->suspended.size != suspended_before;
    /* Read after the hold, a layout could have a trigger that came just too late for it. */
    while (ok && changed) {
        changed = false;
        ok = read_layout(target, table, arena, layout, err) &&
             pg_triggers_hold(target, table, layout->oid, &changed, err);
    }
    return ok;
}

/* Tables share functions, so those are pinned in a short transaction that other copies can wait
 * for. The table's lock comes before the hold, and keeps out any later trigger. */
bool pg_prepare_to_load(struct pg_target *connection, const char *table, struct arena *arena,
                        struct pg_layout *layout, struct error *err)
{
    struct target *target = &connection->base;
    struct sql *db = target->db;
    bool changed = false;
    return pg_load_begin_transaction(target, SQL_WRITE_LAZY, err) &&
           read_layout(target, table, arena, layout, err) &&
           (layout->is_bare || pg_search_path_pin(target, layout->oid, err)) &&
           sql_commit(db, err) && pg_load_begin_transaction(target, SQL_WRITE, err) &&
           (!target->mirrors_source || layout->is_bare ||
            pg_not_valid_suspend(db, layout->oid, true, &connection->suspended, err)) &&
           sql_script(db, arena_format(arena, "LOCK %s IN EXCLUSIVE MODE", layout->rows), err) &&
           pg_triggers_hold(target, table, layout->oid, &changed, err);
}

static bool restore_constraints(struct pg_target *connection, struct error *err)
{
    bool ok = connection->suspended.size == 0 ||
              (pg_pipeline_finish(connection->pipeline, err) &&
               sql_script(connection->base.db, buf_text(&connection->suspended), err));
    connection->suspended.size = 0;
    return ok;
}

bool pg_prepare_to_replay(struct pg_target *connection, struct error *err)
{
    return restore_constraints(connection, err) &&
           pg_triggers_release(&connection->base, true, err) &&
           pg_search_path_release(&connection->base, err);
}

bool pg_prepare_finish(struct pg_target *connection, struct error *err)
{
    return restore_constraints(connection, err) &&
           (!connection->has_replayed || (pg_pipeline_finish(connection->pipeline, err) &&
                                          pg_search_path_pin_planned(&connection->base, err)));
}

bool pg_prepare_undo(struct target *target, struct error *err)
{
    return pg_triggers_release(target, false, err) && pg_search_path_release(target, err);
}

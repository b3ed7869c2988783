#include "targets/postgres/prepare.h"

#include "targets/postgres/not_valid.h"
#include "targets/postgres/search_path.h"
#include "targets/postgres/triggers.h"

bool pg_prepare_to_apply(struct pg_target *connection, const char *table, bool careful,
                         struct arena *arena, struct pg_layout *layout, struct error *err)
{
    struct target *target = &connection->base;
    bool suspend = target->mirrors_source && (careful || target->writes_old_rows);
    size_t suspended_before = connection->suspended.size;
    bool changed = false;
    bool ok = pg_layout_read(target->db, table, arena, layout, err) &&
              pg_search_path_pin(target, layout->oid, err) &&
              pg_triggers_hold(target, table, layout->oid, &changed, err) &&
              (!suspend ||
               pg_not_valid_suspend(target->db, layout->oid, false, &connection->suspended, err));
    changed = changed || connection->suspended.size != suspended_before;
    /* Read after the hold, a layout could have a trigger that came just too late for it. */
    while (ok && changed) {
        changed = false;
        ok = pg_layout_read(target->db, table, arena, layout, err) &&
             pg_triggers_hold(target, table, layout->oid, &changed, err);
    }
    return ok;
}

/* Planning the catalog queries anew for each table would take longer than copying a small one. */
static bool begin_copying(struct target *target, enum sql_access access, struct error *err)
{
    return sql_begin(target->db, access, err) &&
           sql_script(target->db, "SET LOCAL plan_cache_mode = force_generic_plan", err) &&
           sql_exec(target->db, "SELECT pg_advisory_xact_lock_shared(lockstep.queue_lock($1, $2))",
                    SQL_ARGS(sql_text(target->group), sql_text(TARGET_COPIES)), err);
}

/* Tables share functions, so those are pinned in a short transaction that other copies can wait
 * for. The table's lock comes before the hold, and keeps out any later trigger. */
bool pg_prepare_to_load(struct pg_target *connection, const char *table, struct arena *arena,
                        struct pg_layout *layout, struct error *err)
{
    struct target *target = &connection->base;
    struct sql *db = target->db;
    bool changed = false;
    return begin_copying(target, SQL_WRITE_LAZY, err) &&
           pg_layout_read(db, table, arena, layout, err) &&
           pg_search_path_pin(target, layout->oid, err) && sql_commit(db, err) &&
           begin_copying(target, SQL_WRITE, err) &&
           (!target->mirrors_source ||
            pg_not_valid_suspend(db, layout->oid, true, &connection->suspended, err)) &&
           sql_script(db, arena_format(arena, "LOCK %s IN EXCLUSIVE MODE", layout->rows), err) &&
           pg_triggers_hold(target, table, layout->oid, &changed, err);
}

bool pg_prepare_finish(struct pg_target *connection, struct error *err)
{
    bool ok = connection->suspended.size == 0 ||
              (pg_pipeline_finish(connection->pipeline, err) &&
               sql_script(connection->base.db, buf_text(&connection->suspended), err));
    connection->suspended.size = 0;
    return ok;
}

bool pg_prepare_undo(struct target *target, struct error *err)
{
    return pg_triggers_release(target, err) && pg_search_path_release(target, err);
}

#include "capture/schema_guard.h"

#include "base/crash.h"
#include "capture/schema_facts.h"
#include "coordinator/schema_audit.h"
#include "targets/copies.h"
#include "targets/loading.h"

bool schema_guard_begin(struct schema_guard *guard, struct error *err)
{
    return schema_facts_is_logged(guard->source, &guard->is_logged, err) &&
           (!guard->is_logged || source_stamp(guard->source, &guard->stamp, err));
}

bool schema_guard_check(const struct schema_guard *guard, struct error *err)
{
    int64_t stamp = guard->stamp;
    if (guard->is_logged && !source_stamp(guard->source, &stamp, err)) {
        return false;
    }
    if (stamp == guard->stamp) {
        return true;
    }
    error_record(err, ERROR_UNAVAILABLE, "the source's schema has just changed");
    return error_hint(err, "run the same command again when the migration has ended");
}

bool schema_guard_is_ahead(const struct schema_guard *guard, const struct group_state *group,
                           struct target *target, bool *is_ahead, struct error *err)
{
    struct schema_version version;
    struct schema_position position;
    bool exists = false;
    *is_ahead = false;
    if (!guard->is_logged) {
        return true;
    }
    bool ok =
        schema_version_read(guard->control, guard->group, guard->stamp, &version, &exists, err) &&
        schema_position_read(target, group, &position, err);
    *is_ahead = ok && !schema_position_has_reached(&position, &version);
    return ok;
}

/* With no `through_lsn`, since the stored facts may be of another schema. */
bool schema_guard_vouch(const struct schema_guard *guard, lsn_t lsn, struct error *err)
{
    struct arena arena = {0};
    const struct fact fact =
        schema_version_fact(&(struct schema_version){guard->stamp, .from_lsn = lsn}, &arena);
    bool ok = schema_audit_store(guard->control, guard->group,
                                 &(struct facts_change){.items = &fact, .count = 1}, err);
    arena_free(&arena);
    return ok;
}

static bool confirm(void *guard, struct error *err)
{
    return schema_guard_check(guard, err);
}

bool schema_guard_create_tables(struct schema_guard *guard, struct target *target,
                                const struct url *source, const struct definitions *tables,
                                struct error *err)
{
    const struct schema_origin origin = {source, confirm, guard};
    return schema_guard_check(guard, err) && target_create_tables(target, &origin, tables, err);
}

/* The tables are recorded as awaiting their copies, so that a later load knows them under these
 * names whatever the source has come to call them. */
bool schema_guard_begin_target(const struct schema_guard *guard, struct target *target,
                               const struct definitions *tables, lsn_t lsn, struct error *err)
{
    if (!guard->is_logged) {
        return true;
    }
    bool ok = target_record_copy(target, SCHEMA_COPY, lsn, err) && CRASH_POINT("load.schema_begun");
    for (size_t i = 0; ok && i < tables->count; i++) {
        ok = target_forget_copy(target, tables->items[i].table.name, err);
    }
    return ok && schema_guard_vouch(guard, lsn, err);
}

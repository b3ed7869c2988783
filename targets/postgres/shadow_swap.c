/* Gives a table the files of its shadow table, so that no row is written twice.
 *
 * Renaming would leave views, foreign keys, grants and all else with the old table, since they
 * refer to its OID. So the two rows of pg_class exchange their files instead, as the server does at
 * the end of CLUSTER, and as pg_repack does. That is one transaction like any other. It takes a
 * superuser. */
#include "targets/postgres/shadow.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/mem.h"
#include "base/text.h"
#include "targets/postgres/attempt.h"

#include <poll.h>
#include <stdlib.h>

enum {
    READERS_WAIT_MS = 5000,
    READERS_POLL_MS = 20,
};

/* LIKE leaves out dropped columns, and validates every check. Logical decoding would not see the
 * rows arrive, and a standby's readers cannot be waited for. */
static const char storage_query[] =
    "SELECT concat_ws(' ', reltablespace, reltoastrelid <> 0,"
    "  ARRAY(SELECT (attname, atttypid, atttypmod, attcollation, attnotnull, attgenerated,"
    "    CASE WHEN attgenerated <> '' THEN adbin::text END) FROM pg_attribute"
    "   LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum"
    "   WHERE attrelid = t.oid AND attnum > 0 ORDER BY attnum),"
    "  ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = t.oid AND contype = 'c' ORDER BY 1))"
    " FROM pg_class t WHERE oid = $1::int8::oid AND relkind = 'r' AND NOT relispartition"
    " AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap')"
    " AND current_setting('is_superuser')::boolean"
    " AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attisdropped)"
    " AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND NOT indisvalid)"
    " AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid = t.oid OR contypid <> 0)"
    "  AND contype IN ('c', 'n') AND (NOT convalidated OR conrelid = t.oid AND 0 > ANY (conkey)))"
    " AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())"
    " AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walsender'"
    "  AND datid IS NULL)";

/* A snapshot from before the last range would see only the ranges before it. */
static const char readers_query[] =
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    " AND backend_xmin IS NOT NULL AND (xact_start < now()) IS NOT FALSE"
    " AND backend_type <> 'autovacuum worker'"
    " AND application_name <> current_setting('application_name')";

/* The TOAST tables change sides too, since rows point into them by OID. Each is named for its
 * table. The shadow table is dropped with the old files, which frees those names. */
static const char script_query[] =
    "SELECT format('ALTER TABLE %3$s OWNER TO %5$I;"
    " UPDATE pg_class c SET relfilenode = o.relfilenode, reltoastrelid = o.reltoastrelid,"
    "  relfrozenxid = o.relfrozenxid, relminmxid = o.relminmxid, relpages = o.relpages,"
    "  reltuples = o.reltuples, relallvisible = o.relallvisible"
    "  FROM pg_class o WHERE (c.oid, o.oid) IN ((%1$s, %2$s), (%2$s, %1$s));"
    " UPDATE pg_depend SET refobjid = CASE refobjid WHEN %1$L THEN %2$L::oid ELSE %1$L END"
    "  WHERE classid = ''pg_class''::regclass AND objid IN (%4$L, %6$L) AND deptype = ''i'';"
    " UPDATE pg_class SET reloptions = %7$L WHERE oid = %6$L; DROP TABLE %3$s;',"
    "  t.oid, s.oid, $2::text, t.reltoastrelid, pg_get_userbyid(t.relowner), s.reltoastrelid,"
    "  (SELECT reloptions FROM pg_class WHERE oid = t.reltoastrelid))"
    " || CASE WHEN t.reltoastrelid = 0 THEN '' ELSE format('SET LOCAL allow_system_table_mods = on;"
    " ALTER TABLE pg_toast.pg_toast_%2$s RENAME TO pg_toast_%1$s;"
    " ALTER INDEX pg_toast.pg_toast_%2$s_index RENAME TO pg_toast_%1$s_index;"
    " SET LOCAL allow_system_table_mods = off', t.oid, s.oid) END"
    " FROM pg_class t, pg_class s WHERE t.oid = $1::int8::oid AND s.oid = $2::text::regclass"
    " AND (t.reltoastrelid = 0) = (s.reltoastrelid = 0) AND t.relnatts = s.relnatts"
    " AND t.reltablespace = s.reltablespace AND t.relpersistence = s.relpersistence";

bool pg_shadow_read_storage(struct sql *db, const struct pg_layout *layout, struct arena *arena,
                            const char **storage, struct error *err)
{
    *storage = NULL;
    if (layout->reacts || layout->code.role != NULL) {
        return true;
    }
    struct sql_rows *rows = sql_query(db, storage_query, SQL_ARGS(sql_int(layout->oid)), err);
    if (sql_rows_next(rows)) {
        *storage = arena_strdup(arena, sql_rows_text(rows, 0));
    }
    return sql_rows_end(rows);
}

static bool await_old_readers(struct sql *db, bool *has_readers, struct error *err)
{
    int64_t deadline_us = clock_monotonic_us() + READERS_WAIT_MS * US_PER_MS;
    while (sql_script(db, "SELECT pg_stat_clear_snapshot()", err) &&
           sql_query_bool(db, readers_query, NULL, has_readers, err)) {
        if (!*has_readers || clock_ms_until(deadline_us) == 0) {
            return true;
        }
        (void)poll(NULL, 0, READERS_POLL_MS);
    }
    return false;
}

static bool lock_out_readers(struct sql *db, const struct pg_layout *layout,
                             const struct shadow *shadow, bool *is_alone, struct error *err)
{
    bool has_readers = false;
    bool ok = await_old_readers(db, &has_readers, err);
    if (ok && !has_readers) {
        struct pg_refusal refusal;
        char *lock = mem_format("SELECT set_config('lockstep.lock_timeout',"
                                " current_setting('lock_timeout'), true);"
                                "SET LOCAL lock_timeout = %d; LOCK %s, %s IN ACCESS EXCLUSIVE MODE;"
                                "SELECT set_config('lock_timeout',"
                                " current_setting('lockstep.lock_timeout'), true)",
                                READERS_WAIT_MS, shadow->name, layout->rows);
        ok = pg_attempt(db, lock, &refusal, err);
        *is_alone = ok && !refusal.refused;
        free(lock);
    }
    return ok;
}

bool pg_shadow_swap_files(struct target *target, const struct pg_layout *layout,
                          const struct shadow *shadow, bool *swapped, struct error *err)
{
    struct sql *db = target->db;
    struct arena arena = {0};
    const char *storage = NULL;
    char *script = NULL;
    bool is_alone = false;
    bool ok = lock_out_readers(db, layout, shadow, &is_alone, err) &&
              (!is_alone || pg_shadow_read_storage(db, layout, &arena, &storage, err));
    if (ok && storage != NULL && text_equal(storage, shadow->storage)) {
        ok = pg_shadow_check_whole(target, shadow, db, err) &&
             sql_query_text(db, script_query,
                            SQL_ARGS(sql_int(layout->oid), sql_text(shadow->name)), &script, err);
    }
    ok = ok && (script == NULL || (sql_script(db, script, err) && CRASH_POINT("shadow.swapped")));
    *swapped = ok && script != NULL;
    free(script);
    arena_free(&arena);
    return ok;
}

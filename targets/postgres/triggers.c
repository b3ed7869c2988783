#include "targets/postgres/triggers.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "targets/postgres/connection.h"
#include "targets/postgres/layout.h"

#include <stdlib.h>

/* A row trigger of a partitioned table fires only through its copies on the partitions. It is left
 * alone, so that a new partition gets the real mode. */
#define TRIGGERS(relations, holds)                                                                 \
    "WITH actual (relation, kind, name, mode) AS ("                                                \
    "  SELECT tgrelid, 'trigger', tgname::text, tgenabled::text FROM pg_trigger"                   \
    "  WHERE tgrelid = ANY (" relations ") AND " PG_TRIGGER_FIRES_ITSELF " UNION ALL"              \
    "  SELECT ev_class, 'rule', rulename::text, ev_enabled::text FROM pg_rewrite"                  \
    "  WHERE ev_class = ANY (" relations "))"                                                      \
    " SELECT a.relation::regclass::text, " POSTGRES_TABLE_NAME ", a.kind, a.name,"                 \
    "  quote_ident(a.name), coalesce(h.mode, a.mode), (h.mode IS NOT NULL)::int,"                  \
    "  quote_ident(pg_get_userbyid(c.relowner)) || ' TO ' || quote_ident(current_user)"            \
    " FROM actual a JOIN pg_class c ON c.oid = a.relation"                                         \
    " JOIN pg_namespace n ON n.oid = c.relnamespace"                                               \
    " LEFT JOIN " holds " h ON h.relation = a.relation::regclass"                                  \
    "  AND h.kind = a.kind AND h.name = a.name AND translate(h.mode, 'AR', 'OD') = a.mode"

#define HOLDS "lockstep.lockstep_held_triggers"

static const char table_query[] =
    TRIGGERS(PG_FAMILY("$1::bigint::oid"),
             HOLDS) " WHERE coalesce(h.mode, a.mode) IN ('A', 'R') ORDER BY 1, 3, 4";

static const char held_query[] =
    TRIGGERS("ARRAY(SELECT relation::oid FROM " HOLDS ")", HOLDS) " WHERE h.mcgname = $1";

/* A target that is only being checked may lack our tables. */
#define NO_HOLDS "(SELECT 0::regclass AS relation, '' AS kind, '' AS name, '' AS mode)"

static const char unowned_query[] = TRIGGERS(
    PG_FAMILY("$1::bigint::oid"), NO_HOLDS) " WHERE a.mode IN ('A', 'R') AND NOT "
                                            "pg_has_role(c.relowner, 'USAGE') ORDER BY 1, 3, 4";

enum {
    AT_RELATION, /* As SQL. */
    AT_TABLE,
    AT_KIND,
    AT_NAME,
    AT_QUOTED,
    AT_REAL_MODE,
    AT_IS_HELD,
    AT_GRANT,
};

/* Those named _lockstep_ serve a group that has this database as its source. */
static bool is_own(const struct target *target, const char *table, const struct sql_rows *row)
{
    const char *kind = sql_rows_text(row, AT_KIND);
    const char *name = sql_rows_text(row, AT_NAME);
    return !target->mirrors_source || text_starts_with(name, "_lockstep_") ||
           object_list_has(&target->ignored, kind, table, name) ||
           object_list_has(&target->ignored, kind, sql_rows_text(row, AT_TABLE), name);
}

static bool is_always(const struct sql_rows *row)
{
    return text_equal(sql_rows_text(row, AT_REAL_MODE), "A");
}

static bool set_mode(struct sql *db, const struct sql_rows *row, const char *mode,
                     struct error *err)
{
    char *statement = mem_format("ALTER TABLE ONLY %s %s %s %s", sql_rows_text(row, AT_RELATION),
                                 mode, sql_rows_text(row, AT_KIND), sql_rows_text(row, AT_QUOTED));
    bool ok = sql_script(db, statement, err);
    free(statement);
    if (!ok && text_equal(postgres_sqlstate(db), NO_PRIVILEGE_SQLSTATE)) {
        error_record_hint(err, "at the target, run: GRANT %s;", sql_rows_text(row, AT_GRANT));
    }
    return ok;
}

static bool hold(struct target *target, const struct sql_rows *row, struct error *err)
{
    const char *kind = sql_rows_text(row, AT_KIND);
    const char *name = sql_rows_text(row, AT_NAME);
    const char *table = sql_rows_text(row, AT_TABLE);
    if (!set_mode(target->db, row, is_always(row) ? "ENABLE" : "DISABLE", err) ||
        !sql_exec(target->db,
                  "INSERT INTO lockstep.lockstep_held_triggers"
                  " VALUES ($1, $2::text::regclass, $3, $4, $5) ON CONFLICT (relation, kind, name)"
                  " DO UPDATE SET mcgname = $1, mode = $5",
                  SQL_ARGS(sql_text(target->group), sql_text(sql_rows_text(row, AT_RELATION)),
                           sql_text(kind), sql_text(name),
                           sql_text(sql_rows_text(row, AT_REAL_MODE))),
                  err)) {
        return error_wrap(err,
                          "cannot keep %s %s of table %s from firing again for replicated rows",
                          kind, name, table);
    }
    log_info("%s %s of table %s does not fire for replicated rows, unless ignore_objects names it "
             "as the target's own",
             kind, name, table);
    return true;
}

static bool release(struct sql *db, const struct sql_rows *row, struct error *err)
{
    const char *kind = sql_rows_text(row, AT_KIND);
    const char *name = sql_rows_text(row, AT_NAME);
    bool ok = set_mode(db, row, is_always(row) ? "ENABLE ALWAYS" : "ENABLE REPLICA", err) &&
              sql_exec(db,
                       "DELETE FROM lockstep.lockstep_held_triggers"
                       " WHERE relation = $1::text::regclass AND kind = $2 AND name = $3",
                       SQL_ARGS(sql_text(sql_rows_text(row, AT_RELATION)), sql_text(kind),
                                sql_text(name)),
                       err);
    return ok || error_wrap(err, "cannot restore the firing mode of %s %s of table %s", kind, name,
                            sql_rows_text(row, AT_TABLE));
}

bool pg_triggers_hold(struct target *target, const char *table, int64_t oid, bool *changed,
                      struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, table_query, SQL_ARGS(sql_int(oid)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        bool is_held = sql_rows_int(rows, AT_IS_HELD) != 0;
        if (is_held == is_own(target, table, rows)) {
            ok = is_held ? release(target->db, rows, err) : hold(target, rows, err);
            *changed = true;
        }
    }
    sql_rows_free(rows);
    return ok;
}

bool pg_triggers_will_fire(struct target *target, const char *table, int64_t oid, bool *fire,
                           struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, table_query, SQL_ARGS(sql_int(oid)), err);
    *fire = false;
    while (sql_rows_next(rows)) {
        *fire = *fire || is_own(target, table, rows);
    }
    return sql_rows_end(rows);
}

bool pg_triggers_check(struct target *target, const char *table, int64_t oid, struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, unowned_query, SQL_ARGS(sql_int(oid)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        if (!is_own(target, table, rows)) {
            error_record(err, ERROR_FAILED,
                         "%s %s of table %s would fire again for replicated rows, and only the "
                         "table's owner "
                         "can prevent that",
                         sql_rows_text(rows, AT_KIND), sql_rows_text(rows, AT_NAME),
                         sql_rows_text(rows, AT_TABLE));
            ok = error_hint(err, "GRANT %s;", sql_rows_text(rows, AT_GRANT));
        }
    }
    sql_rows_free(rows);
    return ok;
}

/* Killed part way, it leaves the rest recorded for a repeat. */
bool pg_triggers_release(struct target *target, bool in_write, struct error *err)
{
    struct sql *db = target->db;
    const struct sql_arg *group = SQL_ARGS(sql_text(target->group));
    struct sql_rows *rows = sql_query(db, held_query, group, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = in_write
                 ? release(db, rows, err)
                 : sql_begin(db, SQL_WRITE, err) && sql_finish(db, release(db, rows, err), err);
    }
    sql_rows_free(rows);
    return ok && sql_exec(db, "DELETE FROM lockstep.lockstep_held_triggers WHERE mcgname = $1",
                          group, err);
}

#include "sources/postgres/promotion.h"

#include "base/mem.h"
#include "base/text.h"
#include "sources/postgres/timeline_history.h"

#include <stdlib.h>
#include <string.h>

#define TIMELINE_LABEL ", timeline "
#define MARK_LABEL ", mark "
#define TIMELINE "('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int8"
#define MARK_PREFIX TIMELINE_MARK_PREFIX("$1::text")
#define MARKS " FROM pg_publication WHERE starts_with(pubname, " MARK_PREFIX ")"
#define MARK                                                                                       \
    "(SELECT min(right(pubname, 12))" MARKS " AND split_part(pubname, '_', 4) = " TIMELINE "::"    \
    "text)"

enum {
    FIRST_WITH_FAILOVER_SLOTS = 170000,
};

/* The database goes by its OID, which a rename keeps and a namesake lacks. The timeline comes from
 * the log's file name, since the control file learns of a promotion only at a checkpoint. */
bool pg_source_identify(struct source *base, char **identity, struct error *err)
{
    const struct pg_source *source = pg_source_of(base);
    struct sql *db = source->db;
    if (!sql_query_text(
            db,
            "SELECT format('system %s" TIMELINE_LABEL "%s, database %s', system_identifier,"
            " " TIMELINE ", d.oid) || coalesce('" MARK_LABEL "' || " MARK ", '')"
            " FROM pg_control_system(), pg_database d WHERE datname = current_database()"
            " AND NOT pg_is_in_recovery()",
            SQL_ARGS(sql_text(source->publication.text)), identity, err)) {
        return error_wrap(err, "cannot identify the source");
    }
    return *identity != NULL || postgres_fail_standby(db, err);
}

/* A promoted server may still name synchronous standbys that it does not have. */
static bool run_on_marks(const struct pg_source *source, const char *query, struct error *err)
{
    struct sql *db = source->db;
    return sql_begin(db, SQL_WRITE, err) &&
           sql_finish(db,
                      sql_script(db, "SET LOCAL synchronous_commit = local", err) &&
                          sql_run_rows(db,
                                       sql_query(db, query,
                                                 SQL_ARGS(sql_text(source->publication.text)), err),
                                       err),
                      err);
}

bool pg_source_mark_timeline(struct source *base, struct error *err)
{
    return run_on_marks(pg_source_of(base),
                        "SELECT 'CREATE PUBLICATION ' || " MARK_PREFIX " || " TIMELINE
                        " || '_' || right(gen_random_uuid()::text, 12)"
                        " WHERE " TIMELINE " > 1 AND " MARK " IS NULL",
                        err) ||
           error_wrap(err, "cannot mark the source's timeline with an empty publication");
}

bool promotion_drop_marks(const struct pg_source *source, struct error *err)
{
    return run_on_marks(source, "SELECT format('DROP PUBLICATION %I', pubname)" MARKS, err);
}

/* An identity around its timeline. */
struct identity_parts {
    size_t system_size;
    int64_t timeline;
    const char *database;
    size_t database_size;
    const char *mark; /* NULL if it has none. */
};

static bool split(const char *identity, struct identity_parts *parts)
{
    const char *label = strstr(identity, TIMELINE_LABEL);
    if (label == NULL) {
        return false;
    }
    const char *number = label + strlen(TIMELINE_LABEL);
    parts->system_size = (size_t)(number - identity);
    parts->database = number + strcspn(number, ",");
    const char *mark = strstr(parts->database, MARK_LABEL);
    parts->database_size =
        mark != NULL ? (size_t)(mark - parts->database) : strlen(parts->database);
    parts->mark = mark != NULL ? mark + strlen(MARK_LABEL) : NULL;
    return text_to_int64(number, (size_t)(parts->database - number), &parts->timeline);
}

static bool read_fork(const struct pg_source *source, int64_t timeline, int64_t ancestor,
                      lsn_t *fork_lsn, struct error *err)
{
    struct sql *sender = pg_source_connect(source, true, err);
    if (sender == NULL) {
        return false;
    }
    char *command = mem_format("TIMELINE_HISTORY %" PRId64, timeline);
    PGresult *file = postgres_exec(sender, command);
    bool ok = PQresultStatus(file) == PGRES_TUPLES_OK && PQntuples(file) == 1 && PQnfields(file) > 1
                  ? timeline_history_find(PQgetvalue(file, 0, 1), ancestor, fork_lsn, err)
                  : postgres_fail(sender, file, err);
    PQclear(file);
    free(command);
    sql_close(sender);
    return ok || error_wrap(err, "cannot read the history of timeline %" PRId64, timeline);
}

bool pg_source_find_fork(struct source *base, const char *earlier, lsn_t *fork_lsn,
                         struct error *err)
{
    char *identity = NULL;
    struct identity_parts then;
    struct identity_parts now;
    bool ok = pg_source_identify(base, &identity, err);
    if (ok && split(earlier, &then) && split(identity, &now) &&
        strncmp(earlier, identity, then.system_size) == 0 &&
        then.database_size == now.database_size &&
        strncmp(then.database, now.database, now.database_size) == 0 &&
        now.timeline > then.timeline) {
        const struct pg_source *source = pg_source_of(base);
        bool has_mark = true;
        ok = (then.mark == NULL ||
              sql_query_bool(source->db, "SELECT count(*)" MARKS " AND right(pubname, 12) = $2",
                             SQL_ARGS(sql_text(source->publication.text), sql_text(then.mark)),
                             &has_mark, err)) &&
             (!has_mark || read_fork(source, now.timeline, then.timeline, fork_lsn, err));
    }
    free(identity);
    return ok;
}

bool promotion_has_failover_slots(const struct pg_source *source)
{
    return PQserverVersion(postgres_handle(source->db)) >= FIRST_WITH_FAILOVER_SLOTS;
}

bool promotion_mark_slots(const struct pg_source *source, struct sql *sender, struct error *err)
{
    if (!promotion_has_failover_slots(source)) {
        return true;
    }
    struct pg_source_name pattern = pg_source_slot_pattern(source);
    struct sql_rows *commands =
        sql_query(source->db,
                  "SELECT format('ALTER_REPLICATION_SLOT %s (FAILOVER)', slot_name)"
                  " FROM pg_replication_slots WHERE slot_name ~ $1"
                  " AND NOT failover AND NOT active AND wal_status <> 'lost'",
                  SQL_ARGS(sql_text(pattern.text)), err);
    bool ok = commands != NULL;
    while (ok && sql_rows_next(commands)) {
        /* Another capture may have dropped its slot meanwhile. */
        ok = sql_script(sender, sql_rows_text(commands, 0), err) ||
             text_equal(postgres_sqlstate(sender), "42704");
    }
    sql_rows_free(commands);
    return ok;
}

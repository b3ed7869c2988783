/* The WAL position moves for many reasons, so writes are found by decoding: through the group's
 * publication, from a temporary copy of its slot. That disturbs no capture, and ends with us. */
#include "base/buf.h"
#include "base/text.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/slots.h"

#include <stdlib.h>

#define PIN_SLOT "('lockstep_switchover_' || pg_backend_pid())::name"

/* A prepared transaction's locks have no process. Autovacuum has no user. */
static const char writers_query[] =
    "WITH RECURSIVE " PG_TABLE_TREE ", locks AS MATERIALIZED (SELECT * FROM pg_locks)"
    " SELECT CASE WHEN l.pid IS NOT NULL"
    "  THEN format('process %s has an open transaction that writes to table %s', l.pid, r.name)"
    "  ELSE format('prepared transaction %L writes to table %s', (SELECT min(gid)"
    "   FROM pg_prepared_xacts JOIN locks x ON x.transactionid = transaction"
    "   WHERE x.virtualtransaction = l.virtualtransaction), r.name) END"
    " FROM locks l JOIN tree t ON t.oid = l.relation JOIN roots r ON r.oid = t.root"
    " AND r.oid <> ALL ($2::text::oid[])"
    " AND " PG_IS_PUBLISHED("r.oid") " WHERE l.database = (SELECT oid FROM pg_database WHERE "
                                     "datname = current_database())"
                                     " AND l.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')"
                                     " AND NOT EXISTS (SELECT FROM pg_stat_activity a WHERE a.pid "
                                     "= l.pid AND a.usesysid IS NULL)"
                                     " LIMIT 1";

static const char skip_query[] =
    "SELECT pg_replication_slot_advance(slot_name, "
    " (to_hex($1::int8 >> 32) || '/' || to_hex($1::int8 & 4294967295))::pg_lsn)"
    " FROM pg_replication_slots WHERE slot_name = " PIN_SLOT
    " AND confirmed_flush_lsn - '0/0' < $1::int8";

/* The messages are insert, update, delete and truncate. The first three start with their table's
 * OID. A publication of all tables also has the stores that Lockstep may keep in this database. */
static const char commits_query[] =
    "SELECT format('transaction %s has committed changes to them', xid)"
    " FROM pg_logical_slot_peek_binary_changes(" PIN_SLOT ", NULL, NULL, 'proto_version', '1',"
    "  'publication_names', $1::text)"
    " WHERE chr(get_byte(data, 0)) IN ('I', 'U', 'D', 'T')"
    " AND substr(data, 2, 4) NOT IN (SELECT oidsend(oid) FROM pg_class"
    "  WHERE oid = ANY ($2::text::oid[])"
    "  OR relnamespace = to_regnamespace('lockstep') AND relname <> $1::text"
    "  OR relnamespace = to_regnamespace('lockstep_source') AND relname <> 'log') LIMIT 1";

bool pg_source_pin_log(struct source *base, const char *from, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    struct pg_source_name original = pg_source_slot_name(source, from);
    if (sql_exec(source->db,
                 "SELECT pg_copy_logical_replication_slot($1::text::name, " PIN_SLOT ", true)",
                 SQL_ARGS(sql_text(original.text)), err)) {
        return true;
    }
    if (text_equal(postgres_sqlstate(source->db), "53400")) {
        error_record_hint(err, "one more is needed for a moment: raise max_replication_slots at "
                               "the source, or drop a slot");
    }
    return error_wrap(err, "cannot copy slot %s", original.text);
}

/* As an array of OIDs. A publication of all tables has them too. */
static bool list_ignored(struct pg_source *source, const struct routes *routes, struct buf *oids,
                         struct error *err)
{
    struct sql_rows *rows =
        sql_query(source->db, "WITH RECURSIVE " PG_TABLE_TREE " SELECT oid::int8, name FROM roots",
                  NULL, err);
    buf_add_text(oids, "{0");
    while (sql_rows_next(rows)) {
        size_t queue = 0;
        struct error unclaimed;
        if (routes_find(routes, sql_rows_text(rows, 1), &queue, &unclaimed) &&
            queue == ROUTE_IGNORED) {
            buf_add_format(oids, ",%" PRId64, sql_rows_int(rows, 0));
        }
    }
    buf_add_char(oids, '}');
    return sql_rows_end(rows);
}

static bool ask(struct pg_source *source, const char *query, const char *ignored, char **found,
                struct error *err)
{
    return sql_query_text(source->db, query,
                          SQL_ARGS(sql_text(source->publication.text), sql_text(ignored)), found,
                          err) ||
           error_wrap(err, "looking for writes at the source");
}

/* Locks first: a writer that has let go of them by then has its commit in the log, and asking for
 * the current LSN flushes that for the decoder. */
bool pg_source_find_writes(struct source *base, const struct routes *routes, lsn_t after_lsn,
                           char **found, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    lsn_t flushed = LSN_NONE;
    struct buf ignored = {0};
    bool ok =
        list_ignored(source, routes, &ignored, err) &&
        ask(source, writers_query, buf_text(&ignored), found, err) &&
        (*found != NULL || (pg_source_current_lsn(base, &flushed, err) &&
                            sql_exec(source->db, skip_query, SQL_ARGS(sql_int(after_lsn)), err) &&
                            ask(source, commits_query, buf_text(&ignored), found, err)));
    buf_free(&ignored);
    return ok;
}

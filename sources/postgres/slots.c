#include "sources/postgres/slots.h"

#include "base/deadline.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/postgres/ddl/install.h"
#include "sources/postgres/promotion.h"
#include "sources/postgres/standby_wait.h"

enum {
    PAGE_HEADER_SIZE = 24,
    SEGMENT_HEADER_SIZE = 40,
};

/* After a record that fills its page, the insert position is past the next page's header, where a
 * stream arrives only when something more is written. */
static lsn_t last_record_end(lsn_t insert, int64_t page_size, int64_t segment_size)
{
    if (insert % segment_size == SEGMENT_HEADER_SIZE) {
        return insert - SEGMENT_HEADER_SIZE;
    }
    return insert % page_size == PAGE_HEADER_SIZE ? insert - PAGE_HEADER_SIZE : insert;
}

/* A commit that has logged something flushes all before it. Nobody else need ever do so for the
 * records of an open transaction, and a stream reads only what is flushed. */
static bool flush_log(struct sql *db, struct error *err)
{
    return sql_script(db,
                      "SELECT set_config('synchronous_commit', 'local', true),"
                      " pg_logical_emit_message(true, 'lockstep', '')",
                      err);
}

/* The insert position, because a commit with synchronous_commit=off can lie above the others. */
bool pg_source_current_lsn(struct source *base, lsn_t *lsn, struct error *err)
{
    struct sql *db = pg_source_of(base)->db;
    struct sql_rows *rows = sql_query(db,
                                      "SELECT (pg_current_wal_insert_lsn() - '0/0')::int8,"
                                      " (pg_current_wal_flush_lsn() - '0/0')::int8,"
                                      " current_setting('wal_block_size')::int8,"
                                      " pg_size_bytes(current_setting('wal_segment_size'))",
                                      NULL, err);
    if (!rows) {
        return false;
    }
    (void)sql_rows_next(rows);
    *lsn = last_record_end(sql_rows_int(rows, 0), sql_rows_int(rows, 2), sql_rows_int(rows, 3));
    bool flushed = *lsn <= sql_rows_int(rows, 1);
    sql_rows_free(rows);
    return flushed || flush_log(db, err);
}

bool pg_source_read_slot(struct source *base, const char *name, struct source_slot *slot,
                         struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    struct pg_source_name own = pg_source_slot_name(source, name);
    /* One that is still being made has no confirmed position. */
    struct sql_rows *rows = sql_query(source->db,
                                      "SELECT active::int, (confirmed_flush_lsn - '0/0')::int8,"
                                      " greatest(pg_current_wal_lsn() - restart_lsn, 0)::int8,"
                                      " pg_size_bytes(current_setting('max_slot_wal_keep_size'))"
                                      " FROM pg_replication_slots WHERE slot_name = $1::text"
                                      " AND database = current_database() AND wal_status <> 'lost'"
                                      " AND confirmed_flush_lsn IS NOT NULL",
                                      SQL_ARGS(sql_text(own.text)), err);
    if (!rows) {
        return error_wrap(err, "slot %s", own.text);
    }
    *slot = (struct source_slot){.exists = sql_rows_next(rows)};
    if (slot->exists) {
        slot->active = sql_rows_int(rows, 0) != 0;
        slot->confirmed_lsn = sql_rows_int(rows, 1);
        slot->held_bytes = sql_rows_int(rows, 2);
        slot->limit_setting = "max_slot_wal_keep_size";
        slot->limit_bytes = sql_rows_int(rows, 3);
    }
    sql_rows_free(rows);
    return true;
}

/* *pid is that of whoever had the slot, or 0. */
static bool end_holder(struct sql *db, const char *slot, int64_t *pid, struct error *err)
{
    return sql_query_int(
        db,
        "SELECT s.active_pid, CASE WHEN a.application_name = current_setting('application_name')"
        " AND pg_has_role(a.usesysid, 'USAGE') THEN pg_terminate_backend(a.pid) END"
        " FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid"
        " WHERE s.slot_name = $1::text",
        SQL_ARGS(sql_text(slot)), pid, err);
}

bool pg_source_release_slot(struct pg_source *source, const struct pg_source_name *slot,
                            struct error *err)
{
    struct deadline deadline = deadline_in(source->timeout_ms);
    for (;;) {
        int64_t pid = 0;
        if (!end_holder(source->db, slot->text, &pid, err)) {
            return error_wrap(err, "slot %s", slot->text);
        }
        if (pid == 0) {
            return true;
        }
        if (!deadline_sleep(&deadline)) {
            error_record(err, ERROR_HELD, "slot %s is in use by process %" PRId64 " of the source",
                         slot->text, pid);
            return error_hint(err,
                              "stop its client, or run at the source: SELECT "
                              "pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE "
                              "slot_name = '%s';",
                              slot->text);
        }
    }
}

bool pg_source_drop_slot(struct source *base, const char *name, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    struct pg_source_name own = pg_source_slot_name(source, name);
    if (!pg_source_release_slot(source, &own, err)) {
        return false;
    }
    return sql_exec(source->db,
                    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                    " WHERE slot_name = $1::text",
                    SQL_ARGS(sql_text(own.text)), err) ||
           error_wrap(err, "cannot drop slot %s", own.text);
}

#define CREATE_SLOT(options)                                                                       \
    "SELECT pg_create_logical_replication_slot($1::text::name, 'pgoutput'" options ")"             \
    " FROM set_config('lock_timeout', '0', true)"

/* A new slot waits for the transactions in progress. On a source that always has a long one, no
 * attempt with a lock timeout would ever succeed. */
static bool create_at_present(const struct pg_source *source, const char *slot, struct error *err)
{
    struct sql *db = source->db;
    int64_t pid = 0;
    if (!sql_query_int(db,
                       "SELECT pid FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
                       " AND xact_start < now() - interval '5 s' ORDER BY xact_start LIMIT 1",
                       NULL, &pid, err)) {
        return false;
    }
    if (pid != 0) {
        log_info("slot %s waits for the transaction of process %" PRId64 " at the source to end",
                 slot, pid);
    }
    return sql_exec(db,
                    promotion_has_failover_slots(source) ? CREATE_SLOT(", failover => true")
                                                         : CREATE_SLOT(""),
                    SQL_ARGS(sql_text(slot)), err);
}

static bool explain_refusal(struct sql *db, const char *slot, struct error *err)
{
    const char *state = postgres_sqlstate(db);
    if (text_equal(state, "53400")) {
        error_record_hint(err, "raise max_replication_slots at the source, or drop a slot");
    } else if (text_equal(state, "42501")) {
        error_record_hint(err, "give the source's role the privilege: ALTER ROLE ... REPLICATION");
    }
    return error_wrap(err, "cannot create slot %s", slot);
}

bool pg_source_create_slot(struct source *base, const char *name, const char *from,
                           struct source_slot *slot, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    struct pg_source_name own = pg_source_slot_name(source, name);
    if (!pg_source_drop_slot(base, name, err)) {
        return false;
    }
    bool ok = false;
    if (from) {
        struct pg_source_name original = pg_source_slot_name(source, from);
        ok = sql_exec(source->db,
                      "SELECT pg_copy_logical_replication_slot($1::text::name, $2::text::name)",
                      SQL_ARGS(sql_text(original.text), sql_text(own.text)), err);
    } else {
        ok = create_at_present(source, own.text, err);
    }
    if (!ok) {
        return explain_refusal(source->db, own.text, err);
    }
    return (from != NULL || ddl_check_not_withheld(source, err)) &&
           pg_source_read_slot(base, name, slot, err) &&
           standby_wait_for(&(struct standby_wait){.source = source}, slot->confirmed_lsn, err);
}

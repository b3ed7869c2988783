#include "sources/postgres/synchronous.h"

/* A name that only contains ours counts too, which costs little. */
bool synchronous_confirm_limit(struct pg_source *source, lsn_t *limit, struct error *err)
{
    *limit = LSN_NONE;
    return sql_query_int(source->db,
                         "SELECT (pg_current_wal_insert_lsn() - '0/0')::int8"
                         " FROM lower(current_setting('synchronous_standby_names')) names"
                         " WHERE strpos(names, '*') = 0"
                         " AND strpos(names, lower(current_setting('application_name'))) = 0",
                         NULL, limit, err);
}

bool synchronous_advance_slot(struct pg_source *source, const struct pg_source_name *slot,
                              lsn_t lsn, struct error *err)
{
    return sql_exec(source->db,
                    "SELECT pg_replication_slot_advance(slot_name,"
                    " (to_hex($2::int8 >> 32) || '/' || to_hex($2::int8 & 4294967295))::pg_lsn)"
                    " FROM pg_replication_slots WHERE slot_name = $1::text"
                    " AND confirmed_flush_lsn - '0/0' < $2::int8",
                    SQL_ARGS(sql_text(slot->text), sql_int(lsn)), err) ||
           error_wrap(err, "cannot advance slot %s", slot->text);
}

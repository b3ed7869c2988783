/* Takes a slot's messages into a consumer, from a walsender and from chunks by turns.
 *
 * Invariant: the consumer has had every transaction up to `fed_lsn`, once. Each reader starts at or
 * below it, between transactions, and what it repeats is dropped. */
#ifndef SOURCES_POSTGRES_INTAKE_H
#define SOURCES_POSTGRES_INTAKE_H

#include "sources/postgres/ddl/log_reader.h"
#include "sources/postgres/ddl/omissions.h"
#include "sources/postgres/history.h"
#include "sources/postgres/money.h"
#include "sources/postgres/pgoutput.h"
#include "sources/postgres/standby_wait.h"

struct intake {
    struct pg_source *source;
    const char *name; /* Of the group or queue. */
    struct pg_source_name slot;
    const struct source_consumer *consumer;
    struct pgoutput *parser;
    struct history history;
    struct standby_wait standbys;
    struct money_reader money;
    struct log_reader ddl;
    struct omissions omissions;
    lsn_t omissions_lsn; /* They are read anew once for each transaction with a schema change. */

    lsn_t fed_lsn;
    lsn_t resumed_lsn;   /* What `fed_lsn` was when the present reader started. */
    bool has_changes;    /* The open transaction has. */
    lsn_t heartbeat_lsn; /* The next one to feed; LSN_NONE if there is none. */
    int64_t heartbeat_time_us;
};

/* Call intake_end in any case. */
bool intake_begin(struct intake *intake, struct pg_source *source, const char *name,
                  const struct source_consumer *consumer, struct error *err);
void intake_end(struct intake *intake);

/* Reads the slot. One that is lost, or has moved past `fed_lsn`, is ERROR_INCONSISTENT: the server
 * would skip ahead without a word. */
bool intake_check_slot(const struct intake *intake, struct source_slot *slot, struct error *err);

/* The server has sent every transaction up to `lsn`, which may become the next heartbeat. */
void intake_note_progress(struct intake *intake, lsn_t lsn, int64_t time_us);
bool intake_send_heartbeat(struct intake *intake, struct error *err);

#endif

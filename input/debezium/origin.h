/* The parts of a record that say where it comes from: its source block, its transaction's id and
 * its headers. */
#ifndef INPUT_DEBEZIUM_ORIGIN_H
#define INPUT_DEBEZIUM_ORIGIN_H

#include "input/debezium/envelope.h"
#include "input/debezium/scan.h"

/* The JSON of each field. */
struct source_block {
    struct slice connector, name, snapshot, sequence, lsn, file, pos, row, db, schema, table, ts_ms;
};

/* Takes the value that comes next. */
void origin_scan_source(struct scan *scan, struct source_block *source);

bool origin_read_source(const struct source_block *source, struct envelope *envelope,
                        struct error *err);

/* *lsn is what PostgreSQL's id has after its colon, and LSN_NONE for MySQL. */
bool origin_read_id(struct slice json, struct transaction_id *id, lsn_t *lsn, struct error *err);

void origin_read_headers(const struct debezium_record *record, struct envelope *envelope);

#endif

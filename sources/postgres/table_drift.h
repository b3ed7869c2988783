/* Works out what happened to one table between two fingerprints.
 *
 * The catalog alone cannot tell a rewrite that changes values from VACUUM FULL, nor that from
 * TRUNCATE: all give the table a new file. The rows can. ALTER TABLE stamps each with its own
 * transaction and TRUNCATE leaves none, while VACUUM FULL and CLUSTER keep their stamps. So one row
 * from before the earlier fingerprint clears a table. Where doubt remains, the table is blamed. */
#ifndef SOURCES_POSTGRES_TABLE_DRIFT_H
#define SOURCES_POSTGRES_TABLE_DRIFT_H

#include "sources/postgres/connection.h"
#include "sources/postgres/json_facts.h"

struct table_drift {
    struct pg_source *source;
    struct arena *arena;
    struct source_finding *finding;
    json_t *before; /* Facts, as fingerprint.h describes them. */
    json_t *now;
    int64_t horizon;     /* Of `before`. */
    bool needs_identity; /* A new partition has no replica identity that serves. */

    /* Sticky: after a failure that may pass, the finding means nothing. */
    bool failed;
    struct error *err;
};

/* Fills the finding's reason and notice. */
void table_drift_run(struct table_drift *drift);

/* Its parts, for a table that is still the same table. Each returns a reason, or NULL. */
const char *table_drift_columns(struct table_drift *drift);
const char *table_drift_partitions(struct table_drift *drift);

/* Runs a query. NULL if it cannot be answered, for now or for good. */
struct sql_rows *table_drift_ask(struct table_drift *drift, const char *query,
                                 const struct sql_arg *args);

/* Whether a part has a row that meets `condition`; `in_doubt` if its rows cannot be read. */
bool table_drift_has_row(struct table_drift *drift, const json_t *part, const char *condition,
                         bool in_doubt);
bool table_drift_has_old_row(struct table_drift *drift, const json_t *part);

/* The earlier facts of a part that has another file by now; else NULL. */
const json_t *table_drift_refiled(const struct table_drift *drift, const char *oid,
                                  const json_t *part);

void table_drift_add_notice(struct table_drift *drift, const char *notice);

#endif

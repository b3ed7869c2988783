/* A table's fingerprint is "HORIZON STAMP FACTS".
 *
 * HORIZON: every transaction with a lower id had ended when the facts were read.
 * STAMP: a digest of the whole catalog. While it stays the same, so do the facts.
 * FACTS: a JSON object, empty if there is no such table:
 *
 *   oid        of the table
 *   published  OID of its row in the publication; 0 if not all of its changes are published
 *   parts      the table and its partitions, by OID:
 *     name, file (0 if it has no rows of its own), toast, link (the transaction that attached
 *     it), is_logged, is_identified (its replica identity serves), is_empty (partitions only),
 *     trigger (the last change to the one that logs TRUNCATE; absent if none does)
 *   columns    all but generated ones, by name:
 *     number, type, xid (of its last change), default (OID), labels (digest of the enums in it),
 *     each_label (a hash of each, by OID)
 *   generated  the numbers of the generated columns, as keys
 *
 * While schema changes are logged, FACTS is the same for every table, and has one member:
 *
 *   ddl        the publication's OID, and the last change to each event trigger; "broken" if any of
 *              them is not as it should be */
#ifndef SOURCES_POSTGRES_FINGERPRINT_H
#define SOURCES_POSTGRES_FINGERPRINT_H

#include "base/map.h"
#include "sources/postgres/connection.h"

#define FINGERPRINT_NO_TABLE "{}"
#define FINGERPRINT_BROKEN "{\"ddl\": \"broken\"}"

struct fingerprint {
    int64_t horizon;
    int64_t stamp;
    const char *facts;
};

/* `facts` points into `text`. False if it is not a fingerprint. */
bool fingerprint_parse(const char *text, struct fingerprint *print);
char *fingerprint_format(const struct fingerprint *print, struct arena *arena);

/* Fills the horizon and the stamp. Call it before reading the facts that go with them. */
bool fingerprint_read_moment(struct pg_source *source, bool logs_ddl, struct fingerprint *print,
                             struct error *err);

/* *facts is NULL for a publication that lists its tables. The caller frees it. */
bool fingerprint_read_ddl(struct pg_source *source, char **facts, struct error *err);
bool fingerprint_is_ddl(const char *facts);

/* Maps the name of every table to its facts, which are in `arena`. */
bool fingerprint_read_facts(struct pg_source *source, struct arena *arena, struct map *facts,
                            struct error *err);

#endif

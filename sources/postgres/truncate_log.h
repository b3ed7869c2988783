/* A publication that sends partitions under their root leaves out TRUNCATE of a partition. So a
 * trigger on each inserts a row into a published table of ours and deletes it again, which puts the
 * truncation in the log in its place among the changes.
 *
 * The table and the function are in schema lockstep, named as the publication is. They exist only
 * for a group that has a partitioned table, and does not replicate schema changes. Where they
 * cannot be had, the audit notices a truncation afterwards, and the group diverges. */
#ifndef SOURCES_POSTGRES_TRUNCATE_LOG_H
#define SOURCES_POSTGRES_TRUNCATE_LOG_H

#include "sources/postgres/connection.h"

/* Makes whatever is missing. A partition that is in use is not waited for: *is_settled is then
 * false, and a later call sees to it. What the source refuses is logged, and is no failure. */
bool truncate_log_install(struct pg_source *source, bool *is_settled, struct error *err);

/* Inside a transaction. Also drops schema lockstep, if that leaves it empty. */
bool truncate_log_remove(struct pg_source *source, struct error *err);

/* SQL, given the publication as $1: the OID of its table here, if that is published. */
#define PG_TRUNCATE_LOG                                                                            \
    "(SELECT l.oid FROM pg_class l JOIN pg_namespace ln ON ln.oid = l.relnamespace"                \
    " JOIN pg_publication_rel lm ON lm.prrelid = l.oid JOIN pg_publication lp"                     \
    " ON lp.oid = lm.prpubid AND lp.pubname = $1 WHERE ln.nspname = 'lockstep' AND l.relname = "   \
    "$1)"

/* The same: the pg_trigger rows that write to it, whatever the session's replication role. */
#define PG_TRUNCATE_TRIGGERS                                                                       \
    "(SELECT g.tgrelid, g.xmin AS xid FROM pg_trigger g WHERE g.tgname = ('_' || $1)::name"        \
    " AND g.tgenabled = 'A' AND " PG_TRUNCATE_LOG " IS NOT NULL)"

/* Subscribers to a publication of all tables would stop at a row of ours, so none is written. */
#define PG_PUBLISHES_ALL                                                                           \
    "EXISTS (SELECT FROM pg_publication WHERE puballtables AND NOT starts_with(pubname, "          \
    "'lockstep_'))"

#endif

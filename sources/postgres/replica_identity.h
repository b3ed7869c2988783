/* PostgreSQL refuses UPDATE and DELETE on a published table whose rows it cannot identify. Such a
 * table gets REPLICA IDENTITY FULL from us for as long as it is published. What it had before is
 * kept in the publication's comment, so that both change in one transaction.
 *
 * Groups that share a table share that note, and the last of them puts the setting back. */
#ifndef SOURCES_POSTGRES_REPLICA_IDENTITY_H
#define SOURCES_POSTGRES_REPLICA_IDENTITY_H

#include "sources/postgres/connection.h"

/* The key of an advisory lock, as SQL. */
#define PG_PUBLICATIONS_LOCK "hashtext('lockstep publications')"

/* Starts a transaction that excludes every other change to a group's publication. */
bool replica_identity_begin(struct pg_source *source, struct error *err);

/* Inside it, once the publication has its tables: gives an identity to those that need one, puts
 * back that of the tables that have left, and logs both. */
bool replica_identity_settle(struct pg_source *source, struct error *err);

/* Takes out of a publication that lists its tables those that no identity can serve any more, so
 * that the application can write to them. */
bool replica_identity_release(struct pg_source *source, struct error *err);

#endif

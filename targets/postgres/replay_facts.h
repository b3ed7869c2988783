/* Holds the target to what a PostgreSQL source says that its statement left behind. Each call is
 * inside the round, with the pipeline closed. */
#ifndef TARGETS_POSTGRES_REPLAY_FACTS_H
#define TARGETS_POSTGRES_REPLAY_FACTS_H

#include "message/schema_change.h"
#include "targets/postgres/connection.h"

/* Sets *difference, for the caller to free, to the first object or column that the target lacks;
 * NULL if there is none. With `exactly`, a column's type and NOT NULL count too, and so do an
 * object that the statement dropped and rows in a table that it created. */
bool pg_replay_compare(struct target *target, const struct schema_change *change, bool exactly,
                       char **difference, struct error *err);

/* Whether the statement creates or alters a type, and whether the target lacks that type. */
bool pg_replay_find_type(struct sql *db, const struct schema_change *change, bool *is_about_type,
                         bool *is_new, struct error *err);

/* A column that is added with a default such as now() gets one value for all rows, which the target
 * has worked out for itself. This gives them the source's. */
bool pg_replay_fill_columns(struct pg_target *connection, const struct schema_change *change,
                            struct error *err);

#endif

/* Turns a statement as the source ran it into the one for the target to run. No I/O. */
#ifndef SOURCES_POSTGRES_DDL_REPLAY_TEXT_H
#define SOURCES_POSTGRES_DDL_REPLAY_TEXT_H

#include "base/buf.h"
#include "sources/postgres/ddl/split.h"

#include <jansson.h>

/* `record` is the statement's in the log, and `dropped` the one before it, or NULL. Adds nothing if
 * there is nothing to replay. */
void replay_text_add(struct buf *out, const struct statement *statement, const json_t *record,
                     const json_t *dropped);

bool replay_text_detaches_concurrently(const struct statement *statement);

/* Whether each USING in it only casts a column, so that the target computes the same values. */
bool replay_text_only_casts(const struct statement *statement);

#endif

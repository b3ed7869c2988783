/* A timeline's history file: a line for each ancestor, with the LSN at which it was left. No I/O.
 */
#ifndef SOURCES_POSTGRES_TIMELINE_HISTORY_H
#define SOURCES_POSTGRES_TIMELINE_HISTORY_H

#include "base/error.h"
#include "base/lsn.h"

/* *fork_lsn is where `timeline` was left, or LSN_NONE if it is no ancestor. */
bool timeline_history_find(const char *text, int64_t timeline, lsn_t *fork_lsn, struct error *err);

#endif

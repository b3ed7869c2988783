/* What lets a group go on at a promoted standby of its source: slots that standbys copy, and
 * knowing where the new timeline left the old one. */
#ifndef SOURCES_POSTGRES_PROMOTION_H
#define SOURCES_POSTGRES_PROMOTION_H

#include "sources/postgres/connection.h"

/* A mark of source_adopt_timeline is an empty publication, which standbys copy and the group's role
 * may make. Its name is this SQL, of the name of the group's own, then the timeline and a random
 * part. */
#define TIMELINE_MARK_PREFIX(publication)                                                          \
    "'lockstep_timeline_' || substr(encode(sha256(textsend(" publication ")), 'hex'), 1, 12) || "  \
    "'_'"

bool pg_source_mark_timeline(struct source *base, struct error *err);
bool promotion_drop_marks(const struct pg_source *source, struct error *err);

/* Each keeps the contract of its namesake in source.h. */
bool pg_source_identify(struct source *base, char **identity, struct error *err);
bool pg_source_find_fork(struct source *base, const char *earlier, lsn_t *fork_lsn,
                         struct error *err);

bool promotion_has_failover_slots(const struct pg_source *source);

/* Makes failover slots of the group's idle ones: those of release 0.1.0, and copies, which never
 * inherit it. `sender` is a replication connection. */
bool promotion_mark_slots(const struct pg_source *source, struct sql *sender, struct error *err);

/* Warns of what would keep the group from following one of the source's standbys, if it has any. */
void promotion_check(const struct pg_source *source, struct checklist *list);

#endif

/* Which of the source's schemas the stored facts describe. While schema changes are replicated,
 * the source's schema is ahead of the target's by those that are on their way, so the two can be
 * compared only when no barrier lies between them. A source that does not log them has no version.
 */
#ifndef COORDINATOR_SCHEMA_VERSION_H
#define COORDINATOR_SCHEMA_VERSION_H

#include "coordinator/store/group_state.h"
#include "message/facts.h"
#include "targets/target.h"

/* One fact, without a name. */
#define FACT_SCHEMA_VERSION "schema_version"

struct schema_version {
    int64_t stamp;     /* The source's. */
    lsn_t from_lsn;    /* Every barrier that has made this schema is at or below it, */
    lsn_t barrier_lsn; /* or at this one, the latest that capture has seen. */
    lsn_t through_lsn; /* It has every barrier up to here. */
};

/* Of a schema that changed while it was read. No target ever has it. */
#define SCHEMA_VERSION_UNSETTLED ((struct schema_version){.from_lsn = LSN_MAX})

struct fact schema_version_fact(const struct schema_version *version, struct arena *arena);

/* Among sorted facts. False if there is none. */
bool schema_version_find(const struct facts *facts, struct schema_version *version);

/* If both are of one schema, makes `version` say all that either knows. */
void schema_version_merge(struct schema_version *version, const struct schema_version *other);

/* Sets *exists, and gives SCHEMA_VERSION_UNSETTLED unless the stored one has this stamp. */
bool schema_version_read(struct control *control, const char *group, int64_t stamp,
                         struct schema_version *version, bool *exists, struct error *err);

/* Where a target stands. */
struct schema_position {
    lsn_t passed_lsn; /* It has every barrier up to here, */
    lsn_t schema_lsn; /* and none above this. */
};

bool schema_position_read(struct target *target, const struct group_state *group,
                          struct schema_position *position, struct error *err);

/* Whether the target has that schema or a later one. */
bool schema_position_has_reached(const struct schema_position *position,
                                 const struct schema_version *version);

/* Whether it has just that one. */
bool schema_position_is_at(const struct schema_position *position,
                           const struct schema_version *version);

#endif

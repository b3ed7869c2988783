/* Judges what the application has done to a tracked table's schema. Only reads. */
#ifndef SOURCES_SQLITE_DRIFT_H
#define SOURCES_SQLITE_DRIFT_H

#include "sources/sqlite/tracked.h"

struct drift {
    bool stale;               /* The triggers must be written again. */
    const char *loss;         /* Why changes may have been missed; NULL if none were. */
    bool needs_backfill;      /* New columns hold values, which can still be logged. */
    size_t known_columns;     /* Those that the old triggers log. */
    bool exists;              /* And can be logged. */
    struct relation relation; /* If it exists. */
};

/* Up to `sound_lsn` the triggers are known to have fitted. Allocates from `arena`. */
bool drift_judge(struct sqlite_source *sqlite, const struct tracked *tracked, lsn_t sound_lsn,
                 struct arena *arena, struct drift *drift, struct error *err);

/* Only what a new unique index or a new trigger of the application's means for the log. The caller
 * fills in the drift's `relation`. */
bool drift_judge_gaps(struct sqlite_source *sqlite, const struct tracked *tracked, lsn_t sound_lsn,
                      struct arena *arena, struct drift *drift, struct error *err);

/* The highest LSN up to which they are known to have fitted. A transaction ends there. */
bool drift_find_sound_lsn(struct sqlite_source *sqlite, lsn_t known, lsn_t *sound_lsn,
                          struct error *err);

/* Whether the table has entries above that. */
bool drift_is_written(struct sqlite_source *sqlite, const struct tracked *tracked, lsn_t sound_lsn,
                      bool *is_written, struct error *err);

/* The present `indexes` and `triggers` of a table, to be stored. */
const char *drift_describe_indexes(const struct relation *relation, struct arena *arena);
bool drift_describe_triggers(struct sqlite_source *sqlite, const char *stem, struct arena *arena,
                             const char **text, struct error *err);

#endif

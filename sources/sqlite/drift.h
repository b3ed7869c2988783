/* Judges what the application has done to a tracked table's schema. Only reads. */
#ifndef SOURCES_SQLITE_DRIFT_H
#define SOURCES_SQLITE_DRIFT_H

#include "sources/sqlite/relation.h"

/* A table as it was when its triggers were written. The texts are NULL if it has none. */
struct tracked {
    int64_t id;
    const char *name;
    const char *stem;
    int64_t shape;
    const char *definition;
    const char *indexes;
    const char *triggers;
};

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

/* The present `indexes` and `triggers` of a table, to be stored. */
const char *drift_describe_indexes(const struct relation *relation, struct arena *arena);
bool drift_describe_triggers(struct sqlite_source *sqlite, const char *stem, struct arena *arena,
                             const char **text, struct error *err);

#endif

/* The migration runner over any list of steps. migrate.h applies it to the embedded ones. */
#ifndef SCHEMA_STEPS_H
#define SCHEMA_STEPS_H

#include "schema/migrate.h"

/* A store's version is how many of its steps have run. A list has each store's steps in order, and
 * ends with one that has no text. */
struct schema_step {
    enum sql_dialect dialect;
    enum schema_store store;
    const char *text;
};

extern const struct schema_step schema_steps[];

bool schema_inspect_with(struct sql *db, enum schema_store store, const struct schema_step *steps,
                         enum schema_state *state, struct error *err);
bool schema_migrate_with(struct sql *db, enum schema_store store, const struct schema_step *steps,
                         struct error *err);

#endif

/* What each kind of database supplies, with the contracts of describe.h. */
#ifndef AUDIT_BACKEND_H
#define AUDIT_BACKEND_H

#include "audit/describe.h"

struct describer {
    const char *dialect;
    const char *generated_query; /* For audit_add_rows. */
    bool (*stamp)(struct sql *db, int64_t *stamp, struct error *err);
    bool (*describe)(struct sql *db, struct facts *facts, struct error *err);
};

/* Adds a fact for each row of a query whose columns are a kind, a parent, a name and a value. A row
 * with a NULL is of an object that has just been dropped, and is left out. */
bool audit_add_rows(struct sql *db, const char *query, const struct sql_arg *args,
                    struct facts *facts, struct error *err);

/* The same for rows that have been read, into a `struct facts`. */
void audit_take_rows(void *facts, struct sql_rows *rows);

bool audit_add_portable(struct sql *db, struct facts *facts, struct error *err);

#endif

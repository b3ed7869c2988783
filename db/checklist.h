/* The findings of a series of checks, each with its fix. Start from {0}. */
#ifndef DB_CHECKLIST_H
#define DB_CHECKLIST_H

#include "base/arena.h"
#include "db/sql.h"

enum checklist_result {
    CHECKLIST_OK,
    CHECKLIST_WARNING,
    CHECKLIST_FAILED,
};

/* A check that finds several problems has an item for each. */
struct checklist_item {
    const char *subject;
    const char *name;
    enum checklist_result result;
    const char *problem; /* NULL if it passed. */
    const char *fix;     /* NULL if none is known. */
};

struct checklist {
    const char *subject; /* Of the items added from now on, such as "source". */
    struct checklist_item *items;
    size_t count;
    size_t capacity;
    struct arena arena;
};

void checklist_free(struct checklist *list);

/* Copies its strings. */
void checklist_add(struct checklist *list, const char *name, enum checklist_result result,
                   const char *problem, const char *fix);

/* A pass, or a failure with the message and hint of `err`. Returns `ok`. */
bool checklist_note(struct checklist *list, const char *name, bool ok, const struct error *err);

/* Ends a check of many things: a pass, unless something has been added under its name. */
void checklist_conclude(struct checklist *list, const char *name);

/* Adds an item for each row of a query whose columns are a problem and its fix. A query that cannot
 * be run is a failure. */
void checklist_ask(struct checklist *list, const char *name, enum checklist_result result,
                   struct sql *db, const char *query, const struct sql_arg *args);

/* checklist_ask for failures, then checklist_conclude. */
void checklist_require(struct checklist *list, const char *name, struct sql *db, const char *query,
                       const struct sql_arg *args);

size_t checklist_count(const struct checklist *list, enum checklist_result result);

#endif

/* Which queue takes a table. Plain data in, no I/O. */
#ifndef MESSAGE_ROUTES_H
#define MESSAGE_ROUTES_H

#include "base/error.h"

#include <stddef.h>

#define ROUTE_IGNORED ((size_t)-1)

struct route {
    const char *pattern; /* A table's name or a glob; a leading "public." is optional. */
    size_t queue;        /* An index into `queue_names`, or ROUTE_IGNORED for ignore_tables. */
};

struct routes {
    const struct route *items;
    size_t count;
    const char *const *queue_names;
    bool fold_case; /* Names ignore ASCII letter case, as SQLite's do. */
};

/* An exact name beats a glob, and between two of a kind ignore_tables beats a queue. A table that
 * nothing claims, or that the globs of two queues do, is ERROR_INPUT with a hint. */
bool routes_find(const struct routes *routes, const char *table, size_t *queue, struct error *err);

/* Whether any route matches the table, even if another does too. */
bool routes_match(const struct routes *routes, const char *table);

/* Refuses what is wrong whatever the tables: an empty pattern, or one given to two queues. */
bool routes_check(const struct routes *routes, struct error *err);

#endif

/* Which queue takes a table. Plain data in, no I/O. */
#ifndef MESSAGE_ROUTES_H
#define MESSAGE_ROUTES_H

#include "base/error.h"
#include "message/table.h"

#include <stddef.h>

#define ROUTE_IGNORED ((size_t)-1)

struct route {
    const char *pattern; /* A table's name or a glob; a leading "public." is optional. */
    size_t queue;        /* An index into `queue_names`, or ROUTE_IGNORED for ignore_tables. */
};

struct route_change {
    const char *pattern;
    bool add;
};

struct routes {
    const struct route *items;
    size_t count;
    const char *const *queue_names;
    bool fold_case; /* Names ignore ASCII letter case, as SQLite's do. */
};

/* An exact name beats a glob, between two of a kind ignore_tables beats a queue, and between the
 * globs of two queues the more specific wins. A tie, or a table that nothing claims, is ERROR_INPUT
 * with a hint. */
bool routes_find(const struct routes *routes, const char *table, size_t *queue, struct error *err);

/* Whether one queue takes the table; and whether ignore_tables does. */
bool routes_claim(const struct routes *routes, const char *table);
bool routes_ignore(const struct routes *routes, const char *table);

/* Whether the route gives the table to a queue by its exact name. */
bool routes_names(const struct routes *routes, const struct route *route, const char *table);

/* Whether any route matches the table, even if another does too. */
bool routes_match(const struct routes *routes, const char *table);

/* Whether any of the patterns would match the table, were it one of these routes. */
bool routes_would_match(const struct routes *routes, const char *const *patterns, size_t count,
                        const char *table);

/* Whether `rival`, of another queue, may win some table that `route` matches. */
bool routes_may_take(const struct routes *routes, const struct route *rival,
                     const struct route *route);

/* Whether they are globs of two queues that can match one table, with neither the more specific. */
bool routes_tie(const struct routes *routes, const struct route *a, const struct route *b);

/* Refuses what is wrong whatever the tables: an empty pattern, one given to two queues, or globs
 * of two queues that can tie. */
bool routes_check(const struct routes *routes, struct error *err);

/* The column of `table` that the route's pattern, read as TABLE.COLUMN, matches; or NULL. */
const char *routes_named_column(const struct routes *routes, const struct route *route,
                                const struct table *table);
bool routes_refuse_column(const struct route *route, const struct table *table, const char *column,
                          struct error *err);

/* Refuses a table that is about to be replicated although ignore_tables names a column of it. */
bool routes_check_columns(const struct routes *routes, const struct table *table,
                          struct error *err);

#endif

#include "message/routes.h"

#include "base/mem.h"
#include "message/glob.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* In rising order of precedence. */
enum claim {
    CLAIM_NONE,
    CLAIM_GLOB,
    CLAIM_IGNORED_GLOB,
    CLAIM_EXACT,
    CLAIM_IGNORED_EXACT,
};

static bool same_name(const struct routes *routes, const char *a, const char *b)
{
    return (routes->fold_case ? strcasecmp(a, b) : strcmp(a, b)) == 0;
}

static const char *without_public(const struct routes *routes, const char *name)
{
    size_t size = strlen(PUBLIC_PREFIX);
    int order = routes->fold_case ? strncasecmp(name, PUBLIC_PREFIX, size)
                                  : strncmp(name, PUBLIC_PREFIX, size);
    return order == 0 ? name + size : name;
}

static int match_flags(const struct routes *routes)
{
    return FNM_NOESCAPE | (routes->fold_case ? FNM_CASEFOLD : 0);
}

/* Positive if the glob of `a` is the more specific. Of two alike, that is one kept to public. */
static int compare_globs(const struct routes *routes, const struct route *a, const struct route *b)
{
    const char *first = without_public(routes, a->pattern);
    const char *second = without_public(routes, b->pattern);
    int order = glob_compare(first, second);
    return order != 0 ? order : (first != a->pattern) - (second != b->pattern);
}

static enum claim claim_of(const struct routes *routes, const struct route *route,
                           const char *table)
{
    bool ignored = route->queue == ROUTE_IGNORED;
    const char *pattern = without_public(routes, route->pattern);
    if (same_name(routes, pattern, table)) {
        return ignored ? CLAIM_IGNORED_EXACT : CLAIM_EXACT;
    }
    /* A glob that names schema public must not reach into the others. */
    if (pattern != route->pattern && strchr(table, '.')) {
        return CLAIM_NONE;
    }
    if (fnmatch(pattern, table, match_flags(routes)) != 0) {
        return CLAIM_NONE;
    }
    return ignored ? CLAIM_IGNORED_GLOB : CLAIM_GLOB;
}

bool routes_find(const struct routes *routes, const char *table, size_t *queue, struct error *err)
{
    const char *name = without_public(routes, table);
    enum claim strongest = CLAIM_NONE;
    const struct route *winner = NULL;
    const struct route *rival = NULL;
    for (size_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->items[i];
        enum claim claim = claim_of(routes, route, name);
        int order = claim == CLAIM_GLOB && strongest == CLAIM_GLOB
                        ? compare_globs(routes, route, winner)
                        : (int)claim - (int)strongest;
        if (order > 0) {
            strongest = claim;
            winner = route;
            rival = NULL;
        } else if (strongest != CLAIM_NONE && order == 0 && route->queue != winner->queue) {
            rival = route;
        }
    }
    if (!winner) {
        error_record(err, ERROR_INPUT, "no queue claims table %s", table);
        return error_hint(err, "give it to a queue with: lockstep modify QUEUE tables+=TABLE, or "
                               "add it to those that the group's ignore_tables lists");
    }
    if (rival) {
        error_record(err, ERROR_INPUT,
                     "table %s is claimed by both queue %s (%s) and queue %s (%s)", table,
                     routes->queue_names[winner->queue], winner->pattern,
                     routes->queue_names[rival->queue], rival->pattern);
        return error_hint(err, "an exact name beats a glob; give it to one of them with: "
                               "lockstep modify QUEUE tables+=TABLE");
    }
    *queue = winner->queue;
    return true;
}

bool routes_claim(const struct routes *routes, const char *table)
{
    size_t queue = ROUTE_IGNORED;
    struct error unclaimed;
    return routes_find(routes, table, &queue, &unclaimed) && queue != ROUTE_IGNORED;
}

bool routes_ignore(const struct routes *routes, const char *table)
{
    size_t queue = ROUTE_IGNORED;
    struct error unclaimed;
    return routes_find(routes, table, &queue, &unclaimed) && queue == ROUTE_IGNORED;
}

bool routes_names(const struct routes *routes, const struct route *route, const char *table)
{
    return claim_of(routes, route, without_public(routes, table)) == CLAIM_EXACT;
}

bool routes_match(const struct routes *routes, const char *table)
{
    for (size_t i = 0; i < routes->count; i++) {
        if (claim_of(routes, &routes->items[i], without_public(routes, table)) != CLAIM_NONE) {
            return true;
        }
    }
    return false;
}

bool routes_would_match(const struct routes *routes, const char *const *patterns, size_t count,
                        const char *table)
{
    for (size_t i = 0; i < count; i++) {
        const struct route route = {.pattern = patterns[i]};
        if (claim_of(routes, &route, without_public(routes, table)) != CLAIM_NONE) {
            return true;
        }
    }
    return false;
}

static bool are_rivals(const struct route *a, const struct route *b)
{
    return a->queue != b->queue && a->queue != ROUTE_IGNORED && b->queue != ROUTE_IGNORED;
}

static bool routes_clash(const struct routes *routes, const struct route *a, const struct route *b)
{
    return are_rivals(a, b) && same_name(routes, without_public(routes, a->pattern),
                                         without_public(routes, b->pattern));
}

static bool globs_overlap(const struct routes *routes, const struct route *a, const struct route *b)
{
    return glob_overlap(without_public(routes, a->pattern), without_public(routes, b->pattern),
                        match_flags(routes));
}

/* Even a glob is the exact name of a table that is spelt like it. */
bool routes_may_take(const struct routes *routes, const struct route *rival,
                     const struct route *route)
{
    return are_rivals(rival, route) && glob_has_wildcard(route->pattern) &&
           (claim_of(routes, route, without_public(routes, rival->pattern)) != CLAIM_NONE ||
            (glob_has_wildcard(rival->pattern) && globs_overlap(routes, rival, route)));
}

bool routes_tie(const struct routes *routes, const struct route *a, const struct route *b)
{
    return are_rivals(a, b) && glob_has_wildcard(a->pattern) && glob_has_wildcard(b->pattern) &&
           compare_globs(routes, a, b) == 0 && globs_overlap(routes, a, b);
}

static bool check_pair(const struct routes *routes, const struct route *a, const struct route *b,
                       struct error *err)
{
    if (routes_clash(routes, a, b)) {
        error_record(err, ERROR_INPUT, "table %s is claimed by both queue %s and queue %s",
                     b->pattern, routes->queue_names[a->queue], routes->queue_names[b->queue]);
        return error_hint(err, "a table belongs to one queue; list it for only one of them");
    }
    if (routes_tie(routes, a, b)) {
        error_record(err, ERROR_INPUT,
                     "%s of queue %s and %s of queue %s can match one table, and neither is the "
                     "more specific",
                     a->pattern, routes->queue_names[a->queue], b->pattern,
                     routes->queue_names[b->queue]);
        return error_hint(err, "the glob with more literal characters wins: make one of them "
                               "longer, or name the tables");
    }
    return true;
}

bool routes_check(const struct routes *routes, struct error *err)
{
    for (size_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->items[i];
        if (*without_public(routes, route->pattern) == '\0') {
            error_record(err, ERROR_INPUT, "a table name is empty");
            return error_hint(err, "list names or globs with commas between: accounts,audit_*");
        }
        for (size_t j = 0; j < i; j++) {
            if (!check_pair(routes, &routes->items[j], route, err)) {
                return false;
            }
        }
    }
    return true;
}

const char *routes_named_column(const struct routes *routes, const struct route *route,
                                const struct table *table)
{
    const char *pattern = without_public(routes, route->pattern);
    const char *dot = strrchr(pattern, '.');
    if (dot == NULL) {
        return NULL;
    }
    char *head = mem_format("%.*s", (int)(dot - route->pattern), route->pattern);
    bool is_ours = claim_of(routes, &(struct route){head, 0},
                            without_public(routes, table->name)) != CLAIM_NONE;
    free(head);
    for (size_t i = 0; is_ours && i < table->column_count; i++) {
        if (fnmatch(dot + 1, table->columns[i].name, FNM_NOESCAPE | FNM_CASEFOLD) == 0) {
            return table->columns[i].name;
        }
    }
    return NULL;
}

bool routes_refuse_column(const struct route *route, const struct table *table, const char *column,
                          struct error *err)
{
    error_record(err, ERROR_INPUT,
                 "ignore_tables: %s names column %s of table %s, which would still be replicated",
                 route->pattern, column, table->name);
    return error_hint(err, "list it in ignore_columns instead");
}

bool routes_check_columns(const struct routes *routes, const struct table *table, struct error *err)
{
    for (size_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->items[i];
        const char *column = route->queue == ROUTE_IGNORED && !glob_has_wildcard(route->pattern)
                                 ? routes_named_column(routes, route, table)
                                 : NULL;
        if (column != NULL) {
            return routes_refuse_column(route, table, column, err);
        }
    }
    return true;
}

#include "message/routes.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#define PUBLIC_PREFIX "public."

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
    if (fnmatch(pattern, table, FNM_NOESCAPE | (routes->fold_case ? FNM_CASEFOLD : 0)) != 0) {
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
        if (claim > strongest) {
            strongest = claim;
            winner = route;
            rival = NULL;
        } else if (winner && claim == strongest && route->queue != winner->queue) {
            rival = route;
        }
    }
    if (!winner) {
        error_record(err, ERROR_INPUT, "no queue claims table %s", table);
        return error_hint(err, "give it to a queue with: lockstep modify QUEUE tables+=TABLE, or "
                               "leave it out with: lockstep modify GROUP ignore_tables=TABLE");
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

bool routes_match(const struct routes *routes, const char *table)
{
    for (size_t i = 0; i < routes->count; i++) {
        if (claim_of(routes, &routes->items[i], without_public(routes, table)) != CLAIM_NONE) {
            return true;
        }
    }
    return false;
}

static bool routes_clash(const struct routes *routes, const struct route *a, const struct route *b)
{
    return a->queue != b->queue && a->queue != ROUTE_IGNORED && b->queue != ROUTE_IGNORED &&
           same_name(routes, without_public(routes, a->pattern),
                     without_public(routes, b->pattern));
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
            const struct route *earlier = &routes->items[j];
            if (routes_clash(routes, earlier, route)) {
                error_record(err, ERROR_INPUT, "table %s is claimed by both queue %s and queue %s",
                             route->pattern, routes->queue_names[earlier->queue],
                             routes->queue_names[route->queue]);
                return error_hint(err, "a table belongs to one queue; take it from the other "
                                       "with: lockstep modify QUEUE tables-=TABLE");
            }
        }
    }
    return true;
}

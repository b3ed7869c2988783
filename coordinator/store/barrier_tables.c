#include "coordinator/store/barrier_tables.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/rules/barrier.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"
#include "message/table_origins.h"

#include <stdlib.h>

/* The group and its tables are as they were before the transaction. */
struct follower {
    struct control *control;
    const struct group_state *group;
    struct source_state state;
    const struct facts_change *origins;
    const struct column_change *columns;
};

/* NULL if the routes serve the table as they are. */
static const struct queue_state *new_queue(const struct follower *follower,
                                           const struct fact *table)
{
    const struct queue_state *queue = barrier_queue_of(follower->group, follower->origins, table);
    return queue != group_state_queue_of(follower->group, table->name) ? queue : NULL;
}

static bool changes_routes(const struct follower *follower)
{
    for (size_t i = 0; i < follower->origins->count; i++) {
        if (new_queue(follower, &follower->origins->items[i]) != NULL) {
            return true;
        }
    }
    return follower->columns->current != NULL;
}

/* A name that is given up stays claimed, for a table that takes it later. */
static bool follow_route(const struct follower *follower, const struct fact *table,
                         struct error *err)
{
    const struct routes *routes = &follower->group->routes;
    const struct queue_state *queue = new_queue(follower, table);
    bool ok = true;
    for (size_t i = 0; ok && queue != NULL && i < routes->count; i++) {
        const struct route *route = &routes->items[i];
        ok = !routes_names(routes, route, table->name) ||
             registry_remove_route(follower->control, routes->queue_names[route->queue],
                                   route->pattern, err);
    }
    return ok &&
           (queue == NULL || registry_add_route(follower->control, queue->name, table->name, err));
}

static bool track_without_rows(const struct follower *follower, const struct fact *table,
                               struct error *err)
{
    const char *group = follower->group->name;
    char *reason = mem_format("table %s has taken over the rows of %s, which were not replicated",
                              table->name, table->value);
    const struct source_state_table row = {table->name, .loaded = true, .diverged = reason};
    bool ok = source_state_put_table(follower->control, group, &row, err) &&
              group_update_count_divergence(follower->control, group, reason, err);
    free(reason);
    return ok;
}

/* Capture may be behind a load that has tracked the name already, so nothing here turns a table
 * that awaits its copy into a loaded one. None counts as copied, since the target gets its record
 * only with the barrier. */
static bool follow_table(const struct follower *follower, const struct fact *table,
                         struct error *err)
{
    const struct group_state *group = follower->group;
    if (barrier_queue_of(group, follower->origins, table) == NULL) {
        return source_state_delete_table(follower->control, group->name, table->name, err);
    }
    bool is_new = text_equal(table->value, ORIGIN_NEW);
    const struct source_state_table *namesake = source_state_table(&follower->state, table->name);
    const struct source_state_table *origin = source_state_table(&follower->state, table->value);
    if (!is_new && origin == NULL) {
        return routes_claim(&group->routes, table->value) || (namesake && !namesake->loaded) ||
               track_without_rows(follower, table, err);
    }
    bool is_whole = is_new ? group->loaded_once : origin->loaded;
    const struct source_state_table row = {
        .name = table->name,
        .loaded = namesake ? namesake->loaded && (is_whole || !group->loaded_once) : is_whole,
        .diverged = is_new ? NULL : origin->diverged,
    };
    return source_state_put_table(follower->control, group->name, &row, err);
}

static bool follow_all(struct follower *follower, lsn_t lsn, struct error *err)
{
    struct control *control = follower->control;
    const char *group = follower->group->name;
    bool ok = source_state_read(control, group, &follower->state, err);
    for (size_t i = 0; ok && i < follower->origins->count; i++) {
        const struct fact *table = &follower->origins->items[i];
        ok = follow_route(follower, table, err) && follow_table(follower, table, err);
    }
    source_state_free(&follower->state);
    int64_t generation = 0;
    return ok &&
           sql_exec(control_sql(control), "UPDATE mcgparms SET routed_lsn = $2 WHERE mcgname = $1",
                    SQL_ARGS(sql_text(group), sql_int(lsn)), err) &&
           column_changes_follow(control, follower->group, lsn, follower->columns, err) &&
           source_state_reroute(control, group, false, err) &&
           generation_raise(control, group, &generation, err);
}

/* Sets `held` if a producer may still route earlier transactions. */
static bool find_latecomer(struct sql *db, const char *group, lsn_t lsn, struct error *held,
                           struct error *err)
{
    struct sql_rows *rows = sql_query(
        db,
        "SELECT recvq FROM recvqueues WHERE mcgname = $1 AND routed_lsn < $2 AND start_lsn < $2",
        SQL_ARGS(sql_text(group), sql_int(lsn)), err);
    if (sql_rows_next(rows)) {
        error_record(held, ERROR_HELD,
                     "the schema change at LSN %s changes what the queues take, and waits for the "
                     "capture of queue %s to reach it",
                     lsn_text(lsn).text, sql_rows_text(rows, 0));
    }
    return sql_rows_end(rows);
}

bool barrier_tables_follow(struct control *control, const char *group, const char *name, lsn_t lsn,
                           const struct facts_change *origins, const struct column_change *columns,
                           struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    struct group_state *state = group_state_load(control, group, err);
    struct follower follower = {control, state, .origins = origins, .columns = columns};
    struct error held = {0};
    lsn_t routed_lsn = LSN_NONE;
    bool ok = state != NULL &&
              sql_exec(db,
                       "UPDATE recvqueues SET routed_lsn = $3"
                       " WHERE mcgname = $1 AND $2 IN (mcgname, recvq) AND routed_lsn < $3",
                       SQL_ARGS(sql_text(group), sql_text(name), sql_int(lsn)), err) &&
              sql_query_int(db, "SELECT routed_lsn FROM mcgparms WHERE mcgname = $1",
                            SQL_ARGS(sql_text(group)), &routed_lsn, err);
    if (ok && routed_lsn < lsn) {
        ok = (!changes_routes(&follower) || find_latecomer(db, group, lsn, &held, err)) &&
             (held.kind != ERROR_NONE || follow_all(&follower, lsn, err));
    }
    group_state_free(state);
    if (!control_finish(control, ok, true, err)) {
        return false;
    }
    return held.kind == ERROR_NONE || error_set(err, held.kind, "%s", held.message);
}

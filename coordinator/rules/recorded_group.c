/* The view lockstep_position in schema/DIALECT/target reads some of these kinds too. */
#include "coordinator/rules/recorded_group.h"

#include "base/text.h"

#include <stdlib.h>

#define FACT_GROUP "group" /* By the name of a property. One that is false or NULL is left out. */
#define FACT_QUEUE "queue" /* By name: the LSN at which it joined. */
#define FACT_MOVE "move"   /* By queue, and the LSN at which it gave up tables. */
#define FACT_ROUTE "route" /* By queue, which is empty for ignore_tables, and pattern. */

static void add_text(struct facts *facts, const char *name, const char *text)
{
    if (text != NULL) {
        facts_add(facts, (struct fact){FACT_GROUP, "", name, text});
    }
}

static void add_flag(struct facts *facts, const char *name, bool flag)
{
    add_text(facts, name, flag ? "1" : NULL);
}

static const char *number_text(struct facts *facts, int64_t number)
{
    return arena_format(&facts->arena, "%" PRId64, number);
}

void recorded_group_to_facts(const struct recorded_group *group, struct facts *facts)
{
    const struct group_state *state = &group->state;
    for (size_t i = 0; i < state->queue_count; i++) {
        const struct queue_state *queue = &state->queues[i];
        facts_add(facts,
                  (struct fact){FACT_QUEUE, "", queue->name, number_text(facts, queue->start_lsn)});
        for (size_t j = 0; j < queue->move_count; j++) {
            const char *lsn = number_text(facts, queue->moves[j]);
            facts_add(facts, (struct fact){FACT_MOVE, queue->name, lsn, ""});
        }
    }
    for (size_t i = 0; i < state->routes.count; i++) {
        const struct route *route = &state->routes.items[i];
        const char *queue = route->queue != ROUTE_IGNORED ? state->queues[route->queue].name : "";
        facts_add(facts, (struct fact){FACT_ROUTE, queue, route->pattern, ""});
    }
    add_flag(facts, "folds_case", state->routes.fold_case);
    add_flag(facts, "has_source", state->source != NULL);
    add_flag(facts, "wal_lsns", group->lsn_format == LSN_WAL);
    add_flag(facts, "load_due", group_state_awaits_load(state));
    add_text(facts, "sequence_gap", number_text(facts, state->settings.sequence_gap));
    add_text(facts, "diverged", state->diverged);
    add_text(facts, "lost_copy", group->lost_copy);
    add_text(facts, "difference", group->difference);
    if (state->phase == GROUP_FAILED_OVER) {
        add_text(facts, "failover_lsn", number_text(facts, state->failover_lsn));
        add_text(facts, "forced_reason", group->forced_reason);
    }
    facts_sort(facts);
}

static const char *text_of(const struct facts *facts, const char *name)
{
    const struct fact *fact = facts_find(facts, FACT_GROUP, "", name);
    return fact != NULL ? fact->value : NULL;
}

static int64_t number_in(const char *text)
{
    return text != NULL ? strtoll(text, NULL, 10) : 0;
}

static void take_queues(struct facts *facts, struct group_state *state)
{
    const char **names = (const char **)arena_alloc(&facts->arena, facts->count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < facts->count; i++) {
        if (text_equal(facts->items[i].kind, FACT_QUEUE)) {
            names[count++] = facts->items[i].name;
        }
    }
    state->routes.queue_names = names;
    state->queues = arena_alloc(&facts->arena, count, sizeof *state->queues);
    state->queue_count = count;
    for (size_t i = 0; i < count; i++) {
        state->queues[i] = (struct queue_state){
            .name = names[i],
            .start_lsn = number_in(facts_find(facts, FACT_QUEUE, "", names[i])->value),
        };
    }
}

static void take_routes(struct facts *facts, struct group_state *state)
{
    struct route *routes = arena_alloc(&facts->arena, facts->count, sizeof *routes);
    state->routes.items = routes;
    state->routes.fold_case = text_of(facts, "folds_case") != NULL;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (text_equal(fact->kind, FACT_ROUTE)) {
            const struct queue_state *queue = group_state_queue(state, fact->parent);
            routes[state->routes.count++] = (struct route){
                fact->name, queue != NULL ? (size_t)(queue - state->queues) : ROUTE_IGNORED};
        }
    }
}

lsn_t recorded_group_move(const struct fact *fact)
{
    return text_equal(fact->kind, FACT_MOVE) ? number_in(fact->name) : LSN_NONE;
}

struct recorded_group recorded_group_from_facts(const char *name, struct facts *facts)
{
    const char *failover_lsn = text_of(facts, "failover_lsn");
    struct recorded_group group = {
        .state =
            {
                .name = name,
                .source = text_of(facts, "has_source") != NULL ? "" : NULL,
                .load_due = text_of(facts, "load_due") != NULL,
                .settings = {.sequence_gap = number_in(text_of(facts, "sequence_gap"))},
                .phase = failover_lsn != NULL ? GROUP_FAILED_OVER : GROUP_OPEN,
                .failover_lsn = number_in(failover_lsn),
                .applyupto_lsn = LSN_MAX,
                .diverged = text_of(facts, "diverged"),
            },
        .lsn_format = text_of(facts, "wal_lsns") != NULL ? LSN_WAL : LSN_DECIMAL,
        .forced_reason = text_of(facts, "forced_reason"),
        .lost_copy = text_of(facts, "lost_copy"),
        .difference = text_of(facts, "difference"),
    };
    take_queues(facts, &group.state);
    take_routes(facts, &group.state);
    return group;
}

#include "tests/sim/source.h"

#include "capture/router.h"
#include "tests/sim/control.h"
#include "tests/sim/queues.h"

#include <string.h>

struct history history;
static struct table_set *table_set;
static const struct table *tables[MOST_QUEUES][2];

static void describe_tables(void)
{
    static const char *const names[MOST_QUEUES][2] = {
        {"log0", "keyed0"}, {"log1", "keyed1"}, {"log2", "keyed2"}};
    static const struct column columns[] = {{"id", "integer"}, {"value", "integer"}};
    table_set = table_set_new();
    for (size_t queue = 0; queue < MOST_QUEUES; queue++) {
        for (size_t keyed = 0; keyed < 2; keyed++) {
            struct table table = {names[queue][keyed], columns, 2, 0};
            tables[queue][keyed] = table_set_intern(table_set, &table);
        }
    }
}

static void plan_move(void)
{
    int64_t count = (int64_t)stored.group.queue_count;
    lsn_t lsn = source_lsn((int)sim_random(history.transaction_count)) + 5 * sim_random(2);
    history.move_lsn = sim_one_in(3) ? lsn : LSN_MAX;
    history.move_from = (int)sim_random(count);
    history.move_to = (int)((history.move_from + 1 + sim_random(count - 1)) % count);
}

void source_reset(void)
{
    if (table_set == NULL) {
        describe_tables();
    }
    history = (struct history){.transaction_count = 4 + (int)sim_random(MOST_TRANSACTIONS - 3)};
    plan_move();
    bool has_ddl = sim_one_in(3);
    for (int i = 0; i < history.transaction_count; i++) {
        /* Commit times do not quite rise with LSNs. */
        history.time_us[i] = WALL_CLOCK_START_US + (i * 400 + sim_random(600)) * US_PER_MS;
        for (int64_t changes = 1 + sim_random(3); changes > 0; changes--) {
            int home = (int)sim_random((int64_t)stored.group.queue_count);
            int row = (int)sim_random(ROWS);
            bool has_moved =
                home == history.move_from && row > 0 && source_lsn(i) > history.move_lsn;
            history.changes[history.change_count++] = (struct planned_change){
                i, has_moved ? history.move_to : home, home, row, has_ddl && sim_one_in(8)};
        }
    }
}

bool source_is_barrier(int transaction)
{
    for (int i = 0; i < history.change_count; i++) {
        if (history.changes[i].transaction == transaction && history.changes[i].is_ddl) {
            return true;
        }
    }
    return false;
}

/* A statement is one letter, which counts from '0'. */
int source_change_id(const struct change *change)
{
    return change->schema != NULL ? change->schema->statement[0] - '0'
                                  : (int)change->row[1].integer;
}

/* As modify does, before any queue has more. */
static bool store_move(struct error *err)
{
    struct queue_state *former = &stored.queues[history.move_from];
    if (!control_write_begin(SQL_WRITE, err)) {
        return false;
    }
    bool ok = stored.group.phase == GROUP_OPEN || error_set(err, ERROR_FAILED, "it is closed");
    stored.group.generation += former->move_count == 0;
    former->moves = &history.move_lsn;
    former->move_count = 1;
    return control_write_end(ok, true, err);
}

static bool follow_move(struct router *router, struct error *err)
{
    struct route items[MOST_QUEUES + 1];
    struct routes routes = stored.group.routes;
    memcpy(items, routes.items, routes.count * sizeof *items);
    items[routes.count++] =
        (struct route){tables[history.move_from][1]->name, (size_t)history.move_to};
    routes.items = items;
    router_set_routes(router, &routes);
    return stored.queues[history.move_from].move_count > 0 || store_move(err);
}

static bool send_transaction(struct router *router, int transaction, struct error *err)
{
    if (source_lsn(transaction) > history.move_lsn && !follow_move(router, err)) {
        return false;
    }
    for (int i = 0; i < history.change_count; i++) {
        const struct planned_change *planned = &history.changes[i];
        if (planned->transaction != transaction) {
            continue;
        }
        struct value id = {VALUE_INT, .integer = planned->row};
        struct value key[] = {id, {.kind = VALUE_ABSENT}};
        struct value row[] = {id, {VALUE_INT, .integer = i}};
        struct change change = {CHANGE_UPDATE, tables[planned->home][planned->row > 0], key, row,
                                .schema = NULL};
        const char statement[] = {(char)('0' + i), '\0'};
        const struct schema_change schema = {.statement = statement};
        change = planned->is_ddl ? change_of_schema(&schema, table_set) : change;
        if (!router_change(router, &change, err)) {
            return false;
        }
    }
    lsn_t lsn = source_lsn(transaction);
    int64_t time_us = history.time_us[transaction];
    return router_commit(router, lsn, time_us, err) &&
           (!sim_one_in(4) || router_commit(router, lsn + 5, time_us, err));
}

static bool feed(struct router *router, int queue, struct error *err)
{
    int first = (int)sim_random(queues_received_lsn(queue) / 10 + 1);
    if (source_lsn(first) <= queues_received_lsn(queue)) {
        sim_count(EVENT_duplicate_delivery);
    }
    for (int i = first; i < history.transaction_count; i++) {
        bool is_sent = send_transaction(router, i, err);
        if (!is_sent && router_take_rewind(router)) {
            sim_count(EVENT_barrier_read_again);
            router_abort(router);
            is_sent = send_transaction(router, i, err);
        }
        if (!is_sent || (sim_one_in(2) && !router_flush(router, err))) {
            return false;
        }
        kernel_wait(WAKE_STOP, sim_random(sim_one_in(8) ? 30 * US_PER_MS : 2 * US_PER_MS));
    }
    return router_flush(router, err);
}

void source_produce(void)
{
    int queue = kernel_process()->queue;
    const char *name = stored.queues[queue].name;
    /* In the small frames, most transactions span several. */
    struct router *router = router_new(
        &(struct router_options){.frame_limit = FRAME_HEADER_SIZE + (sim_one_in(4) ? 48 : 4096)});
    struct error err = {0};
    struct queue *store = queue_open(NULL, GROUP, name, 0, &err);
    router_set_routes(router, &stored.group.routes);
    if (store != NULL && router_add_queue(router, name, store, &err) && feed(router, queue, &err)) {
        kernel_process()->restarts = false;
    }
    router_free(router);
}

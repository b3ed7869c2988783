/* Drives the real scheduler with random transactions, agents that finish in any order, failures,
 * lost answers and settings that change in flight, and checks every batch against a plain model. */
#include "applier/schedule/scheduler.h"

#include "tests/support/scene.h"

#define TRANSACTIONS 120
#define TABLES 3
#define KEYS 40
#define MOST_KEYS 9
#define AGENTS 4

struct planned {
    struct touch touches[TABLES];
    uint64_t keys[MOST_KEYS];
    struct write_set writes;
    uint64_t key_bits;
    unsigned table_bits;
    unsigned whole_bits;
    bool committed;
    bool running;
};

struct world {
    struct planned plan[TRANSACTIONS];
    size_t added;
    struct latency *latency;
    struct scheduler *scheduler;
    struct schedule_rules rules;
    struct progress target;
    struct batch out[AGENTS];
    size_t out_count;
    bool in_doubt;
    int64_t now_us;
    size_t overtakes;
};

static const struct transaction_set set;
static const struct transaction transaction = {.size = 10};

static lsn_t lsn_of(size_t index)
{
    return (lsn_t)(index + 1) * 10;
}

static size_t index_of(const struct batch_item *item)
{
    return (size_t)item->work.lsn / 10 - 1;
}

static void plan(struct planned *planned)
{
    struct write_set *writes = &planned->writes;
    *writes = (struct write_set){scene_random(40) == 0, planned->touches, 0, planned->keys, 0};
    size_t count = scene_random(4) == 0 ? MOST_KEYS : 1;
    for (size_t i = 0; i < count && !writes->alone; i++) {
        uint64_t key = scene_random(KEYS);
        planned->keys[writes->key_count++] = key + 1;
        planned->key_bits |= UINT64_C(1) << key;
        planned->table_bits |= 1U << (key % TABLES);
    }
    for (size_t table = 0; table < TABLES; table++) {
        if ((planned->table_bits & (1U << table)) != 0) {
            bool whole = scene_random(15) == 0;
            planned->touches[writes->table_count++] = (struct touch){table, whole};
            planned->whole_bits |= (unsigned)whole << table;
        }
    }
}

static bool conflict(const struct planned *a, const struct planned *b)
{
    return a->writes.alone || b->writes.alone || (a->key_bits & b->key_bits) != 0 ||
           (a->whole_bits & b->table_bits) != 0 || (a->table_bits & b->whole_bits) != 0;
}

/* Criterion's assertions are too slow to make a million of. */
#define CHECK(condition)                                                                           \
    if (!(condition))                                                                              \
    cr_assert_fail("%s", #condition)

static void check_batch(struct world *world, const struct batch *batch)
{
    bool in_batch[TRANSACTIONS] = {false};
    bool overtakes = false;
    CHECK(batch_highest_lsn(batch) <= world->rules.limit);
    CHECK(batch->count <= world->rules.batch_transactions);
    for (size_t i = 0; i < batch->count; i++) {
        size_t index = index_of(&batch->items[i]);
        struct planned *planned = &world->plan[index];
        CHECK(!planned->committed && !planned->running);
        for (size_t earlier = 0; earlier < index; earlier++) {
            bool passed = !world->plan[earlier].committed && !in_batch[earlier];
            CHECK(!passed || !conflict(planned, &world->plan[earlier]));
            overtakes |= passed;
        }
        in_batch[index] = planned->running = true;
    }
    CHECK(!overtakes || !(batch->in_order || world->rules.in_order));
    world->overtakes += overtakes;
    for (size_t table = 0; table < TABLES && world->rules.agents_per_table > 0; table++) {
        size_t agents = 0;
        for (size_t i = 0; i < world->out_count; i++) {
            agents += (world->out[i].tables & batch->tables) >> table & 1;
        }
        CHECK(agents < world->rules.agents_per_table);
    }
}

static void dispatch(struct world *world)
{
    struct scheduler *scheduler = world->scheduler;
    for (const struct work *work; (work = scheduler_unplaced(scheduler, &world->rules)) != NULL;) {
        const struct write_set *writes = &world->plan[work->lsn / 10 - 1].writes;
        scheduler_place(scheduler, world->rules.in_order ? NULL : writes);
    }
    int64_t wake_us = INT64_MAX;
    struct batch batch;
    if (scheduler_take(scheduler, &world->rules, world->now_us, &batch, &wake_us)) {
        check_batch(world, &batch);
        world->out[world->out_count++] = batch;
    }
}

static void finish(struct world *world, bool faults)
{
    size_t which = scene_random(world->out_count);
    struct batch batch = world->out[which];
    world->out[which] = world->out[--world->out_count];
    enum batch_outcome outcome = BATCH_COMMITTED;
    size_t committed = batch.count;
    if (faults && scene_random(4) == 0) {
        outcome = (enum batch_outcome)(1 + scene_random(3));
        committed = batch.count > 0 && batch.in_order ? scene_random(batch.count) : 0;
    }
    if (outcome == BATCH_COMMITTED || committed > 0) {
        batch_progress(&batch, committed, 0, &world->target);
    }
    for (size_t i = 0; i < batch.count; i++) {
        world->plan[index_of(&batch.items[i])].committed = i < committed;
        world->plan[index_of(&batch.items[i])].running = false;
    }
    if (faults && scene_random(20) == 0) {
        world->in_doubt = true; /* The answer is lost. */
        outcome = BATCH_RETURNED;
        committed = 0;
    }
    scheduler_finish(world->scheduler, &batch, committed, outcome, world->now_us);
    batch_free(&batch);
    for (size_t i = 0; i < TRANSACTIONS; i++) {
        CHECK(progress_contains(&world->target, lsn_of(i)) == world->plan[i].committed);
    }
}

static void feed(struct world *world)
{
    for (size_t n = 0; n < 20 && world->added < TRANSACTIONS; n++) {
        size_t index = world->added++;
        bool streamed = world->plan[index].writes.alone && index % 2 == 0;
        struct work work = {
            .lsn = lsn_of(index),
            .after = lsn_of(index) - 10,
            .set = streamed ? NULL : &set,
            .transaction = &transaction,
        };
        scheduler_add(world->scheduler, &work);
        scheduler_fed_through(world->scheduler, work.lsn + 5);
    }
}

static void change_rules(struct world *world, bool faults)
{
    world->rules = (struct schedule_rules){
        .limit = faults ? (lsn_t)scene_random((uint64_t)lsn_of(TRANSACTIONS)) : LSN_MAX,
        .agents = 1 + scene_random(AGENTS),
        .in_order = scene_random(8) == 0,
        .batch_transactions = 1 + scene_random(12),
        .gather_us = (int64_t)scene_random(3) * 30000,
        .agents_per_table = scene_random(3),
    };
}

static void step(struct world *world, bool faults)
{
    world->now_us += 20000;
    if (scheduler_wants_more(world->scheduler, &world->rules)) {
        feed(world);
    }
    if (world->in_doubt && world->out_count == 0) {
        CHECK(scheduler_sync(world->scheduler, &world->target, world->now_us));
        world->in_doubt = false;
    }
    if (world->out_count > 0 && scene_random(3) == 0) {
        finish(world, faults);
    } else if (!world->in_doubt) {
        dispatch(world);
    }
}

Test(scheduler, conflicts_keep_their_order_and_everything_commits_once)
{
    scene_seed(11);
    size_t overtakes = 0;
    for (int run = 0; run < 1500; run++) {
        struct world world = {.latency = latency_new()};
        world.scheduler = scheduler_new(&world.latency, 1);
        for (size_t i = 0; i < TRANSACTIONS; i++) {
            plan(&world.plan[i]);
        }
        for (int i = 0; i < 300; i++) {
            if (i % 25 == 0) {
                change_rules(&world, true);
            }
            step(&world, true);
        }
        change_rules(&world, false);
        for (int i = 0; world.target.watermark < lsn_of(TRANSACTIONS - 1) + 5; i++) {
            CHECK(i < 5000);
            step(&world, false);
        }
        cr_assert(world.out_count == 0 && world.target.range_count == 0);
        overtakes += world.overtakes;
        scheduler_free(world.scheduler);
        latency_free(world.latency);
        progress_free(&world.target);
    }
    cr_assert_gt(overtakes, 1500, "the runs hardly exercised commits out of order");
}

/* Adds independent transactions, and returns the size of the batch that then goes out. */
static size_t offer(struct world *world, size_t count, int64_t *wake_us)
{
    while (count-- > 0) {
        lsn_t lsn = lsn_of(world->added++);
        struct work work = {
            .lsn = lsn, .after = lsn - 10, .set = &set, .transaction = &transaction};
        scheduler_add(world->scheduler, &work);
        scheduler_fed_through(world->scheduler, lsn);
    }
    while (scheduler_unplaced(world->scheduler, &world->rules) != NULL) {
        scheduler_place(world->scheduler, &(struct write_set){0});
    }
    struct batch batch;
    *wake_us = INT64_MAX;
    if (!scheduler_take(world->scheduler, &world->rules, world->now_us, &batch, wake_us)) {
        return 0;
    }
    size_t taken = batch.count;
    batch_free(&batch);
    return taken;
}

Test(scheduler, a_further_agent_starts_for_a_full_batch_or_after_a_while)
{
    struct world world = {
        .latency = latency_new(),
        .rules = {.limit = LSN_MAX, .agents = 4, .batch_transactions = 5, .gather_us = 100},
        .now_us = 1,
    };
    world.scheduler = scheduler_new(&world.latency, 1);
    int64_t wake_us = 0;
    cr_assert_eq(offer(&world, 1, &wake_us), 1);
    cr_assert_eq(offer(&world, 2, &wake_us), 0);
    cr_assert_eq(wake_us, 101);
    cr_assert_eq(offer(&world, 3, &wake_us), 5);
    cr_assert_eq(offer(&world, 2, &wake_us), 0);
    world.now_us = wake_us;
    cr_assert_eq(offer(&world, 0, &wake_us), 2);
    scheduler_free(world.scheduler);
    latency_free(world.latency);
}

/* Exactly once, whatever is killed: 200 seeded rounds of SIGKILL, in ten episodes that each take a
 * new group through to a failover.
 *
 * A kill is aimed by progress rather than by the clock: it follows a seeded point of the victim's
 * work by a seeded moment. So it lands in mid-work on a slow machine as on a fast one. */
#include "base/clock.h"
#include "queue/queue.h"
#include "tests/support/ledger.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <criterion/logging.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EPISODES 10
#define PRODUCER_ROUNDS 7
#define APPLIER_ROUNDS 8
#define FAILOVER_ROUNDS 5
#define ROUND_TRANSACTIONS INT64_C(40)
#define JITTER_US 1500
#define STORE_TIMEOUT_MS 60000

struct episode {
    const char *group;
    struct ledger *ledger;
    /* One queue for each table. */
    const char *names[LEDGER_TABLES];
    struct queue *stores[LEDGER_TABLES];
    struct process *appliers[LEDGER_TABLES];
};

/* Kills that found their victim alive, with work begun and unfinished. */
struct hits {
    int producers;
    int appliers;
    int failovers;
};

TestSuite(kill, .init = scene_enter, .fini = scene_leave);

static lsn_t random_lsn(lsn_t below)
{
    return (lsn_t)scene_random((uint64_t)below);
}

static struct queue_info store_info(const struct episode *episode, enum ledger_table table)
{
    struct error err = {0};
    struct queue_info info = {0};
    ASSERT_OK(queue_info(episode->stores[table], &info, &err), err);
    return info;
}

/* Every queue holds its part of every transaction up to this one. */
static lsn_t common_lsn(const struct episode *episode)
{
    lsn_t lsn = LSN_MAX;
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        lsn = lsn_min(lsn, store_info(episode, table).complete_lsn);
    }
    return lsn;
}

/* Transactions that the target still lacks up to `lsn`, summed over the queues. */
static lsn_t unapplied(const struct episode *episode, lsn_t lsn)
{
    lsn_t count = 0;
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        count += ledger_last_change(episode->ledger, table, lsn) -
                 ledger_position(episode->ledger, table);
    }
    return count;
}

/* No table shows part of a transaction, lacks one or repeats one, and none is past what every queue
 * holds. The queues are read last, as they only move forward. */
static void assert_promises(const struct episode *episode)
{
    lsn_t highest = LSN_NONE;
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        highest = lsn_max(highest, ledger_assert_whole(episode->ledger, table));
    }
    lsn_t common = common_lsn(episode);
    cr_assert_leq(highest, common, "applied %" PRI_LSN ", but a queue ends at %" PRI_LSN, highest,
                  common);
}

/* True if it was still running. To have failed by itself is a bug. */
static bool kill_shortly(struct process *victim)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)scene_random(JITTER_US) * 1000}, NULL);
    struct outcome outcome = process_kill(victim, SIGKILL);
    cr_assert(outcome.code == 0 || outcome.code == 128 + SIGKILL, "exited %d: %s", outcome.code,
              outcome.err);
    return outcome.code != 0;
}

/* Like a real source, it begins again below what the queues already hold. */
static char *resent_input(const struct episode *episode, lsn_t through)
{
    lsn_t after = lsn_max(LSN_NONE, common_lsn(episode) - random_lsn(4));
    return ledger_input(episode->ledger, after, through);
}

static void feed(const struct episode *episode, const char *name, lsn_t through)
{
    char *input = resent_input(episode, through);
    scene_write("input.jsonl", input);
    free(input);
    LOCKSTEP_OK("put", name, "input.jsonl");
}

/* The LSN of the last transaction that ends in the input. */
static lsn_t last_whole_lsn(const char *input)
{
    static const char mark[] = "\n{\"lsn\":";
    lsn_t lsn = LSN_NONE;
    for (const char *at = strstr(input, mark); at; at = strstr(at + 1, mark)) {
        if (strchr(at + 1, '\n')) {
            lsn = strtoll(at + strlen(mark), NULL, 10);
        }
    }
    return lsn;
}

/* Its input breaks off at any byte. Most producers feed the group; some feed one queue. */
static bool kill_producer(const struct episode *episode)
{
    enum ledger_table table = (enum ledger_table)scene_random(LEDGER_TABLES);
    bool alone = scene_random(3) == 0;
    struct process *producer =
        LOCKSTEP_START("put", alone ? episode->names[table] : episode->group);

    lsn_t begun = store_info(episode, table).complete_lsn + 1;
    char *input = resent_input(episode, begun);
    process_send(producer, input);
    free(input);
    AWAIT(store_info(episode, table).complete_lsn == begun);

    input = ledger_input(episode->ledger, begun, begun + 2 * ROUND_TRANSACTIONS);
    input[scene_random(strlen(input))] = '\0';
    lsn_t sent = last_whole_lsn(input);
    process_send(producer, input);
    free(input);

    cr_assert(kill_shortly(producer));
    return (alone ? store_info(episode, table).complete_lsn : common_lsn(episode)) < sent;
}

static bool kill_applier(struct episode *episode)
{
    enum ledger_table table = (enum ledger_table)scene_random(LEDGER_TABLES);
    lsn_t start = common_lsn(episode);
    lsn_t end = start + ROUND_TRANSACTIONS;
    lsn_t aim = start + 1 + random_lsn(ROUND_TRANSACTIONS / 2);

    char *input = resent_input(episode, end);
    scene_write("input.jsonl", input);
    free(input);
    struct process *producer = LOCKSTEP_START("put", episode->group, "input.jsonl");
    AWAIT(ledger_position(episode->ledger, table) >= aim);

    cr_assert(kill_shortly(episode->appliers[table]));
    bool unfinished = ledger_assert_whole(episode->ledger, table) <
                      ledger_last_change(episode->ledger, table, end);
    process_expect(process_wait(producer), 0, __FILE__, __LINE__);
    episode->appliers[table] = LOCKSTEP_START("apply", episode->names[table]);
    return unfinished;
}

/* The first is killed as it closes the queues and fences; the rest as they drain. */
static bool kill_failover(const struct episode *episode, lsn_t point, bool first)
{
    lsn_t left = unapplied(episode, point);
    lsn_t aim = lsn_max(0, left - 1 - random_lsn(ROUND_TRANSACTIONS));
    struct process *failover = LOCKSTEP_START("failover", episode->group);
    AWAIT(!process_running(failover) ||
          (first ? store_info(episode, LEDGER_ACCOUNTS).closed : unapplied(episode, point) <= aim));
    return kill_shortly(failover) && unapplied(episode, point) > 0;
}

static void begin_episode(struct episode *episode, int number)
{
    const char *target = scene_path(scene_format("target%d.db", number));
    episode->group = scene_format("ledger%d", number);
    episode->ledger = ledger_new(target);
    /* Small batches make many commits to die between. With one megabyte, long transactions are
     * streamed rather than held. */
    bool atomic = number % 4 < 2;
    LOCKSTEP_OK("group", "create", episode->group, "--target", target,
                atomic ? "mode=atomic" : "mode=received",
                atomic ? "batch_transactions=1" : "batch_transactions=2",
                number % 2 ? "memory_limit_mb=1" : "memory_limit_mb=64");

    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        const char *name = scene_format("%s%d", ledger_table_name(table), number);
        const char *store = scene_path(scene_format("%s.db", name));
        LOCKSTEP_OK("queue", "add", name, "--group", episode->group, "--tables",
                    ledger_table_name(table), "--store", store);
        struct error err = {0};
        struct url url;
        ASSERT_OK(url_resolve(store, NULL, &url, &err), err);
        episode->names[table] = name;
        episode->stores[table] = queue_open(&url, episode->group, name, STORE_TIMEOUT_MS, &err);
        url_free(&url);
        ASSERT_OK(episode->stores[table], err);
    }
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        episode->appliers[table] = LOCKSTEP_START("apply", episode->names[table]);
    }
}

static void kill_while_replicating(struct episode *episode, struct hits *hits)
{
    uint64_t producers = PRODUCER_ROUNDS;
    for (uint64_t rounds = PRODUCER_ROUNDS + APPLIER_ROUNDS; rounds > 0; rounds--) {
        if (scene_random(rounds) < producers) {
            hits->producers += kill_producer(episode);
            producers--;
        } else {
            hits->appliers += kill_applier(episode);
        }
        assert_promises(episode);
    }
    lsn_t end = common_lsn(episode) + 1;
    feed(episode, episode->group, end);
    AWAIT(unapplied(episode, common_lsn(episode)) == 0);
    ledger_assert_at(episode->ledger, common_lsn(episode));
}

static void kill_while_failing_over(struct episode *episode, struct hits *hits)
{
    /* Leaves failover a backlog, with each feed lost at a place of its own. */
    LOCKSTEP_OK("modify", episode->group, "pause");
    lsn_t backlog_end = common_lsn(episode) + (FAILOVER_ROUNDS - 1) * ROUND_TRANSACTIONS;
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        feed(episode, episode->names[table], backlog_end + random_lsn(ROUND_TRANSACTIONS));
        if (scene_random(2) == 0) {
            process_kill(episode->appliers[table], SIGKILL);
            episode->appliers[table] = NULL;
        }
    }
    lsn_t point = common_lsn(episode);
    for (int round = 0; round < FAILOVER_ROUNDS; round++) {
        hits->failovers += kill_failover(episode, point, round == 0);
        assert_promises(episode);
    }
    const char *report = LOCKSTEP_OK("failover", episode->group, "--json").out;
    ASSERT_CONTAINS(report, scene_format("\"lsn\": \"%" PRI_LSN "\"", point));
    ledger_assert_at(episode->ledger, point);
}

static void end_episode(struct episode *episode)
{
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        if (episode->appliers[table]) {
            process_expect(process_kill(episode->appliers[table], SIGTERM), 0, __FILE__, __LINE__);
        }
        queue_free(episode->stores[table]);
    }
    ledger_free(episode->ledger);
}

Test(kill, two_hundred_rounds_lose_and_repeat_nothing)
{
    scene_seed(9);
    struct hits hits = {0};
    for (int number = 0; number < EPISODES; number++) {
        struct episode episode = {0};
        begin_episode(&episode, number);
        kill_while_replicating(&episode, &hits);
        kill_while_failing_over(&episode, &hits);
        end_episode(&episode);
    }
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT recvq, lsn, reason FROM exceptions"), "");

    cr_log_info("killed in mid-work: %d of %d producers, %d of %d appliers, %d of %d failovers",
                hits.producers, EPISODES * PRODUCER_ROUNDS, hits.appliers,
                EPISODES * APPLIER_ROUNDS, hits.failovers, EPISODES * FAILOVER_ROUNDS);
    cr_assert_geq(hits.producers, EPISODES * PRODUCER_ROUNDS / 4);
    cr_assert_geq(hits.appliers, EPISODES * APPLIER_ROUNDS / 4);
    cr_assert_geq(hits.failovers, EPISODES * FAILOVER_ROUNDS / 4);
}

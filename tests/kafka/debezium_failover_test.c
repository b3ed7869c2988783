/* Real Debezium, configured as `check` advises, sends transfers from PostgreSQL and from MySQL.
 * One worker runs both connectors, so that each start of Java serves both. */
#include "base/mem.h"
#include "tests/support/connect_worker.h"
#include "tests/support/kafka_topic.h"
#include "tests/support/mysql_server.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"
#include "tests/support/transfers.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define BANKS 2

TestSuite(debezium_failover, .init = scene_enter, .fini = scene_leave);

struct bank {
    const char *name; /* Of the source's database, the topics' prefix and the group. */
    struct transfers source;
    const char *target;
    const char *connector;
    struct process *run;
    int64_t entries; /* In its topic before the last large transfer. */
    int64_t seen;    /* The last transfer that the target is known to have applied. */
};

struct round {
    struct connect_worker *worker;
    struct bank banks[BANKS];
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `bank` is a name to declare. */
#define FOR_EACH_BANK(bank, r) for (struct bank *bank = r->banks; bank < r->banks + BANKS; bank++)

static const char *fill(const char *text, const char *blank, const char *value)
{
    for (const char *at; (at = strstr(text, blank)) != NULL;) {
        text = scene_format("%.*s%s%s", (int)(at - text), text, value, at + strlen(blank));
    }
    return text;
}

static const char *advised_connector(const struct bank *bank)
{
    bool is_mysql = bank->source.is_mysql;
    const char *text =
        LOCKSTEP_OK("check", "--connector", is_mysql ? "mysql" : "postgres", "--json").out;
    text = fill(text, "PREFIX", bank->name);
    text = fill(text, "HOST", "127.0.0.1");
    text = fill(text, "PORT", scene_format("%d", bank->source.port));
    text = fill(text, "USER", is_mysql ? "root" : "postgres");
    text = fill(text, "PASSWORD", "");
    text = fill(text, "DATABASE", bank->name);
    return fill(text, "BROKERS", getenv("TEST_KAFKA"));
}

static const char *topic_of(const struct bank *bank, const char *table)
{
    const char *schema = bank->source.is_mysql ? bank->name : "public";
    return scene_format("%s.%s.%s", bank->name, schema, table);
}

static void open_bank(struct bank *bank, struct pg_server *targets)
{
    bank->source.database = bank->name;
    transfers_start(&bank->source);
    bank->target = pg_server_url(targets, scene_format("%s_standby", bank->name));
    bank->connector = advised_connector(bank);
    kafka_topic_create(topic_of(bank, "accounts"), 3, NULL);

    LOCKSTEP_OK("group", "create", bank->name, "--target", bank->target, "--source",
                scene_format("debezium://%s/%s", getenv("TEST_KAFKA"), bank->name));
    const char *const queues[] = {"accounts", "counter,recent", "transfers,entries"};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        LOCKSTEP_OK("queue", "add", scene_format("%s_%zu", bank->name, i), "--group", bank->name,
                    "--tables", queues[i]);
    }
    bank->run = LOCKSTEP_START("run", bank->name);
}

static void add_connectors(struct round *round)
{
    FOR_EACH_BANK (bank, round) {
        connect_worker_add(round->worker, bank->connector);
    }
}

static int64_t applied(const struct bank *bank)
{
    cr_assert(process_running(bank->run), "run has ended:\n%s", process_err(bank->run));
    if (scene_query_int(bank->target, "SELECT count(to_regclass('counter'))") == 0) {
        return 0;
    }
    return scene_query_int(bank->target, "SELECT coalesce(max(n), 0) FROM counter");
}

/* Until each target has a transfer that its source has yet to make. */
static void await_progress(struct round *round)
{
    FOR_EACH_BANK (bank, round) {
        bank->seen = transfers_count(&bank->source) + 1 + (int64_t)scene_random(20);
    }
    FOR_EACH_BANK (bank, round) {
        AWAIT(applied(bank) >= bank->seen);
    }
}

static void kill_lockstep(struct bank *bank)
{
    process_expect(process_kill(bank->run, SIGKILL), 128 + SIGKILL, __FILE__, __LINE__);
}

static void restart_lockstep(struct round *round)
{
    FOR_EACH_BANK (bank, round) {
        kill_lockstep(bank);
        bank->run = LOCKSTEP_START("run", bank->name);
    }
}

/* Aims at the middle of a transaction, when some topics have their part and others do not. */
static void kill_connectors(struct round *round)
{
    FOR_EACH_BANK (bank, round) {
        bank->entries = kafka_topic_high(topic_of(bank, "entries"));
        transfers_commit_large(&bank->source);
    }
    int64_t part = TRANSFERS_LARGE / 10 + (int64_t)scene_random(TRANSFERS_LARGE / 3);
    FOR_EACH_BANK (bank, round) {
        AWAIT(kafka_topic_high(topic_of(bank, "entries")) > bank->entries + part);
    }
    connect_worker_kill(round->worker);
    FOR_EACH_BANK (bank, round) {
        cr_log_info("%s: killed about %lld entries after the start of a transfer with %d",
                    bank->name,
                    (long long)(kafka_topic_high(topic_of(bank, "entries")) - bank->entries),
                    TRANSFERS_LARGE);
    }
}

/* One killed before it has saved an offset would take a new snapshot instead. */
static void restart_connectors(struct round *round)
{
    FOR_EACH_BANK (bank, round) {
        AWAIT(strstr(connect_worker_offsets(round->worker, bank->name), "transaction_id") != NULL);
    }
    kill_connectors(round);
    connect_worker_start(round->worker);
    add_connectors(round);
}

static void fail_over(struct bank *bank)
{
    bool lockstep_is_lost = scene_random(2) == 0;
    if (lockstep_is_lost) {
        kill_lockstep(bank);
    }
    ASSERT_FIELD(LOCKSTEP_OK("failover", bank->name, "--json").out, "consistent", "true");
    transfers_stop(&bank->source);
    int64_t last = transfers_assert_past_state(&bank->source, bank->target);
    cr_assert_geq(last, bank->seen);
    cr_log_info("%s: the target is as the source was after transfer %lld of %lld", bank->name,
                (long long)last, (long long)transfers_count(&bank->source));
    if (!lockstep_is_lost) {
        process_expect(process_kill(bank->run, SIGTERM), 0, __FILE__, __LINE__);
    }
}

static void play(struct round *round, struct pg_server *targets)
{
    connect_worker_start(round->worker);
    FOR_EACH_BANK (bank, round) {
        open_bank(bank, targets);
    }
    add_connectors(round);
    await_progress(round);

    restart_connectors(round);
    /* Lockstep dies either among the connectors' repeats or after them. */
    if (scene_random(2) == 0) {
        await_progress(round);
    }
    restart_lockstep(round);
    await_progress(round);

    kill_connectors(round);
    FOR_EACH_BANK (bank, round) {
        fail_over(bank);
    }
}

Test(debezium_failover, each_target_is_a_state_of_its_source_after_kills)
{
    long rounds = scene_setting("TEST_DEBEZIUM_ROUNDS", 1);
    scene_seed(20261231);
    struct pg_server *postgres = pg_server_new(NULL);
    const char *admin = pg_server_url(postgres, "postgres");
    int mysql_port = mysql_server_start();
    struct connect_worker worker = {0};
    for (long number = 1; number <= rounds; number++) {
        struct round round = {
            .worker = &worker,
            .banks = {{.name = scene_format("postgres%ld", number),
                       .source = {.port = pg_server_port(postgres)}},
                      {.name = scene_format("mysql%ld", number),
                       .source = {.is_mysql = true, .port = mysql_port}}},
        };
        play(&round, postgres);
        /* The next round's connector has the same slot name. */
        AWAIT(scene_query_int(admin, "SELECT count(active_pid) FROM pg_replication_slots") == 0);
        scene_sql(admin, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    }
}

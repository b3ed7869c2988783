#include "tests/support/fault_run.h"

#include "base/mem.h"
#include "base/text.h"
#include "queue/queue.h"
#include "tests/support/disk.h"
#include "tests/support/report.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define CLONE "clone"
#define LONG_ONE_IN 30
#define MAX_ATTEMPTS 200
#define MAX_PROCESSES 5
#define QUEUE_TIMEOUT_MS 30000

static const char *const queues[] = {"books", "history"};

static bool is_server(const char *url)
{
    return text_starts_with(url, "postgresql:");
}

static const char *store_of(const struct fault_run *fault_run, const char *queue)
{
    return fault_run->store_of != NULL ? fault_run->store_of(queue)
                                       : scene_format(FAULT_RUN_SITE "/%s.db", queue);
}

void fault_run_begin(struct fault_run *fault_run)
{
    disk_attach(FAULT_RUN_SITE);
    disk_share(scene_random(3) > 0);
    fault_run->target = fault_run->target != NULL ? fault_run->target : FAULT_RUN_SITE "/target.db";
    fault_run->control =
        fault_run->control != NULL ? fault_run->control : FAULT_RUN_SITE "/lockstep.db";
    fault_run->branches_go_with = LEDGER_ACCOUNTS;
    fault_run->ledger =
        ledger_new(fault_run->source != NULL ? fault_run->source : fault_run->target);
    if (fault_run->source != NULL && is_server(fault_run->source)) {
        scene_sql(fault_run->source, "ALTER TABLE history REPLICA IDENTITY FULL");
    }
    ledger_set_target(fault_run->ledger, fault_run->target);
    ledger_set_long_share(fault_run->ledger, LONG_ONE_IN);
    disk_sync();
    cr_assert(setenv("LOCKSTEP_CONTROL", fault_run->control, 1) == 0);
    LOCKSTEP_OK("group", "create", "g", "--target", fault_run->target, "heartbeat_ms=50",
                fault_run->commits_apart ? "mode=received" : "mode=atomic");
    if (fault_run->source != NULL) {
        LOCKSTEP_OK("modify", "g", scene_format("source=%s", fault_run->source));
    }
    LOCKSTEP_OK("queue", "add", "books", "--group", "g", "--tables", "accounts,branches", "--store",
                store_of(fault_run, "books"));
    LOCKSTEP_OK("queue", "add", "history", "--group", "g", "--tables", "history", "--store",
                store_of(fault_run, "history"));
}

static void assert_latency_adds_up(const char *control)
{
    cr_assert_eq(scene_query_int(control,
                                 "SELECT count(*) FROM applymon WHERE abs(apply_latency -"
                                 " dependency_delay - mcgsync_delay - workq_wait_time - retry_time"
                                 " - dbms_time) > 0.001"),
                 0, "promise 5: the parts of apply_latency do not add up");
}

void fault_run_end(struct fault_run *fault_run)
{
    assert_latency_adds_up(fault_run->control);
    ledger_free(fault_run->ledger);
    RUN_OK(ARGV("rm", "-rf", FAULT_RUN_SITE, CLONE));
}

static lsn_t ask_store(const char *store, const char *name)
{
    struct error err;
    struct url url;
    struct queue_info info;
    ASSERT_OK(url_resolve(store, NULL, &url, &err), err);
    struct queue *queue = queue_open(&url, "g", name, QUEUE_TIMEOUT_MS, &err);
    ASSERT_OK(queue != NULL && queue_info(queue, &info, &err), err);
    queue_free(queue);
    url_free(&url);
    return info.complete_lsn;
}

lsn_t fault_run_held_lsn(const struct fault_run *fault_run, const char *queue)
{
    if (fault_run->store_of != NULL) {
        return ask_store(fault_run->store_of(queue), queue);
    }
    return scene_query_int(store_of(fault_run, queue),
                           "SELECT coalesce((SELECT max(through_lsn) FROM frames),"
                           " deleted_lsn) FROM queue_state");
}

lsn_t fault_run_assert_whole(const struct fault_run *fault_run)
{
    if (is_server(fault_run->target)) {
        ledger_assert_atomic(fault_run->ledger);
        return lsn_max(ledger_position(fault_run->ledger, LEDGER_ACCOUNTS),
                       ledger_position(fault_run->ledger, LEDGER_HISTORY));
    }
    lsn_t positions[LEDGER_TABLES];
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        positions[table] = ledger_assert_whole(fault_run->ledger, table);
    }
    lsn_t mate = positions[fault_run->branches_go_with];
    cr_assert_eq(positions[LEDGER_BRANCHES],
                 ledger_last_change(fault_run->ledger, LEDGER_BRANCHES, mate),
                 "promise 4: one queue's tables are at LSNs %" PRI_LSN " and %" PRI_LSN, mate,
                 positions[LEDGER_BRANCHES]);
    return lsn_max(positions[LEDGER_ACCOUNTS], positions[LEDGER_HISTORY]);
}

void fault_run_assert_failed_over(const struct fault_run *fault_run, struct outcome outcome)
{
    cr_assert(outcome.code == 0 || fault_run->may_refuse, "promise 2: failover exits %d:\n%s%s",
              outcome.code, outcome.out, outcome.err);
    if (outcome.code == 0) {
        /* A source's LSNs are not the ledger's numbers. */
        ledger_assert_at(fault_run->ledger,
                         fault_run->source != NULL
                             ? ledger_position(fault_run->ledger, LEDGER_HISTORY)
                             : strtoll(report_field(outcome.out, "lsn"), NULL, 10));
    }
}

/* A copy of the site fails over, so that the fault run can go on. A server cannot be copied. */
static void check_failover(const struct fault_run *fault_run)
{
    if (is_server(fault_run->target) || is_server(fault_run->control) ||
        fault_run->store_of != NULL) {
        if (!fault_run->may_refuse) {
            LOCKSTEP_OK("failover", "g", "--dry-run");
        }
        return;
    }
    RUN_OK(ARGV("sh", "-c", "rm -rf \"$1\" && cp -a \"$0\" \"$1\"", FAULT_RUN_SITE, CLONE));
    const char *control = CLONE "/lockstep.db";
    ledger_set_target(fault_run->ledger, CLONE "/target.db");
    fault_run_assert_failed_over(fault_run,
                                 LOCKSTEP("failover", "g", "--json", "--control", control));
    ledger_set_target(fault_run->ledger, fault_run->target);
}

static void check_promises(const struct fault_run *fault_run)
{
    /* A load creates and replaces tables one at a time. */
    lsn_t applied =
        fault_run->source == NULL || !fault_run->may_refuse ? fault_run_assert_whole(fault_run) : 0;
    for (size_t i = 0; fault_run->source == NULL && i < COUNT_OF(queues); i++) {
        cr_assert_leq(applied, fault_run_held_lsn(fault_run, queues[i]),
                      "promise 1: LSN %" PRI_LSN " is applied, but queue %s does not hold it",
                      applied, queues[i]);
    }
    check_failover(fault_run);
    assert_latency_adds_up(fault_run->control);
}

static void arm(const struct fault_run *fault_run, int attempt)
{
    cr_assert_lt(attempt, MAX_ATTEMPTS, "the hazard lets nothing through");
    if (fault_run->hazard.arm != NULL) {
        fault_run->hazard.arm(attempt);
    }
}

/* `stopped` is the outcome of a process that did not do its job, if there was one. */
static void settle(struct fault_run *fault_run, const struct outcome *stopped)
{
    bool struck = fault_run->hazard.settle != NULL && fault_run->hazard.settle();
    cr_assert(stopped == NULL || (struck && stopped->code == fault_run->hazard.exit_code),
              "exit %d %s a fault:\n%s%s", stopped->code, struck ? "after" : "without",
              stopped->out, stopped->err);
    if (struck) {
        fault_run->blows++;
        check_promises(fault_run);
    }
}

struct outcome fault_run_command(struct fault_run *fault_run, int code, const char *const *argv)
{
    for (int attempt = 0;; attempt++) {
        arm(fault_run, attempt);
        struct outcome outcome = process_wait(process_start(argv));
        settle(fault_run, outcome.code == code ? NULL : &outcome);
        if (outcome.code == code) {
            return outcome;
        }
    }
}

void fault_run_write(struct fault_run *fault_run, lsn_t after, lsn_t through)
{
    if (fault_run->source != NULL) {
        ledger_commit(fault_run->ledger, fault_run->source, "", after, through);
        return;
    }
    char *input = ledger_input(fault_run->ledger, after, through);
    scene_write(FAULT_RUN_INPUT, input);
    free(input);
}

struct crowd {
    struct process *processes[MAX_PROCESSES];
    size_t count;
    struct process *serve;
    struct outcome stopped; /* Of the first to fail. */
};

static void note_end(struct crowd *crowd, struct outcome outcome)
{
    /* A `serve` that dies closes its sockets first, so its producer may be seen to end before it.
     */
    if (outcome.code == 1 && strstr(outcome.err, "lockstep: channel to") != NULL) {
        outcome = process_wait(crowd->serve);
    }
    crowd->stopped = crowd->stopped.code == 0 ? outcome : crowd->stopped;
}

static bool has_failed(struct crowd *crowd)
{
    for (size_t i = 0; i < crowd->count; i++) {
        if (!process_running(crowd->processes[i])) {
            note_end(crowd, process_wait(crowd->processes[i]));
        }
    }
    return crowd->stopped.code != 0;
}

static void join(struct crowd *crowd, struct process *process)
{
    cr_assert_lt(crowd->count, MAX_PROCESSES);
    crowd->processes[crowd->count++] = process;
}

/* The URL of a new `serve`, or NULL if the hazard has stopped it already. */
static const char *join_serve(struct crowd *crowd)
{
    struct serving serving = serving_try_channels();
    crowd->serve = serving.process;
    join(crowd, crowd->serve);
    return serving.url;
}

/* `to` is NULL for one beside the queues. */
static struct process *start_producer(const struct fault_run *fault_run, const char *name,
                                      const char *to)
{
    if (fault_run->source == NULL) {
        return to != NULL ? LOCKSTEP_START("put", name, FAULT_RUN_INPUT, SERVING_TO(to))
                          : LOCKSTEP_START("put", name, FAULT_RUN_INPUT);
    }
    return to != NULL
               ? LOCKSTEP_START("capture", name, SERVING_TO(to), "--source", fault_run->source)
               : LOCKSTEP_START("capture", name);
}

/* `serve` is killed as soon as the put has ended, so what it acknowledged must be durable. */
static void put_over_channel(struct fault_run *fault_run, const char *name)
{
    bool is_done = false;
    for (int attempt = 0; !is_done; attempt++) {
        arm(fault_run, attempt);
        struct crowd crowd = {0};
        const char *to = join_serve(&crowd);
        if (to != NULL) {
            join(&crowd, start_producer(fault_run, name, to));
        }
        struct process *last = crowd.processes[crowd.count - 1];
        AWAIT(has_failed(&crowd) || !process_running(last));
        is_done = !has_failed(&crowd);
        for (size_t i = 0; i < crowd.count; i++) {
            process_kill(crowd.processes[i], SIGKILL);
        }
        settle(fault_run, is_done ? NULL : &crowd.stopped);
    }
}

void fault_run_put(struct fault_run *fault_run, const char *name, lsn_t through)
{
    if (fault_run->over_channel) {
        put_over_channel(fault_run, name);
    } else {
        FAULT_RUN_OK(fault_run, "put", name, FAULT_RUN_INPUT);
    }
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        if (text_equal(name, "g") || text_equal(name, queues[i])) {
            cr_assert_eq(fault_run_held_lsn(fault_run, queues[i]), through,
                         "queue %s has lost what put acknowledged", queues[i]);
        }
    }
}

static bool is_trimmed(const char *source)
{
    const char *log = scene_query(source, "SELECT name FROM sqlite_schema WHERE name GLOB '*_log'");
    return scene_query_int(source, scene_format("SELECT count(*) FROM %s", log)) == 1;
}

static bool has_arrived(const struct fault_run *fault_run, lsn_t through)
{
    return ledger_position(fault_run->ledger, LEDGER_ACCOUNTS) == through &&
           ledger_position(fault_run->ledger, LEDGER_HISTORY) == through &&
           (!is_server(fault_run->target) || ledger_is_at(fault_run->ledger, through)) &&
           (!fault_run->awaits_trim || is_trimmed(fault_run->source));
}

static struct crowd run_crowd(struct fault_run *fault_run, const char *const *names, lsn_t through)
{
    struct crowd crowd = {0};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        join(&crowd, LOCKSTEP_START("apply", queues[i]));
    }
    const char *to = fault_run->over_channel ? join_serve(&crowd) : NULL;
    size_t first_producer = crowd.count;
    for (; *names != NULL && (to != NULL || !fault_run->over_channel); names++) {
        join(&crowd, start_producer(fault_run, *names, to));
    }
    AWAIT(has_failed(&crowd) || has_arrived(fault_run, through));
    for (size_t i = crowd.count; i-- > 0;) {
        /* A capture that is asked to stop tells the source how far it has got. */
        bool asks = fault_run->source != NULL && i >= first_producer && crowd.stopped.code == 0;
        struct outcome outcome = process_kill(crowd.processes[i], asks ? SIGTERM : SIGKILL);
        if (asks && outcome.code != 128 + SIGTERM) {
            note_end(&crowd, outcome);
        }
    }
    return crowd;
}

void fault_run_live(struct fault_run *fault_run, const char *const *names, lsn_t through)
{
    /* The hazard may take back what the target showed, if that was not yet durable. */
    for (int attempt = 0; !has_arrived(fault_run, through); attempt++) {
        arm(fault_run, attempt);
        struct crowd crowd = run_crowd(fault_run, names, through);
        settle(fault_run, crowd.stopped.code != 0 ? &crowd.stopped : NULL);
    }
    ledger_assert_at(fault_run->ledger, through);
}

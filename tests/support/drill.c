#include "tests/support/drill.h"

#include "base/mem.h"
#include "base/text.h"
#include "tests/support/disk.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>

#define CLONE "clone"
#define LONG_ONE_IN 30
#define MAX_ATTEMPTS 200
#define MAX_PROCESSES 4

static const char *const queues[] = {"books", "history"};

static void run_tool(const char *const *argv)
{
    process_expect(process_wait(process_start(argv)), 0, __FILE__, __LINE__);
}

static bool is_server(const char *url)
{
    return text_starts_with(url, "postgresql:");
}

static const char *store_of(const char *queue)
{
    return scene_format(DRILL_SITE "/%s.db", queue);
}

void drill_begin(struct drill *drill)
{
    disk_attach(DRILL_SITE);
    disk_share(scene_random(3) > 0);
    drill->target = drill->target != NULL ? drill->target : DRILL_SITE "/target.db";
    drill->control = drill->control != NULL ? drill->control : DRILL_SITE "/lockstep.db";
    drill->branches_go_with = LEDGER_ACCOUNTS;
    drill->ledger = ledger_new(drill->source != NULL ? drill->source : drill->target);
    if (drill->source != NULL && is_server(drill->source)) {
        scene_sql(drill->source, "ALTER TABLE history REPLICA IDENTITY FULL");
    }
    ledger_set_target(drill->ledger, drill->target);
    ledger_set_long_share(drill->ledger, LONG_ONE_IN);
    disk_sync();
    cr_assert(setenv("LOCKSTEP_CONTROL", drill->control, 1) == 0);
    LOCKSTEP_OK("group", "create", "g", "--target", drill->target, "heartbeat_ms=50");
    if (drill->source != NULL) {
        LOCKSTEP_OK("modify", "g", scene_format("source=%s", drill->source));
    }
    LOCKSTEP_OK("queue", "add", "books", "--group", "g", "--tables", "accounts,branches", "--store",
                store_of("books"));
    LOCKSTEP_OK("queue", "add", "history", "--group", "g", "--tables", "history", "--store",
                store_of("history"));
}

static void assert_latency_adds_up(const char *control)
{
    cr_assert_eq(scene_query_int(control,
                                 "SELECT count(*) FROM applymon WHERE abs(apply_latency -"
                                 " dependency_delay - mcgsync_delay - workq_wait_time - retry_time"
                                 " - dbms_time) > 0.001"),
                 0, "promise 5: the parts of apply_latency do not add up");
}

void drill_end(struct drill *drill)
{
    assert_latency_adds_up(drill->control);
    ledger_free(drill->ledger);
    run_tool(ARGV("rm", "-rf", DRILL_SITE, CLONE));
}

lsn_t drill_held_lsn(const char *queue)
{
    return scene_query_int(store_of(queue), "SELECT coalesce((SELECT max(through_lsn) FROM frames),"
                                            " deleted_lsn) FROM queue_state");
}

lsn_t drill_assert_whole(const struct drill *drill)
{
    if (is_server(drill->target)) {
        ledger_assert_atomic(drill->ledger);
        return lsn_max(ledger_position(drill->ledger, LEDGER_ACCOUNTS),
                       ledger_position(drill->ledger, LEDGER_HISTORY));
    }
    lsn_t positions[LEDGER_TABLES];
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        positions[table] = ledger_assert_whole(drill->ledger, table);
    }
    lsn_t mate = positions[drill->branches_go_with];
    cr_assert_eq(positions[LEDGER_BRANCHES],
                 ledger_last_change(drill->ledger, LEDGER_BRANCHES, mate),
                 "promise 4: one queue's tables are at LSNs %" PRI_LSN " and %" PRI_LSN, mate,
                 positions[LEDGER_BRANCHES]);
    return lsn_max(positions[LEDGER_ACCOUNTS], positions[LEDGER_HISTORY]);
}

void drill_assert_failed_over(const struct drill *drill, struct outcome outcome)
{
    cr_assert(outcome.code == 0 || drill->may_refuse, "promise 2: failover exits %d:\n%s%s",
              outcome.code, outcome.out, outcome.err);
    if (outcome.code == 0) {
        /* A source's LSNs are not the ledger's numbers. */
        ledger_assert_at(drill->ledger, drill->source != NULL
                                            ? ledger_position(drill->ledger, LEDGER_HISTORY)
                                            : strtoll(report_field(outcome.out, "lsn"), NULL, 10));
    }
}

/* A copy of the site fails over, so that the drill can go on. A server cannot be copied. */
static void check_failover(const struct drill *drill)
{
    if (is_server(drill->target) || is_server(drill->control)) {
        if (!drill->may_refuse) {
            LOCKSTEP_OK("failover", "g", "--dry-run");
        }
        return;
    }
    run_tool(ARGV("sh", "-c", "rm -rf \"$1\" && cp -a \"$0\" \"$1\"", DRILL_SITE, CLONE));
    const char *control = CLONE "/lockstep.db";
    ledger_set_target(drill->ledger, CLONE "/target.db");
    drill_assert_failed_over(drill, LOCKSTEP("failover", "g", "--json", "--control", control));
    ledger_set_target(drill->ledger, drill->target);
}

static void check_promises(const struct drill *drill)
{
    /* A load creates and replaces tables one at a time. */
    lsn_t applied = drill->source == NULL || !drill->may_refuse ? drill_assert_whole(drill) : 0;
    for (size_t i = 0; drill->source == NULL && i < COUNT_OF(queues); i++) {
        cr_assert_leq(applied, drill_held_lsn(queues[i]),
                      "promise 1: LSN %" PRI_LSN " is applied, but queue %s does not hold it",
                      applied, queues[i]);
    }
    check_failover(drill);
    assert_latency_adds_up(drill->control);
}

static void arm(const struct drill *drill, int attempt)
{
    cr_assert_lt(attempt, MAX_ATTEMPTS, "the hazard lets nothing through");
    if (drill->hazard.arm != NULL) {
        drill->hazard.arm(attempt);
    }
}

/* `stopped` is the outcome of a process that did not do its job, if there was one. */
static void settle(struct drill *drill, const struct outcome *stopped)
{
    bool struck = drill->hazard.settle != NULL && drill->hazard.settle();
    cr_assert(stopped == NULL || (struck && stopped->code == drill->hazard.exit_code),
              "exit %d %s a fault:\n%s%s", stopped->code, struck ? "after" : "without",
              stopped->out, stopped->err);
    if (struck) {
        drill->blows++;
        check_promises(drill);
    }
}

struct outcome drill_run(struct drill *drill, int code, const char *const *argv)
{
    for (int attempt = 0;; attempt++) {
        arm(drill, attempt);
        struct outcome outcome = process_wait(process_start(argv));
        settle(drill, outcome.code == code ? NULL : &outcome);
        if (outcome.code == code) {
            return outcome;
        }
    }
}

void drill_write(struct drill *drill, lsn_t after, lsn_t through)
{
    if (drill->source != NULL) {
        ledger_commit(drill->ledger, drill->source, "", after, through);
        return;
    }
    char *input = ledger_input(drill->ledger, after, through);
    scene_write(DRILL_INPUT, input);
    free(input);
}

void drill_put(struct drill *drill, const char *name, lsn_t through)
{
    DRILL_OK(drill, "put", name, DRILL_INPUT);
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        if (text_equal(name, "g") || text_equal(name, queues[i])) {
            cr_assert_eq(drill_held_lsn(queues[i]), through,
                         "queue %s has lost what put acknowledged", queues[i]);
        }
    }
}

struct crowd {
    struct process *processes[MAX_PROCESSES];
    size_t count;
    struct outcome stopped; /* Of the first to fail. */
};

static void note_end(struct crowd *crowd, struct outcome outcome)
{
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

static bool is_trimmed(const char *source)
{
    const char *log = scene_query(source, "SELECT name FROM sqlite_schema WHERE name GLOB '*_log'");
    return scene_query_int(source, scene_format("SELECT count(*) FROM %s", log)) == 1;
}

static bool has_arrived(const struct drill *drill, lsn_t through)
{
    return ledger_position(drill->ledger, LEDGER_ACCOUNTS) == through &&
           ledger_position(drill->ledger, LEDGER_HISTORY) == through &&
           (!is_server(drill->target) || ledger_is_at(drill->ledger, through)) &&
           (!drill->awaits_trim || is_trimmed(drill->source));
}

static struct crowd run_crowd(struct drill *drill, const char *const *names, lsn_t through)
{
    struct crowd crowd = {0};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        crowd.processes[crowd.count++] = LOCKSTEP_START("apply", queues[i]);
    }
    for (; *names != NULL; names++) {
        cr_assert_lt(crowd.count, MAX_PROCESSES);
        crowd.processes[crowd.count++] = drill->source != NULL
                                             ? LOCKSTEP_START("capture", *names)
                                             : LOCKSTEP_START("put", *names, DRILL_INPUT);
    }
    AWAIT(has_failed(&crowd) || has_arrived(drill, through));
    for (size_t i = 0; i < crowd.count; i++) {
        /* A capture that is asked to stop tells the source how far it has got. */
        bool asks = drill->source != NULL && i >= COUNT_OF(queues) && crowd.stopped.code == 0;
        struct outcome outcome = process_kill(crowd.processes[i], asks ? SIGTERM : SIGKILL);
        if (asks && outcome.code != 128 + SIGTERM) {
            note_end(&crowd, outcome);
        }
    }
    return crowd;
}

void drill_live(struct drill *drill, const char *const *names, lsn_t through)
{
    /* The hazard may take back what the target showed, if that was not yet durable. */
    for (int attempt = 0; !has_arrived(drill, through); attempt++) {
        arm(drill, attempt);
        struct crowd crowd = run_crowd(drill, names, through);
        settle(drill, crowd.stopped.code != 0 ? &crowd.stopped : NULL);
    }
    ledger_assert_at(drill->ledger, through);
}

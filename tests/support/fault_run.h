/* Commands that are tried until they get past a hazard, with the promises checked after each blow.
 *
 * Group g replicates the ledger through the queues books (accounts and branches) and history. Its
 * SQLite files, other than a source, are in the folder FAULT_RUN_SITE, on the disk of disk.h. */
#ifndef TESTS_SUPPORT_FAULT_RUN_H
#define TESTS_SUPPORT_FAULT_RUN_H

#include "tests/support/ledger.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#define FAULT_RUN_SITE "site"
#define FAULT_RUN_INPUT "input.jsonl"

struct hazard {
    /* Before each try of a command, counted from 0. In the end it must let one through. */
    void (*arm)(int attempt);

    /* After the try, with nothing running: does any further harm, and tells whether it struck. */
    bool (*settle)(void);

    int exit_code; /* Of a process that it stops. */
};

struct fault_run {
    /* URLs. The defaults are no source, and SQLite files on the disk. */
    const char *source;
    const char *target;
    const char *control;
    const char *(*store_of)(const char *queue); /* NULL for files on the disk. */
    bool over_channel;  /* Producers send to a `serve`, which the hazard strikes too. */
    bool commits_apart; /* Under mode=received, where only the gate holds a queue back. */
    struct hazard hazard;

    /* The rest is set by fault_run_begin. A story keeps the next two true to the group. */
    enum ledger_table branches_go_with;
    bool may_refuse;  /* A failover need not find a consistent point, or reach it. */
    bool awaits_trim; /* fault_run_live goes on until a SQLite source's log is trimmed. */
    struct ledger *ledger;
    int blows;
};

/* Makes the disk, the ledger's tables at the source or else the target, and the group. */
void fault_run_begin(struct fault_run *fault_run);

/* Checks promise 5, and removes what is on the disk. */
void fault_run_end(struct fault_run *fault_run);

/* Runs lockstep until it exits with `code`. */
#define FAULT_RUN_EXITS(fault_run, code, ...)                                                      \
    fault_run_command(fault_run, code, ARGV(process_lockstep_path(), __VA_ARGS__))
#define FAULT_RUN_OK(fault_run, ...) FAULT_RUN_EXITS(fault_run, 0, __VA_ARGS__)

struct outcome fault_run_command(struct fault_run *fault_run, int code, const char *const *argv);

/* Writes FAULT_RUN_INPUT, which fault_run_put and fault_run_live feed from, or commits at the
 * source if there is one: the transactions above `after`, up to and including `through`. */
void fault_run_write(struct fault_run *fault_run, lsn_t after, lsn_t through);

/* Puts the file on the group or a queue, and checks that it is held as far as `through`. */
void fault_run_put(struct fault_run *fault_run, const char *name, lsn_t through);

/* Runs both appliers and a put or a capture for each name, until the target is at `through`. */
void fault_run_live(struct fault_run *fault_run, const char *const *names, lsn_t through);

/* How far a queue's store says that it is complete. */
lsn_t fault_run_held_lsn(const struct fault_run *fault_run, const char *queue);

/* Promises 3 and 4: no transaction is at the target in part or twice. Returns the newest. */
lsn_t fault_run_assert_whole(const struct fault_run *fault_run);

/* Promise 2, given the outcome of `failover --json`: exit 0 means that every table is at its LSN.
 */
void fault_run_assert_failed_over(const struct fault_run *fault_run, struct outcome outcome);

#endif

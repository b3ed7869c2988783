/* Commands that are tried until they get past a hazard, with the promises checked after each blow.
 *
 * Group g replicates the ledger through the queues books (accounts and branches) and history. Its
 * SQLite files, other than a source, are in the folder DRILL_SITE, on the disk of disk.h. */
#ifndef TESTS_SUPPORT_DRILL_H
#define TESTS_SUPPORT_DRILL_H

#include "tests/support/ledger.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#define DRILL_SITE "site"
#define DRILL_INPUT "input.jsonl"

struct hazard {
    /* Before each try of a command, counted from 0. In the end it must let one through. */
    void (*arm)(int attempt);

    /* After the try, with nothing running: does any further harm, and tells whether it struck. */
    bool (*settle)(void);

    int exit_code; /* Of a process that it stops. */
};

struct drill {
    /* URLs. The defaults are no source, and SQLite files on the disk. */
    const char *source;
    const char *target;
    const char *control;
    struct hazard hazard;

    /* The rest is set by drill_begin. A story keeps the next two true to the group. */
    enum ledger_table branches_go_with;
    bool may_refuse;  /* A failover need not find a consistent point, or reach it. */
    bool awaits_trim; /* drill_live goes on until a SQLite source's log is trimmed. */
    struct ledger *ledger;
    int blows;
};

/* Makes the disk, the ledger's tables at the source or else the target, and the group. */
void drill_begin(struct drill *drill);

/* Checks promise 5, and removes what is on the disk. */
void drill_end(struct drill *drill);

/* Runs lockstep until it exits with `code`. */
#define DRILL_EXITS(drill, code, ...)                                                              \
    drill_run(drill, code, ARGV(process_lockstep_path(), __VA_ARGS__))
#define DRILL_OK(drill, ...) DRILL_EXITS(drill, 0, __VA_ARGS__)

struct outcome drill_run(struct drill *drill, int code, const char *const *argv);

/* Writes DRILL_INPUT, which drill_put and drill_live feed from, or commits at the source if there
 * is one: the transactions above `after`, up to and including `through`. */
void drill_write(struct drill *drill, lsn_t after, lsn_t through);

/* Puts the file on the group or a queue, and checks that it is held as far as `through`. */
void drill_put(struct drill *drill, const char *name, lsn_t through);

/* Runs both appliers and a put or a capture for each name, until the target is at `through`. */
void drill_live(struct drill *drill, const char *const *names, lsn_t through);

/* How far a queue's store says that it is complete. */
lsn_t drill_held_lsn(const char *queue);

/* Promises 3 and 4: no transaction is at the target in part or twice. Returns the newest. */
lsn_t drill_assert_whole(const struct drill *drill);

/* Promise 2, given the outcome of `failover --json`: exit 0 means that every table is at its LSN.
 */
void drill_assert_failed_over(const struct drill *drill, struct outcome outcome);

#endif

/* A process of this same program that is kept running: restarted when it ends, ever more slowly if
 * it keeps ending, and killed if its parent dies. After a refusal, exit code 2, it is not due
 * again until child_hurry. */
#ifndef OPS_COMMON_CHILD_H
#define OPS_COMMON_CHILD_H

#include <stdbool.h>

struct child;

/* To run "lockstep COMMAND NAME". Starts nothing yet. */
struct child *child_new(const char *command, const char *name);

/* Stops it, killing it if it does not stop in good time. */
void child_free(struct child *child);

const char *child_command(const struct child *child);
const char *child_name(const struct child *child);

/* Notices whether it has ended. True if it is not running and has waited long enough. */
bool child_is_due(struct child *child);

/* Whether it was running at the last child_is_due or child_start. */
bool child_is_running(const struct child *child);

/* Whether it is waiting for child_hurry after a refusal. */
bool child_has_refused(const struct child *child);

/* Ends its wait to be started again: whatever made it fail may have been put right. */
void child_hurry(struct child *child);

/* `control` goes in the environment, where other users cannot read a password. A failure is logged
 * and counts as an early end. */
void child_start(struct child *child, const char *control);

/* Kills it, to be started again as after any other end. */
void child_kill(struct child *child);

/* Asks it to stop, without waiting, so that several can stop at once. */
void child_ask_to_stop(struct child *child);

#endif

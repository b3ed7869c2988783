/* Runs a user's own command in the foreground. */
#ifndef OPS_SNAPSHOT_USER_COMMAND_H
#define OPS_SNAPSHOT_USER_COMMAND_H

#include "base/error.h"

/* `argv` ends with NULL; its first word is looked up in $PATH, and no shell reads any. Signals that
 * we get meanwhile are passed on, and the command gets SIGTERM if we die. *code is what a shell
 * would report: the exit status, 128 plus a signal, 127 if there is no such program, or 126 if it
 * cannot be run. The process must have one thread. */
bool user_command_run(const char *const *argv, int *code, struct error *err);

#endif

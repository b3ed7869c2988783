#include "base/arena.h"
#include "base/log.h"
#include "cli/help.h"
#include "cli/invocation.h"
#include "db/url.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* A closed standard descriptor would go to the next file opened, and output would land in it. The
 * stand-in is read-only, so that writing a result still fails. */
static void occupy_standard_descriptors(void)
{
    int fd = open("/dev/null", O_RDONLY);
    while (fd >= 0 && fd <= STDERR_FILENO) {
        fd = open("/dev/null", O_RDONLY);
    }
    if (fd >= 0) {
        close(fd);
    }
}

/* Every local user can read a process's arguments. Masks the passwords in them, and returns a copy
 * of them as they were. */
static char **take_arguments(char **given, struct arena *arena)
{
    size_t count = 0;
    while (given[count] != NULL) {
        count++;
    }
    char **copy = (char **)arena_alloc(arena, count + 1, sizeof *copy);
    for (size_t i = 0; i < count; i++) {
        copy[i] = arena_strdup(arena, given[i]);
        char *masked = url_redact(copy[i]);
        strncpy(given[i], masked, strlen(copy[i]));
        free(masked);
    }
    copy[count] = NULL;
    return copy;
}

#define LOG_FORMAT_VARIABLE "LOCKSTEP_LOG_FORMAT"

/* The processes that we start get the same format, through the environment. */
static bool choose_log_format(const struct invocation *call, struct error *err)
{
    const char *format = call->log_format ? call->log_format : getenv(LOG_FORMAT_VARIABLE);
    if (!format || format[0] == '\0') {
        return true;
    }
    bool json = strcasecmp(format, "json") == 0;
    if (!json && strcasecmp(format, "text") != 0) {
        error_record(err, ERROR_INPUT, "%s: \"%s\" is not a log format",
                     call->log_format ? "--log-format" : "$" LOG_FORMAT_VARIABLE, format);
        return error_hint(err, "write text or json");
    }
    log_configure(json, call->command ? call->command->name : NULL);
    return setenv(LOG_FORMAT_VARIABLE, json ? "json" : "text", 1) == 0 ||
           error_errno(err, "cannot set $" LOG_FORMAT_VARIABLE);
}

static bool perform(struct invocation *call, struct error *err)
{
    if (call->action == INVOCATION_RUN) {
        return call->command->run(call, err);
    }
    if (call->action == INVOCATION_VERSION) {
        puts("lockstep " LOCKSTEP_VERSION "\nbuilt with: " LOCKSTEP_FEATURES);
    } else if (call->command) {
        help_print_command(call->command);
    } else {
        help_print_overview(call->family);
    }
    return true;
}

static bool flush_results(struct error *err)
{
    if (fflush(stdout) != 0) {
        return error_errno(err, "cannot write to standard output");
    }
    return !ferror(stdout) || error_set(err, ERROR_FAILED, "cannot write to standard output");
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    /* A reader that has gone and a file at its size limit become errors that can be reported. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    struct error err = {0};
    struct invocation call;
    struct arena arguments = {0};
    bool ok = invocation_parse(&call, take_arguments(argc > 0 ? argv + 1 : argv, &arguments), &err);
    ok = choose_log_format(&call, &err) && ok && perform(&call, &err);
    invocation_free(&call);
    arena_free(&arguments);
    if (ok && flush_results(&err)) {
        return call.exit_code;
    }
    /* Results come before the error that follows them, where both go to one place. */
    (void)fflush(stdout);
    log_fatal(&err);
    return error_exit_code(&err);
}

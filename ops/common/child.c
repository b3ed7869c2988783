#include "ops/common/child.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BACKOFF_MIN_MS = 100,
    BACKOFF_MAX_MS = 10000,
    HOPELESS_MS = 60000, /* After an end that only an operator can put right. */
    STEADY_MS = 5000,    /* A run this long starts the back-off afresh. */
    STOP_GRACE_MS = 10000,
    STOP_POLL_MS = 5,
    EXIT_REFUSED = 2,
    EXIT_INCONSISTENT = 3,
    EXIT_CANNOT_RUN = 127,
};

#define CONTROL_VARIABLE "LOCKSTEP_CONTROL="
#define OWN_PROGRAM "/proc/self/exe"

struct child {
    char *command;
    char *name;
    pid_t pid; /* 0 while it is not running. */
    int64_t started_us;
    int64_t due_us;
    int64_t kill_us; /* 0 until it is asked to stop. */
    int backoff_ms;
};

struct child *child_new(const char *command, const char *name)
{
    struct child *child = mem_zeroed(1, sizeof *child);
    child->command = mem_strdup(command);
    child->name = mem_strdup(name);
    return child;
}

bool child_has_refused(const struct child *child)
{
    return child->due_us == INT64_MAX;
}

const char *child_command(const struct child *child)
{
    return child->command;
}

const char *child_name(const struct child *child)
{
    return child->name;
}

static void lengthen_wait(struct child *child)
{
    bool was_steady = clock_monotonic_us() - child->started_us >= STEADY_MS * US_PER_MS;
    child->backoff_ms =
        (int)backoff_next(was_steady ? 0 : child->backoff_ms, BACKOFF_MIN_MS, BACKOFF_MAX_MS);
    child->pid = 0;
    child->due_us = clock_monotonic_us() + child->backoff_ms * US_PER_MS;
}

static void back_off(struct child *child, const char *what, int number, bool hopeless)
{
    lengthen_wait(child);
    if (hopeless) {
        child->due_us = clock_monotonic_us() + HOPELESS_MS * US_PER_MS;
    }
    log_warning("%s %s %s %d; starting it again in %d ms", child->command, child->name, what,
                number, hopeless ? HOPELESS_MS : child->backoff_ms);
}

bool child_is_due(struct child *child)
{
    int status = 0;
    if (child->pid != 0 && waitpid(child->pid, &status, WNOHANG) != 0) {
        if (WIFSIGNALED(status)) {
            back_off(child, "was killed by signal", WTERMSIG(status), false);
        } else if (WEXITSTATUS(status) == 0) {
            lengthen_wait(child);
        } else if (WEXITSTATUS(status) == EXIT_REFUSED) {
            log_warning("%s %s was refused, and is not started again until the group changes; fix "
                        "the cause, then start run again",
                        child->command, child->name);
            child->pid = 0;
            child->due_us = INT64_MAX;
        } else {
            back_off(child, "exited with code", WEXITSTATUS(status),
                     WEXITSTATUS(status) == EXIT_INCONSISTENT);
        }
    }
    return child->pid == 0 && clock_monotonic_us() >= child->due_us;
}

bool child_is_running(const struct child *child)
{
    return child->pid != 0;
}

void child_hurry(struct child *child)
{
    int64_t soon_us = clock_monotonic_us() + BACKOFF_MIN_MS * US_PER_MS;
    child->due_us = child->due_us < soon_us ? child->due_us : soon_us;
}

/* Ours, with `setting` for the control store. Only the array is the caller's to free. */
static char **environment_with(char *setting)
{
    size_t count = 0;
    while (environ[count] != NULL) {
        count++;
    }
    char **environment = (char **)mem_zeroed(count + 2, sizeof *environment);
    size_t kept = 0;
    environment[kept++] = setting;
    for (size_t i = 0; i < count; i++) {
        if (!text_starts_with(environ[i], CONTROL_VARIABLE)) {
            environment[kept++] = environ[i];
        }
    }
    return environment;
}

/* Runs in the new process, with signals blocked. */
static _Noreturn void become(const struct child *child, pid_t parent, char *const *environment,
                             const sigset_t *mask)
{
    /* A group of its own, so that Ctrl-C reaches it once, through us: twice would be an order to
     * die at once. */
    (void)setpgid(0, 0);
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGTERM, SIG_DFL);
    (void)signal(SIGTTOU, SIG_IGN);
    (void)sigprocmask(SIG_SETMASK, mask, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
        char program[] = "lockstep";
        char *const args[] = {program, child->command, child->name, NULL};
        /* By its path first, or ps would call it "exe". The link still works after an upgrade has
         * replaced the file. */
        char path[PATH_MAX] = {0};
        if (readlink(OWN_PROGRAM, path, sizeof path - 1) > 0) {
            execve(path, args, environment);
        }
        execve(OWN_PROGRAM, args, environment);
    }
    _exit(EXIT_CANNOT_RUN);
}

void child_start(struct child *child, const char *control)
{
    char *setting = mem_format(CONTROL_VARIABLE "%s", control);
    char **environment = environment_with(setting);
    pid_t parent = getpid();
    sigset_t all;
    sigset_t mask;
    (void)sigfillset(&all);
    /* If whoever started us ignores SIGCHLD, a pid could be reused before we knew it was free. */
    (void)signal(SIGCHLD, SIG_DFL);
    (void)sigprocmask(SIG_SETMASK, &all, &mask);
    child->started_us = clock_monotonic_us();
    child->pid = fork();
    int cause = errno;
    if (child->pid == 0) {
        become(child, parent, environment, &mask);
    }
    (void)sigprocmask(SIG_SETMASK, &mask, NULL);
    if (child->pid < 0) {
        back_off(child, "could not be forked, errno", cause, false);
    } else {
        log_info("started %s %s as process %d", child->command, child->name, (int)child->pid);
    }
    free((void *)environment);
    free(setting);
}

void child_kill(struct child *child)
{
    if (child->pid != 0) {
        (void)kill(child->pid, SIGKILL);
    }
}

void child_ask_to_stop(struct child *child)
{
    if (child->pid != 0 && child->kill_us == 0) {
        child->kill_us = clock_monotonic_us() + STOP_GRACE_MS * US_PER_MS;
        (void)kill(child->pid, SIGTERM);
    }
}

void child_free(struct child *child)
{
    child_ask_to_stop(child);
    bool killed = false;
    while (child->pid != 0 && waitpid(child->pid, NULL, WNOHANG) == 0) {
        if (!killed && clock_monotonic_us() >= child->kill_us) {
            log_warning("%s %s did not stop; killing process %d", child->command, child->name,
                        (int)child->pid);
            (void)kill(child->pid, SIGKILL);
            killed = true;
        }
        (void)poll(NULL, 0, STOP_POLL_MS);
    }
    free(child->command);
    free(child->name);
    free(child);
}

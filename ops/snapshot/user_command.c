#include "ops/snapshot/user_command.h"

#include "base/log.h"
#include "base/mem.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

/* Runs in the new process, with the awaited signals blocked. */
static _Noreturn void become(const char *const *argv, pid_t parent, const sigset_t *mask)
{
    /* Our handlers must not run here. What the user ignores, as with nohup, stays ignored. */
    for (size_t i = 0; i < COUNT_OF(awaited); i++) {
        if (signal(awaited[i], SIG_DFL) == SIG_IGN) {
            (void)signal(awaited[i], SIG_IGN);
        }
    }
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent) {
        _exit(EXIT_CANNOT_RUN);
    }
    (void)sigprocmask(SIG_SETMASK, mask, NULL);
    union {
        const char *const *given;
        char *const *for_exec; /* Which changes none of them. */
    } words = {argv};
    execvp(argv[0], words.for_exec);
    bool missing = errno == ENOENT;
    struct error err;
    error_record_errno(&err, "cannot run %s", argv[0]);
    error_record_hint(&err, "no shell reads the command; for one, write: -- sh -c '...'");
    log_fatal(&err);
    _exit(missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* The terminal sends its keys' signals to the whole process group. */
static bool reached_both(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

static bool attend(pid_t pid, const sigset_t *signals, int *code, struct error *err)
{
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(pid, &status, WNOHANG)) == 0) {
        siginfo_t info;
        if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD && !reached_both(&info)) {
            (void)kill(pid, info.si_signo);
        }
    }
    *code = WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    return ended > 0 || error_errno(err, "cannot wait for the command");
}

bool user_command_run(const char *const *argv, int *code, struct error *err)
{
    sigset_t signals;
    sigset_t mask;
    (void)sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++) {
        (void)sigaddset(&signals, awaited[i]);
    }
    /* If whoever started us ignores SIGCHLD, the exit status would be thrown away. */
    (void)signal(SIGCHLD, SIG_DFL);
    (void)sigprocmask(SIG_BLOCK, &signals, &mask);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        become(argv, parent, &mask);
    }
    bool ok =
        pid > 0 ? attend(pid, &signals, code, err) : error_errno(err, "cannot start %s", argv[0]);
    (void)sigprocmask(SIG_SETMASK, &mask, NULL);
    return ok;
}

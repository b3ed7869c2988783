/* A janitor process removes the folder when a pipe from us closes, which even SIGKILL does. */
#include "base/scratch.h"

#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OPEN_FOLDERS = 16
};

static volatile sig_atomic_t janitor;
static volatile sig_atomic_t janitor_fd = -1;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info;
    (void)kind;
    (void)place;
    (void)remove(path);
    return 0;
}

/* Runs with every signal blocked, and in a session of its own, so that what kills our process
 * group spares it. It keeps none of our locks, connections or output open. */
static _Noreturn void be_janitor(const char *folder, int fd)
{
    (void)setsid();
    (void)dup2(fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    char never = 0;
    while (read(STDIN_FILENO, &never, 1) < 0 && errno == EINTR) {
    }
    (void)nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    _exit(0);
}

void scratch_remove(void)
{
    if (janitor_fd >= 0) {
        int fd = janitor_fd;
        janitor_fd = -1;
        close(fd);
    }
    while (janitor > 0 && waitpid(janitor, NULL, 0) < 0 && errno == EINTR) {
    }
    janitor = 0;
}

static void on_signal(int number)
{
    scratch_remove();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void catch_fatal_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action = {.sa_handler = on_signal};
    (void)sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL) {
            (void)sigaction(numbers[i], &action, NULL);
        }
    }
}

static bool start_janitor(const char *folder)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return false;
    }
    janitor = fork();
    if (janitor == 0) {
        be_janitor(folder, ends[0]);
    }
    int cause = errno;
    close(ends[0]);
    janitor_fd = ends[1];
    errno = cause;
    return janitor > 0;
}

static char *create_guarded(const char *parent, const char *prefix, struct error *err)
{
    char *absolute = realpath(parent, NULL);
    char *folder = absolute != NULL ? mem_format("%s/%s-XXXXXX", absolute, prefix) : NULL;
    if (folder == NULL || mkdtemp(folder) == NULL) {
        error_record_errno(err, "cannot make a folder in %s", parent);
        error_record_hint(err, "set TMPDIR to a folder that can be written to");
    } else if (!start_janitor(folder)) {
        error_record_errno(err, "cannot start the process that removes %s", folder);
        scratch_remove();
        (void)rmdir(folder);
    } else {
        catch_fatal_signals();
        free(absolute);
        return folder;
    }
    free(absolute);
    free(folder);
    return NULL;
}

char *scratch_create(const char *prefix, struct error *err)
{
    const char *parent = getenv("TMPDIR");
    sigset_t all;
    sigset_t mask;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, &mask);
    char *folder = create_guarded(parent != NULL && *parent != '\0' ? parent : "/tmp", prefix, err);
    (void)sigprocmask(SIG_SETMASK, &mask, NULL);
    return folder;
}

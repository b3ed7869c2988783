#include "tests/support/process.h"

#include "base/arena.h"
#include "base/clock.h"
#include "tests/support/scene.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 240,
    SHOWN_BYTES = 2000,
};

/* Output goes to a file in memory, which never blocks the writer and leaves the scene clean. */
struct output {
    int fd; /* -1 once the text is final. */
    const char *text;
    size_t size;
};

struct process {
    struct process *next;
    const char *command;
    pid_t pid;
    int input_fd;
    struct output out;
    struct output err;
    bool ended;
    int code;
};

static struct arena memory;
static struct process *processes;

const char *process_lockstep_path(void)
{
    const char *other = getenv("TEST_BINARY");
    return other != NULL ? other : LOCKSTEP_BINARY;
}

static struct output output_open(void)
{
    int fd = memfd_create("output", MFD_CLOEXEC);
    cr_assert(fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0, "memfd: %s", strerror(errno));
    return (struct output){.fd = fd, .text = ""};
}

static const char *output_read(struct output *output)
{
    struct stat info;
    if (output->fd >= 0 && fstat(output->fd, &info) == 0 && (size_t)info.st_size > output->size) {
        output->size = (size_t)info.st_size;
        char *text = arena_alloc(&memory, output->size + 1, 1);
        cr_assert(pread(output->fd, text, output->size, 0) == info.st_size);
        output->text = text;
    }
    return output->text;
}

static void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

static _Noreturn void become(const struct process *process, const char *const *argv, int input_fd,
                             pid_t parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    if (getppid() == parent && dup2(input_fd, STDIN_FILENO) >= 0 &&
        dup2(process->out.fd, STDOUT_FILENO) >= 0 && dup2(process->err.fd, STDERR_FILENO) >= 0) {
        /* Criterion's own variable would make a test program take itself for a worker. */
        unsetenv("BXFI_MAP");
        execvp(argv[0], (char *const *)argv);
        perror(argv[0]);
    }
    _exit(127);
}

struct process *process_start(const char *const *argv)
{
    struct process *process = arena_alloc(&memory, 1, sizeof *process);
    process->command = scene_format("%s", argv[0]);
    for (size_t i = 1; argv[i] != NULL && i < 8; i++) {
        process->command = scene_format("%s %.80s", process->command, argv[i]);
    }
    process->out = output_open();
    process->err = output_open();
    int input[2];
    cr_assert(pipe2(input, O_CLOEXEC) == 0, "pipe: %s", strerror(errno));
    signal(SIGPIPE, SIG_IGN);

    pid_t parent = getpid();
    process->pid = fork();
    if (process->pid == 0) {
        become(process, argv, input[0], parent);
    }
    cr_assert(process->pid > 0, "fork: %s", strerror(errno));
    setpgid(process->pid, process->pid); /* On both sides, so that it holds whichever runs first. */
    close(input[0]);
    process->input_fd = input[1];
    process->next = processes;
    processes = process;
    return process;
}

pid_t process_pid(const struct process *process)
{
    return process->pid;
}

void process_send(struct process *process, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ssize_t written = write(process->input_fd, text, left);
        if (written >= 0) {
            text += written;
            left -= (size_t)written;
        } else if (errno != EINTR) {
            cr_assert_fail("%s takes no more input:\n%s", process->command, process_err(process));
        }
    }
}

/* An ended process is left unreaped until the scene ends. Its pid, which also names its group, then
 * cannot pass to a stranger before the group is killed. */
bool process_running(struct process *process)
{
    siginfo_t info = {0};
    if (!process->ended &&
        waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        info.si_pid != 0) {
        process->ended = true;
        process->code = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
    }
    return !process->ended;
}

const char *process_out(struct process *process)
{
    return output_read(&process->out);
}

const char *process_err(struct process *process)
{
    return output_read(&process->err);
}

/* Takes the last of its output, gives up its descriptors, and returns false if a sanitizer spoke.
 */
static bool settle(struct process *process)
{
    process_out(process);
    const char *log = process_err(process);
    close_fd(&process->input_fd);
    close_fd(&process->out.fd);
    close_fd(&process->err.fd);
    return strstr(log, "Sanitizer:") == NULL && strstr(log, ": runtime error: ") == NULL;
}

static struct outcome await_end(struct process *process)
{
    int64_t deadline_us = clock_monotonic_us() + TIMEOUT_SECONDS * US_PER_SECOND;
    while (process_running(process)) {
        if (clock_monotonic_us() > deadline_us) {
            cr_assert_fail("%s did not end:\n%s", process->command, process_err(process));
        }
        usleep(1000);
    }
    bool clean = settle(process);
    cr_assert(clean, "%s:\n%s", process->command, process->err.text);
    return (struct outcome){process->code, process->out.text, process->err.text};
}

struct outcome process_wait(struct process *process)
{
    close_fd(&process->input_fd);
    return await_end(process);
}

struct outcome process_kill(struct process *process, int signal)
{
    kill(signal == SIGKILL ? -process->pid : process->pid, signal);
    return await_end(process);
}

struct outcome process_expect(struct outcome outcome, int code, const char *file, int line)
{
    cr_assert(outcome.code == code, "%s:%d: exit %d, expected %d\nstdout: %.4000s\nstderr: %.4000s",
              file, line, outcome.code, code, outcome.out, outcome.err);
    return outcome;
}

void process_through_crashes(const char *point, const char *const *argv)
{
    scene_write("crashes", "\n");
    setenv("TEST_CRASH_LOG", scene_path("crashes"), 1);
    struct outcome outcome;
    do {
        outcome = process_wait(process_start(argv));
    } while (outcome.code == 128 + SIGKILL);
    unsetenv("TEST_CRASH_LOG");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    ASSERT_CONTAINS(scene_read("crashes"), point);
}

void process_show_logs(void)
{
    for (struct process *process = processes; process != NULL; process = process->next) {
        if (process->err.fd >= 0) {
            const char *log = process_err(process);
            size_t skipped = process->err.size > SHOWN_BYTES ? process->err.size - SHOWN_BYTES : 0;
            fprintf(stderr, "-- %s (%s):\n%s", process->command,
                    process_running(process) ? "running" : "ended", log + skipped);
        }
    }
}

void process_end_all(void)
{
    bool clean = true;
    for (struct process *process = processes; process != NULL; process = process->next) {
        kill(-process->pid, SIGKILL);
        waitpid(process->pid, NULL, 0);
        if (process->err.fd >= 0 && !settle(process)) {
            fprintf(stderr, "%s:\n%s", process->command, process->err.text);
            clean = false;
        }
    }
    processes = NULL;
    arena_free(&memory);
    cr_expect(clean, "a sanitizer reported an error in a background process");
}

/* Real processes, started in the scene with no shell between. A sanitizer's report in any of them
 * fails the test. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

struct outcome {
    int code; /* The exit code, or 128 plus the signal. */
    const char *out;
    const char *err;
};

struct process;

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Runs lockstep to its end: LOCKSTEP("status", "--json"). */
#define LOCKSTEP(...) process_wait(LOCKSTEP_START(__VA_ARGS__))

/* The same, failing the test with what it printed unless it exits with `code`, or with 0. */
#define LOCKSTEP_EXITS(code, ...) process_expect(LOCKSTEP(__VA_ARGS__), code, __FILE__, __LINE__)
#define LOCKSTEP_OK(...) LOCKSTEP_EXITS(0, __VA_ARGS__)

/* Starts it in the background. */
#define LOCKSTEP_START(...) process_start(ARGV(process_lockstep_path(), __VA_ARGS__))

/* Runs it again and again, killed once at each crash point, until it succeeds. `point` must be one.
 */
#define LOCKSTEP_THROUGH_CRASHES(point, ...)                                                       \
    process_through_crashes(point, ARGV(process_lockstep_path(), __VA_ARGS__))
void process_through_crashes(const char *point, const char *const *argv);

/* Runs any program to its end, which must be exit code 0: RUN_OK(ARGV("tar", "-xf", path)). */
#define RUN_OK(argv) process_expect(process_wait(process_start(argv)), 0, __FILE__, __LINE__)

/* That of this build, unless $TEST_BINARY gives the absolute path of another. */
const char *process_lockstep_path(void);

/* Starts a program, found on PATH, in a process group of its own with a pipe as its input. It is
 * killed if the test dies. */
struct process *process_start(const char *const *argv);

pid_t process_pid(const struct process *process);
void process_send(struct process *process, const char *text);
bool process_running(struct process *process);

/* What it has written so far. */
const char *process_out(struct process *process);
const char *process_err(struct process *process);

/* Closes its input and waits for its end. */
struct outcome process_wait(struct process *process);

/* Sends a signal and waits for its end. SIGKILL goes to its whole process group. */
struct outcome process_kill(struct process *process, int signal);

struct outcome process_expect(struct outcome outcome, int code, const char *file, int line);

/* Prints the end of the log of each process that has not been waited for. */
void process_show_logs(void);

/* For scene_leave: kills every process group started, and checks what each process printed. */
void process_end_all(void);

#endif

/* Runs schedules by their seeds, and reports what they covered. */
#include "tests/sim/kernel.h"

#include "base/text.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FEWEST_FOR_COVERAGE 500

static uint64_t random_state;
static bool tracing;
static int64_t counts[EVENT_COUNT];
static char replay_line[256];

static const char *const event_names[] = {
#define AS_TEXT(name) #name,
    SIM_EVENTS(AS_TEXT)
#undef AS_TEXT
};

int64_t sim_random(int64_t below)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)(((random_state >> 32) * (uint64_t)below) >> 32);
}

bool sim_one_in(int64_t chances)
{
    return sim_random(chances) == 0;
}

void sim_count(enum sim_event event)
{
    counts[event]++;
    sim_trace("%s", event_names[event]);
}

static void print(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

static void print(const char *format, va_list args)
{
    const struct process *process = kernel_process();
    printf("%10.3f ms  %s/%d#%d: ", (double)kernel_now_us() / 1000, process->role, process->queue,
           process->number);
    vprintf(format, args);
    putchar('\n');
}

void sim_trace(const char *format, ...)
{
    if (tracing) {
        va_list args;
        va_start(args, format);
        print(format, args);
        va_end(args);
    }
}

void sim_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print(format, args);
    va_end(args);
    fputs(replay_line, stdout);
    fflush(stdout);
    _exit(1);
}

/* A crash of the code under test names its seed too. The signal then takes its usual course. */
static void name_seed(int number)
{
    (void)number;
    (void)!write(STDOUT_FILENO, replay_line, strlen(replay_line));
}

static int report(int64_t schedules)
{
    int code = 0;
    printf("%" PRId64 " schedules kept the promises\n", schedules);
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        bool missed = counts[i] == 0 && schedules >= FEWEST_FOR_COVERAGE;
        printf("%10" PRId64 " %s%s\n", counts[i], event_names[i], missed ? ": NEVER REACHED" : "");
        code |= missed;
    }
    return code;
}

static bool parse(const char *text, int64_t *number)
{
    return text_to_int64(text, strlen(text), number) && *number > 0;
}

int main(int argc, char **argv)
{
    int64_t first = 0;
    int64_t schedules = 1;
    if (argc < 2 || argc > 3 || !parse(argv[1], &first) ||
        (argc == 3 && !parse(argv[2], &schedules))) {
        fprintf(stderr, "usage: %s SEED [COUNT]\nWithout COUNT, one schedule is traced.\n",
                argv[0]);
        return 2;
    }
    tracing = argc == 2;
    struct sigaction action = {.sa_handler = name_seed, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    for (int64_t seed = first; seed < first + schedules; seed++) {
        snprintf(replay_line, sizeof replay_line, "FAILED; replay it with: %.200s %" PRId64 "\n",
                 argv[0], seed);
        random_state = (uint64_t)seed * UINT64_C(0x9E3779B97F4A7C15);
        schedule_run();
    }
    return report(schedules);
}

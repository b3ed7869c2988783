/* The simulator runs the product's own applier, router, modify, snapshot hold and failover. Only
 * what they do I/O through is replaced: time, threads, and the three stores. So one seed decides
 * every delay, failure and interleaving. docs/internals/development.md says how to use it. */
#ifndef TESTS_SIM_SIM_H
#define TESTS_SIM_SIM_H

#include "base/error.h"
#include "base/lsn.h"

/* Declares sim_NAME, with the type of NAME, to take its calls from other files. */
#define STAND_IN(name) __typeof__(name) sim_##name __asm__("__wrap_" #name)

#define GROUP "g"
#define MOST_QUEUES 3

/* A run fails if one of these never happens, since its checks would then prove little. */
#define SIM_EVENTS(X)                                                                              \
    X(kill)                                                                                        \
    X(freeze)                                                                                      \
    X(lease_lapsed)                                                                                \
    X(io_error)                                                                                    \
    X(power_loss)                                                                                  \
    X(lost_queue)                                                                                  \
    X(damaged_frame)                                                                               \
    X(restored_target)                                                                             \
    X(promotion_followed)                                                                          \
    X(promotion_refused)                                                                           \
    X(mend_back)                                                                                   \
    X(mend_ahead)                                                                                  \
    X(mend_abandoned)                                                                              \
    X(duplicate_delivery)                                                                          \
    X(stale_read)                                                                                  \
    X(commit_unanswered)                                                                           \
    X(commit_after_death)                                                                          \
    X(commit_fenced)                                                                               \
    X(commit_out_of_order)                                                                         \
    X(round_checked)                                                                               \
    X(round_after_switch)                                                                          \
    X(leader_changed)                                                                              \
    X(frames_forwarded)                                                                            \
    X(barrier_applied)                                                                             \
    X(barrier_between_sessions)                                                                    \
    X(barrier_drained)                                                                             \
    X(barrier_read_again)                                                                          \
    X(move_between_sessions)                                                                       \
    X(move_drained)                                                                                \
    X(head_written)                                                                                \
    X(round_abandoned)                                                                             \
    X(queue_stopped)                                                                               \
    X(setting_changed)                                                                             \
    X(applyupto_held)                                                                              \
    X(snapshot_taken)                                                                              \
    X(latency_checked)                                                                             \
    X(caught_up)                                                                                   \
    X(failover_repeated)                                                                           \
    X(failover_consistent)                                                                         \
    X(failover_inconsistent)

enum sim_event {
#define AS_ENUM(name) EVENT_##name,
    SIM_EVENTS(AS_ENUM) EVENT_COUNT
#undef AS_ENUM
};

void sim_count(enum sim_event event);

/* From 0 up to, and without, `below`. */
int64_t sim_random(int64_t below);
bool sim_one_in(int64_t chances);

/* Printed only when one seed is replayed. */
void sim_trace(const char *format, ...) PRINTF_LIKE(1);

/* Says how to replay the schedule, and exits. */
_Noreturn void sim_fail(const char *format, ...) PRINTF_LIKE(1);

/* Sets up one schedule, runs it to its end and frees it. */
void schedule_run(void);

#endif

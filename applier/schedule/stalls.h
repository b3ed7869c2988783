/* The times at which a queue stood still, by cause. No I/O; times are monotonic. Start from {0}. */
#ifndef APPLIER_SCHEDULE_STALLS_H
#define APPLIER_SCHEDULE_STALLS_H

#include <stddef.h>
#include <stdint.h>

enum stall_cause {
    STALL_NONE,
    STALL_OPERATOR, /* A pause, a stop, a load, applyupto or a command's hold. */
    STALL_SYNC,     /* The group has taken back what it had allowed. */
    STALL_LOCK,     /* Work keeps timing out on a lock at the target. */
    STALL_CAUSES,
};

/* Microseconds for each cause. */
struct stall_times {
    int64_t us[STALL_CAUSES];
};

struct stall_change {
    int64_t since_us;
    enum stall_cause cause;
    struct stall_times before; /* Running totals at `since_us`. */
};

struct stalls {
    struct stall_change *changes;
    size_t count;
    size_t capacity;
};

void stalls_free(struct stalls *stalls);

/* The cause from `now_us` on. One that was noticed late has an earlier `since_us`, and is dated
 * back to then unless another cause has that time. */
void stalls_note(struct stalls *stalls, enum stall_cause cause, int64_t since_us, int64_t now_us);

/* The STALL_NONE member is left 0. */
struct stall_times stalls_between(const struct stalls *stalls, int64_t from_us, int64_t to_us);

/* Nothing before `us` will be asked about again. */
void stalls_forget(struct stalls *stalls, int64_t us);

#endif

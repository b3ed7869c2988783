/* Reads back what has been recorded of a queue or a group. Every query follows an index, so its
 * cost does not grow with the rows kept. */
#ifndef COORDINATOR_STORE_ACTIVITY_H
#define COORDINATOR_STORE_ACTIVITY_H

#include "coordinator/store/control.h"

#define ACTIVITY_PARTS 5

/* The parts of apply latency as applymon names them, in the order in which they pass. */
extern const char *const activity_part_names[ACTIVITY_PARTS];

/* Sums, so that they can be added and split. */
struct activity_work {
    double covered_ms;
    double transactions;
    double rows;
    double part_ms[ACTIVITY_PARTS];
};

/* Adds the queue's work to `count` consecutive buckets, the first from `start_us`. An interval that
 * spans several is shared among them by time. */
bool activity_spread(struct control *control, const char *queue, int64_t start_us,
                     int64_t bucket_us, struct activity_work *buckets, size_t count,
                     struct error *err);

/* Running totals. Start with both times at the moment to count from. */
struct activity_totals {
    struct activity_work work;
    int64_t work_through_us;
    int64_t exceptions;
    int64_t exceptions_through_us;
};

/* Adds what has been recorded since the last call. */
bool activity_accumulate(struct control *control, const char *queue, struct activity_totals *totals,
                         struct error *err);

/* The newest first: time, lsn, table_name, reason, detail, is_applied, change and resolution. Long
 * texts are cut, and end in "...". */
struct sql_rows *activity_exceptions(struct control *control, const char *queue, int64_t limit,
                                     struct error *err);

/* The newest first: time, recvq, kind, detail, actor and times. */
struct sql_rows *activity_events(struct control *control, const char *group, int64_t limit,
                                 struct error *err);

#endif

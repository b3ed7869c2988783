/* Makes a target that has failed over ready for the application's own writes. One that no
 * application writes to has nothing to check or to promote. */
#ifndef TARGETS_PROMOTION_H
#define TARGETS_PROMOTION_H

#include "base/arena.h"
#include "message/routes.h"
#include "message/sample.h"
#include "targets/target.h"

struct promotion_request {
    const struct routes *routes; /* Sequences that feed a table of a queue are moved. */
    lsn_t lsn;                   /* The failover's point. */
    int64_t sequence_gap;        /* How many values to leave unused after the rows'. */
    const struct facts *samples; /* Sorted. The sequences among them are moved too. */
    lsn_t received_lsn;          /* The highest that any queue has. */
    int64_t now_us;
    bool is_finished;     /* This repeats a finished failover: the application may be writing. */
    bool is_planned;      /* Exact values follow, so the samples of sequences are not used. */
    bool has_old_samples; /* They are the target's copy, and `now_us` is the same in a repeat. */
};

struct promoted_sequence {
    const char *name;    /* As SQL. */
    const char *next;    /* The value that it gives next, in decimal; NULL if it has run out. */
    const char *warning; /* What the operator still has to see to; NULL if nothing. */
};

struct promotion {
    struct promoted_sequence *sequences;
    size_t sequence_count;
    const char **views; /* Materialized views, as SQL, in an order fit for refreshing. */
    size_t view_count;
    const char **stale_views; /* Those of them that were not refreshed. */
    size_t stale_view_count;
};

/* Moves sequences past the rows and their samples, never backwards, and refreshes the materialized
 * views that were populated at the source. Repeated for the same point and gap, it touches only a
 * sequence that is behind its rows, so it is safe while the application writes. The result is
 * allocated in `arena`; it is empty for SQLite, which numbers new rows after those it has. */
bool target_promote(struct target *target, const struct promotion_request *request,
                    struct arena *arena, struct promotion *promotion, struct error *err);

/* Changes nothing, and fails if the target cannot be written to, or if its user lacks a right that
 * a failover needs. It works on a target that was opened read-only. */
bool target_check_promotion(struct target *target, const struct routes *routes,
                            const struct facts *samples, struct error *err);

/* Durably brings the target's sequences up to the values of their namesakes at a source of its own
 * kind. One that is further already, or that the target lacks, is left alone. With `rehearse` it
 * changes nothing, and fails if it would lack a right. *count is how many it has. */
bool target_carry_sequences(struct target *target, const struct sequence_values *values,
                            bool rehearse, size_t *count, struct error *err);

#endif

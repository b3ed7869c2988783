/* Moves one sequence of the target past the values that its source gave out. */
#ifndef TARGETS_POSTGRES_SEQUENCE_MOVE_H
#define TARGETS_POSTGRES_SEQUENCE_MOVE_H

#include "base/buf.h"
#include "db/sql.h"
#include "targets/promotion.h"

struct pg_sequence {
    const char *name;
    bool is_fed;     /* It feeds a column. */
    bool replicated; /* One of a replicated table. */
    bool may_move;
    bool cycles;
    bool is_sampled;
    struct sampled_sequence sampled;
    int64_t cache;
    bool ascending;
    int64_t limit;          /* Its own, or that of its narrowest column. */
    struct buf values;      /* SQL for the furthest value in each column. */
    const char *unreadable; /* A column whose values are not the sequence's own. */
};

/* One row: its next value, or NULL if it has run out; and whether it got less than its margin. */
struct sql_rows *pg_sequence_move(struct sql *db, const struct promotion_request *request,
                                  bool is_repeat, struct pg_sequence *sequence, struct error *err);

#endif

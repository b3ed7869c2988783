/* What a target keeps of its group besides progress, so that it can fail over alone: facts that
 * are copied from the control store, and how far such a failover has come. Writes are durable. */
#ifndef TARGETS_RECORD_H
#define TARGETS_RECORD_H

#include "message/facts.h"
#include "targets/target.h"

/* Past the first, every claim and every copy of a table is refused, with ERROR_HELD. */
enum target_stage {
    TARGET_FOLLOWING,
    TARGET_FENCED,    /* Nothing else has changed yet. */
    TARGET_PROMOTING, /* Its point has been accepted. */
    TARGET_PROMOTED,  /* The application may be writing. */
};

/* Start from {0}, and free its facts. */
struct target_record {
    int64_t revision; /* Rises with every write. 0 if the target has no record of the group. */
    enum target_stage stage;
    int64_t fenced_us;  /* The time of day at which it left the first stage. */
    struct facts facts; /* Sorted. */
};

/* Until target_rollback, the record, progress and copies are all read as of one moment. */
bool target_read_begin(struct target *target, struct error *err);

bool target_read_record(struct target *target, struct target_record *record, struct error *err);
bool target_read_stage(struct target *target, enum target_stage *stage, struct error *err);

/* Replaces the facts of `stored` with `wanted`, which are sorted, and lifts any fence. If the
 * record is no longer `stored`, it changes nothing and clears *is_written. */
bool target_write_record(struct target *target, const struct target_record *stored,
                         const struct facts *wanted, bool *is_written, struct error *err);

/* Leaves the first stage, unless it has already, then ends the open copies and raises every epoch.
 * Afterwards the rows, the progress and the record are final. */
bool target_fence(struct target *target, struct error *err);

/* ERROR_HELD if the record is no longer `record`, which otherwise follows the change. */
bool target_set_stage(struct target *target, struct target_record *record, enum target_stage stage,
                      struct error *err);

/* Each is the refusal of a target that has left the first stage. */
bool target_check_following(struct target *target, struct error *err);
bool target_fail_not_following(const struct target *target, struct error *err);

#endif

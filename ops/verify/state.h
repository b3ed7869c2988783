/* What the files of a verification share. */
#ifndef OPS_VERIFY_STATE_H
#define OPS_VERIFY_STATE_H

#include "capture/schema_guard.h"
#include "capture/source_setup.h"
#include "ops/common/consistent_snapshot.h"
#include "ops/verify/compare.h"
#include "ops/verify/mend_schema.h"

struct subject {
    const struct definition *definition; /* NULL if the source no longer has the table. */
    struct verify_table *result;
    const struct scan *scan; /* In the open round; NULL unless it is compared there. */
    bool is_due;             /* For the next comparison. */
    bool awaits_queue;       /* Its only problem is that its queue is stopped. */
};

struct verify {
    struct control *control;
    const struct verify_options *options;
    struct verify_report *report;
    struct group_state *group_state; /* As the verification found it. */
    struct source *source;
    const struct url_scheme *source_scheme;
    struct schema_guard guard;
    struct definitions claimed;
    struct facts generated;   /* The source's generated columns. */
    struct subject *subjects; /* One for each table of the report. */
    size_t subject_count;
    bool *is_whole; /* For each queue of `view`: none of its tables was left out. */
    struct target *helper;
    struct spill *spill;
    struct table_set *written; /* Outlives the connections that repair. */
    struct arena arena;
};

/* Both sides at one LSN. */
struct round {
    struct consistent_snapshot *consistent; /* NULL across a gap. */
    struct source_snapshot *snapshot;
    lsn_t lsn;
};

/* verify.c */

/* Guards the source's schema from now on, and lists the tables and their columns. */
bool verify_begin_comparing(struct verify *verify, struct error *err);

/* gap.c */

/* Sets the report's `gap` if there is one. */
bool verify_find_gap(struct verify *verify, struct error *err);
/* mendable.c */

bool verify_check_mendable(struct verify *verify, struct target *target, struct error *err);

/* No rename of an ignored column has been followed during the gap. */
bool verify_check_ignored(struct verify *verify, struct error *err);

/* mend_alter.c */

typedef void mend_schema_step(const struct gap_schemas *schemas, const struct definitions *tables,
                              struct facts *statements);

/* Free them even after a failure. */
bool verify_read_schemas(struct verify *verify, struct target *target, struct gap_schemas *schemas,
                         struct error *err);

/* `claims` has one for each queue. */
bool verify_alter_tables(struct verify *verify, struct target *target,
                         const struct round_queue *claims, mend_schema_step *step,
                         struct error *err);

/* mend.c */

/* The whole of a repair, for a group that has a gap. */
bool verify_mend(struct verify *verify, struct error *err);

/* subjects.c */

/* Lists the tables that were asked for, in place of any earlier list. */
bool verify_choose(struct verify *verify, struct error *err);

/* Fails if the group's queues, routes or target are no longer those of that list. */
bool verify_check_unchanged(const struct verify *verify, struct error *err);

void verify_set_problem(struct verify *verify, struct subject *subject, const char *problem,
                        const char *fix);

/* generated.c */

/* As scan_new, with the table's generated columns too if the target has them. */
const struct scan *verify_scan(struct verify *verify, const struct definition *table,
                               struct target *view, struct error *err);

/* outcome.c */

/* Stores the source's facts. */
bool verify_store_schema(struct verify *verify, struct error *err);

/* Compares the target with them. */
bool verify_audit_schema(struct verify *verify, struct error *err);

/* Marks each table that the report shows to differ, and clears the mark of each equal one. */
bool verify_mark_tables(struct verify *verify, struct error *err);

/* round.c */

/* Leaves the group held. Close the round even after a failure. */
bool round_open(struct verify *verify, struct round *round, struct error *err);
void round_close(struct round *round);

/* The subject's queue, if it is stopped short of the round's LSN; otherwise NULL. */
const struct queue_state *round_stopped_queue(const struct round *round,
                                              const struct subject *subject);

/* Compares the due subjects with what `view` shows, and replaces their results. Differences stay in
 * the spill, under the subject's index, only if they are to be `kept`. */
bool round_compare(struct verify *verify, const struct round *round, struct target *view, bool kept,
                   struct error *err);

/* repair.c */

/* Does nothing if the first round found nothing that can be repaired. */
bool verify_repair(struct verify *verify, struct error *err);

/* repair_write.c */

/* In one fenced transaction, makes the queues' compared tables what they were at the source at the
 * round's LSN, and records that the queues have applied through it. */
bool verify_write_repairs(struct verify *verify, const struct round *round, struct target *target,
                          const struct round_queue *claims, size_t count, struct error *err);

/* record.c */

/* Writes to `exceptions` what verify_write_repairs is about to do, as not applied. *mark is for
 * confirming. */
bool verify_record(struct verify *verify, const struct round *round, const char *queue,
                   int64_t *mark, struct error *err);

/* Marks that as applied, and lets the queue go on if it was stopped. */
bool verify_confirm(struct verify *verify, const struct round *round, const char *queue,
                    int64_t mark, struct error *err);

#endif

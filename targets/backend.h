/* What a target back end supplies. Each operation keeps the contract of its namesake in target.h,
 * or in the header that its group names. */
#ifndef TARGETS_BACKEND_H
#define TARGETS_BACKEND_H

#include "audit/describe.h"
#include "base/buf.h"
#include "db/sql.h"
#include "targets/check.h"
#include "targets/copies.h"
#include "targets/large_objects.h"
#include "targets/loading.h"
#include "targets/ordering.h"
#include "targets/promotion.h"
#include "targets/reading.h"
#include "targets/scan.h"
#include "targets/shadow.h"
#include "targets/standbys.h"

/* The first member of a back end's own handle. The back end owns `db`; target.c, the rest. */
struct target {
    const struct target_ops *ops;
    struct sql *db; /* NULL unless the target is a SQL database. */
    char *group;
    struct round_queue *queues; /* Of the open round, in `round_arena`; NULL between rounds. */
    size_t queue_count;
    struct arena round_arena;
    char *copying;             /* The table whose copy is open; NULL if none is. */
    const char *copying_queue; /* That claims it, if the load has said. */
    char *diverged;            /* What the open transaction could not apply; NULL if nothing. */
    lsn_t barrier_lsn;         /* That the open round carries; or LSN_NONE. */
    struct buf provided; /* By table id: a flag of missing_tables.c. A rollback clears them. */
    bool read_only;
    bool writes_old_rows;
    /* As in target_options. */
    bool mirrors_source;
    bool has_ignored_values; /* `is_at_target` of its ignored columns. */
    bool keeps_columns;
    struct object_list ignored;
    struct ordering_basis *orderings;
    struct arena arena;
};

/* Those of scan.h. */
struct scan_ops {
    /* Fills in the columns, `compared` and `details`, or fails as applying to the table would. */
    bool (*describe)(struct scan *scan, const struct url_scheme *source_scheme, struct arena *arena,
                     struct error *err);
    bool (*read)(const struct scan *scan, size_t column_count, const struct rows_sink *sink,
                 struct error *err);
    bool (*convert)(const struct scan *scan, struct target *helper, struct value *rows,
                    size_t row_count, struct arena *arena, struct error *err);
    /* NULL if no scan `can_hash`. */
    bool (*hash)(const struct scan *scan, const struct hash_query *query,
                 const struct rows_sink *sink, struct error *err);
};

extern const struct scan_ops sqlite_scan_ops;
extern const struct scan_ops postgres_scan_ops;

/* Where the target keeps how far each queue and each copy has got. Also those of copies.h. */
struct progress_ops {
    bool (*read)(struct target *target, const char *const *queues, size_t count,
                 struct progress *progress, struct error *err);
    struct sql_rows *(*list_queues)(struct target *target, struct error *err);
    bool (*claim)(struct target *target, struct round_queue *queues, size_t count,
                  struct progress *progress, struct error *err);
    bool (*rewind)(struct target *target, const char *queue, lsn_t lsn, struct error *err);
    bool (*count_divergences)(struct target *target, const char *queue, int64_t *count,
                              struct error *err);
    /* With a NULL queue it is target_trust. */
    bool (*clear_diverged)(struct target *target, const char *queue, int64_t count,
                           struct error *err);
    bool (*forget)(struct target *target, const char *queue, struct error *err);
    bool (*uninstall)(struct target *target, struct error *err);

    bool (*read_copies)(struct target *target, struct table_copies *copies, struct error *err);
    /* Durably. LSN_NONE is target_forget_copy. */
    bool (*record_copy)(struct target *target, const char *table, lsn_t lsn, struct error *err);
    bool (*awaits_copy)(struct target *target, const char *table, bool *awaits, struct error *err);
    bool (*end_copies)(struct target *target, struct error *err);
    /* Inside a round, at its `barrier_lsn`. Needed only by a back end that can replay. */
    bool (*follow_effect)(struct target *target, const struct schema_effect *effect,
                          struct error *err);
};

/* Those of shadow.h. */
struct shadow_ops {
    bool (*open)(struct target *target, struct shadow *shadow,
                 const struct url_scheme *source_scheme, struct error *err);
    bool (*fill)(struct target *target, const struct shadow *shadow, struct block_range range,
                 struct error *err);
    bool (*swap)(struct target *target, const struct shadow *shadow, bool replace, bool *swapped,
                 struct error *err);
    bool (*read)(struct target *target, const struct shadow *shadow, const struct rows_sink *sink,
                 struct error *err);
    bool (*drop)(struct target *target, const struct shadow_filter *filter, struct error *err);
};

/* Those of loading.h and large_objects.h. */
struct load_ops {
    /* Makes a missing file; NULL if the back end cannot. */
    bool (*create)(const struct url *url, const struct target_options *options, struct error *err);
    /* From a source of its own kind, and from any other. Both are NULL if it has no tables. */
    bool (*create_tables)(struct target *target, const struct schema_origin *source,
                          const struct definitions *tables, struct error *err);
    const struct translator *translator;
    bool (*has_rows)(struct target *target, const char *table, bool *has_rows, struct error *err);
    bool (*begin)(struct target *target, const struct definition *table,
                  const struct url_scheme *source_scheme, bool replace, struct rows_sink *sink,
                  struct error *err);
    /* Ends the rows, and commits them with the record of the copy. */
    bool (*commit)(struct target *target, lsn_t lsn, struct error *err);
    /* NULL unless it `has_large_objects`. */
    bool (*copy_large_objects)(struct target *target, const struct large_object_copy *copy,
                               int64_t *changed, struct error *err);
    /* For a receiver: a fact of the kind "table" for each that it has heard of. */
    bool (*list_tables)(struct target *target, struct facts *facts, struct error *err);
    const struct shadow_ops *shadow; /* NULL if every copy is one transaction. */
};

/* Those of reading.h. */
struct read_ops {
    bool view_is_copied;
    bool (*view_begin)(struct target *target, const struct routes *routes, struct error *err);
    char *(*view_share)(struct target *target, const char *folder, struct error *err);
    const struct scan_ops *scan;
    const struct describer *describer;
};

/* Those of promotion.h. */
struct promote_ops {
    bool (*check)(struct target *target, const struct routes *routes, const struct facts *samples,
                  struct error *err);
    bool (*run)(struct target *target, const struct promotion_request *request, struct arena *arena,
                struct promotion *promotion, struct error *err);
    /* One of target_carry_sequences, inside a write. */
    bool (*carry_sequence)(struct target *target, const struct sequence_value *value, bool rehearse,
                           bool *exists, struct error *err);
    /* Puts back the objects that it altered in order to replicate; NULL if it alters none. */
    bool (*restore_objects)(struct target *target, struct error *err);
};

struct target_ops {
    const struct url_scheme *scheme;
    struct target_traits traits;

    /* Unless read-only, also brings our own tables up to date. */
    struct target *(*open)(const struct url *url, const struct target_options *options,
                           struct error *err);
    void (*close)(struct target *target);
    /* NULL if its waits cannot be cut short. */
    void (*cancel)(struct target *target);
    /* NULL if any place will do. */
    bool (*check_location)(const struct url *url, struct error *err);
    /* Adds its rights, and under the name "tables" what is wrong with those. */
    void (*check)(struct target *target, const struct target_demands *demands,
                  struct checklist *list);

    bool (*begin)(struct target *target, struct error *err);
    /* NULL unless it `is_receiver`. */
    bool (*begin_source)(struct target *target, lsn_t lsn, int64_t time_us, struct error *err);
    bool (*apply_all)(struct target *target, const struct change *changes, size_t count,
                      struct error *err);
    bool (*apply)(struct target *target, const struct change *change,
                  enum target_conflict *conflict, struct error *err);
    bool (*force)(struct target *target, const struct change *change, enum target_conflict conflict,
                  bool *whole, struct error *err);
    /* Applies a truncate of one partition, or clears *is_done if its rows cannot be told. */
    bool (*empty_partition)(struct target *target, const struct change *change, bool *is_done,
                            struct error *err);
    /* Carries out a schema change inside the round, after every change given so far, and forgets
     * what it knew of tables. It may take any time, but a wait for a lock is ERROR_HELD as usual.
     * The connection is closed after the round. NULL if the back end cannot. */
    bool (*replay)(struct target *target, const struct schema_change *change, struct error *err);
    bool (*commit)(struct target *target, const struct round_step *steps, struct error *err);
    /* Also ends an open copy. */
    void (*rollback)(struct target *target);
    /* NULL if it defers no work. */
    bool (*flush)(struct target *target, struct error *err);
    /* NULL unless `parallel`. */
    bool (*ordering)(struct target *target, const struct table *table, struct ordering *ordering,
                     struct error *err);

    const struct progress_ops *progress;
    const struct stored_dialect *stored; /* Only for stored_progress_ops. */

    /* Each of these may be NULL. */
    bool (*read_standbys)(struct target *target, struct target_standbys *standbys,
                          struct error *err);
    const struct load_ops *load;
    const struct read_ops *read;
    const struct promote_ops *promote;
    const struct ignored_column_ops *ignored_columns;
    const struct table_maker *maker;
};

/* From the table in backends.c; NULL if it has none for the URL. */
const struct target_ops *target_backend_for(const struct url *url);

/* Whether the back end has `group`, which is one of its optional ones. If not, it is ERROR_INPUT,
 * and says that such a target cannot be `verb`. */
bool target_supports(const struct target *target, const void *group, const char *verb,
                     struct error *err);

/* Applies a schema change. An error names the statement. */
bool target_replay(struct target *target, const struct schema_change *change, struct error *err);

bool target_restore_objects(struct target *target, struct error *err);

/* Each sets ERROR_FENCED: the queue's epoch is over, or it lacks the round before this one. */
bool target_fail_fenced(const char *queue, struct error *err);
bool target_fail_out_of_order(const char *queue, struct error *err);

#endif

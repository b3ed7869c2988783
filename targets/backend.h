/* What a target back end supplies, and the progress queries that every dialect shares. Each
 * operation keeps the contract of its namesake in target.h. */
#ifndef TARGETS_BACKEND_H
#define TARGETS_BACKEND_H

#include "db/sql.h"
#include "targets/check.h"
#include "targets/large_objects.h"
#include "targets/loading.h"
#include "targets/ordering.h"
#include "targets/promotion.h"
#include "targets/reading.h"
#include "targets/scan.h"

/* The first member of a back end's own handle. The back end owns `db`; target.c, the rest. */
struct target {
    const struct target_ops *ops;
    struct sql *db;
    char *group;
    char *queue;    /* Of the open transaction; NULL between transactions. */
    char *copying;  /* The table whose copy is open; NULL if none is. */
    char *diverged; /* What the open transaction could not apply; NULL if nothing. */
    bool read_only;
    bool writes_old_rows;
    /* As in target_options. */
    bool mirrors_source;
    struct object_list ignored;
    struct ordering_basis *orderings;
    struct arena arena;
};

/* Those of scan.h. */
struct scan_ops {
    /* Fills in the columns, `compared` and `details`, or fails as applying to the table would. */
    bool (*describe)(struct scan *scan, enum url_kind source_kind, struct arena *arena,
                     struct error *err);
    bool (*read)(const struct scan *scan, size_t column_count, const struct rows_sink *sink,
                 struct error *err);
    bool (*convert)(const struct scan *scan, struct target *helper, struct value *rows,
                    size_t row_count, struct arena *arena, struct error *err);
};

extern const struct scan_ops sqlite_scan_ops;
extern const struct scan_ops postgres_scan_ops;

/* To `exclude`, the copies of tables are the transactions of a queue with this name. */
#define TARGET_COPIES "(load)"

struct target_ops {
    bool parallel;
    /* Unless read-only, also brings our own tables up to date. */
    struct target *(*open)(const struct url *url, const struct target_options *options,
                           struct error *err);
    void (*close)(struct target *target);
    /* NULL if its waits cannot be cut short. */
    void (*cancel)(struct target *target);
    /* Rows of watermark, highest LSN, diverged, after LSN and through LSN that together are the
     * progress of group $1's queue $2. */
    const char *progress_query;
    /* Inside a write transaction: sees to it that no transaction of the queue is open until this
     * one ends. NULL if beginning it has. */
    bool (*exclude)(struct target *target, const char *queue, struct error *err);
    bool (*begin)(struct target *target, int64_t epoch, struct error *err);
    bool (*apply_all)(struct target *target, const struct change *changes, size_t count,
                      struct error *err);
    bool (*apply)(struct target *target, const struct change *change,
                  enum target_conflict *conflict, struct error *err);
    bool (*force)(struct target *target, const struct change *change, enum target_conflict conflict,
                  bool *whole, struct error *err);
    /* Applies a truncate of one partition, or clears *is_done if its rows cannot be told. */
    bool (*empty_partition)(struct target *target, const struct change *change, bool *is_done,
                            struct error *err);
    bool (*commit)(struct target *target, const struct progress *step, struct error *err);
    /* Also ends an open copy. */
    void (*rollback)(struct target *target);
    /* NULL unless `parallel`. */
    bool (*ordering)(struct target *target, const struct table *table, struct ordering *ordering,
                     struct error *err);
    /* Adds its rights, and under the name "tables" what is wrong with those. */
    void (*check)(struct target *target, const struct target_demands *demands,
                  struct checklist *list);
    bool (*check_promotion)(struct target *target, const struct routes *routes,
                            const struct facts *samples, struct error *err);
    /* Puts back the objects that it altered in order to replicate; NULL if it alters none. */
    bool (*restore_objects)(struct target *target, struct error *err);
    /* NULL if there is nothing to do. */
    bool (*promote)(struct target *target, const struct promotion_request *request,
                    struct arena *arena, struct promotion *promotion, struct error *err);

    /* Those of reading.h. */
    bool view_is_copied;
    bool (*view_begin)(struct target *target, const struct routes *routes, struct error *err);
    char *(*view_share)(struct target *target, const char *folder, struct error *err);
    /* One of target_carry_sequences, inside a write. */
    bool (*carry_sequence)(struct target *target, const struct sequence_value *value, bool rehearse,
                           bool *exists, struct error *err);
    const struct scan_ops *scan;

    /* NULL if the back end has none. */
    bool (*copy_large_objects)(struct target *target, const struct large_object_copy *copy,
                               int64_t *changed, struct error *err);

    /* Those of loading.h. */
    /* Makes a missing database; NULL if the back end cannot. */
    bool (*create)(const struct url *url, const struct target_options *options, struct error *err);
    bool (*create_tables)(struct target *target, const struct url *source,
                          const struct definitions *tables, struct error *err);
    bool (*has_rows)(struct target *target, const char *table, bool *has_rows, struct error *err);
    bool (*load_begin)(struct target *target, const struct definition *table,
                       enum url_kind source_kind, bool replace, struct rows_sink *sink,
                       struct error *err);
    /* Ends the rows, calls target_store_copy, and commits. */
    bool (*load_commit)(struct target *target, lsn_t lsn, struct error *err);
};

extern const struct target_ops sqlite_target_ops;
extern const struct target_ops postgres_target_ops;

const struct target_ops *target_backend_for(const struct url *url);

bool target_restore_objects(struct target *target, struct error *err);

/* Inside the transaction of a copy: records that `target->copying` is as it was at `lsn`. */
bool target_store_copy(struct target *target, lsn_t lsn, struct error *err);

/* Sets ERROR_FENCED, for `target->queue`. */
bool target_fail_fenced(const struct target *target, struct error *err);

/* For use inside the transaction of `target->queue`, which must keep other writers from that
 * queue's progress until it ends. */

/* ERROR_FENCED unless `epoch` is the queue's. */
bool target_check_epoch(struct target *target, int64_t epoch, struct error *err);
bool target_store_step(struct target *target, const struct progress *step, struct error *err);

#endif

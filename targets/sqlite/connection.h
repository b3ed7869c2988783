/* A SQLite file as the target: what the files of this back end share. */
#ifndef TARGETS_SQLITE_CONNECTION_H
#define TARGETS_SQLITE_CONNECTION_H

#include "targets/sqlite/plan.h"
#include "targets/stored.h"

/* For a stored_dialect. */
#define SQLITE_PROGRESS_QUERY(time)                                                                \
    "SELECT watermark, highest_lsn, diverged, after_lsn, through_lsn, " time                       \
    " FROM lockstep_progress LEFT JOIN lockstep_ranges USING (mcgname, recvq)"                     \
    " WHERE mcgname = $1 AND recvq = $2"

struct sqlite_target {
    struct target base;
    struct plan_cache plans;
    int64_t schema_version; /* That the plans were made for; 0 after a rollback. */
    struct buf scratch;     /* For the value being converted. */
    struct table copied;    /* While a copy is open; it borrows from the definition. */
    struct arena copied_arena;
};

static inline struct sqlite_target *sqlite_target_of(struct target *target)
{
    return (struct sqlite_target *)target;
}

/* apply.c */

bool sqlite_target_apply_all(struct target *target, const struct change *changes, size_t count,
                             struct error *err);
bool sqlite_target_apply(struct target *target, const struct change *change,
                         enum target_conflict *conflict, struct error *err);
bool sqlite_target_force(struct target *target, const struct change *change,
                         enum target_conflict conflict, bool *whole, struct error *err);

/* cascade.c: in a write transaction, after any change of schema or rollback. */

bool sqlite_target_copy_log_triggers(struct target *target, struct error *err);
bool sqlite_target_drop_log_triggers(struct target *target, struct error *err);

/* check.c */

bool sqlite_target_check_location(const struct url *url, struct error *err);
void sqlite_target_check(struct target *target, const struct target_demands *demands,
                         struct checklist *list);

/* clone.c */

bool sqlite_target_create_tables(struct target *target, const struct schema_origin *source,
                                 const struct definitions *tables, struct error *err);

/* promote.c */

bool sqlite_target_promote(struct target *target, const struct promotion_request *request,
                           struct arena *arena, struct promotion *promotion, struct error *err);
bool sqlite_target_carry_sequence(struct target *target, const struct sequence_value *value,
                                  bool rehearse, bool *exists, struct error *err);

/* replay.c */

bool sqlite_target_replay(struct target *target, const struct schema_change *change,
                          struct error *err);

/* create.c */

bool sqlite_target_create(const struct url *url, const struct target_options *options,
                          struct error *err);
/* Ignores ASCII case, and counts a view. */
bool sqlite_target_has_table(struct target *target, const char *table, bool *exists,
                             struct error *err);

/* view.c */

bool sqlite_target_view_begin(struct target *target, const struct routes *routes,
                              struct error *err);
char *sqlite_target_view_share(struct target *target, const char *folder, struct error *err);

/* load.c */

bool sqlite_target_has_rows(struct target *target, const char *table, bool *has_rows,
                            struct error *err);
bool sqlite_target_load_begin(struct target *target, const struct definition *table,
                              const struct url_scheme *source_scheme, bool replace,
                              struct rows_sink *sink, struct error *err);
bool sqlite_target_load_commit(struct target *target, lsn_t lsn, struct error *err);

/* partition.c */
bool sqlite_target_empty_partition(struct target *target, const struct change *change,
                                   bool *is_done, struct error *err);

#endif

/* What the files behind targets/shadow.h share. */
#ifndef TARGETS_POSTGRES_SHADOW_H
#define TARGETS_POSTGRES_SHADOW_H

#include "targets/backend.h"
#include "targets/postgres/layout.h"

/* shadow.c */

extern const struct shadow_ops postgres_shadow_ops;

/* Copies a part of the source's table in through `statement`, and adds to *row_count. */
bool pg_shadow_copy(struct sql *db, const char *statement, const struct shadow *shadow,
                    const struct table_part *part, int64_t *row_count, struct error *err);

/* The same for rows, into the shadow table. */
bool pg_shadow_add_rows(struct sql *db, const struct shadow *shadow, const struct table_part *part,
                        int64_t *row_count, struct error *err);

/* shadow_record.c. Each call but the last is for inside a transaction. */

/* Locks the record. If the shadow table has the same `design` and origin, gives its ranges as
 * `found`, with their snapshot's horizon and their count of rows. */
bool pg_shadow_find(struct target *target, struct shadow *shadow, const char *design,
                    int64_t *since, int64_t *row_count, struct error *err);

/* Records that the shadow table holds `row_count` rows: those of `found`, at this snapshot. */
bool pg_shadow_store(struct target *target, const struct shadow *shadow, const char *design,
                     int64_t row_count, struct error *err);

/* Fails if another load has taken the shadow table over. */
bool pg_shadow_add_range(struct target *target, const struct shadow *shadow,
                         struct block_range range, int64_t row_count, struct error *err);

/* Checks, through `db`, that it is still ours and has every range. */
bool pg_shadow_check_whole(struct target *target, const struct shadow *shadow, struct sql *db,
                           struct error *err);

/* Drops the shadow table of a table, if it has one, with its record. */
bool pg_shadow_forget(struct target *target, const char *table, struct error *err);
bool pg_shadow_drop(struct target *target, const struct shadow_filter *filter, struct error *err);

/* shadow_design.c */

/* Sets the name, form and storage, and gives the script that makes the table. It leaves all NULL
 * if the values would have to be converted. */
bool pg_shadow_design(struct target *target, const struct pg_layout *layout, struct shadow *shadow,
                      const struct url_scheme *source_scheme, const char **script,
                      struct error *err);

/* shadow_resume.c */

/* Inside a write: makes `found`, which holds *row_count rows as of a snapshot with the horizon
 * `since`, hold this snapshot's. If that is not worth it, it empties `found`. */
bool pg_shadow_resume(struct sql *db, struct shadow *shadow, int64_t since, int64_t *row_count,
                      struct error *err);

/* shadow_swap.c */

/* Text that tells how the table stores and checks its rows; NULL if it cannot take over the files
 * of another table. */
bool pg_shadow_read_storage(struct sql *db, const struct pg_layout *layout, struct arena *arena,
                            const char **storage, struct error *err);

/* Inside the table's copy. If *swapped, its indexes must be built anew before anything else. */
bool pg_shadow_swap_files(struct target *target, const struct pg_layout *layout,
                          const struct shadow *shadow, bool *swapped, struct error *err);

#endif

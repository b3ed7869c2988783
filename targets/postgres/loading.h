/* The operations of targets/loading.h. */
#ifndef TARGETS_POSTGRES_LOADING_H
#define TARGETS_POSTGRES_LOADING_H

#include "db/sql.h"
#include "targets/loading.h"
#include "targets/shadow.h"

bool pg_create_tables(struct target *target, const struct schema_origin *source,
                      const struct definitions *tables, struct error *err);
bool pg_has_rows(struct target *target, const char *table, bool *has_rows, struct error *err);
bool pg_load_begin(struct target *target, const struct definition *table,
                   const struct url_scheme *source_scheme, bool replace, struct rows_sink *sink,
                   struct error *err);
bool pg_load_begin_swap(struct target *target, const struct shadow *shadow, bool replace,
                        bool *swapped, struct error *err);
bool pg_load_commit(struct target *target, lsn_t lsn, struct error *err);

/* Begins a transaction that target_end_copies can end. */
bool pg_load_begin_transaction(struct target *target, enum sql_access access, struct error *err);

/* Gives up the open copy, if there is one, so that its transaction can be rolled back. */
void pg_load_abandon(struct target *target);

#endif

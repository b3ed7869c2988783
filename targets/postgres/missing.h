/* The error for a source column that a target table lacks. */
#ifndef TARGETS_POSTGRES_MISSING_H
#define TARGETS_POSTGRES_MISSING_H

#include "message/change.h"
#include "targets/postgres/layout.h"

/* As target_fail_missing_column. `sample` stands in for a type that the source did not give,
 * and may be NULL. The open transaction is then good only for a rollback. */
bool pg_report_missing(struct sql *db, const struct pg_layout *layout, const struct column *column,
                       const struct value *sample, struct error *err);

#endif

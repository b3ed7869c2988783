/* Writes a run of inserts by COPY, which costs the server least but cannot be pipelined. */
#ifndef TARGETS_POSTGRES_COPY_RUN_H
#define TARGETS_POSTGRES_COPY_RUN_H

#include "targets/postgres/plan.h"

/* Whether that many rows save more time than COPY's round trips take on this connection. */
bool pg_copy_run_pays(struct pg_target *connection, size_t count);

/* The steps are inserts of the plan's shape, which writes at least one column. */
bool pg_copy_run(struct pg_target *connection, struct pg_plan *plan, const struct fold_step *steps,
                 size_t count, struct error *err);

#endif

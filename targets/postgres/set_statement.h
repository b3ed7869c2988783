/* The SQL for a set of changes of one shape, with an array for each column. No I/O. */
#ifndef TARGETS_POSTGRES_SET_STATEMENT_H
#define TARGETS_POSTGRES_SET_STATEMENT_H

#include "targets/postgres/plan.h"

/* As pg_statement_write, for PG_WRITE_SET and PG_VET_SET. Rows are written in the arrays' order. */
void pg_set_statement_write(struct pg_statement *statement, enum pg_purpose purpose,
                            struct buf *out);

#endif

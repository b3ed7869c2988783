/* The SQL for one shape of change. Names are quoted, and values are only ever parameters. No I/O.
 */
#ifndef TARGETS_POSTGRES_STATEMENT_H
#define TARGETS_POSTGRES_STATEMENT_H

#include "targets/postgres/plan.h"

/* Writes the text for the uses in the plan's shape, and fills the statement's slots. A parameter
 * has its column's type without the modifier, so storing it checks a length where a cast would cut.
 * Where the table has a deferrable index, an insert or an update returns the ctid that it wrote. */
void pg_statement_write(struct pg_statement *statement, enum pg_purpose purpose, struct buf *out);

/* As whom a statement of this shape must run in the sandbox; NULL if it need not. */
const char *pg_statement_role(const struct pg_plan *plan, enum change_op op);

/* Whether the shape writes anything that an enforced index could object to. */
bool pg_statement_may_collide(const struct pg_plan *plan, enum change_op op);

/* Ends a write that began "WITH met AS (", so that it fails unless it meets `expected` rows. */
void pg_statement_add_count_check(struct buf *out, const struct pg_statement *statement,
                                  const char *expected);

/* An index part's expression, such that its comparison accepts it. */
void pg_statement_add_part(struct buf *out, const struct pg_index_part *part);

#endif

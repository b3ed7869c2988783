/* Puts the SQL for a shape of change into the sandbox. No I/O. */
#ifndef TARGETS_POSTGRES_SANDBOXED_STATEMENT_H
#define TARGETS_POSTGRES_SANDBOXED_STATEMENT_H

#include "targets/postgres/plan.h"

/* Replaces `text` with a query that returns a row for each that the statement meets, up to two, and
 * any ctid that it returns. A single value becomes a parameter of type text, since reading it as
 * its own type can run code. */
void pg_sandboxed_statement_wrap(struct pg_statement *statement, enum pg_purpose purpose,
                                 struct buf *text);

#endif

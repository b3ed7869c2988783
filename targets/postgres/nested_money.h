/* Money inside a composite type or a range passes as a count of coins. See message/money.h. */
#ifndef TARGETS_POSTGRES_NESTED_MONEY_H
#define TARGETS_POSTGRES_NESTED_MONEY_H

#include "db/sql.h"
#include "message/definition.h"

/* ERROR_INPUT if one of `tables` has such a column at `source`, which is PostgreSQL, and its count
 * would be another amount at `target`, of either kind. */
bool pg_check_nested_money(struct sql *source, struct sql *target, const struct definitions *tables,
                           struct error *err);

/* For a schema that has constants of money, which pass as counts too: ERROR_INPUT unless they mean
 * the same in both PostgreSQL databases. */
bool pg_check_money_constants(struct sql *source, struct sql *target, struct error *err);

#endif

/* What money means in one PostgreSQL database. See message/money.h. */
#ifndef DB_POSTGRES_MONEY_H
#define DB_POSTGRES_MONEY_H

#include "db/sql.h"
#include "message/definition.h"

/* The scale under the lc_monetary that is set for the database, or else under that with which this
 * session began. */
bool postgres_money_scale(struct sql *db, int *scale, struct error *err);

/* ERROR_INPUT if one of `tables` has such a column at `source`, and its count of coins would be
 * another amount at `target`, of either kind. */
bool postgres_check_nested_money(struct sql *source, struct sql *target,
                                 const struct definitions *tables, struct error *err);

/* For a schema that has constants of money, which pass as counts too: ERROR_INPUT unless they mean
 * the same in both PostgreSQL databases. */
bool postgres_check_money_constants(struct sql *source, struct sql *target, struct error *err);

#endif

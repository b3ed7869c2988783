/* What money means in one PostgreSQL database. See message/money.h. */
#ifndef DB_POSTGRES_MONEY_H
#define DB_POSTGRES_MONEY_H

#include "db/sql.h"

/* The scale under the lc_monetary that is set for the database, or else under that with which this
 * session began. */
bool postgres_money_scale(struct sql *db, int *scale, struct error *err);

/* Rows of table and column, for each whose money lies too deep in its type to be rescaled. */
struct sql_rows *postgres_list_nested_money(struct sql *db, struct error *err);

#endif

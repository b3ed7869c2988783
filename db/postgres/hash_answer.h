/* Answers the questions of message/hash_query.h in SQL. */
#ifndef DB_POSTGRES_HASH_ANSWER_H
#define DB_POSTGRES_HASH_ANSWER_H

#include "db/sql.h"
#include "message/hash_query.h"

struct pg_hashed_table {
    int64_t oid;
    const char *rows; /* For FROM. */
    const struct definition *definition;
};

/* It changes settings: roll back to a savepoint afterwards. Otherwise as pg_copy_out. */
bool pg_hash_answer(struct sql *db, const struct pg_hashed_table *table,
                    const struct hash_query *query, const struct rows_sink *sink,
                    struct error *err);

#endif

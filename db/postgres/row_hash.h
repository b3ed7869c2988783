/* SQL for a 64-bit hash of a row, which is the same in every version and under every collation. */
#ifndef DB_POSTGRES_ROW_HASH_H
#define DB_POSTGRES_ROW_HASH_H

#include "base/buf.h"
#include "message/definition.h"

void pg_add_row_hash(struct buf *out, const struct definition *table, uint64_t seed);

/* Of the whole row, if the table has no key. */
void pg_add_key_hash(struct buf *out, const struct definition *table, uint64_t seed);

#endif

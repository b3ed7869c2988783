/* Rows as bytes, to be hashed or set aside. Only this process reads them. No I/O. */
#ifndef OPS_VERIFY_ROW_H
#define OPS_VERIFY_ROW_H

#include "base/buf.h"
#include "targets/scan.h"

struct row_hash {
    uint64_t key; /* Of the whole row, if it has no key or a NULL in it. */
    uint64_t whole[2];
};

void row_pack(struct buf *out, const struct value *values, size_t count);

/* The values borrow from `data`. Those past its end are absent. */
void row_unpack(const char *data, size_t size, struct value *values, size_t count);

/* Of a row in its stored form. */
struct row_hash row_hash(const struct scan *scan, const struct value *values, uint64_t seed,
                         struct buf *scratch);

bool row_has_key(const struct definition *table, const struct value *values);

/* Of the same kind, with the same bytes. */
bool row_values_match(const struct value *a, const struct value *b);

/* Gives the values data of their own, in `arena`, and returns how many bytes they take in all. */
size_t row_keep(struct value *values, size_t count, struct arena *arena);

#endif

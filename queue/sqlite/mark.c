#include "queue/sqlite/store.h"

#include <endian.h>
#include <xxhash.h>

int64_t sqlite_queue_seal(struct sqlite_queue_mark mark)
{
    const uint64_t words[] = {
        htole64((uint64_t)mark.sequence),
        htole64((uint64_t)mark.lsn),
        htole64((uint64_t)mark.time_us),
        htole64((uint64_t)mark.offset),
    };
    return (int64_t)(XXH3_64bits(words, sizeof words) >> 1);
}

bool sqlite_queue_read_mark(const struct sql_rows *rows, size_t column,
                            struct sqlite_queue_mark *mark)
{
    *mark = (struct sqlite_queue_mark){
        .sequence = sql_rows_int(rows, column),
        .lsn = sql_rows_int(rows, column + 1),
        .time_us = sql_rows_int(rows, column + 2),
        .offset = sql_rows_int(rows, column + 3),
    };
    return sqlite_queue_seal(*mark) == sql_rows_int(rows, column + 4);
}

/* Parts of a source table, by the blocks that its rows are stored in.
 *
 * A version of a row never changes or leaves its block while the table keeps its files. So a later
 * snapshot sees, in the same blocks, some of the rows that an earlier one saw, and others that were
 * written since. The transaction that wrote a row tells which it is. */
#ifndef MESSAGE_TABLE_PART_H
#define MESSAGE_TABLE_PART_H

#include <stddef.h>
#include <stdint.h>

/* Of a partitioned table, these blocks of every partition. */
struct block_range {
    int64_t first;
    int64_t end; /* The first that is not in it. */
};

/* How a snapshot sees a table. */
struct table_extent {
    int64_t blocks;     /* Every row lies below it. 0 if the table cannot be read in parts. */
    size_t most_ranges; /* More would cost the source too much. */
    /* While it stays the same, so does the meaning of a block, a transaction and a stored row. */
    const char *origin;
    int64_t horizon;  /* Every transaction below it had ended. */
    int64_t next_xid; /* None from it on had. */
};

enum part_kind {
    PART_ROWS,
    PART_RECENT_ROWS, /* Those that were written from `since` on. */
    PART_OLDER_COUNT, /* One value: how many others there are. */
    PART_OLDER_IDS,   /* For each of the others, what db/postgres/row_identity.h gives. */
};

struct table_part {
    enum part_kind kind;
    struct block_range range;
    int64_t since;    /* An earlier snapshot's `horizon`. */
    int64_t next_xid; /* This one's. */
};

#endif

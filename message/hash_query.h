/* Questions that let a server compare a table without sending its rows. Answers come as rows of
 * text. Hashes mean the same on two servers only for columns of the same types. */
#ifndef MESSAGE_HASH_QUERY_H
#define MESSAGE_HASH_QUERY_H

#include "message/rows.h"

enum hash_question {
    /* One row: the database's encoding; "t" if asking more would run code of the table's owner; and
     * the primary key's column if that is a single integer, or else NULL. */
    HASH_TRAITS,
    HASH_KEY_SPAN, /* One row: the lowest and the highest such key, or NULLs. */
    HASH_BUCKETS,  /* For each bucket that has rows: its number, their count, their hashes' sum. */
    HASH_PLACES,   /* For each row of a suspect bucket, by ascending hash: that, and its place. */
    HASH_ROWS,     /* The rows at the places. */
};

/* Where a row is, for as long as the snapshot lasts. */
struct row_place {
    uint32_t partition;
    uint32_t page;
    uint32_t item;
};

/* By range, bucket N has the keys for which key >> shift is first + N. The outermost two also have
 * those beyond, which HASH_BUCKETS reports under numbers of their own. Otherwise `count` is a power
 * of two, and a row goes by the hash of its key, or of all of it if it has none. */
struct hash_buckets {
    size_t count;
    bool by_range;
    int shift;
    int64_t first;
};

struct hash_query {
    enum hash_question question;
    uint64_t seed;
    struct hash_buckets buckets;
    const bool *is_suspect;         /* For each bucket. */
    const struct row_place *places; /* All of one partition. */
    size_t place_count;
    struct table wanted; /* The columns of HASH_ROWS. */
};

#endif

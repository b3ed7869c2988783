/* A source commit's position. */
#ifndef BASE_LSN_H
#define BASE_LSN_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

typedef int64_t lsn_t;

#define LSN_NONE INT64_C(0) /* Before every transaction. */
#define LSN_MAX INT64_MAX
#define PRI_LSN PRId64

/* Reads decimal or PostgreSQL's 16/B374D848. False outside 1 to LSN_MAX. */
bool lsn_parse(const char *text, size_t size, lsn_t *lsn);

static inline lsn_t lsn_min(lsn_t a, lsn_t b)
{
    return a < b ? a : b;
}

static inline lsn_t lsn_max(lsn_t a, lsn_t b)
{
    return a > b ? a : b;
}

#endif

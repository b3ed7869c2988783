/* A rising value, such as a time, for each range of LSNs, in bounded memory: when there are too
 * many marks, close neighbours are merged into the later one. Start from {0}. */
#ifndef APPLIER_COMMON_LSN_MARKS_H
#define APPLIER_COMMON_LSN_MARKS_H

#include "base/lsn.h"

struct mark {
    lsn_t lsn; /* The range ends here, and begins after the mark before. */
    int64_t value;
};

struct lsn_marks {
    struct mark *items;
    size_t first;
    size_t end;
};

void lsn_marks_free(struct lsn_marks *marks);

/* Neither `lsn` nor `value` is below the last mark's. */
void lsn_marks_add(struct lsn_marks *marks, lsn_t lsn, int64_t value);

/* The value of the range that holds `lsn`, or `otherwise` if it lies beyond them all. */
int64_t lsn_marks_find(const struct lsn_marks *marks, lsn_t lsn, int64_t otherwise);

/* Forgets the marks at or below `lsn`. Returns the last one's value, or `otherwise` if none is. */
int64_t lsn_marks_forget(struct lsn_marks *marks, lsn_t lsn, int64_t otherwise);

#endif

/* Compares the globs that name tables, as fnmatch reads them without escapes. No I/O. */
#ifndef MESSAGE_GLOB_H
#define MESSAGE_GLOB_H

#include <stdbool.h>

bool glob_has_wildcard(const char *glob);

/* Positive if `a` is the more specific, negative if `b` is, else 0. Plain characters count first,
 * and then wildcards for one character. */
int glob_compare(const char *a, const char *b);

/* Whether some name matches both. `flags` are fnmatch's. */
bool glob_overlap(const char *a, const char *b, int flags);

#endif

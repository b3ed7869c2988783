/* Takes a CREATE INDEX statement apart, since no pragma gives an index's expressions. */
#ifndef SOURCES_SQLITE_INDEX_TEXT_H
#define SOURCES_SQLITE_INDEX_TEXT_H

#include "base/arena.h"

/* Fills `terms`, leaving out comments, ASC and DESC, and sets *where, to NULL if there is none.
 * False unless the statement has exactly `count` terms. */
bool index_text_split(const char *sql, struct arena *arena, const char **terms, size_t count,
                      const char **where);

#endif

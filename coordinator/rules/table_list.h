/* Lists of table names and globs as users write them: accounts, "a,b", audit_*. No I/O. */
#ifndef COORDINATOR_RULES_TABLE_LIST_H
#define COORDINATOR_RULES_TABLE_LIST_H

#include "base/arena.h"
#include "base/buf.h"

struct table_list {
    const char **names;
    size_t count;
};

/* Splits at commas and trims each name. Double quotes protect commas and spaces, and two in a row
 * inside them stand for one. An empty name or an open quote is ERROR_INPUT. The list lives in
 * `arena`. */
bool table_list_parse(const char *text, struct arena *arena, struct table_list *list,
                      struct error *err);

/* Whether every name of the list `before` is in `after`. Either may be NULL or "none". */
bool table_list_keeps(const char *before, const char *after);

/* Adds one name to a list being written, quoted if table_list_parse would need that. */
void table_list_add(struct buf *text, const char *name);

/* A list that matches these tables and no others, as one word for a shell. The caller frees it. */
char *table_list_for_shell(const char *const *tables, size_t count);

#endif

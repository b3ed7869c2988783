/* What only the text of a SQLite table's CREATE statement says. No I/O. */
#ifndef AUDIT_SQLITE_CLAUSES_H
#define AUDIT_SQLITE_CLAUSES_H

#include "base/buf.h"
#include "message/facts.h"

/* Reads the column or table constraint that follows the parenthesis or comma at *at, and moves *at
 * to the next of those. Its checks, conflict clauses and deferrals become facts of `table`. Its
 * collation, generation expression and AUTOINCREMENT are added to `column`. */
void clauses_read(const char **at, const char *table, struct buf *column, struct facts *facts);

/* Where the first parenthesis opens; or the end. */
const char *clauses_find_list(const char *sql);

#endif

/* Says in an error which row it is about. */
#ifndef TARGETS_NAMING_H
#define TARGETS_NAMING_H

#include "base/buf.h"
#include "message/change.h"

/* As JSON, cut short if it is long. */
void target_add_shown_key(struct buf *out, const struct table *table, const struct value *key);

/* Wraps `err` in the table, the operation and the key, and returns false. An insert is known by the
 * source's columns that are `in_primary_key` at the target, or failing that by its whole row. */
bool target_name_change(const char *table, const struct change *change, const bool *in_primary_key,
                        struct error *err);

#endif

/* What a statement has done, from its record in the log. No I/O.
 *
 * Its facts, as kind, parent, name and value:
 *
 *   column         table as SQL, column, type and NOT NULL; all those of each table that it touched
 *   missing value  table as SQL, a column that it added, what older rows hold there
 *   object         type, names, arguments, for pg_get_object_address; what it made or altered
 *   dropped        the same, for what it dropped by name
 *   table before   nothing, table, its shape as JSON (see 2_shape.sql); none for a partition
 *   table after    the same
 *
 * A table that becomes a partition is dropped, with its root as `new_name`. A partition that is
 * detached is created, with its root as `name`. Either way, and when a partition is dropped, the
 * root is altered, with the partition as `name` and "partition" as `detail`. */
#ifndef SOURCES_POSTGRES_DDL_EFFECTS_H
#define SOURCES_POSTGRES_DDL_EFFECTS_H

#include "message/schema_change.h"

#include <jansson.h>

/* Start from {0}. The effects borrow from the record. */
struct effects {
    struct schema_effect *items;
    size_t count;
    size_t capacity;
    struct facts facts;
};

/* `only_casts`: see replay_text_only_casts. */
void effects_read(struct effects *effects, const json_t *record, const json_t *dropped,
                  bool only_casts);
void effects_free(struct effects *effects);

#endif

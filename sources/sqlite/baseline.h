/* The application's schema as of the last barrier, kept in the file. Schema changes are replicated
 * for as long as the file has one. */
#ifndef SOURCES_SQLITE_BASELINE_H
#define SOURCES_SQLITE_BASELINE_H

#include "base/map.h"
#include "db/portable.h"
#include "message/facts.h"
#include "sources/sqlite/relation.h"

/* Kinds of object besides sqlite_schema's own, and SQLITE_FACT_SETTING. */
#define BASELINE_VERSION "version"         /* Named "schema" and "stamp". */
#define BASELINE_DESCRIPTION "description" /* A tracked table's, as in db/portable_json.h. */

/* Objects in the order of their making, as type, table, name and statement. Those of SQLite, of
 * virtual tables' modules and of this group are left out. Start from {0}. */
struct schema_objects {
    struct facts facts;
    struct map by_name;
};

bool baseline_read(struct sqlite_source *sqlite, struct schema_objects *objects, struct error *err);

/* The present schema in the same form, without descriptions. */
bool baseline_read_present(struct sqlite_source *sqlite, struct schema_objects *objects,
                           struct error *err);

/* NULL if there is none. */
const struct fact *schema_objects_find(const struct schema_objects *objects, const char *kind,
                                       const char *name);
/* With the same statement. */
bool schema_objects_have(const struct schema_objects *objects, const struct fact *object);

void schema_objects_free(struct schema_objects *objects);

/* Whether nothing has changed since it was stored. */
bool baseline_is_current(struct sqlite_source *sqlite, bool *is_current, struct error *err);

/* A table of `schema`, or else one made from the columns of the virtual table `relation`. */
struct portable_table *baseline_describe(struct portable_schema *schema,
                                         const struct relation *relation);

/* In a write transaction: */

/* Makes an empty one. */
bool baseline_create(struct sqlite_source *sqlite, struct error *err);
bool baseline_drop(struct sqlite_source *sqlite, struct error *err);

/* After all other changes to the schema. If triggers have been written, it also makes the view
 * @newest again, so that any trigger of ours that is newer than it was not made by us. */
bool baseline_store(struct sqlite_source *sqlite, bool has_new_triggers, struct error *err);

#endif

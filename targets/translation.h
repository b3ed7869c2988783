/* Makes tables at a target whose source is of the other kind, from db/portable.h. */
#ifndef TARGETS_TRANSLATION_H
#define TARGETS_TRANSLATION_H

#include "base/buf.h"
#include "db/portable.h"
#include "targets/loading.h"
#include "targets/promotion.h"

/* One kind of target. The writers do no I/O, and add what they cannot say to the omissions. */
struct translator {
    /* With its columns and primary key. ERROR_INPUT if this kind cannot have such a table. */
    bool (*write_table)(struct buf *out, const struct portable_table *table,
                        struct portable_schema *schema, struct error *err);
    /* Whatever of the index write_table has not made. With no `name` the database picks one. */
    void (*write_index)(struct buf *out, const struct portable_table *table,
                        const struct portable_index *index, const char *name,
                        struct portable_schema *schema);
    bool (*has_table)(struct target *target, const char *table, bool *exists, struct error *err);
    /* Sets *name to the index's own if that will do and is free; else to another, or NULL. */
    bool (*name_index)(struct sql *db, const struct portable_index *index, struct arena *arena,
                       const char **name, struct error *err);
};

extern const struct translator sqlite_translator;
extern const struct translator postgres_translator;

/* target_create_tables, with a warning for each thing that is left out. */
bool translation_create_tables(struct target *target, struct sql *source,
                               const struct schema_origin *origin, const struct definitions *tables,
                               struct error *err);

/* Whether the source's `facts`, which may be NULL, are those of another kind of database. */
bool translation_is_from_other_kind(const struct target *target, const struct facts *facts);

/* At a failover from a source of the other kind: moves what numbers each table's rows past the last
 * sample of the source's, and the gap. The rows do not show ids that were used and deleted. */
bool translation_carry_ids(struct target *target, const struct promotion_request *request,
                           struct error *err);

/* Adds the index's columns, in parentheses. */
void translation_add_columns(struct buf *out, const struct portable_index *index, bool with_order);

/* The type that a column of the other kind's type is created with. In SQLite it may be "". */
const char *translation_type_for_postgres(const char *sqlite_type);
const char *translation_type_for_sqlite(const char *postgres_type);

#endif

/* Putting a first copy of the source's tables into a target. */
#ifndef TARGETS_LOADING_H
#define TARGETS_LOADING_H

#include "message/rows.h"
#include "targets/target.h"

/* Like target_open, but also creates a SQLite file that is missing. */
struct target *target_create(const struct url *url, const struct target_options *options,
                             struct error *err);

/* Where a schema is read from. */
struct schema_origin {
    const struct url *url;
    /* Called once it has been read. If this fails, nothing is created. */
    bool (*confirm)(void *context, struct error *err);
    void *context;
};

/* Creates those of `tables` that are missing, all or none. Between PostgreSQL servers that is the
 * source's own schema, otherwise tables with their keys. */
bool target_create_tables(struct target *target, const struct schema_origin *source,
                          const struct definitions *tables, struct error *err);

/* A table that does not exist has none. */
bool target_has_rows(struct target *target, const char *table, bool *has_rows, struct error *err);

/* One table's copy is one target transaction. It begins by emptying the table if `replace`, and
 * otherwise by refusing, with ERROR_INPUT, one that has rows. `sink` then takes the rows, in the
 * best form that a source of `source_scheme` can give. `table` must outlive the transaction. After
 * any failure, call target_rollback. */
bool target_load_begin(struct target *target, const struct definition *table,
                       const struct url_scheme *source_scheme, bool replace, struct rows_sink *sink,
                       struct error *err);

/* Names the queue that claims the open copy's table, which has to outlive the transaction. A
 * receiver gets the rows from that queue, when it reaches their LSN. */
void target_load_set_queue(struct target *target, const char *queue);

/* Commits the rows durably, and with them that the table now holds every change up to `lsn`. */
bool target_load_commit(struct target *target, lsn_t lsn, struct error *err);

#endif

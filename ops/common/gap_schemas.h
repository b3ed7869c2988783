/* The two schemas across a gap, whose migrations are lost with its rows. A repair and a load refuse
 * the same differences before they write a row. */
#ifndef OPS_COMMON_GAP_SCHEMAS_H
#define OPS_COMMON_GAP_SCHEMAS_H

#include "coordinator/store/group_state.h"
#include "message/facts.h"
#include "sources/source.h"
#include "targets/target.h"

#define GAP_SCHEMAS_MISSED "first make at the target the schema changes that it has missed"

/* Each description is sorted. */
struct gap_schemas {
    const struct group_state *group;
    struct facts source;
    struct facts target;
    struct facts earlier; /* The tables and their parts that the source is known to have had. */
    bool is_alterable;    /* Schema changes are replicated, between PostgreSQL servers. */
};

/* The caller fills in `group`, and frees them even after a failure. `target` is NULL if it does not
 * exist. */
bool gap_schemas_read(struct gap_schemas *schemas, struct control *control, struct source *source,
                      struct target *target, int timeout_ms, struct error *err);
void gap_schemas_free(struct gap_schemas *schemas);

/* `fact` is one of the source's. */
bool gap_schemas_target_lacks(const struct gap_schemas *schemas, const struct fact *fact);

/* ERROR_INPUT if a table is neither claimed nor ignored. */
bool gap_schemas_check_claimed(const struct gap_schemas *schemas, struct error *err);

/* ERROR_INCONSISTENT for the differences of audit_compare_storage. */
bool gap_schemas_check_storage(const struct gap_schemas *schemas, bool may_lack_partitions,
                               struct error *err);

#endif

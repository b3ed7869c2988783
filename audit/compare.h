/* Names what an application would find otherwise at the target than at the source. No I/O. */
#ifndef AUDIT_COMPARE_H
#define AUDIT_COMPARE_H

#include "audit/describe.h"
#include "message/column_list.h"
#include "message/object_list.h"
#include "message/routes.h"

/* Only the tables that a queue claims are compared, and nothing that is ignored. */
struct audit_scope {
    const struct routes *routes;
    const struct object_list *ignored;
    /* These may lack NOT NULL and their default at the target. NULL for none. */
    const struct column_list *ignored_columns;
};

/* Both descriptions are sorted. Adds a FACT_DIFFERENCE for each object, the gravest kinds first. */
void audit_compare(const struct audit_scope *scope, const struct facts *source,
                   const struct facts *target, struct facts *differences);

/* Adds only the differences that must be gone before the target's rows are made equal, since they
 * decide what a table holds or how a value is stored; and the tables that seem to have been
 * renamed. `earlier` has the tables that the source is known to have had. */
void audit_compare_storage(const struct audit_scope *scope, const struct facts *source,
                           const struct facts *earlier, const struct facts *target,
                           bool may_lack_partitions, struct facts *differences);

#endif

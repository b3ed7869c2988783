/* Brings a PostgreSQL target the columns, constraints, indexes and partitions that its source has
 * changed in a gap. The statements themselves are lost, so they are worked out from the two
 * schemas. No I/O. */
#ifndef OPS_VERIFY_MEND_SCHEMA_H
#define OPS_VERIFY_MEND_SCHEMA_H

#include "message/definition.h"
#include "ops/common/gap_schemas.h"

/* Whether dropping columns and adding others at the end gives the table the source's order. If it
 * does not, one has been renamed. */
bool mend_schema_can_alter(const struct gap_schemas *schemas, const char *table);

/* These add a fact for each statement, in order. It is the value, and `name` the role to run it. */

/* What must be there, or gone, before the table's rows can be made equal. */
void mend_schema_before_rows(const struct gap_schemas *schemas, const struct definitions *tables,
                             struct facts *statements);

/* What only equal rows are sure to satisfy. */
void mend_schema_after_rows(const struct gap_schemas *schemas, const struct definitions *tables,
                            struct facts *statements);

#endif

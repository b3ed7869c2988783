/* A repair adds a column that the gap has brought, but not the new type, function, sequence or
 * extension that the column is made from. No I/O. */
#ifndef OPS_VERIFY_MEND_NEEDS_H
#define OPS_VERIFY_MEND_NEEDS_H

#include "ops/common/gap_schemas.h"

/* ERROR_INCONSISTENT if a column that the target's table lacks names such an object. */
bool mend_needs_check(const struct gap_schemas *schemas, const char *table, struct error *err);

#endif

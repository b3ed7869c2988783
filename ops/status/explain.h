/* Turns what was found out about a group into its status. No I/O. */
#ifndef OPS_STATUS_EXPLAIN_H
#define OPS_STATUS_EXPLAIN_H

#include "ops/status/findings.h"

/* Everything that `group` points to is put in `arena`. */
void status_explain(const struct status_findings *findings, struct arena *arena,
                    struct group_status *group);

#endif

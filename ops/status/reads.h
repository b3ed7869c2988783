/* Gathers what coordinator/rules/plain_reads.h needs, and puts its answer in the status. */
#ifndef OPS_STATUS_READS_H
#define OPS_STATUS_READS_H

#include "ops/status/findings.h"

bool status_reads_explain(struct control *control, const struct status_findings *findings,
                          struct arena *arena, struct group_status *status, struct error *err);

#endif

/* The schema audit against the source as it is now, for commands that are connected to it. */
#ifndef OPS_COMMON_LIVE_AUDIT_H
#define OPS_COMMON_LIVE_AUDIT_H

#include "coordinator/store/group_state.h"
#include "message/facts.h"
#include "sources/source.h"

enum live_audit_lag {
    LIVE_AUDIT_MAY_LAG,   /* Schema changes may be on their way, and are no difference. */
    LIVE_AUDIT_CAUGHT_UP, /* The target has all that the source has committed. */
};

/* Adds each difference, and changes nothing. With a NULL `source`, it goes by the stored facts. It
 * adds none to a group that the audit does not apply to. */
bool live_audit(struct control *control, const struct group_state *group, struct source *source,
                enum live_audit_lag lag, int timeout_ms, struct facts *differences,
                struct error *err);

#endif

#include "targets/describe.h"

#include "audit/describe.h"
#include "targets/backend.h"

bool target_stamp(struct target *target, int64_t *stamp, struct error *err)
{
    return audit_stamp(target->db, stamp, err) || error_wrap(err, "reading the target's schema");
}

bool target_describe(struct target *target, int timeout_ms, struct facts *facts, struct error *err)
{
    return audit_describe(target->db, timeout_ms, facts, err) ||
           error_wrap(err, "reading the target's schema");
}

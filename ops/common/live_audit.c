#include "ops/common/live_audit.h"

#include "capture/schema_facts.h"
#include "coordinator/schema_audit.h"
#include "coordinator/stores.h"

bool live_audit(struct control *control, const struct group_state *group, struct source *source,
                int timeout_ms, struct facts *differences, struct error *err)
{
    if (!schema_audit_applies(group)) {
        return true;
    }
    struct facts described = {0};
    struct target *target = NULL;
    if (source == NULL || source_describe(source, timeout_ms, &described, err)) {
        target = stores_open_target(control, group, true, timeout_ms, err);
    }
    const struct schema_audit audit = {control, group, target, timeout_ms};
    bool ok = target != NULL &&
              schema_audit_list(&audit, source != NULL ? &described : NULL, differences, err);
    target_free(target);
    facts_free(&described);
    return ok;
}

#include "ops/common/live_audit.h"

#include "capture/schema_facts.h"
#include "coordinator/schema_audit.h"
#include "coordinator/stores.h"

/* A description has the stored version, unless the source's stamp has moved on from that. */
static bool add_version(struct control *control, const struct group_state *group,
                        struct source *source, struct facts *described, struct error *err)
{
    struct schema_version version;
    int64_t stamp = 0;
    bool exists = false;
    bool is_logged = false;
    bool ok =
        schema_facts_is_logged(source, &is_logged, err) &&
        (!is_logged || (source_stamp(source, &stamp, err) &&
                        schema_version_read(control, group->name, stamp, &version, &exists, err)));
    if (ok && exists) {
        facts_add(described, schema_version_fact(&version, &described->arena));
    }
    return ok;
}

bool live_audit(struct control *control, const struct group_state *group, struct source *source,
                enum live_audit_lag lag, int timeout_ms, struct facts *differences,
                struct error *err)
{
    if (!schema_audit_applies(group)) {
        return true;
    }
    struct facts described = {0};
    struct target *target = NULL;
    if (source == NULL ||
        (source_describe(source, timeout_ms, &described, err) &&
         (lag == LIVE_AUDIT_CAUGHT_UP || add_version(control, group, source, &described, err)))) {
        target = stores_open_target(control, group, true, timeout_ms, err);
    }
    const struct schema_audit audit = {control, group, target, timeout_ms, NULL};
    bool ok = target != NULL &&
              schema_audit_list(&audit, source != NULL ? &described : NULL, differences, err);
    target_free(target);
    facts_free(&described);
    return ok;
}

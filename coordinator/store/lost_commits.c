#include "coordinator/store/lost_commits.h"

#include "base/log.h"
#include "base/mem.h"
#include "coordinator/store/backend.h"
#include "coordinator/store/group_update.h"

#include <stdlib.h>

static const char reason[] = "the control store has lost commits, so recent changes to the group "
                             "may be undone: check its tables and settings";

bool lost_commits_lineage(struct control *control, const struct group_state *group, char **lineage,
                          struct error *err)
{
    char *identity = NULL;
    bool ok = control->ops->identify == NULL || control->ops->identify(control, &identity, err);
    *lineage = identity != NULL ? mem_format("%s %s", identity, group->source_token) : NULL;
    free(identity);
    return ok;
}

bool lost_commits_report(struct control *control, const char *group, int64_t seen,
                         struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok =
        sql_exec(db, "UPDATE mcgparms SET generation = $3 WHERE mcgname = $1 AND generation < $2",
                 SQL_ARGS(sql_text(group), sql_int(seen), sql_int(seen + 1)), err);
    if (ok && sql_changed(db) > 0) {
        log_warning("group %s: %s", group, reason);
        ok = group_update_diverged(control, group, reason, err);
    }
    return control_finish(control, ok, true, err);
}

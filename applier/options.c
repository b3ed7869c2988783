#include "applier/options.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/lost_commits.h"

#include <stdlib.h>

/* A group that was dropped and made again starts its generations anew, under another token. */
static bool refresh(struct control *control, struct group_state **group, struct error *err)
{
    int64_t seen = (*group)->generation;
    char *token = mem_strdup((*group)->source_token);
    bool ok = group_state_refresh(control, group, err);
    if (ok && (*group)->generation < seen && text_equal((*group)->source_token, token)) {
        /* If the report fails, the next refresh finds the loss again. */
        (*group)->generation = seen;
        ok = lost_commits_report(control, (*group)->name, seen, err) &&
             group_state_refresh(control, group, err);
    }
    free(token);
    return ok;
}

bool applier_refresh_group(struct control *control, const struct applier_options *options,
                           struct group_state **group, struct error *err)
{
    if (!refresh(control, group, err)) {
        return false;
    }
    if (options->on_refresh != NULL) {
        options->on_refresh(options->context, *group);
    }
    return true;
}

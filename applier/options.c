#include "applier/options.h"

bool applier_refresh_group(struct control *control, const struct applier_options *options,
                           struct group_state **group, struct error *err)
{
    if (!group_state_refresh(control, group, err)) {
        return false;
    }
    if (options->on_refresh != NULL) {
        options->on_refresh(options->context, *group);
    }
    return true;
}

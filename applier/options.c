#include "applier/options.h"

bool applier_refresh_view(struct control *control, const struct applier_options *options,
                          struct group_state **group, struct error *err)
{
    if (!group_state_refresh(control, group, err)) {
        return false;
    }
    if (options->on_view != NULL) {
        options->on_view(options->context, *group);
    }
    return true;
}

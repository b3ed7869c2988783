#include "ops/create/create.h"

#include "coordinator/store/group_update.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"
#include "ops/common/ignored_columns.h"
#include "ops/common/ignored_tables.h"
#include "ops/common/location_check.h"

#include <stdlib.h>

static bool check_locations(const char *control_url, const struct group_request *request,
                            struct error *err)
{
    struct url control;
    if (!url_resolve(control_url, NULL, &control, err)) {
        return error_wrap(err, "control store");
    }
    bool ok = location_check_target(request->target, &control, err) &&
              (request->source == NULL || location_check_source(request->source, err));
    url_free(&control);
    return ok;
}

static bool check_ignored(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    bool ok =
        state != NULL &&
        ignored_tables_check(control, state, state->source, state->settings.ignore_tables, NULL,
                             err) &&
        ignored_columns_check(control, state, state->source, state->settings.ignore_columns, err);
    group_state_free(state);
    return ok;
}

static bool store_group(struct control *control, const struct group_request *request,
                        const struct assignment *assignments, struct error *err)
{
    char *target = control_to_stored(control, request->target, err);
    char *source = NULL;
    bool ok = target != NULL;
    if (ok && request->source != NULL) {
        source = control_to_stored(control, request->source, err);
        ok = source != NULL;
    }
    if (ok && control_begin(control, request->name, SQL_WRITE, err)) {
        ok = registry_add_group(control, request->name, target, source, err) &&
             location_check_unshared(control, request->name, target, false, err) &&
             group_update_settings(control, request->name, assignments, request->setting_count,
                                   err) &&
             registry_check_routes(control, request->name, err) &&
             (!request->checks_ignored || check_ignored(control, request->name, err)) &&
             source_state_reroute(control, request->name, true, err);
        ok = control_finish(control, ok, false, err);
    } else {
        ok = false;
    }
    free(target);
    free(source);
    return ok;
}

bool create_group(const char *control_url, const struct group_request *request, struct error *err)
{
    if (!registry_check_name(request->name, err)) {
        return false;
    }
    struct arena arena = {0};
    const struct assignment *assignments =
        assignments_parse(request->settings, request->setting_count, false, &arena, err);
    struct control *control = NULL;
    if (assignments != NULL && check_locations(control_url, request, err)) {
        control = control_open(control_url, CONTROL_CREATE, err);
    }
    bool ok = control != NULL && store_group(control, request, assignments, err);
    control_free(control);
    arena_free(&arena);
    return ok || error_wrap(err, "cannot create group %s", request->name);
}

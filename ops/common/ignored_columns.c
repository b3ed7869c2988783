#include "ops/common/ignored_columns.h"

#include "capture/column_check.h"
#include "capture/source_setup.h"
#include "coordinator/rules/ignored_columns.h"

enum {
    SOURCE_TIMEOUT_MS = 1000
};

static bool check_at_source(struct control *control, const struct group_state *group,
                            const struct column_list *list, struct error *err)
{
    struct source *source = source_setup_open_briefly(control, group, SOURCE_TIMEOUT_MS, err);
    bool ok = source != NULL ? column_check_source(list, source, err)
                             : group->source_identity == NULL ||
                                   error_wrap(err, "ignore_columns cannot be checked");
    source_free(source);
    return ok;
}

bool ignored_columns_check(struct control *control, const struct group_state *group,
                           const char *source, const char *text, struct error *err)
{
    struct group_state with_source = *group;
    with_source.source = source;
    struct arena arena = {0};
    struct column_list list = {.fold_case = group->routes.fold_case};
    bool ok =
        ignored_columns_parse(text, &arena, &list, err) &&
        (source == NULL || list.count == 0 || check_at_source(control, &with_source, &list, err));
    arena_free(&arena);
    return ok;
}

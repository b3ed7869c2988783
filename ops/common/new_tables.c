#include "ops/common/new_tables.h"

#include "capture/source_setup.h"
#include "message/glob.h"

enum {
    SOURCE_TIMEOUT_MS = 1000
};

struct survey {
    struct control *control;
    const struct group_state *group;
    struct source_state state;
    struct definitions tables;
    bool is_listed;
};

static bool is_replicated(const struct survey *survey, const char *table)
{
    return source_state_table(&survey->state, table) != NULL &&
           routes_claim(&survey->group->routes, table);
}

static bool name_is_new(const struct survey *survey, const char *name)
{
    for (size_t i = 0; i < survey->state.table_count; i++) {
        const char *table = survey->state.tables[i].name;
        if (routes_would_match(&survey->group->routes, &name, 1, table)) {
            return !is_replicated(survey, table);
        }
    }
    return true;
}

static bool glob_finds_new(struct survey *survey, const char *glob)
{
    if (!survey->is_listed) {
        struct error unasked;
        struct source *source =
            source_setup_open_briefly(survey->control, survey->group, SOURCE_TIMEOUT_MS, &unasked);
        survey->is_listed = source != NULL && source_list_tables(source, &survey->tables, &unasked);
        source_free(source);
    }
    const struct routes *routes = &survey->group->routes;
    bool finds = !survey->is_listed;
    for (size_t i = 0; !finds && i < survey->tables.count; i++) {
        const char *table = survey->tables.items[i].table.name;
        finds = routes_would_match(routes, &glob, 1, table) && !routes_ignore(routes, table) &&
                !is_replicated(survey, table);
    }
    return finds;
}

/* A load that is due already may have read the routes, and has to look again. */
static bool adds_tables(struct survey *survey, const char *pattern)
{
    if (!survey->group->loaded_once || survey->group->load_due) {
        return true;
    }
    return glob_has_wildcard(pattern) ? glob_finds_new(survey, pattern)
                                      : name_is_new(survey, pattern);
}

bool new_tables_find(struct control *control, const char *name, const struct route_change *changes,
                     size_t count, bool *may_add, struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    struct survey survey = {control, .group = group};
    bool ok = group != NULL && source_state_read(control, group->name, &survey.state, err);
    *may_add = false;
    for (size_t i = 0; ok && group->source != NULL && !*may_add && i < count; i++) {
        *may_add = changes[i].add && adds_tables(&survey, changes[i].pattern);
    }
    arena_free(&survey.tables.arena);
    source_state_free(&survey.state);
    group_state_free(group);
    return ok;
}

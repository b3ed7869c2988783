#include "ops/check/check.h"

#include "base/mem.h"
#include "base/path.h"
#include "capture/column_check.h"
#include "capture/schema_guard.h"
#include "capture/source_setup.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/differences.h"
#include "coordinator/stores.h"
#include "ops/check/connector.h"
#include "ops/common/document.h"
#include "ops/common/idle_settings.h"
#include "ops/common/ignored_tables.h"
#include "ops/common/live_audit.h"
#include "targets/check.h"

#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MS = 5000,
    BRIEF_MS = 500, /* For a lock that a migration may hold. */
};

struct inspection {
    struct control *control;
    struct group_state *group_state;
    struct source_state state;
    bool load_running;
    struct source *source; /* Each is NULL unless it has been opened. */
    struct target *target;
    bool listed; /* `tables` came from the source. */
    struct definitions tables;
    struct checklist *list;
};

static bool check_writable(const struct url *url, struct error *err)
{
    return !url_is_file(url) || path_check_writable(url->location, err);
}

static void check_stores(struct inspection *job)
{
    const struct group_state *group = job->group_state;
    struct checklist *list = job->list;
    struct error err;
    list->subject = "control";
    checklist_note(list, "store", check_writable(control_url(job->control), &err), &err);
    if (group->queue_count == 0) {
        error_record(&err, ERROR_INPUT, "group %s has no queues", group->name);
        error_record_hint(&err, "lockstep queue add QUEUE --group %s --tables A,B", group->name);
        checklist_note(list, "queues", false, &err);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        struct queue_info info;
        struct url url = {0};
        struct queue *store = stores_open_queue(job->control, group, queue, TIMEOUT_MS, &err);
        bool ok = store != NULL && queue_info(store, &info, &err) &&
                  control_resolve(job->control, queue->store, &url, &err) &&
                  check_writable(&url, &err);
        list->subject = arena_format(&list->arena, "queue %s", queue->name);
        if (checklist_note(list, "store", ok, &err)) {
            queue_check(store, list);
        }
        queue_free(store);
        url_free(&url);
    }
}

static bool is_loaded(const struct inspection *job, const char *table)
{
    const struct source_state_table *row = source_state_table(&job->state, table);
    return row != NULL ? row->loaded
                       : !job->group_state->load_due && job->group_state->source_identity == NULL;
}

/* Reports every table that no one queue claims, and keeps the others. */
static void check_claims(struct inspection *job, struct source *source)
{
    static const char name[] = "claimed tables";
    const struct group_state *group = job->group_state;
    struct definitions *tables = &job->tables;
    struct error err;
    job->listed = source_list_tables(source, tables, &err);
    if (!job->listed) {
        tables->count = 0;
        checklist_note(job->list, name, false, &err);
        return;
    }
    for (size_t i = 0; i < group->routes.count; i++) {
        const struct route *route = &group->routes.items[i];
        if (!source_setup_check_route(group, route, tables, &err)) {
            checklist_note(job->list, name, false, &err);
        } else if (route->queue == ROUTE_IGNORED &&
                   !ignored_tables_check_entry(&group->routes, route->pattern, tables, &err)) {
            checklist_add(job->list, name,
                          group->loaded_once ? CHECKLIST_WARNING : CHECKLIST_FAILED, err.message,
                          err.hint);
        }
    }
    if (!column_check_tables(&group->ignored_columns, tables, &err)) {
        checklist_note(job->list, name, false, &err);
    }
    size_t kept = 0;
    for (size_t i = 0; i < tables->count; i++) {
        const char *table = tables->items[i].table.name;
        size_t queue = ROUTE_IGNORED;
        if (!routes_find(&group->routes, table, &queue, &err)) {
            checklist_note(job->list, name, false, &err);
        } else if (queue != ROUTE_IGNORED) {
            tables->items[kept++] = tables->items[i];
        }
    }
    tables->count = kept;
    checklist_conclude(job->list, name);
}

static void check_source(struct inspection *job)
{
    const struct group_state *group = job->group_state;
    struct checklist *list = job->list;
    struct error err;
    list->subject = "source";
    struct source *source = source_setup_open(job->control, group, &err);
    if (!checklist_note(list, "connection", source != NULL, &err)) {
        return;
    }
    job->source = source;
    bool only_streams = source_traits_of(source).only_streams;
    if (!only_streams) {
        check_claims(job, source);
    } else {
        connector_advise(list);
    }
    source_check(source, &job->tables, group->load_due && !job->load_running, list);
    if (group->source_identity != NULL &&
        checklist_note(list, "same database", source_setup_check_identity(source, group, &err),
                       &err) &&
        !only_streams) {
        checklist_note(list, "slots",
                       source_setup_check_slots(job->control, source, group->name, &err), &err);
    }
}

/* With no source to ask, all that is known of the tables is the names that queues spell out. */
static void list_named_tables(struct inspection *job)
{
    const struct routes *routes = &job->group_state->routes;
    struct definitions *tables = &job->tables;
    tables->items = arena_alloc(&tables->arena, routes->count, sizeof *tables->items);
    for (size_t i = 0; i < routes->count; i++) {
        const char *name = routes->items[i].pattern;
        if (routes->items[i].queue != ROUTE_IGNORED && strpbrk(name, "*?[") == NULL) {
            name += strncmp(name, "public.", strlen("public.")) == 0 ? strlen("public.") : 0;
            tables->items[tables->count++].table.name = name;
        }
    }
}

static bool schemas_agree(const struct inspection *job, struct error *err)
{
    const struct schema_audit audit = {job->control, job->group_state, job->target, BRIEF_MS, NULL};
    struct facts described = {0};
    struct facts differences = {0};
    bool agree = source_describe(job->source, BRIEF_MS, &described, err) &&
                 schema_audit_list(&audit, &described, &differences, err) && differences.count == 0;
    facts_free(&differences);
    facts_free(&described);
    return agree;
}

/* Capture stores a schema's version some time after its statements, which may have been applied by
 * then. A fault in finding out is for the other checks to report. */
static bool is_migrating(const struct inspection *job)
{
    const struct group_state *group = job->group_state;
    struct error unknown;
    struct schema_guard guard = {job->control, job->source, .group = group->name};
    bool is_ahead = false;
    return job->listed && group->settings.ddl != DDL_OFF && schema_audit_applies(group) &&
           schema_guard_begin(&guard, &unknown) &&
           schema_guard_is_ahead(&guard, group, job->target, &is_ahead, &unknown) && is_ahead &&
           !schemas_agree(job, &unknown);
}

static void check_target(struct inspection *job)
{
    const struct group_state *group = job->group_state;
    struct error err;
    struct url target = {0};
    struct url source = {0};
    job->list->subject = "target";
    if (!control_resolve(job->control, group->target, &target, &err)) {
        checklist_note(job->list, "connection", false, &err);
        return;
    }
    bool only_streams = source_state_only_streams(job->control, group);
    /* A stream's tables may be created as their rows come. */
    if (!job->listed && !only_streams) {
        list_named_tables(job);
    }
    bool *due = mem_zeroed(job->tables.count + 1, sizeof *due);
    for (size_t i = 0; i < job->tables.count; i++) {
        due[i] = group->source != NULL && !is_loaded(job, job->tables.items[i].table.name);
    }
    bool has_source =
        group->source != NULL && control_resolve(job->control, group->source, &source, &err);
    struct target_demands demands = {has_source && !only_streams ? &source : NULL, &job->tables,
                                     due, job->listed && group->settings.ddl != DDL_OFF};
    struct target_options options = {
        .group = group->name,
        .read_only = true,
        .lock_timeout_ms = TIMEOUT_MS,
        .mirrors_source = has_source,
        .ignored = group->ignored_objects,
    };
    job->target = target_check_open(&target, &options, &demands, job->list);
    if (job->target != NULL && is_migrating(job)) {
        job->tables.count = 0;
        checklist_add(job->list, "tables", CHECKLIST_WARNING,
                      "schema changes may be on their way, so tables are not checked, and the "
                      "schemas are compared only in part",
                      "check again when the group has caught up");
    }
    if (job->target != NULL) {
        target_check_demands(job->target, &demands, job->list);
    }
    free(due);
    url_free(&source);
    url_free(&target);
}

/* It goes by the stored facts if the source is lost. */
static void check_schema(struct inspection *job)
{
    static const char name[] = "schema";
    struct facts differences = {0};
    struct error err;
    struct source *source = job->listed ? job->source : NULL;
    if (!live_audit(job->control, job->group_state, source, LIVE_AUDIT_MAY_LAG, TIMEOUT_MS,
                    &differences, &err)) {
        checklist_note(job->list, name, false, &err);
    }
    size_t compared_count = differences.count;
    if (!differences_read_marked(job->control, job->group_state, &differences, &err)) {
        checklist_note(job->list, name, false, &err);
    }
    for (size_t i = 0; i < differences.count; i++) {
        checklist_add(job->list, name, CHECKLIST_FAILED, differences.items[i].value,
                      i < compared_count ? SCHEMA_AUDIT_ADVICE : NULL);
    }
    checklist_conclude(job->list, name);
    facts_free(&differences);
}

char *check_source_script(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load_group(control, group, err);
    struct source *source = state != NULL ? source_setup_open(control, state, err) : NULL;
    char *script = source != NULL ? source_ddl_script(source) : NULL;
    if (source != NULL && script == NULL) {
        error_record(err, ERROR_INPUT, "the source of group %s needs no script", group);
    }
    source_free(source);
    group_state_free(state);
    return script;
}

bool check_group(struct control *control, const char *group, struct checklist *list,
                 struct error *err)
{
    struct inspection job = {control, group_state_load_group(control, group, err), .list = list};
    bool ok =
        job.group_state != NULL &&
        source_state_read(control, job.group_state->name, &job.state, err) &&
        control_is_locked(control, ROLE_LOADER, job.group_state->name, &job.load_running, err);
    if (ok) {
        check_stores(&job);
        idle_settings_check(control, job.group_state, list);
        if (job.group_state->source != NULL) {
            check_source(&job);
        }
        check_target(&job);
        /* A target that does not answer is not waited for again. */
        if (job.target != NULL && schema_audit_applies(job.group_state)) {
            check_schema(&job);
        }
    }
    target_free(job.target);
    source_free(job.source);
    arena_free(&job.tables.arena);
    source_state_free(&job.state);
    group_state_free(job.group_state);
    return ok;
}

const char *check_result_name(enum checklist_result result)
{
    static const char *const names[] = {
        [CHECKLIST_OK] = "ok",
        [CHECKLIST_WARNING] = "warning",
        [CHECKLIST_FAILED] = "failed",
    };
    return names[result];
}

json_t *check_to_json(const char *group, const struct checklist *list)
{
    json_t *checks = json_array();
    for (size_t i = 0; i < list->count; i++) {
        const struct checklist_item *item = &list->items[i];
        json_t *object = json_object();
        json_object_set_new(object, "subject", document_text(item->subject));
        json_object_set_new(object, "name", document_text(item->name));
        json_object_set_new(object, "result", document_text(check_result_name(item->result)));
        json_object_set_new(object, "problem", document_text(item->problem));
        json_object_set_new(object, "fix", document_text(item->fix));
        json_array_append_new(checks, object);
    }
    return json_pack("{sosbso}", "group", document_text(group), "ok",
                     checklist_count(list, CHECKLIST_FAILED) == 0, "checks", checks);
}

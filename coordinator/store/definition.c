#include "coordinator/store/definition.h"

#include "base/text.h"
#include "coordinator/rules/ignored_columns.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/secrets.h"
#include "coordinator/store/source_format.h"
#include "sources/source.h"
#include "targets/target.h"

struct reading {
    struct sql *db;
    struct arena *arena;
    struct group_state *group_state;
};

static const char *keep_text(struct reading *reading, const struct sql_rows *rows, size_t column)
{
    return arena_strdup(reading->arena, sql_rows_text(rows, column));
}

/* `queue_count` for a queue that was added after the queues were read. */
static size_t queue_index(const struct group_state *group, const char *name)
{
    const struct queue_state *queue = group_state_queue(group, name);
    return queue ? (size_t)(queue - group->queues) : group->queue_count;
}

static enum group_phase phase_of(const char *stored)
{
    if (text_equal(stored, "open")) {
        return GROUP_OPEN;
    }
    return text_equal(stored, "failed_over") ? GROUP_FAILED_OVER : GROUP_CLOSING;
}

static enum hold_kind hold_of(const char *stored)
{
    if (text_equal(stored, "none")) {
        return HOLD_NONE;
    }
    if (text_equal(stored, "producers")) {
        return HOLD_PRODUCERS;
    }
    return text_equal(stored, "at") ? HOLD_AT : HOLD_FROZEN;
}

static bool read_group(struct reading *reading, const char *name, struct error *err)
{
    struct sql_rows *rows = sql_query(
        reading->db,
        "SELECT mcgname, target, source, generation, phase, failover_lsn, applyupto_lsn,"
        " coalesce(diverged, (SELECT min(t.diverged) FROM source_tables t"
        "  WHERE t.mcgname = mcgparms.mcgname AND t.diverged IS NOT NULL)),"
        " hold_kind, hold_lsn, hold_purpose, sync, mode, source_token, source_identity,"
        " loaded_once, load_due, load_requests, target_folds_case, applyupto_time,"
        " CASE WHEN columns_lsn <= routed_lsn THEN columns_lsn END, earlier_columns,"
        " (SELECT count(former_recvq) FROM recvqueues q WHERE q.mcgname = mcgparms.mcgname), "
        "mending"
        " FROM mcgparms"
        " WHERE mcgname = coalesce((SELECT mcgname FROM recvqueues WHERE recvq = $1), $1)",
        SQL_ARGS(sql_text(name)), err);
    if (!rows) {
        return false;
    }
    if (!sql_rows_next(rows)) {
        sql_rows_free(rows);
        error_record(err, ERROR_INPUT, "no group or queue is named \"%s\"", name);
        return error_hint(err, "to see what there is, run: lockstep status");
    }
    struct group_state *group = reading->group_state;
    group->name = keep_text(reading, rows, 0);
    group->target = keep_text(reading, rows, 1);
    group->source = keep_text(reading, rows, 2);
    group->generation = sql_rows_int(rows, 3);
    group->phase = phase_of(sql_rows_text(rows, 4));
    group->failover_lsn = sql_rows_int(rows, 5);
    group->applyupto_lsn = sql_rows_type(rows, 6) == SQL_NULL ? LSN_MAX : sql_rows_int(rows, 6);
    group->diverged = keep_text(reading, rows, 7);
    group->hold = hold_of(sql_rows_text(rows, 8));
    group->hold_lsn = sql_rows_int(rows, 9);
    group->hold_purpose = keep_text(reading, rows, 10);
    group->source_token = keep_text(reading, rows, 13);
    group->source_identity = keep_text(reading, rows, 14);
    group->loaded_once = sql_rows_int(rows, 15) != 0;
    group->load_due = sql_rows_int(rows, 16) != 0;
    group->load_requests = sql_rows_int(rows, 17);
    group->routes.fold_case = sql_rows_int(rows, 18) != 0;
    group->applyupto_time_us = sql_rows_time(rows, 19);
    group->columns_lsn = sql_rows_int(rows, 20);
    group->earlier_columns_text = keep_text(reading, rows, 21);
    group->ignored_columns.is_at_target = sql_rows_int(rows, 22) != 0;
    group->mending = sql_rows_int(rows, 23) != 0;
    group->settings = settings_default();
    bool ok = settings_set(&group->settings, "sync", sql_rows_text(rows, 11), err) &&
              settings_set(&group->settings, "mode", sql_rows_text(rows, 12), err);
    sql_rows_free(rows);
    return ok;
}

static bool read_settings(struct reading *reading, const char *name, struct settings *settings,
                          struct error *err)
{
    struct sql_rows *rows =
        sql_query(reading->db, "SELECT key, value FROM settings WHERE name = $1",
                  SQL_ARGS(sql_text(name)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = settings_set(settings, sql_rows_text(rows, 0), keep_text(reading, rows, 1), err) ||
             error_wrap(err, "stored settings of %s", name);
    }
    sql_rows_free(rows);
    return ok;
}

static bool read_lsns(struct reading *reading, const char *query, const char *queue,
                      const lsn_t **lsns, size_t *count, struct error *err)
{
    struct sql_rows *rows = sql_query(reading->db, query, SQL_ARGS(sql_text(queue)), err);
    if (!rows) {
        return false;
    }
    lsn_t *items = arena_alloc(reading->arena, sql_rows_count(rows), sizeof(*items));
    while (sql_rows_next(rows)) {
        items[(*count)++] = sql_rows_int(rows, 0);
    }
    *lsns = items;
    sql_rows_free(rows);
    return true;
}

static bool read_queues(struct reading *reading, struct error *err)
{
    struct group_state *group = reading->group_state;
    struct sql_rows *rows =
        sql_query(reading->db,
                  "SELECT recvq, store, start_lsn, paused, loading FROM recvqueues"
                  " WHERE mcgname = $1 ORDER BY recvq",
                  SQL_ARGS(sql_text(group->name)), err);
    if (!rows) {
        return false;
    }
    group->queues = arena_alloc(reading->arena, sql_rows_count(rows), sizeof(*group->queues));
    const char **names = arena_alloc(reading->arena, sql_rows_count(rows), sizeof(*names));
    group->routes.queue_names = names;
    bool ok = true;
    while (ok && sql_rows_next(rows)) {
        struct queue_state *queue = &group->queues[group->queue_count];
        queue->name = keep_text(reading, rows, 0);
        queue->store = keep_text(reading, rows, 1);
        queue->start_lsn = sql_rows_int(rows, 2);
        queue->paused = sql_rows_int(rows, 3) != 0;
        queue->loading = sql_rows_int(rows, 4) != 0;
        queue->settings = group->settings;
        names[group->queue_count++] = queue->name;
        ok = read_settings(reading, queue->name, &queue->settings, err) &&
             read_lsns(reading, "SELECT lsn FROM skips WHERE recvq = $1 ORDER BY lsn", queue->name,
                       &queue->skips, &queue->skip_count, err) &&
             read_lsns(reading, "SELECT lsn FROM moves WHERE recvq = $1 ORDER BY lsn", queue->name,
                       &queue->moves, &queue->move_count, err);
    }
    sql_rows_free(rows);
    return ok;
}

static bool read_routes(struct reading *reading, struct error *err)
{
    struct group_state *group = reading->group_state;
    struct table_list ignored = {0};
    if (group->settings.ignore_tables &&
        !table_list_parse(group->settings.ignore_tables, reading->arena, &ignored, err)) {
        return false;
    }
    struct sql_rows *rows = sql_query(reading->db,
                                      "SELECT recvq, pattern FROM routes JOIN recvqueues"
                                      " USING (recvq) WHERE mcgname = $1 ORDER BY recvq, pattern",
                                      SQL_ARGS(sql_text(group->name)), err);
    if (!rows) {
        return false;
    }
    struct route *items =
        arena_alloc(reading->arena, sql_rows_count(rows) + ignored.count, sizeof(*items));
    group->routes.items = items;
    while (sql_rows_next(rows)) {
        size_t queue = queue_index(group, sql_rows_text(rows, 0));
        if (queue < group->queue_count) {
            items[group->routes.count++] = (struct route){keep_text(reading, rows, 1), queue};
        }
    }
    for (size_t i = 0; i < ignored.count; i++) {
        items[group->routes.count++] = (struct route){ignored.names[i], ROUTE_IGNORED};
    }
    sql_rows_free(rows);
    return true;
}

static bool read_ignored_objects(struct reading *reading, struct error *err)
{
    const char *text = reading->group_state->settings.ignore_objects;
    struct table_list list = {0};
    bool ok = text == NULL || table_list_parse(text, reading->arena, &list, err);
    reading->group_state->ignored_objects = (struct object_list){list.names, list.count};
    return ok;
}

static bool unmask_urls(struct control *control, struct arena *arena, struct group_state *group,
                        struct error *err)
{
    bool ok = secrets_unmask_url(control, STORED_TARGET, group->name, arena, &group->target, err) &&
              secrets_unmask_url(control, STORED_SOURCE, group->name, arena, &group->source, err);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        struct queue_state *queue = &group->queues[i];
        ok = secrets_unmask_url(control, STORED_QUEUE, queue->name, arena, &queue->store, err);
    }
    return ok;
}

/* A producer need not be able to resolve an env: or file: target, which it never opens. It then
 * goes by what was noted when the target was given. */
static void read_traits(const struct control *control, struct group_state *group)
{
    struct url url = {0};
    struct error unresolved;
    group->is_unverifiable = source_traits_by_identity(group->source_identity).only_streams;
    if (control_resolve(control, group->target, &url, &unresolved)) {
        group->routes.fold_case = target_traits(&url).folds_case;
        group->is_unverifiable |= target_traits(&url).is_receiver;
        url_free(&url);
    }
}

static void use_lsn_format(const struct control *control, const struct group_state *group)
{
    struct url url = {0};
    struct error unresolved;
    if (group->source != NULL && group->source_identity == NULL) {
        (void)control_resolve(control, group->source, &url, &unresolved);
    }
    source_format_use(group, &url);
    url_free(&url);
}

bool definition_read(struct control *control, const char *name, struct arena *arena,
                     struct group_state *group, struct error *err)
{
    struct reading reading = {control_sql(control), arena, group};
    if (!read_group(&reading, name, err) ||
        !read_settings(&reading, group->name, &group->settings, err) ||
        !read_queues(&reading, err) || !read_routes(&reading, err) ||
        !read_ignored_objects(&reading, err) || !unmask_urls(control, arena, group, err)) {
        return false;
    }
    read_traits(control, group);
    use_lsn_format(control, group);
    return ignored_columns_read(group, arena, err);
}

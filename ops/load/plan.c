#include "ops/load/state.h"

#include "base/buf.h"
#include "base/lsn_text.h"
#include "base/text.h"
#include "capture/column_check.h"
#include "capture/schema_facts.h"
#include "coordinator/rules/applied.h"
#include "coordinator/stores.h"
#include "message/column_splits.h"
#include "ops/common/gap_schemas.h"
#include "ops/common/ignored_tables.h"
#include "ops/common/target_progress.h"
#include "targets/ignored_columns.h"
#include "targets/loading.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_TABLES = 12
};

/* What is known before the load changes anything. */
struct findings {
    struct source_state state;
    struct load_request request;
    struct target *target; /* Read-only; NULL if it does not exist yet. */
    struct table_copies copies;
    bool has_schema; /* The target has a record of its schema's LSN. */
};

size_t load_count(const struct load *load, enum load_step step)
{
    size_t count = 0;
    for (size_t i = 0; i < load->claimed.count; i++) {
        count += load->tables[i].step == step ? 1 : 0;
    }
    return count;
}

struct definitions load_due_definitions(struct load *load)
{
    struct definitions due = {
        .items = arena_alloc(&load->arena, load->claimed.count, sizeof *due.items),
    };
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (load->tables[i].step == LOAD_COPY) {
            due.items[due.count++] = *load->tables[i].definition;
        }
    }
    return due;
}

static bool is_named(const struct load *load, const char *table)
{
    const struct table_list *names = &load->options->tables;
    return routes_would_match(&load->group_state->routes, names->names, names->count, table);
}

static bool check_name(const struct load *load, const char *pattern, struct error *err)
{
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (routes_would_match(&load->group_state->routes, &pattern, 1,
                               load->claimed.items[i].table.name)) {
            return true;
        }
    }
    error_record(err, ERROR_INPUT, "\"%s\" is not a source table that a queue claims", pattern);
    return error_hint(err, "check the name, or first run: lockstep modify QUEUE tables+=TABLE");
}

static bool has_rows(const struct findings *found, const char *table, bool *rows, struct error *err)
{
    *rows = false;
    return found->target == NULL || target_has_rows(found->target, table, rows, err);
}

static bool plan_table(const struct load *load, const struct findings *found,
                       struct load_table *table, struct error *err)
{
    const struct source_state_table *tracked = source_state_table(&found->state, table->name);
    const struct requested_table *requested = table->requested;
    bool named = is_named(load, table->name);
    bool wanted = named || load->options->tables.count == 0;
    const struct table_copy *copy = table_copies_find(&found->copies, table->name);
    bool is_pending = copy != NULL && copy->lsn == COPY_PENDING;
    bool copied = requested != NULL && requested->armed_at != LOAD_REQUEST_NOT_ARMED &&
                  copy != NULL && !is_pending;
    /* A table that capture has seen created needs no copy, unless its creation is passed over. */
    bool is_created = tracked != NULL && tracked->loaded && copy == NULL;
    bool loaded = tracked != NULL && tracked->loaded && !is_pending &&
                  (!is_created || load->group_state->loaded_once);

    /* Rows that an unfinished load put there are its own to replace. */
    table->replace = copied || (requested != NULL && requested->replace) ||
                     (is_pending && load->group_state->loaded_once) ||
                     (is_created && !loaded && found->has_schema);
    wanted = wanted || (table->replace && load->is_repeat && tracked != NULL && tracked->loaded);
    if (wanted && load->options->truncate && !load->is_repeat) {
        table->step = LOAD_COPY;
        table->replace = true;
    } else if (copied && tracked != NULL &&
               (loaded || requested->armed_at == load->group_state->load_requests)) {
        table->step = LOAD_RECORD;
    } else if (!loaded || table->replace) {
        table->step = wanted ? LOAD_COPY : LOAD_LATER;
    } else if (named) {
        /* An empty table is reloaded for the asking. What is applied meanwhile is ours too. */
        bool rows = false;
        if (!has_rows(found, table->name, &rows, err)) {
            return false;
        }
        table->step = rows ? LOAD_NOTHING : LOAD_COPY;
        table->replace = !rows;
    }
    return true;
}

/* The command replaces no table but those that the refusal is about. A list that is too long for a
 * hint is not given in part. */
static bool advise_replacing(const struct load *load, const char *const *tables, size_t count,
                             struct error *err)
{
    if (!load->group_state->loaded_once && load->options->tables.count == 0) {
        return error_hint(err,
                          "to replace them, run: lockstep load %s --truncate; if they equal "
                          "the source's and it is taking no writes: lockstep modify %s trust",
                          load->group, load->group);
    }
    char *list = count <= SHOWN_TABLES ? table_list_for_shell(tables, count) : NULL;
    if (list != NULL && strlen(list) < sizeof err->hint / 2) {
        error_record_hint(err, "to replace them, run: lockstep load %s --tables %s --truncate",
                          load->group, list);
    } else {
        error_record_hint(err, "to replace them, name them in --tables and add --truncate");
    }
    free(list);
    return false;
}

static bool check_overwrites(const struct load *load, const struct findings *found,
                             struct error *err)
{
    struct buf names = {0};
    const char *shown[SHOWN_TABLES];
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < load->claimed.count; i++) {
        const struct load_table *table = &load->tables[i];
        bool rows = false;
        ok = table->step != LOAD_COPY || table->replace || has_rows(found, table->name, &rows, err);
        if (rows && count++ < SHOWN_TABLES) {
            shown[count - 1] = table->name;
            table_list_add(&names, table->name);
        }
    }
    if (ok && count > 0) {
        if (count > SHOWN_TABLES) {
            buf_add_format(&names, " and %zu more", count - SHOWN_TABLES);
        }
        error_record(err, ERROR_INPUT, "the target already has rows in %s %s",
                     count == 1 ? "table" : "tables", buf_text(&names));
        ok = advise_replacing(load, shown, count, err);
    }
    buf_free(&names);
    return ok;
}

static bool replaces_all(const struct load *load)
{
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (load->tables[i].step != LOAD_COPY || !load->tables[i].replace) {
            return false;
        }
    }
    return true;
}

/* A slot can be there and yet be of no use, which only reading it shows. */
static bool has_stopped_capture(const struct source_state *state)
{
    for (size_t i = 0; i < state->slot_count; i++) {
        if (state->slots[i].made && state->slots[i].stopped) {
            return true;
        }
    }
    return false;
}

/* A repair that was killed while it emptied a queue has left that closed. */
static bool take_over_from_repair(struct load *load, struct error *err)
{
    const struct group_state *group = load->group_state;
    load->start_over = replaces_all(load);
    for (size_t i = 0; load->start_over && i < group->queue_count; i++) {
        struct queue_info info;
        if (!stores_queue_info(load->control, group, &group->queues[i], load->timeout_ms, &info,
                               err)) {
            return false;
        }
        load->start_over = !info.closed;
    }
    if (!load->start_over) {
        error_record(err, ERROR_INCONSISTENT, "the repair of a gap has not finished");
        return error_hint(err, "run: lockstep verify %s --repair", load->group);
    }
    return true;
}

/* After a gap in the source's log no table can be relied on, so it takes leave to replace all. */
static bool check_same_source(struct load *load, const struct source_state *state,
                              struct error *err)
{
    if (load->group_state->mending) {
        return take_over_from_repair(load, err);
    }
    if (source_setup_check_identity(load->source, load->group_state, err) &&
        source_setup_check_slots(load->control, load->source, load->group, err)) {
        load->start_over = replaces_all(load) && has_stopped_capture(state);
        return true;
    }
    load->start_over = err->kind == ERROR_INCONSISTENT && replaces_all(load);
    return load->start_over;
}

static bool check_applyupto(const struct load *load, struct error *err)
{
    lsn_t held = load->group_state->applyupto_lsn;
    lsn_t now = LSN_NONE;
    bool is_time = load->group_state->applyupto_time_us != 0;
    if ((held == LSN_MAX && !is_time) || load_count(load, LOAD_COPY) == 0) {
        return true;
    }
    if (held == LSN_MAX) {
        error_record(err, ERROR_INPUT,
                     "a copy could be newer than the time that applyupto is set to");
        return error_hint(err, "first run: lockstep modify %s applyupto=none", load->group);
    }
    if (!source_current_lsn(load->source, &now, err)) {
        return false;
    }
    if (now > held) {
        error_record(err, ERROR_INPUT,
                     "a copy would be newer than applyupto=%s"
                     ", since the source is at LSN %s",
                     lsn_text(held).text, lsn_text(now).text);
        return error_hint(err, "first run: lockstep modify %s applyupto=none", load->group);
    }
    return true;
}

/* After the first load an ignored table may have been dropped, so only columns are refused. */
static bool check_ignored(const struct load *load, struct error *err)
{
    const struct group_state *group = load->group_state;
    bool ok = group->loaded_once || ignored_tables_check(load->control, group, group->source,
                                                         group->settings.ignore_tables, NULL, err);
    for (size_t i = 0; ok && i < load->claimed.count; i++) {
        ok = routes_check_columns(&group->routes, &load->claimed.items[i].table, err);
    }
    return ok;
}

static bool find(struct load *load, struct findings *found, struct error *err)
{
    bool first = load->group_state->source_identity == NULL;
    if (!source_setup_list_claimed(load->source, load->group_state, first, &load->claimed, err) ||
        !check_ignored(load, err) ||
        !source_state_read(load->control, load->group, &found->state, err) ||
        !load_request_read(load->control, load->group, &load->arena, &found->request, err)) {
        return false;
    }
    if (target_progress_target_is_absent(load->control, load->group_state)) {
        return true;
    }
    found->target =
        stores_open_target(load->control, load->group_state, true, load->timeout_ms, err);
    bool ok = found->target != NULL && target_read_copies(found->target, &found->copies, err);
    found->has_schema = table_copies_schema_lsn(&found->copies) != LSN_NONE;
    return ok;
}

/* A load that started over may have ended before it reached the target, or the control store was
 * rebuilt without the slot. */
static bool is_before_slot(const struct load *load, const struct source_state *state, lsn_t reached)
{
    bool is_before = load->group_state->source_identity == NULL;
    for (size_t i = 0; i < state->slot_count; i++) {
        is_before = is_before || reached < state->slots[i].floor_lsn;
    }
    return is_before && reached != LSN_NONE && !load->group_state->loaded_once;
}

/* Otherwise the target gets its schema from the statements in the queues. It cannot if it is new,
 * or if some of those are lost. */
static bool find_is_first(struct load *load, const struct findings *found, struct error *err)
{
    lsn_t reached = table_copies_schema_lsn(&found->copies);
    bool has_lost = load->start_over;
    bool ok = true;
    for (size_t i = 0; ok && found->target != NULL && i < load->group_state->queue_count; i++) {
        const struct queue_state *queue = &load->group_state->queues[i];
        struct progress progress = {0};
        ok = target_read_progress(found->target, queue->name, &progress, err);
        reached = lsn_max(reached, progress.watermark);
        has_lost = has_lost || applied_is_lost(queue, &progress, queue->applied_lsn);
        progress_free(&progress);
    }
    has_lost = has_lost || is_before_slot(load, &found->state, reached);
    load->is_first = (has_lost || reached == LSN_NONE) &&
                     load_count(load, LOAD_NOTHING) + load_count(load, LOAD_RECORD) == 0;
    load->has_gap = load->is_first && has_lost;
    return ok;
}

bool load_check_gap(const struct load *load, struct target *target, struct error *err)
{
    struct gap_schemas schemas = {.group = load->group_state};
    bool ok = !load->has_gap || (gap_schemas_read(&schemas, load->control, load->source, target,
                                                  load->timeout_ms, err) &&
                                 gap_schemas_check_claimed(&schemas, err) &&
                                 gap_schemas_check_storage(&schemas, false, err));
    gap_schemas_free(&schemas);
    return ok;
}

/* The target of a reverse group may hold the only copy of an ignored column's values. */
static bool check_values_kept(const struct load *load, const struct findings *found,
                              struct error *err)
{
    struct arena arena = {0};
    const struct column_list list =
        column_splits_of_all(&load->group_state->ignored_columns, &arena);
    bool ok = true;
    for (size_t i = 0; ok && list.is_at_target && found->target != NULL && i < load->claimed.count;
         i++) {
        for (size_t j = 0; ok && load->tables[i].step == LOAD_COPY && j < list.count; j++) {
            ok =
                !text_equal(list.items[j].table, load->tables[i].name) ||
                target_check_no_values(found->target, list.items[j].table, list.items[j].name, err);
        }
    }
    arena_free(&arena);
    return ok;
}

/* A first load begins with the source's newest schema, whatever capture has followed. */
bool load_check_column_versions(const struct load *load, struct error *err)
{
    const struct group_state *group = load->group_state;
    bool is_logged = false;
    return group->ignored_columns.count == 0 ||
           (schema_facts_is_logged(load->source, &is_logged, err) &&
            ((is_logged && !load->is_first) ||
             column_check_versions(site_client_of(load->control), group, load->source,
                                   load->start_over, err)));
}

bool load_plan(struct load *load, struct error *err)
{
    struct findings found = {0};
    bool ok = find(load, &found, err);
    for (size_t i = 0; ok && i < load->options->tables.count; i++) {
        ok = check_name(load, load->options->tables.names[i], err);
    }
    load->tables = arena_alloc(&load->arena, load->claimed.count, sizeof *load->tables);
    for (size_t i = 0; ok && i < load->claimed.count; i++) {
        const char *name = load->claimed.items[i].table.name;
        load->tables[i] = (struct load_table){
            .definition = &load->claimed.items[i],
            .name = name,
            .queue = group_state_queue_of(load->group_state, name)->name,
            .requested = load_request_find(&found.request, name),
        };
        ok = plan_table(load, &found, &load->tables[i], err);
    }
    ok = ok && check_same_source(load, &found.state, err) && check_applyupto(load, err) &&
         check_overwrites(load, &found, err) && check_values_kept(load, &found, err) &&
         find_is_first(load, &found, err) && load_check_column_versions(load, err) &&
         load_check_gap(load, found.target, err);
    table_copies_free(&found.copies);
    target_free(found.target);
    source_state_free(&found.state);
    return ok;
}

/* Decides which tables a verification is about. */
#include "ops/verify/state.h"

#include "base/map.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_wanted(const struct verify *verify, const char *table)
{
    const struct table_list *names = &verify->options->tables;
    return names->count == 0 ||
           routes_would_match(&verify->group_state->routes, names->names, names->count, table);
}

static bool check_name(const struct verify *verify, const char *pattern, struct error *err)
{
    for (size_t i = 0; i < verify->report->table_count; i++) {
        if (routes_would_match(&verify->group_state->routes, &pattern, 1,
                               verify->report->tables[i].name)) {
            return true;
        }
    }
    error_record(err, ERROR_INPUT, "\"%s\" is not a source table that a queue claims", pattern);
    return error_hint(err, "see the queues' tables with: lockstep queue list");
}

static void add_table(struct verify *verify, const char *name)
{
    struct verify_report *report = verify->report;
    const struct queue_state *queue = group_state_queue_of(verify->group_state, name);
    if (queue != NULL && !is_wanted(verify, name)) {
        verify->is_whole[queue - verify->group_state->queues] = false;
    } else if (queue != NULL) {
        report->tables[report->table_count++] = (struct verify_table){
            .name = arena_strdup(&report->arena, name),
            .queue = arena_strdup(&report->arena, queue->name),
        };
    }
}

static int compare_tables(const void *a, const void *b)
{
    return strcmp(((const struct verify_table *)a)->name, ((const struct verify_table *)b)->name);
}

void verify_set_problem(struct verify *verify, struct subject *subject, const char *problem,
                        const char *fix)
{
    subject->result->problem = arena_strdup(&verify->report->arena, problem);
    subject->result->fix = arena_strdup(&verify->report->arena, fix);
    subject->is_due = false;
}

/* Changes to a table that was never loaded are not sent, so being equal now would prove nothing. */
static void add_subject(struct verify *verify, const struct source_state *state,
                        const struct definition *definition, struct verify_table *result)
{
    struct subject *subject = &verify->subjects[verify->subject_count++];
    *subject = (struct subject){.definition = definition, .result = result, .is_due = true};
    const struct source_state_table *tracked = source_state_table(state, result->name);
    if (definition != NULL && verify->group_state->phase == GROUP_OPEN &&
        (tracked == NULL || (!tracked->loaded && !verify->group_state->mending))) {
        verify_set_problem(
            verify, subject, "it has not been loaded, so it is not replicated",
            arena_format(&verify->arena, "run: lockstep load %s", verify->group_state->name));
    }
}

static void list_subjects(struct verify *verify, const struct source_state *state)
{
    struct verify_report *report = verify->report;
    const struct definitions *claimed = &verify->claimed;
    size_t room = claimed->count + state->table_count;
    report->tables = arena_alloc(&report->arena, room, sizeof *report->tables);
    verify->subjects = arena_alloc(&verify->arena, room, sizeof *verify->subjects);
    struct map definitions = {0};
    for (size_t i = 0; i < claimed->count; i++) {
        const char *name = claimed->items[i].table.name;
        map_put(&definitions, name, strlen(name), &claimed->items[i]);
        add_table(verify, name);
    }
    for (size_t i = 0; i < state->table_count; i++) {
        const char *name = state->tables[i].name;
        if (map_get(&definitions, name, strlen(name)) == NULL) {
            add_table(verify, name);
        }
    }
    qsort(report->tables, report->table_count, sizeof *report->tables, compare_tables);
    for (size_t i = 0; i < report->table_count; i++) {
        const char *name = report->tables[i].name;
        add_subject(verify, state, map_get(&definitions, name, strlen(name)), &report->tables[i]);
    }
    map_free(&definitions, NULL);
}

/* A table that went to another queue would be repaired outside that queue's fence. */
bool verify_check_unchanged(const struct verify *verify, struct error *err)
{
    const struct group_state *known = verify->group_state;
    struct group_state *group = group_state_load(verify->control, known->name, err);
    if (group == NULL) {
        return false;
    }
    bool same = group->phase == GROUP_OPEN && group->queue_count == known->queue_count &&
                group->load_requests == known->load_requests &&
                text_equal(group->target, known->target);
    for (size_t i = 0; same && i < group->queue_count; i++) {
        same = text_equal(group->queues[i].name, known->queues[i].name);
    }
    for (size_t i = 0; same && i < verify->subject_count; i++) {
        const struct verify_table *table = verify->subjects[i].result;
        const struct queue_state *queue = group_state_queue_of(group, table->name);
        same = queue != NULL && text_equal(table->queue, queue->name);
    }
    group_state_free(group);
    if (!same) {
        error_record(err, ERROR_FAILED, "group %s was changed or failed over while it was compared",
                     known->name);
        return error_hint(err, "run verify again");
    }
    return true;
}

bool verify_choose(struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    verify->is_whole = arena_alloc(&verify->arena, group->queue_count, sizeof *verify->is_whole);
    for (size_t i = 0; i < group->queue_count; i++) {
        verify->is_whole[i] = true;
    }
    arena_free(&verify->claimed.arena);
    verify->claimed = (struct definitions){0};
    verify->report->table_count = verify->subject_count = 0;
    struct source_state state = {0};
    bool ok = source_setup_list_claimed(verify->source, group, false, &verify->claimed, err) &&
              source_state_read(verify->control, group->name, &state, err);
    if (ok) {
        list_subjects(verify, &state);
    }
    source_state_free(&state);
    for (size_t i = 0; ok && i < verify->options->tables.count; i++) {
        ok = check_name(verify, verify->options->tables.names[i], err);
    }
    return ok;
}

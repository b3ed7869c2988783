#include "ops/config/plan.h"

#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/webhook.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MASK "***"

static void add_step(struct plan *plan, const struct step *step)
{
    if (step->kind != STEP_MODIFY || step->target != NULL || step->source != NULL ||
        step->drops_source || step->settings.count + step->added.count + step->removed.count > 0) {
        plan->steps = mem_grow(plan->steps, &plan->capacity, plan->count + 1, sizeof *plan->steps);
        plan->steps[plan->count++] = *step;
    }
}

static bool refuse_mask(struct error *err)
{
    error_record(err, ERROR_INPUT, "its secret is masked, and the control store has no such URL");
    return error_hint(err, "write env:NAME or file:PATH there, with the whole URL in that variable "
                           "or file; or put the secret in place of " MASK);
}

static bool is_same_file(const struct plan *plan, const char *a, const char *b)
{
    struct error unusable;
    char *first = url_rebase(a, plan->folder, NULL, &unusable);
    char *second = url_rebase(b, plan->folder, NULL, &unusable);
    bool same = first != NULL && text_equal(first, second);
    free(second);
    free(first);
    return same;
}

/* *changed stays NULL if `wanted` is NULL, or means `stored`. */
static bool diff_url(struct plan *plan, const char *stored, const char *wanted, const char *key,
                     const struct step *step, const char **changed, struct error *err)
{
    if (wanted == NULL || (stored != NULL && is_same_file(plan, stored, wanted))) {
        return true;
    }
    char *shown = url_redact(wanted);
    char *stored_shown = stored != NULL ? url_redact(stored) : NULL;
    bool ok = true;
    if (strstr(wanted, MASK) != NULL && text_equal(shown, wanted)) {
        ok = text_equal(stored_shown, wanted) || refuse_mask(err);
    } else {
        char *normal = url_rebase(wanted, plan->folder, plan->folder, err);
        *changed = arena_strdup(&plan->arena, normal);
        ok = normal != NULL;
        free(normal);
    }
    free(stored_shown);
    free(shown);
    return ok || error_wrap(err, "%s.%s", step_place(step, &plan->arena), key);
}

bool config_is_file(const struct assignment *setting)
{
    return text_equal(setting->key, "alert_url") && setting->value != NULL &&
           strncasecmp(setting->value, "file:", strlen("file:")) == 0;
}

static bool anchor_file(struct plan *plan, struct assignment *setting, struct error *err)
{
    char *absolute = url_rebase(setting->value, plan->folder, NULL, err);
    setting->value = arena_strdup(&plan->arena, absolute);
    free(absolute);
    return setting->value != NULL;
}

/* A change of the group's `sync` sets every queue's too, and then `resynced` is true. */
static bool diff_settings(struct plan *plan, const struct config_settings *stored,
                          const struct config_settings *wanted, bool resynced, struct step *step,
                          struct error *err)
{
    struct config_settings *changes = &step->settings;
    changes->items =
        arena_alloc(&plan->arena, stored->count + wanted->count + 1, sizeof *changes->items);
    for (size_t i = 0; settings_key(i) != NULL; i++) {
        const char *key = settings_key(i);
        const struct assignment old = resynced && text_equal(key, "sync")
                                          ? (struct assignment){.key = key}
                                          : config_assignment(stored, key);
        struct assignment next = config_assignment(wanted, key);
        if (config_is_file(&next) && !anchor_file(plan, &next, err)) {
            return error_wrap(err, "%s.settings.%s", step_place(step, &plan->arena), key);
        }
        if (text_equal(old.value, next.value) &&
            (next.secret == NULL || text_equal(old.secret, next.secret))) {
            continue;
        }
        if (next.value != NULL && next.secret == NULL && webhook_mask(next.value) != NULL) {
            refuse_mask(err);
            return error_wrap(err, "%s.settings.%s", step_place(step, &plan->arena), key);
        }
        changes->items[changes->count++] = next;
    }
    return true;
}

static struct table_list subtract(struct plan *plan, const struct table_list *all,
                                  const struct table_list *some)
{
    struct table_list rest = {(const char **)arena_alloc(&plan->arena, all->count, sizeof(char *)),
                              0};
    struct map seen = {0};
    for (size_t i = 0; i < some->count; i++) {
        map_put(&seen, some->names[i], strlen(some->names[i]), plan);
    }
    for (size_t i = 0; i < all->count; i++) {
        if (map_get(&seen, all->names[i], strlen(all->names[i])) == NULL) {
            rest.names[rest.count++] = all->names[i];
        }
    }
    map_free(&seen, NULL);
    return rest;
}

static bool plan_queue(struct plan *plan, const struct config_group *group,
                       const struct config_queue *stored, const struct config_queue *wanted,
                       bool resynced, struct error *err)
{
    static const struct config_queue none = {0};
    struct step step = {stored != NULL ? STEP_MODIFY : STEP_ADD_QUEUE, group, .name = wanted->name};
    stored = stored != NULL ? stored : &none;
    step.added = subtract(plan, &wanted->tables, &stored->tables);
    if (!diff_url(plan, stored->store, wanted->store, "store", &step, &step.store, err) ||
        !diff_settings(plan, &stored->settings, &wanted->settings, resynced, &step, err)) {
        return false;
    }
    if (step.kind == STEP_MODIFY && step.store != NULL) {
        error_record(err, ERROR_INPUT, "%s.store: a queue's store cannot be changed",
                     step_place(&step, &plan->arena));
        return error_hint(err, "leave the key out, or first run: lockstep queue remove %s",
                          step.name);
    }
    add_step(plan, &step);
    return true;
}

/* Whether the glob must leave `queue` before another queue can have one of its own. */
static bool is_in_the_way(const struct config_group *wanted, const char *queue, const char *glob)
{
    const struct routes any_case = {.fold_case = true};
    const struct route leaving = {glob, 0};
    for (size_t i = 0; i < wanted->queue_count; i++) {
        const struct table_list *tables = &wanted->queues[i].tables;
        for (size_t j = 0; !text_equal(wanted->queues[i].name, queue) && j < tables->count; j++) {
            if (!routes_names(&any_case, &leaving, tables->names[j]) &&
                routes_tie(&any_case, &leaving, &(struct route){tables->names[j], 1})) {
                return true;
            }
        }
    }
    return false;
}

static void plan_removals(struct plan *plan, const struct config_group *group,
                          const struct config_queue *stored, const struct config_queue *wanted)
{
    struct table_list removed = subtract(plan, &stored->tables, &wanted->tables);
    struct step first = {STEP_MODIFY, group, .name = stored->name};
    first.removed.names = (const char **)arena_alloc(&plan->arena, removed.count, sizeof(char *));
    for (size_t i = 0; i < removed.count; i++) {
        if (is_in_the_way(group, stored->name, removed.names[i])) {
            first.removed.names[first.removed.count++] = removed.names[i];
        }
    }
    add_step(plan, &first);
    add_step(plan, &(struct step){STEP_MODIFY, group, .name = stored->name,
                                  .removed = subtract(plan, &removed, &first.removed),
                                  .runs_last = true});
}

static bool plan_group(struct plan *plan, const struct config_group *stored,
                       const struct config_group *wanted, struct error *err)
{
    static const struct config_group none = {0};
    struct step step = {stored != NULL ? STEP_MODIFY : STEP_CREATE_GROUP, wanted,
                        .name = wanted->name};
    stored = stored != NULL ? stored : &none;
    for (size_t i = 0; i < wanted->queue_count; i++) {
        const struct config_queue *old = config_queue(stored, wanted->queues[i].name);
        if (old != NULL) {
            plan_removals(plan, wanted, old, &wanted->queues[i]);
        }
    }
    step.drops_source = stored->source != NULL && wanted->source == NULL && !wanted->omits_source;
    bool ok = diff_url(plan, stored->target, wanted->target, "target", &step, &step.target, err) &&
              diff_url(plan, stored->source, wanted->source, "source", &step, &step.source, err) &&
              diff_settings(plan, &stored->settings, &wanted->settings, false, &step, err);
    add_step(plan, &step);
    bool resynced = !text_equal(config_assignment(&stored->settings, "sync").value,
                                config_assignment(&wanted->settings, "sync").value);
    for (size_t i = 0; ok && i < wanted->queue_count; i++) {
        const struct config_queue *queue = &wanted->queues[i];
        ok = plan_queue(plan, wanted, config_queue(stored, queue->name), queue, resynced, err);
    }
    return ok;
}

bool plan_make(struct plan *plan, const struct config *stored, const struct config *wanted,
               struct error *err)
{
    for (size_t i = 0; i < wanted->group_count; i++) {
        const struct config_group *group = &wanted->groups[i];
        if (!plan_group(plan, config_group(stored, group->name), group, err)) {
            return false;
        }
    }
    return true;
}

void plan_free(struct plan *plan)
{
    free(plan->steps);
    arena_free(&plan->arena);
}

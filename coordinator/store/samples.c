#include "coordinator/store/samples.h"

#include "audit/describe.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/rules/applied.h"
#include "coordinator/store/source_facts.h"
#include "targets/target.h"

#include <string.h>

/* As ignore_objects spells it. */
static const char *plain_name(const char *sql, struct arena *arena)
{
    char *name =
        arena_strdup(arena, sql + (text_starts_with(sql, "public.") ? strlen("public.") : 0));
    char *out = name;
    for (const char *at = name; *at != '\0'; at++) {
        at += *at == '"';
        if (*at == '\0') {
            break;
        }
        *out++ = *at;
    }
    *out = '\0';
    return name;
}

bool samples_is_named(const struct fact *fact)
{
    return text_equal(fact->kind, FACT_SEQUENCE) || text_equal(fact->kind, FACT_POPULATED);
}

const char *samples_former_value(const struct group_state *group, const struct fact *former)
{
    const char *value = former->value;
    lsn_t missed_lsn = LSN_NONE;
    bool is_needed = fact_take_number(&value, &missed_lsn);
    for (size_t i = 0; i < group->queue_count; i++) {
        is_needed = is_needed && applied_as_published(&group->queues[i]) < missed_lsn;
    }
    return is_needed ? value : NULL;
}

/* Gives a NULL value for a former sample that is not needed. */
static struct fact restore(const struct group_state *group, const struct facts *stored,
                           const struct fact *fact)
{
    if (!text_equal(fact->kind, FACT_FORMER_SAMPLE)) {
        return *fact;
    }
    bool is_back = facts_find(stored, fact->parent, "", fact->name) != NULL;
    return (struct fact){fact->parent, "", fact->name,
                         is_back ? NULL : samples_former_value(group, fact)};
}

bool samples_read(struct control *control, const struct group_state *group, struct facts *facts,
                  struct error *err)
{
    static const char *const kinds[] = {FACT_SAMPLED, FACT_SEQUENCE,          FACT_POPULATED,
                                        FACT_DIALECT, FACT_PORTABLE_IDENTITY, FACT_FORMER_SAMPLE};
    struct facts stored = {0};
    bool ok = group->source == NULL ||
              source_facts_read(control, group->name, kinds, COUNT_OF(kinds), &stored, err);
    for (size_t i = 0; ok && i < stored.count; i++) {
        const struct fact fact = restore(group, &stored, &stored.items[i]);
        const char *kind = text_equal(fact.kind, FACT_SEQUENCE) ? "sequence" : "view";
        if (fact.value != NULL &&
            (!samples_is_named(&fact) || !object_list_has(&group->ignored_objects, kind, "",
                                                          plain_name(fact.name, &stored.arena)))) {
            facts_add(facts, fact);
        }
    }
    facts_free(&stored);
    facts_sort(facts);
    return ok;
}

static void add_large_objects(const struct group_state *group, struct target_traits target,
                              struct facts *differences)
{
    const char *text =
        arena_format(&differences->arena,
                     "the source has large objects, which a %s target cannot hold (to do "
                     "without, add large_object:* to ignore_objects)",
                     target.name);
    if (target.has_large_objects) {
        text = arena_format(&differences->arena,
                            "the source has large objects that are new or have changed (to copy "
                            "them, run: lockstep load %s)",
                            group->name);
    }
    facts_add(differences, (struct fact){FACT_DIFFERENCE, "large_object", "*", text});
}

static void add_unread_sequences(const struct facts *stored, struct facts *differences)
{
    struct arena *arena = &differences->arena;
    for (size_t i = 0; i < stored->count; i++) {
        const struct fact *fact = &stored->items[i];
        if (text_equal(fact->kind, FACT_UNREAD_SEQUENCE)) {
            const char *text = arena_format(arena,
                                            "sequence %s cannot be read, so it would repeat values "
                                            "(run at the source, and at the "
                                            "target if it has that role: %s)",
                                            fact->name, fact->value);
            facts_add(differences, (struct fact){FACT_DIFFERENCE, "sequence",
                                                 plain_name(fact->name, arena), text});
        }
    }
}

bool samples_add_differences(struct control *control, const struct group_state *group,
                             struct facts *differences, struct error *err)
{
    static const char *const kinds[] = {FACT_SAMPLED, FACT_UNREAD_SEQUENCE, FACT_LARGE_OBJECTS,
                                        FACT_LARGE_OBJECTS_COPIED};
    struct facts stored = {0};
    struct url target = {0};
    bool ok = source_facts_read(control, group->name, kinds, COUNT_OF(kinds), &stored, err) &&
              control_resolve(control, group->target, &target, err) &&
              (target_traits(&target).name != NULL || url_fail_not_database(&target, err));
    if (ok && sample_has_new_large_objects(&stored)) {
        add_large_objects(group, target_traits(&target), differences);
    }
    if (ok && target_traits(&target).has_sequences) {
        add_unread_sequences(&stored, differences);
    }
    url_free(&target);
    facts_free(&stored);
    return ok;
}

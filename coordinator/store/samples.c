#include "coordinator/store/samples.h"

#include "audit/describe.h"
#include "base/mem.h"
#include "base/text.h"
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

bool samples_read(struct control *control, const struct group_state *group, struct facts *facts,
                  struct error *err)
{
    static const char *const kinds[] = {FACT_SAMPLED, FACT_SEQUENCE, FACT_POPULATED, FACT_DIALECT,
                                        FACT_PORTABLE_IDENTITY};
    struct facts stored = {0};
    bool ok = group->source == NULL ||
              source_facts_read(control, group->name, kinds, COUNT_OF(kinds), &stored, err);
    for (size_t i = 0; ok && i < stored.count; i++) {
        const struct fact *fact = &stored.items[i];
        const char *kind = text_equal(fact->kind, FACT_SEQUENCE) ? "sequence" : "view";
        if (!(text_equal(fact->kind, FACT_SEQUENCE) || text_equal(fact->kind, FACT_POPULATED)) ||
            !object_list_has(&group->ignored_objects, kind, "",
                             plain_name(fact->name, &stored.arena))) {
            facts_add(facts, *fact);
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

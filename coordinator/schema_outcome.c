/* The stored outcome of a schema audit: one fact, whose name is the hash of what it rests on, and
 * one for each difference. */
#include "coordinator/schema_audit.h"

#include "audit/describe.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/events.h"
#include "coordinator/store/source_facts.h"
#include "coordinator/store/source_state.h"
#include "coordinator/stores.h"
#include "targets/reading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define FACT_OUTCOME "audit_outcome"

/* Of a group that version 0.1.0 made. Its source may be lost before a capture of ours has seen it,
 * and it must then fail over as it would have before the upgrade. */
#define FACT_PREDATES_AUDIT "predates_audit"

enum {
    REFRESH_TIMEOUT_MS = 1000
};

struct basis {
    struct facts stored;        /* The digests, and the outcome. */
    const struct fact *outcome; /* NULL if none is stored. */
    bool is_audited;
    const char *hash;
};

static uint64_t mix(uint64_t hash, const char *text)
{
    return XXH64(text, strlen(text) + 1, hash);
}

static uint64_t mix_group(uint64_t hash, const struct group_state *group,
                          const struct source_state *state)
{
    for (size_t i = 0; i < group->routes.count; i++) {
        hash = mix(hash + group->routes.items[i].queue, group->routes.items[i].pattern);
    }
    if (group->settings.ignore_columns != NULL) {
        hash = mix(hash, group->settings.ignore_columns);
    }
    for (size_t i = 0; i < group->ignored_objects.count; i++) {
        hash = mix(hash, group->ignored_objects.entries[i]);
    }
    for (size_t i = 0; i < state->table_count; i++) {
        hash = mix(hash + state->tables[i].loaded, state->tables[i].name);
    }
    return mix(hash, group->target);
}

static bool is_at_version(const struct schema_audit *audit, const struct facts *stored, bool *is_at,
                          struct error *err)
{
    struct schema_version version;
    struct schema_position position;
    *is_at = !schema_version_find(stored, &version);
    if (*is_at) {
        return true;
    }
    bool ok = schema_position_read(audit->target, audit->group_state, &position, err);
    *is_at = ok && schema_position_is_at(&position, &version);
    return ok;
}

static bool read_basis(const struct schema_audit *audit, struct basis *basis, struct error *err)
{
    static const char *const kinds[] = {FACT_DIGEST, FACT_OUTCOME, FACT_PREDATES_AUDIT,
                                        FACT_SCHEMA_VERSION};
    const char *group = audit->group_state->name;
    struct source_state state = {0};
    int64_t stamp = 0;
    bool is_at = false;
    bool ok =
        source_facts_read(audit->control, group, kinds, COUNT_OF(kinds), &basis->stored, err) &&
        source_state_read(audit->control, group, &state, err) &&
        target_stamp(audit->target, &stamp, err) &&
        is_at_version(audit, &basis->stored, &is_at, err);
    uint64_t hash = mix_group((uint64_t)stamp + !is_at, audit->group_state, &state);
    for (size_t i = 0; i < basis->stored.count; i++) {
        const struct fact *fact = &basis->stored.items[i];
        if (text_equal(fact->kind, FACT_OUTCOME)) {
            basis->outcome = fact;
        } else if (!text_equal(fact->kind, FACT_SCHEMA_VERSION)) {
            hash = mix(hash, fact->value);
        }
    }
    basis->is_audited = facts_find(&basis->stored, FACT_DIGEST, "", FACT_DIALECT) != NULL;
    basis->hash = arena_format(&basis->stored.arena, "%016" PRIx64, hash);
    source_state_free(&state);
    return ok;
}

static bool is_current(const struct basis *basis)
{
    return basis->outcome != NULL && text_equal(basis->outcome->name, basis->hash);
}

static const char *stored_sentence(const struct basis *basis)
{
    return basis->outcome != NULL && *basis->outcome->value != '\0' ? basis->outcome->value : NULL;
}

static bool work_out(const struct schema_audit *audit, struct facts *differences, char **sentence,
                     struct error *err)
{
    bool ok = schema_audit_list(audit, NULL, differences, err);
    *sentence = ok ? schema_audit_sentence(audit->group_state, differences) : NULL;
    return ok;
}

void schema_memo_free(struct schema_memo *memo)
{
    free(memo->hash);
    free(memo->sentence);
    *memo = (struct schema_memo){0};
}

/* The hash is from before the work, so the memo serves only if nothing has moved since then. */
static void remember(struct schema_memo *memo, const struct basis *basis, const char *sentence)
{
    schema_memo_free(memo);
    *memo = (struct schema_memo){mem_strdup(basis->hash), mem_strdup(sentence)};
}

bool schema_audit_read(const struct schema_audit *audit, bool afresh,
                       struct schema_outcome *outcome, struct error *err)
{
    if (!schema_audit_is_possible(audit->group_state)) {
        *outcome = (struct schema_outcome){0};
        return true;
    }
    struct basis basis = {0};
    bool ok = read_basis(audit, &basis, err);
    *outcome = (struct schema_outcome){.is_audited = basis.is_audited};
    if (ok && is_current(&basis) && !afresh) {
        outcome->sentence = mem_strdup(stored_sentence(&basis));
    } else if (ok && audit->memo != NULL && text_equal(audit->memo->hash, basis.hash) && !afresh) {
        outcome->sentence = mem_strdup(audit->memo->sentence);
    } else if (ok && basis.is_audited) {
        struct facts differences = {0};
        ok = work_out(audit, &differences, &outcome->sentence, err);
        if (ok && audit->memo != NULL) {
            remember(audit->memo, &basis, outcome->sentence);
        }
        facts_free(&differences);
    } else if (ok && facts_find(&basis.stored, FACT_PREDATES_AUDIT, "", "") == NULL) {
        outcome->sentence = mem_format("the source's schema has not been read yet, so the target's "
                                       "may differ; to have it read, start: lockstep run %s",
                                       audit->group_state->name);
    }
    facts_free(&basis.stored);
    return ok;
}

static bool store(const struct schema_audit *audit, const struct basis *basis,
                  struct facts *differences, const char *sentence, struct error *err)
{
    static const char *const kinds[] = {FACT_OUTCOME, FACT_KNOWN_DIFFERENCE};
    const char *group = audit->group_state->name;
    for (size_t i = 0; i < differences->count; i++) {
        differences->items[i].kind = FACT_KNOWN_DIFFERENCE;
    }
    facts_add(differences,
              (struct fact){FACT_OUTCOME, "", basis->hash, sentence != NULL ? sentence : ""});
    const struct facts_change change = {differences->items, differences->count, kinds,
                                        COUNT_OF(kinds)};
    if (!source_facts_write(audit->control, group, &change, err)) {
        return false;
    }
    if (!text_equal(sentence, stored_sentence(basis))) {
        const char *news = sentence != NULL ? sentence : "the schemas agree again";
        log_warning("group %s: %s", group, news);
        event_report(audit->control, group, "audit", "%s", news);
    }
    return true;
}

/* If the basis has moved meanwhile, the outcome may be of neither state, and is not kept. */
static bool refresh(const struct schema_audit *audit, struct error *err)
{
    struct basis before = {0};
    struct basis after = {0};
    struct facts differences = {0};
    char *sentence = NULL;
    bool ok = read_basis(audit, &before, err);
    if (ok && before.is_audited && !is_current(&before)) {
        ok = work_out(audit, &differences, &sentence, err) && read_basis(audit, &after, err) &&
             (!text_equal(before.hash, after.hash) ||
              store(audit, &after, &differences, sentence, err));
    }
    free(sentence);
    facts_free(&differences);
    facts_free(&before.stored);
    facts_free(&after.stored);
    return ok;
}

bool schema_audit_refresh(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    bool ok = state != NULL;
    if (ok && schema_audit_applies(state)) {
        struct target *target = stores_open_target_briefly(control, state, REFRESH_TIMEOUT_MS, err);
        ok =
            target != NULL && refresh(&(struct schema_audit){control, state, target, 0, NULL}, err);
        target_free(target);
    }
    group_state_free(state);
    return ok;
}

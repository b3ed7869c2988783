#include "audit/comparison.h"

#include "audit/tokens.h"
#include "base/mem.h"
#include "base/text.h"

#include <string.h>

#define KINDS(...) ((const char *const[]){__VA_ARGS__})
#define IS_AMONG(kind, ...) text_is_among(kind, KINDS(__VA_ARGS__), COUNT_OF(KINDS(__VA_ARGS__)))

/* NULL if the role does not exist there. */
static const char *role_at(const struct side *side, const char *role)
{
    const struct fact *fact = side_find(side, FACT_ROLE, "", role);
    return fact != NULL ? fact->value : NULL;
}

static bool is_owner(const struct side *side, const struct fact *grant)
{
    const struct fact *owner = side_find(side, "owner", "", grant->parent);
    return owner != NULL && text_equal(owner->value, grant->name);
}

/* An owner needs no grant, and Lockstep's own users have their own rights at each end. */
static bool is_grant_excused(const struct comparison *comparison, const struct fact *grant,
                             bool is_at_target)
{
    const char *at_target = role_at(&comparison->target, grant->name);
    return is_owner(&comparison->source, grant) || is_owner(&comparison->target, grant) ||
           (is_at_target && text_equal(at_target, ROLE_IS_SELF)) ||
           (!is_at_target && text_equal(role_at(&comparison->source, grant->name), ROLE_IS_SELF) &&
            at_target == NULL);
}

static bool is_same(const struct comparison *comparison, const struct fact *a, const struct fact *b)
{
    return text_equal(a->value, b->value) ||
           (!comparison->source.folds_case &&
            IS_AMONG(a->kind, "view", "rule", "policy", "function") &&
            tokens_same_query(a->value, b->value));
}

/* What the target lacks is reported once, and not again for each of its parts. */
static bool is_parent_missing(const struct comparison *comparison, const struct fact *fact)
{
    return side_find_parent(&comparison->source, fact->parent) != NULL &&
           side_find_parent(&comparison->target, fact->parent) == NULL;
}

static void check_wanted(const struct comparison *comparison, const struct fact *fact)
{
    const struct fact *found = side_find(&comparison->target, fact->kind, fact->parent, fact->name);
    bool is_fine = found != NULL ? is_same(comparison, fact, found)
                                 : IS_AMONG(fact->kind, "owner", FACT_COLUMN_ORDER) ||
                                       is_parent_missing(comparison, fact);
    if (is_fine ||
        (text_equal(fact->kind, "grant") && is_grant_excused(comparison, fact, found != NULL))) {
        return;
    }
    comparison_report(comparison, fact, found);
}

/* One that the target's owner has added is in nobody's way, unless an insert has to fill it. */
static bool is_column_excused(const struct fact *column)
{
    return strstr(column->value, " NOT NULL") == NULL ||
           strstr(column->value, " DEFAULT ") != NULL ||
           strstr(column->value, " GENERATED ") != NULL;
}

/* Whether it changes what the application may do, or what it gets. */
static bool matters_if_extra(const struct comparison *comparison, const struct fact *fact)
{
    return IS_AMONG(fact->kind, "constraint", "policy", "trigger", "rule", "setting") ||
           (text_equal(fact->kind, "column") && !is_column_excused(fact)) ||
           comparison_is_former(comparison, fact) ||
           (text_equal(fact->kind, "index") && text_starts_with(fact->value, "UNIQUE ")) ||
           (text_equal(fact->kind, "grant") && !is_grant_excused(comparison, fact, true));
}

static void check_extra(const struct comparison *comparison, const struct fact *fact)
{
    bool is_part_of_extra = side_find_parent(&comparison->target, fact->parent) != NULL &&
                            side_find_parent(&comparison->source, fact->parent) == NULL;
    if (!is_part_of_extra &&
        !side_find(&comparison->source, fact->kind, fact->parent, fact->name) &&
        matters_if_extra(comparison, fact)) {
        comparison_report(comparison, NULL, fact);
    }
}

static void check_kind(const struct comparison *comparison, const struct facts *facts,
                       const char *kind,
                       void (*check)(const struct comparison *, const struct fact *))
{
    for (size_t i = 0; i < facts->count; i++) {
        if (text_equal(facts->items[i].kind, kind)) {
            check(comparison, &facts->items[i]);
        }
    }
}

static void compare_alike(const struct comparison *comparison)
{
    for (size_t i = 0; i < audit_kind_count; i++) {
        if (!IS_AMONG(audit_kinds[i], FACT_REPLICABLE, FACT_ROLE, FACT_DIALECT, FACT_PORTABLE_INDEX,
                      FACT_PORTABLE_IDENTITY)) {
            check_kind(comparison, comparison->source.facts, audit_kinds[i], check_wanted);
            check_kind(comparison, comparison->target.facts, audit_kinds[i], check_extra);
        }
    }
}

void audit_compare(const struct audit_scope *scope, const struct facts *source,
                   const struct facts *target, struct facts *differences)
{
    struct comparison comparison = {.scope = scope, .differences = differences};
    side_init(&comparison.source, source);
    side_init(&comparison.target, target);
    if (comparison.source.folds_case == comparison.target.folds_case) {
        compare_alike(&comparison);
    } else {
        compare_unlike(&comparison);
    }
    side_free(&comparison.source);
    side_free(&comparison.target);
}

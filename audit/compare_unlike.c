/* Between SQLite and PostgreSQL, the target must have what translates: each table, its stored
 * columns, and its plain indexes. An index counts by its columns, under any name. */
#include "audit/comparison.h"

#include "audit/tokens.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

static bool is_replicable(const struct comparison *comparison, const char *table)
{
    return side_find(&comparison->source, FACT_REPLICABLE, "", table) != NULL;
}

static bool is_needed(const struct comparison *comparison, const struct fact *fact)
{
    if (text_equal(fact->kind, "table")) {
        return is_replicable(comparison, fact->name);
    }
    return text_equal(fact->kind, "column") && is_replicable(comparison, fact->parent) &&
           side_find_parent(&comparison->target, fact->parent) != NULL &&
           strstr(fact->value, "GENERATED ALWAYS AS (") == NULL;
}

/* Names in SQLite ignore ASCII case. */
static uint64_t hash_name(const char *name, size_t size, uint64_t hash)
{
    for (size_t i = 0; i < size; i++) {
        hash = XXH64(&(char){(char)tolower((unsigned char)name[i])}, 1, hash);
    }
    return hash;
}

static bool is_unique(const struct fact *index)
{
    return text_starts_with(index->value, "UNIQUE ");
}

/* A number for what the index is there for: to keep a set of columns unique, or else to find rows
 * by a list of them. Adds to `served`, unless it is NULL, the numbers of all that it can do. */
static uint64_t read_purpose(const struct fact *index, struct map *served)
{
    uint64_t table = hash_name(index->parent, strlen(index->parent), 0);
    uint64_t list = table;
    uint64_t set = table;
    const char *at = index->value;
    for (struct token token = token_next(&at); token.size > 0; token = token_next(&at)) {
        if (*token.text == '"') {
            list = hash_name(token.text, token.size, list);
            set += hash_name(token.text, token.size, 0);
            if (served != NULL) {
                map_put(served, &list, sizeof list, served);
            }
        }
    }
    if (served != NULL && is_unique(index)) {
        map_put(served, &set, sizeof set, served);
    }
    return is_unique(index) ? set : list;
}

static void report_index(const struct comparison *comparison, const struct fact *index,
                         bool is_at_source)
{
    const struct fact named = {"index", index->parent, index->name, index->value};
    if (!comparison_covers(comparison, &named)) {
        return;
    }
    struct buf name = {0};
    struct buf sentence = {0};
    buf_add_format(&name, "%s.%s", index->parent, index->name);
    buf_add_format(&sentence, "%s %sindex %s of %s, on %s",
                   is_at_source ? "the target lacks" : "only the target has",
                   is_unique(index) ? "unique " : "", index->name, index->parent,
                   index->value + strcspn(index->value, "("));
    facts_add(comparison->differences,
              (struct fact){FACT_DIFFERENCE, "index", buf_text(&name), buf_text(&sentence)});
    buf_free(&name);
    buf_free(&sentence);
}

/* A virtual table lists no key, though its rows have one. */
static bool has_comparable_indexes(const struct comparison *comparison, const char *table)
{
    const struct fact *at_source = side_find_parent(&comparison->source, table);
    return is_replicable(comparison, table) && at_source != NULL &&
           !text_starts_with(at_source->value, "create virtual ") &&
           side_find_parent(&comparison->target, table) != NULL;
}

/* An extra index at the target matters only if it is unique, and so refuses rows. */
static void check_indexes(const struct comparison *comparison, bool of_source)
{
    const struct facts *own = (of_source ? comparison->source : comparison->target).facts;
    const struct facts *other = (of_source ? comparison->target : comparison->source).facts;
    struct map served = {0};
    for (size_t i = 0; i < other->count; i++) {
        if (text_equal(other->items[i].kind, FACT_PORTABLE_INDEX)) {
            (void)read_purpose(&other->items[i], &served);
        }
    }
    for (size_t i = 0; i < own->count; i++) {
        const struct fact *index = &own->items[i];
        if (!text_equal(index->kind, FACT_PORTABLE_INDEX) || !(of_source || is_unique(index)) ||
            !has_comparable_indexes(comparison, index->parent)) {
            continue;
        }
        uint64_t purpose = read_purpose(index, NULL);
        if (map_get(&served, &purpose, sizeof purpose) == NULL) {
            report_index(comparison, index, of_source);
        }
    }
    map_free(&served, NULL);
}

static void check_leftovers(const struct comparison *comparison)
{
    const struct facts *target = comparison->target.facts;
    for (const struct fact *fact = target->items; fact < target->items + target->count; fact++) {
        if ((text_equal(fact->kind, "table") ||
             (text_equal(fact->kind, "column") && is_replicable(comparison, fact->parent))) &&
            side_find(&comparison->source, fact->kind, fact->parent, fact->name) == NULL &&
            comparison_is_former(comparison, fact)) {
            comparison_report(comparison, NULL, fact);
        }
    }
}

void compare_unlike(const struct comparison *comparison)
{
    const struct facts *source = comparison->source.facts;
    for (size_t i = 0; i < source->count; i++) {
        const struct fact *fact = &source->items[i];
        if (is_needed(comparison, fact) &&
            side_find(&comparison->target, fact->kind, fact->parent, fact->name) == NULL) {
            comparison_report(comparison, fact, NULL);
        }
    }
    check_leftovers(comparison);
    check_indexes(comparison, true);
    check_indexes(comparison, false);
}

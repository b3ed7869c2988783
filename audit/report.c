/* Which objects count, and the sentence for each. */
#include "audit/comparison.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

enum {
    MOST_DEPTH = 64,       /* Of partitions. Stored facts could even form a circle. */
    MOST_SHOWN_SIZE = 100, /* Of a definition. */
};

static bool is_kind(const struct fact *fact, const char *kind)
{
    return text_equal(fact->kind, kind);
}

static bool is_excluded(const struct audit_scope *scope, const struct fact *fact)
{
    if (is_kind(fact, FACT_COLUMN_ORDER)) {
        return object_list_has(scope->ignored, "column", fact->parent, "*");
    }
    size_t queue = 0;
    struct error ambiguous;
    return object_list_has(scope->ignored, fact->kind, fact->parent, fact->name) ||
           (is_kind(fact, "table") && *fact->parent == '\0' &&
            (routes_find(scope->routes, fact->name, &queue, &ambiguous)
                 ? queue == ROUTE_IGNORED
                 : !routes_match(scope->routes, fact->name)));
}

bool comparison_covers(const struct comparison *comparison, const struct fact *fact)
{
    for (int depth = 0; fact != NULL && depth < MOST_DEPTH; depth++) {
        if (is_excluded(comparison->scope, fact)) {
            return false;
        }
        fact = side_find_parent(&comparison->source,
                                is_kind(fact, "owner") ? fact->name : fact->parent);
    }
    return true;
}

bool comparison_is_former(const struct comparison *comparison, const struct fact *fact)
{
    const char *kind = audit_former_kind(fact->kind);
    return kind != NULL && side_find(&comparison->source, kind, fact->parent, fact->name) != NULL;
}

static size_t type_size(const char *column)
{
    const char *end = strstr(column, " NOT NULL");
    end = end != NULL ? end : strstr(column, " DEFAULT ");
    return end != NULL ? (size_t)(end - column) : strlen(column);
}

bool comparison_has_same_type(const struct fact *a, const struct fact *b)
{
    size_t size = type_size(a->value);
    return size == type_size(b->value) && strncmp(a->value, b->value, size) == 0;
}

/* Also in a partition of the table that is listed. */
static bool is_ignored_column(const struct comparison *comparison, const struct fact *fact)
{
    const struct column_list *list = comparison->scope->ignored_columns;
    const struct fact *table = list != NULL && is_kind(fact, "column")
                                   ? side_find_parent(&comparison->source, fact->parent)
                                   : NULL;
    for (int depth = 0; table != NULL && depth < MOST_DEPTH; depth++) {
        if (column_list_has(list, table->name, fact->name)) {
            return true;
        }
        table = side_find_parent(&comparison->source, table->parent);
    }
    return false;
}

static void add_object(struct buf *out, const struct fact *fact)
{
    if (is_kind(fact, "grant")) {
        buf_add_format(out, "the grant to %s on %s", fact->name, fact->parent);
    } else if (is_kind(fact, "owner")) {
        buf_add_format(out, "the owner of %s", fact->name);
    } else if (is_kind(fact, FACT_COLUMN_ORDER)) {
        buf_add_format(out, "the order of the columns of %s", fact->parent);
    } else if (*fact->parent != '\0') {
        buf_add_format(out, "%s %s of %s", is_kind(fact, "table") ? "partition" : fact->kind,
                       fact->name, fact->parent);
    } else {
        buf_add_format(out, "%s %s", fact->kind, fact->name);
    }
}

/* The other kinds' values are code, hashes or flags. */
static bool is_shown(const struct fact *fact)
{
    static const char *const kinds[] = {"table",     "column",   "constraint",     "index",
                                        "type",      "sequence", "owner",          "grant",
                                        "extension", "database", FACT_COLUMN_ORDER};
    return text_is_among(fact->kind, kinds, COUNT_OF(kinds)) && *fact->value != '\0' &&
           strlen(fact->value) <= MOST_SHOWN_SIZE;
}

static void add_sentence(struct buf *out, const struct fact *at_source,
                         const struct fact *at_target)
{
    if (at_source == NULL || at_target == NULL) {
        buf_add_text(out, at_source == NULL ? "only the target has " : "the target lacks ");
        add_object(out, at_source == NULL ? at_target : at_source);
        return;
    }
    add_object(out, at_source);
    if (is_shown(at_source) && is_shown(at_target)) {
        buf_add_format(out, " is %s at the source, but %s at the target", at_source->value,
                       at_target->value);
    } else {
        buf_add_text(out, " differs at the target");
    }
}

void comparison_report(const struct comparison *comparison, const struct fact *at_source,
                       const struct fact *at_target)
{
    const struct fact *fact = at_source != NULL ? at_source : at_target;
    if (fact == NULL || !comparison_covers(comparison, fact) ||
        (at_source != NULL && at_target != NULL && is_ignored_column(comparison, fact) &&
         comparison_has_same_type(at_source, at_target))) {
        return;
    }
    bool is_order = is_kind(fact, FACT_COLUMN_ORDER);
    struct buf name = {0};
    struct buf sentence = {0};
    buf_add_format(&name, "%s%s%s", fact->parent, *fact->parent != '\0' ? "." : "",
                   is_order ? "*" : fact->name);
    add_sentence(&sentence, at_source, at_target);
    if (at_source == NULL && comparison_is_former(comparison, fact)) {
        buf_add_text(&sentence, ", which the source has dropped or renamed");
    }
    facts_add(comparison->differences,
              (struct fact){FACT_DIFFERENCE, is_order ? "column" : fact->kind, buf_text(&name),
                            buf_text(&sentence)});
    buf_free(&name);
    buf_free(&sentence);
}

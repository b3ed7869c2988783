/* One line of JSON as a tree, so that fields can be taken in any order. Nothing is allocated for a
 * value, and a line's list of changes is never held whole. */
#ifndef INPUT_JSON_TREE_H
#define INPUT_JSON_TREE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum node_kind {
    NODE_NULL,
    NODE_FALSE,
    NODE_TRUE,
    NODE_NUMBER,
    NODE_STRING,
    NODE_ARRAY,
    NODE_OBJECT,
};

/* Valid UTF-8 with no NUL after it. */
struct slice {
    const char *data;
    size_t size;
};

#define SLICE(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

/* The arguments for "%.*s" in a message; long text is cut. */
#define SLICE_SHOWN(slice) slice_shown_size(slice), (slice).data

int slice_shown_size(struct slice slice);

static inline bool slice_starts_with(struct slice slice, struct slice start)
{
    return slice.size >= start.size && (start.size == 0 || slice.data == start.data ||
                                        memcmp(slice.data, start.data, start.size) == 0);
}

static inline bool slice_same(struct slice a, struct slice b)
{
    return a.size == b.size && slice_starts_with(a, b);
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* Ignores ASCII letter case. */
bool slice_is(struct slice slice, const char *word);

/* A container's children follow it in memory. */
struct node {
    struct slice name; /* Of the field; empty in an array. */
    struct slice text; /* A string's contents; for any other kind, its JSON. */
    enum node_kind kind;
    uint32_t count;  /* Of children in the JSON, kept or not. */
    uint32_t extent; /* Nodes kept: itself and its descendants. */
};

/* Visits the children that are kept. Those past TABLE_MAX_COLUMNS are not, nor those nested deeper
 * than any format looks, so that memory does not grow with the size of a column's value. */
#define FOR_EACH_CHILD(child, parent)                                                              \
    for (const struct node *(child) = (parent) + 1; (child) < (parent) + (parent)->extent;         \
         (child) += (child)->extent)

/* Called, as soon as it is parsed, with each element of a top-level array named "changes" or
 * "change". The element is then dropped, and only counted in `list`. */
typedef bool tree_visit(void *context, const struct node *list, const struct node *element,
                        struct error *err);

struct tree;

struct tree *tree_new(tree_visit *visit, void *context);
void tree_free(struct tree *tree);

/* `line` is not empty and has no space at either end. Returns its object, which borrows from it
 * and is valid until the next call. After a failure the tree can only be freed. */
const struct node *tree_parse(struct tree *tree, struct slice line, struct error *err);

/* As json_reader_hide_text. */
void tree_hide_text(struct tree *tree, bool hides);

#endif

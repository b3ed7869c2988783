#include "input/json/tree.h"

#include "base/arena.h"
#include "input/json/encoding.h"
#include "input/json_read.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yajl/yajl_parse.h>

#define SHOWN_MAX_SIZE 80
#define KEPT_DEPTH 5 /* Line, list of changes, change, row, {"base64": ...}. */
#define NOT_KEPT SIZE_MAX

struct tree {
    yajl_handle parser; /* One for all lines; it takes them for a sequence of values. */
    tree_visit *visit;
    void *context;

    bool hides_text;
    struct slice line;
    struct error *err;
    struct arena unescaped; /* Strings that differ from their spelling in the line. */
    struct node *nodes;
    size_t count;
    size_t capacity;
    size_t open[JSON_MAX_DEPTH]; /* Indexes of the containers not yet closed, or NOT_KEPT. */
    size_t depth;
    struct slice name; /* Of the field whose value comes next. */
    bool in_list;      /* open[1] is a list of changes. */
};

int slice_shown_size(struct slice slice)
{
    if (slice.size <= SHOWN_MAX_SIZE) {
        return (int)slice.size;
    }
    int size = SHOWN_MAX_SIZE;
    while (((unsigned char)slice.data[size] & 0xc0) == 0x80) {
        size--;
    }
    return size;
}

bool slice_is(struct slice slice, const char *word)
{
    return slice.size == strlen(word) && strncasecmp(slice.data, word, slice.size) == 0;
}

static bool refuse_trailing(struct tree *tree)
{
    error_record(tree->err, ERROR_INPUT, "text follows the JSON object, after byte %zu",
                 tree->nodes[0].text.size);
    return error_hint(tree->err, "give each object a line of its own, ended by LF or CRLF, with "
                                 "no comma after it");
}

/* yajl points into the line where it can, and otherwise into a buffer that it will reuse. */
static struct slice lasting(struct tree *tree, const void *data, size_t size)
{
    bool in_line = (uintptr_t)data - (uintptr_t)tree->line.data < tree->line.size;
    return (struct slice){in_line ? data : arena_copy(&tree->unescaped, data, size), size};
}

static bool count_child(struct tree *tree)
{
    size_t parent = tree->open[tree->depth - 1];
    if (parent == NOT_KEPT) {
        return false;
    }
    uint32_t count = ++tree->nodes[parent].count;
    return (tree->in_list && tree->depth == 2) ||
           (tree->depth <= KEPT_DEPTH && count <= TABLE_MAX_COLUMNS);
}

static size_t add_node(struct tree *tree, enum node_kind kind, struct slice text)
{
    struct slice name = tree->name;
    tree->name = (struct slice)SLICE("");
    if (tree->depth > 0 && !count_child(tree)) {
        return NOT_KEPT;
    }
    if (tree->count == tree->capacity) {
        tree->nodes = mem_grow(tree->nodes, &tree->capacity, tree->count + 1, sizeof *tree->nodes);
    }
    tree->nodes[tree->count] = (struct node){.name = name, .text = text, .kind = kind, .extent = 1};
    return tree->count++;
}

static bool end_value(struct tree *tree, size_t index)
{
    if (!tree->in_list || tree->depth != 2) {
        return true;
    }
    tree->count = index;
    return tree->visit(tree->context, &tree->nodes[tree->open[1]], &tree->nodes[index], tree->err);
}

static int add_scalar(struct tree *tree, enum node_kind kind, struct slice text)
{
    return tree->depth == 0 ? refuse_trailing(tree) : end_value(tree, add_node(tree, kind, text));
}

static const char *position(const struct tree *tree)
{
    return tree->line.data + yajl_get_bytes_consumed(tree->parser);
}

static int open_container(struct tree *tree, enum node_kind kind)
{
    if (tree->depth == 0 && tree->count > 0) {
        return refuse_trailing(tree);
    }
    if (tree->depth == JSON_MAX_DEPTH) {
        error_record(tree->err, ERROR_INPUT, "JSON is nested deeper than the limit of %d",
                     JSON_MAX_DEPTH);
        return error_hint(tree->err, "write a deeply nested value as a string");
    }
    bool is_list = tree->depth == 1 && kind == NODE_ARRAY &&
                   (slice_is(tree->name, "changes") || slice_is(tree->name, "change"));
    size_t index = add_node(tree, kind, (struct slice){position(tree) - 1, 0});
    if (tree->depth == 1) {
        tree->in_list = is_list && index != NOT_KEPT;
    }
    tree->open[tree->depth++] = index;
    return true;
}

static int on_close(void *context)
{
    struct tree *tree = context;
    size_t index = tree->open[--tree->depth];
    if (index == NOT_KEPT) {
        return true;
    }
    struct node *node = &tree->nodes[index];
    node->extent = (uint32_t)(tree->count - index);
    node->text.size = (size_t)(position(tree) - node->text.data);
    return end_value(tree, index);
}

static int on_object(void *context)
{
    return open_container(context, NODE_OBJECT);
}

static int on_array(void *context)
{
    return open_container(context, NODE_ARRAY);
}

static int on_name(void *context, const unsigned char *text, size_t size)
{
    struct tree *tree = context;
    tree->name = lasting(tree, text, size);
    return true;
}

static int on_null(void *context)
{
    return add_scalar(context, NODE_NULL, (struct slice)SLICE("null"));
}

static int on_boolean(void *context, int truth)
{
    return truth ? add_scalar(context, NODE_TRUE, (struct slice)SLICE("true"))
                 : add_scalar(context, NODE_FALSE, (struct slice)SLICE("false"));
}

static int on_number(void *context, const char *text, size_t size)
{
    return add_scalar(context, NODE_NUMBER, lasting(context, text, size));
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return add_scalar(context, NODE_STRING, lasting(context, text, size));
}

struct tree *tree_new(tree_visit *visit, void *context)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_name,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    struct tree *tree = mem_zeroed(1, sizeof *tree);
    tree->visit = visit;
    tree->context = context;
    tree->name = (struct slice)SLICE("");
    tree->parser = yajl_alloc(&callbacks, NULL, tree);
    yajl_config(tree->parser, yajl_allow_multiple_values, 1);
    yajl_config(tree->parser, yajl_dont_validate_strings, 1); /* encoding_check is stricter. */
    return tree;
}

void tree_free(struct tree *tree)
{
    yajl_free(tree->parser);
    arena_free(&tree->unescaped);
    free(tree->nodes);
    free(tree);
}

/* The line from the character that the parser stopped at. */
static struct slice rest_of_line(const struct tree *tree)
{
    size_t at = yajl_get_bytes_consumed(tree->parser);
    do {
        at -= at > 0;
    } while (((unsigned char)tree->line.data[at] & 0xc0) == 0x80);
    return (struct slice){tree->line.data + at, tree->line.size - at};
}

void tree_hide_text(struct tree *tree, bool hides)
{
    tree->hides_text = hides;
}

static struct slice shown(const struct tree *tree, struct slice text)
{
    static const char hidden[] = "(not shown, since columns are ignored)";
    return tree->hides_text ? (struct slice){hidden, sizeof hidden - 1} : text;
}

static bool refuse_syntax(struct tree *tree)
{
    struct slice rest = rest_of_line(tree);
    unsigned char *report = yajl_get_error(tree->parser, 0, NULL, 0);
    const char *cause = strstr((const char *)report, ": ");
    cause = cause ? cause + 2 : (const char *)report;
    error_record(tree->err, ERROR_INPUT, "not valid JSON near byte %zu: %.*s, at: %.*s",
                 yajl_get_bytes_consumed(tree->parser), (int)strcspn(cause, ".\n"), cause,
                 SLICE_SHOWN(shown(tree, rest)));
    yajl_free_error(tree->parser, report);
    if (slice_starts_with(rest, slice_of("NaN")) || slice_starts_with(rest, slice_of("Inf")) ||
        slice_starts_with(rest, slice_of("-Inf"))) {
        return error_hint(tree->err, "JSON has no NaN or infinity; write them as strings");
    }
    return error_hint(tree->err, "correct the line and run the same command again");
}

static bool check_start(const struct tree *tree, struct slice line, struct error *err)
{
    if (line.data[0] == '{') {
        return true;
    }
    error_record(err, ERROR_INPUT, "not a JSON object: %.*s", SLICE_SHOWN(shown(tree, line)));
    return error_hint(err, "the input is JSON Lines, one object a line%s",
                      line.data[0] == '[' ? "; unwrap an array into its elements" : "");
}

static bool parse_object(struct tree *tree)
{
    yajl_status status =
        yajl_parse(tree->parser, (const unsigned char *)tree->line.data, tree->line.size);
    if (status == yajl_status_client_canceled) {
        return false;
    }
    if (tree->depth == 0) {
        return tree->nodes[0].text.size == tree->line.size || refuse_trailing(tree);
    }
    if (status != yajl_status_ok) {
        return refuse_syntax(tree);
    }
    error_record(tree->err, ERROR_INPUT,
                 "not valid JSON: the line ends inside its object, so it is cut short or "
                 "spread over several lines");
    return error_hint(tree->err, "write each object whole on one line; with wal2json, leave "
                                 "pretty-print and write-in-chunks off");
}

const struct node *tree_parse(struct tree *tree, struct slice line, struct error *err)
{
    arena_reset(&tree->unescaped);
    tree->line = line;
    tree->err = err;
    tree->count = 0;
    bool ok = encoding_check(line.data, line.size, err) && check_start(tree, line, err) &&
              parse_object(tree);
    return ok ? tree->nodes : NULL;
}

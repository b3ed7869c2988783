#include "cli/listing.h"

#include "base/lsn_text.h"
#include "base/text.h"
#include "cli/grid.h"
#include "cli/print.h"
#include "coordinator/rules/table_list.h"
#include "ops/common/document.h"

#include <stdio.h>
#include <string.h>

static struct value text_cell(const char *text)
{
    return (struct value){VALUE_TEXT, (uint32_t)strlen(text), .data = text};
}

static const char *text_of(const json_t *member, struct arena *arena)
{
    if (json_is_boolean(member)) {
        return json_is_true(member) ? "yes" : "no";
    }
    if (json_is_integer(member)) {
        return arena_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(member));
    }
    if (json_array_size(member) == 0) {
        return json_is_string(member) ? json_string_value(member) : "-";
    }
    struct buf list = {0};
    for (size_t i = 0; i < json_array_size(member); i++) {
        table_list_add(&list, json_string_value(json_array_get(member, i)));
    }
    const char *text = arena_strdup(arena, buf_text(&list));
    buf_free(&list);
    return text;
}

static void print_table(const json_t *objects, const char *const *keys)
{
    size_t columns = 0;
    while (keys[columns] != NULL) {
        columns++;
    }
    struct arena arena = {0};
    size_t count = json_array_size(objects) * columns;
    struct value *heading = arena_alloc(&arena, columns + count, sizeof *heading);
    struct value *cells = heading + columns;
    for (size_t column = 0; column < columns; column++) {
        heading[column] = text_cell(keys[column]);
        for (size_t row = 0; row < json_array_size(objects); row++) {
            const json_t *object = json_array_get(objects, row);
            const json_t *member = json_object_get(object, keys[column]);
            if (member == NULL) {
                member = json_object_get(json_object_get(object, "settings"), keys[column]);
            }
            cells[row * columns + column] = text_cell(text_of(member, &arena));
        }
    }
    grid_print(heading, columns, cells, count);
    arena_free(&arena);
}

static const char *shown_lsn(const json_t *member, struct arena *arena)
{
    lsn_t lsn = LSN_NONE;
    (void)text_to_int64(json_string_value(member), json_string_length(member), &lsn);
    return arena_strdup(arena, lsn_text(lsn).text);
}

/* A document has its LSNs in decimal. */
static const char *member_text(const char *key, const json_t *member, struct arena *arena)
{
    if (strstr(key, "_lsn") != NULL) {
        return shown_lsn(member, arena);
    }
    if (!text_equal(key, "skips") || json_array_size(member) == 0) {
        return text_of(member, arena);
    }
    const char *list = shown_lsn(json_array_get(member, 0), arena);
    for (size_t i = 1; i < json_array_size(member); i++) {
        list = arena_format(arena, "%s,%s", list, shown_lsn(json_array_get(member, i), arena));
    }
    return list;
}

static void print_members(json_t *object, int indent)
{
    struct arena arena = {0};

    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(object, key, member)
    {
        if (!json_is_object(member)) {
            print_line("%*s%-*s %s", indent, "", 20 - indent, key,
                       member_text(key, member, &arena));
        }
    }
    arena_free(&arena);
}

static void print_object(json_t *object)
{
    json_t *channel = json_object_get(object, "channel");
    print_members(object, 0);
    if (json_is_object(channel)) {
        puts("channel");
        print_members(channel, 2);
    }
    print_members(json_object_get(object, "settings"), 0);
}

bool listing_print(json_t *document, const char *const *keys, bool as_json)
{
    if (document == NULL) {
        return false;
    }
    if (as_json) {
        document_print(document, true);
        return true;
    }
    if (keys != NULL) {
        print_table(document, keys);
    } else {
        print_object(document);
    }
    json_decref(document);
    return true;
}

#include "coordinator/rules/table_list.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

static const char blanks[] = " \t\r\n";

/* Copies the name at *cursor to `name`, and stops at the comma or the end that follows it. */
static bool read_name(const char **cursor, char *name, struct error *err)
{
    const char *at = *cursor + strspn(*cursor, blanks);
    size_t size = 0;
    size_t trimmed = 0;
    bool quoted = false;
    for (; *at != '\0' && (quoted || *at != ','); at++) {
        if (*at == '"' && !(quoted && at[1] == '"')) {
            quoted = !quoted;
            continue;
        }
        at += *at == '"';
        name[size++] = *at;
        if (quoted || strchr(blanks, *at) == NULL) {
            trimmed = size;
        }
    }
    name[trimmed] = '\0';
    *cursor = at;
    if (quoted) {
        return error_set(err, ERROR_INPUT, "a double quote is not closed");
    }
    return trimmed > 0 || error_set(err, ERROR_INPUT, "a name is empty");
}

bool table_list_parse(const char *text, struct arena *arena, struct table_list *list,
                      struct error *err)
{
    size_t size = strlen(text);
    if (!text_is_utf8(text, size)) {
        return error_set(err, ERROR_INPUT, "the list of tables is not UTF-8");
    }
    /* Each name takes a character and a comma at least, and is no longer for being read. */
    *list = (struct table_list){.names = arena_alloc(arena, size / 2 + 1, sizeof(char *))};
    char *name = arena_alloc(arena, size + 1, 1);
    for (const char *at = text;; at++) {
        if (!read_name(&at, name, err)) {
            error_wrap(err, "list of tables '%s'", text);
            return error_hint(err, "write names or globs between commas: accounts,audit_*");
        }
        list->names[list->count++] = name;
        name += strlen(name) + 1;
        if (*at == '\0') {
            return true;
        }
    }
}

static bool parse_setting(const char *text, struct arena *arena, struct table_list *list)
{
    struct error unreadable;
    return text == NULL || text_equal(text, "none") ||
           table_list_parse(text, arena, list, &unreadable);
}

bool table_list_keeps(const char *before, const char *after)
{
    struct arena arena = {0};
    struct table_list earlier = {0};
    struct table_list later = {0};
    bool keeps = parse_setting(before, &arena, &earlier) && parse_setting(after, &arena, &later);
    for (size_t i = 0; keeps && i < earlier.count; i++) {
        keeps = text_is_among(earlier.names[i], later.names, later.count);
    }
    arena_free(&arena);
    return keeps;
}

void table_list_add(struct buf *text, const char *name)
{
    if (text->size > 0) {
        buf_add_char(text, ',');
    }
    /* Bare, these two would be read as words of the settings. */
    bool is_word = strcasecmp(name, "none") == 0 || strcasecmp(name, "default") == 0;
    if (is_word || strpbrk(name, ",\" \t\r\n") != NULL) {
        buf_add_quoted(text, name, '"');
    } else {
        buf_add_text(text, name);
    }
}

char *table_list_for_shell(const char *const *tables, size_t count)
{
    struct buf list = {0};
    for (size_t i = 0; i < count; i++) {
        struct buf exact = {0};
        for (const char *at = tables[i]; *at != '\0'; at++) {
            buf_add_format(&exact, strchr("*?[", *at) != NULL ? "[%c]" : "%c", *at);
        }
        table_list_add(&list, buf_text(&exact));
        buf_free(&exact);
    }
    struct buf word = {0};
    text_add_shell_word(&word, buf_text(&list));
    buf_free(&list);
    return buf_take(&word);
}

#include "ops/modify/list_edit.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool read_list(const struct settings *settings, const char *key, struct arena *arena,
                      struct table_list *list, struct error *err)
{
    char *text = settings_get(settings, key);
    *list = (struct table_list){0};
    bool ok = text_equal(text, "none") || table_list_parse(text, arena, list, err);
    free(text);
    return ok;
}

static bool check_listed(const char *key, const struct table_list *list,
                         const struct table_list *given, struct error *err)
{
    for (size_t i = 0; i < given->count; i++) {
        if (!text_is_among(given->names[i], list->names, list->count)) {
            error_record(err, ERROR_INPUT, "'%s' is not in %s", given->names[i], key);
            return error_hint(err, "write it as it is listed; to see the list, run: "
                                   "lockstep config export");
        }
    }
    return true;
}

static const char *edit(const struct table_list *list, const struct table_list *given, bool adds,
                        struct arena *arena)
{
    struct buf text = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (adds || !text_is_among(list->names[i], given->names, given->count)) {
            table_list_add(&text, list->names[i]);
        }
    }
    for (size_t i = 0; adds && i < given->count; i++) {
        if (!text_is_among(given->names[i], list->names, list->count) &&
            !text_is_among(given->names[i], given->names, i)) {
            table_list_add(&text, given->names[i]);
        }
    }
    const char *value = arena_strdup(arena, text.size > 0 ? buf_text(&text) : "default");
    buf_free(&text);
    return value;
}

const char *list_edit_apply(const char *word, struct settings *settings, struct arena *arena,
                            struct error *err)
{
    size_t size = strcspn(word, "+-=:");
    bool adds = word[size] == '+';
    if ((!adds && word[size] != '-') || word[size + 1] != '=') {
        return word;
    }
    const char *key = settings_find(arena_format(arena, "%.*s", (int)size, word), err);
    if (key == NULL) {
        return NULL;
    }
    if (!settings_is_list(key)) {
        error_record(err, ERROR_INPUT, "%s is not a list", key);
        error_record_hint(err, "write %s=VALUE", key);
        return NULL;
    }
    struct table_list list;
    struct table_list given;
    if (!read_list(settings, key, arena, &list, err) ||
        !table_list_parse(word + size + 2, arena, &given, err) ||
        !(adds || check_listed(key, &list, &given, err))) {
        return NULL;
    }
    const char *value = edit(&list, &given, adds, arena);
    bool ok = settings_set(settings, key, text_equal(value, "default") ? "none" : value, err);
    return ok ? arena_format(arena, "%s=%s", key, value) : NULL;
}

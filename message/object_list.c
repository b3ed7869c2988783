#include "message/object_list.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/table.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char *const kinds[] = {
    "column",   "constraint",   "database", "extension", "function", "grant",
    "index",    "large_object", "owner",    "policy",    "rule",     "schema",
    "sequence", "setting",      "table",    "trigger",   "type",     "view",
};

struct object_list object_list_copy(const struct object_list *list, struct arena *arena)
{
    const char **entries = (const char **)arena_alloc(arena, list->count, sizeof *entries);
    for (size_t i = 0; i < list->count; i++) {
        entries[i] = arena_strdup(arena, list->entries[i]);
    }
    return (struct object_list){entries, list->count};
}

bool object_list_equal(const struct object_list *a, const struct object_list *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        equal = text_equal(a->entries[i], b->entries[i]);
    }
    return equal;
}

/* NULL if the entry is of another kind. */
static const char *glob_of(const char *entry, const char *kind)
{
    size_t size = strlen(kind);
    return strncmp(entry, kind, size) == 0 && entry[size] == ':' ? entry + size + 1 : NULL;
}

static bool check_entry(const char *entry, struct error *err)
{
    struct buf known = {0};
    bool ok = false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *glob = glob_of(entry, kinds[i]);
        ok = ok || (glob != NULL && *glob != '\0');
        buf_add_format(&known, "%s%s", i > 0 ? ", " : "", kinds[i]);
    }
    if (!ok) {
        error_record(err, ERROR_INPUT, "'%s' is not KIND:NAME", entry);
        error_record_hint(err, "write for example index:by_*; the kinds are %s", buf_text(&known));
    }
    buf_free(&known);
    return ok;
}

bool object_list_check(const struct object_list *list, struct error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!check_entry(list->entries[i], err)) {
            return false;
        }
    }
    return true;
}

static bool matches(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, FNM_NOESCAPE) == 0;
}

/* A glob that names schema public must not reach into the others. */
static bool matches_in_public(const char *glob, const char *outermost, const char *path)
{
    return text_starts_with(glob, PUBLIC_PREFIX) && strchr(outermost, '.') == NULL &&
           matches(glob + strlen(PUBLIC_PREFIX), path);
}

bool object_list_has(const struct object_list *list, const char *kind, const char *parent,
                     const char *name)
{
    bool found = false;
    for (size_t i = 0; !found && i < list->count; i++) {
        const char *glob = glob_of(list->entries[i], kind);
        if (glob != NULL) {
            char *path = *parent != '\0' ? mem_format("%s.%s", parent, name) : mem_strdup(name);
            found = matches(glob, name) || matches(glob, path) ||
                    matches_in_public(glob, *parent != '\0' ? parent : name, path);
            free(path);
        }
    }
    return found;
}

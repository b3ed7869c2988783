#include "ops/config/config.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/registry.h"
#include "ops/config/plan.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define TOKEN_DIGITS "0123456789abcdef"

enum {
    TOKEN_MAX_BYTES = 32
};

static bool expect(bool holds, const char *place, const char *what, struct error *err)
{
    return holds || error_set(err, ERROR_INPUT, "%s: expected %s", place, what);
}

/* `known` has a space on both sides of each key. */
static bool check_object(json_t *object, const char *place, const char *known, struct arena *arena,
                         struct error *err)
{
    if (!expect(json_is_object(object), place, "an object", err)) {
        return false;
    }
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        if (strchr(key, ' ') != NULL || strstr(known, arena_format(arena, " %s ", key)) == NULL) {
            char *shown = url_redact(key);
            error_record(err, ERROR_INPUT, "%s: unknown key \"%.100s\"", place, shown);
            free(shown);
            return error_hint(err, "the keys there are:%.*s", (int)strlen(known) - 1, known);
        }
    }
    return true;
}

/* An absent key leaves *text NULL. */
static bool read_text(json_t *object, const char *place, const char *key, struct arena *arena,
                      const char **text, struct error *err)
{
    json_t *value = json_object_get(object, key);
    *text = arena_strdup(arena, json_string_value(value));
    return value == NULL || expect(*text != NULL && **text != '\0',
                                   arena_format(arena, "%s.%s", place, key), "a string", err);
}

static bool parse_setting(const char *key, json_t *value, bool for_queue, struct arena *arena,
                          struct assignment *assignment, struct error *err)
{
    if (!json_is_string(value) && !json_is_integer(value)) {
        return error_set(err, ERROR_INPUT, "expected a string or a whole number");
    }
    if (!text_equal(settings_find(key, err), key)) {
        return settings_find(key, err) != NULL &&
               error_set(err, ERROR_INPUT, "write the key in lower case");
    }
    const char *word =
        json_is_string(value)
            ? arena_format(arena, "%s=%s", key, json_string_value(value))
            : arena_format(arena, "%s=%" JSON_INTEGER_FORMAT, key, json_integer_value(value));
    const struct assignment *parsed = assignments_parse(&word, 1, for_queue, arena, err);
    if (parsed == NULL) {
        return false;
    }
    *assignment = *parsed;
    /* That has read a relative path from the working directory. The plan knows where it starts. */
    if (config_is_file(assignment)) {
        assignment->value = arena_strdup(arena, json_string_value(value));
    }
    return true;
}

/* The control store cannot tell such a value from none, so the file must not either. */
static bool is_implied(const struct assignment *assignment, const struct config_settings *group)
{
    const struct settings defaults = settings_default();
    bool implied = assignment->value == NULL;
    for (size_t i = 0; i < CONFIG_COLUMN_COUNT; i++) {
        if (text_equal(assignment->key, config_columns[i])) {
            const char *inherited =
                group != NULL ? config_assignment(group, assignment->key).value : NULL;
            char *usual = settings_get(&defaults, assignment->key);
            implied |= text_equal(assignment->value, inherited != NULL ? inherited : usual);
            free(usual);
        }
    }
    return implied;
}

/* `group` is NULL for a group's own. */
static bool parse_settings(json_t *owner, const char *place, const struct config_settings *group,
                           struct arena *arena, struct config_settings *settings, struct error *err)
{
    json_t *object = json_object_get(owner, "settings");
    place = arena_format(arena, "%s.settings", place);
    settings->items = arena_alloc(arena, json_object_size(object) + 1, sizeof *settings->items);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        struct assignment *next = &settings->items[settings->count];
        if (!parse_setting(key, json_object_iter_value(at), group != NULL, arena, next, err)) {
            return error_wrap(err, "%s.%.100s", place, key);
        }
        settings->count += !is_implied(next, group);
    }
    return expect(object == NULL || json_is_object(object), place, "an object", err);
}

static bool parse_queue(json_t *object, const char *place, const struct config_group *group,
                        struct arena *arena, struct config_queue *queue, struct error *err)
{
    json_t *tables = json_object_get(object, "tables");
    if (!check_object(object, place, " settings store tables ", arena, err) ||
        !read_text(object, place, "store", arena, &queue->store, err) ||
        !parse_settings(object, place, &group->settings, arena, &queue->settings, err) ||
        !expect(json_is_array(tables), arena_format(arena, "%s.tables", place),
                "a list of tables and globs", err)) {
        return false;
    }
    queue->tables.count = json_array_size(tables);
    queue->tables.names = (const char **)arena_alloc(arena, queue->tables.count, sizeof(char *));
    for (size_t i = 0; i < queue->tables.count; i++) {
        const char *name = json_string_value(json_array_get(tables, i));
        if (name == NULL || *name == '\0') {
            return error_set(err, ERROR_INPUT, "%s.tables[%zu]: expected a table or a glob", place,
                             i);
        }
        queue->tables.names[i] = arena_strdup(arena, name);
    }
    return true;
}

static bool parse_queues(json_t *object, const char *place, struct arena *arena,
                         struct config_group *group, struct error *err)
{
    group->queues = arena_alloc(arena, json_object_size(object), sizeof *group->queues);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        struct config_queue *queue = &group->queues[group->queue_count++];
        queue->name = arena_strdup(arena, json_object_iter_key(at));
        if (!registry_check_name(queue->name, err)) {
            return error_wrap(err, "%s", place);
        }
        if (!parse_queue(json_object_iter_value(at),
                         arena_format(arena, "%s.%s", place, queue->name), group, arena, queue,
                         err)) {
            return false;
        }
    }
    return expect(object == NULL || json_is_object(object), place, "an object", err);
}

static bool is_token(const char *text)
{
    return strlen(text) <= TOKEN_MAX_BYTES && text[strspn(text, TOKEN_DIGITS)] == '\0';
}

static bool parse_group(json_t *object, struct arena *arena, struct config_group *group,
                        struct error *err)
{
    const char *place = arena_format(arena, "groups.%s", group->name);
    json_t *source = json_object_get(object, "source");
    group->omits_source = source == NULL;
    return check_object(object, place, " queues settings source source_token target ", arena,
                        err) &&
           read_text(object, place, "target", arena, &group->target, err) &&
           expect(group->target != NULL, place, "a \"target\"", err) &&
           (json_is_null(source) ||
            read_text(object, place, "source", arena, &group->source, err)) &&
           read_text(object, place, "source_token", arena, &group->source_token, err) &&
           expect(group->source_token == NULL || is_token(group->source_token),
                  arena_format(arena, "%s.source_token", place), "the token that export wrote",
                  err) &&
           parse_settings(object, place, NULL, arena, &group->settings, err) &&
           parse_queues(json_object_get(object, "queues"), arena_format(arena, "%s.queues", place),
                        arena, group, err);
}

static void spell_out(json_t *group, const char *key, const char *value)
{
    if (json_is_object(group) && json_object_get(group, "settings") == NULL) {
        json_object_set_new(group, "settings", json_object());
    }
    json_t *settings = json_object_get(group, "settings");
    json_t *given = json_object_get(settings, key);
    if (json_is_object(settings) &&
        (given == NULL ||
         (json_is_string(given) && strcasecmp(json_string_value(given), "default") == 0))) {
        json_object_set_new(settings, key, json_string(value));
    }
}

/* Version 1 has other defaults. */
static void spell_out_defaults(json_t *group)
{
    spell_out(group, "mode", "received");
    if (json_is_string(json_object_get(group, "source"))) {
        spell_out(group, "ddl", "off");
    }
}

static bool parse_root(json_t *root, struct config *config, struct error *err)
{
    json_t *version = json_object_get(root, "version");
    json_t *groups = json_object_get(root, "groups");
    if (json_integer_value(version) > CONFIG_VERSION) {
        error_record(err, ERROR_INPUT,
                     "version: %" JSON_INTEGER_FORMAT " is newer than this program's %d",
                     json_integer_value(version), CONFIG_VERSION);
        return error_hint(err, "upgrade lockstep");
    }
    if (!check_object(root, "the top level", " groups version ", &config->arena, err) ||
        !expect(json_integer_value(version) >= 1, "version", "the number 1 or 2", err) ||
        !expect(json_is_object(groups), "groups", "an object", err)) {
        return false;
    }
    config->groups = arena_alloc(&config->arena, json_object_size(groups), sizeof *config->groups);
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at)) {
        struct config_group *group = &config->groups[config->group_count++];
        group->name = arena_strdup(&config->arena, json_object_iter_key(at));
        if (!registry_check_name(group->name, err)) {
            return error_wrap(err, "groups");
        }
        if (json_integer_value(version) == 1) {
            spell_out_defaults(json_object_iter_value(at));
        }
        if (!parse_group(json_object_iter_value(at), &config->arena, group, err)) {
            return false;
        }
    }
    return true;
}

bool config_parse(const char *text, size_t size, struct config *config, struct error *err)
{
    if (size > CONFIG_LIMIT_MB * MEBIBYTE) {
        error_record(err, ERROR_INPUT, "it is larger than %d MB", CONFIG_LIMIT_MB);
        return error_hint(err, "give a file in the form that lockstep config export writes");
    }
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t skipped = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    json_error_t fault;
    json_t *root = json_loadb(text + skipped, size - skipped, JSON_REJECT_DUPLICATES, &fault);
    if (root == NULL) {
        /* The text that jansson quotes could be a password. */
        const char *quote = strstr(fault.text, " near ");
        error_record(err, ERROR_INPUT, "line %d, column %d: %.*s", fault.line, fault.column,
                     (int)(quote != NULL ? (size_t)(quote - fault.text) : strlen(fault.text)),
                     fault.text);
        return error_hint(err, "it must be JSON, in the form that lockstep config export writes");
    }
    bool ok = parse_root(root, config, err);
    json_decref(root);
    return ok;
}

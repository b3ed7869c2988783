#include "ops/modify/modification.h"

#include "base/mem.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "ops/modify/list_edit.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct parser {
    struct modification *change;
    const char *group;
    bool for_queue;
    const char **settings; /* The words that are left to assignments_parse. */
    struct settings lists; /* The group's, with the edits so far. */
    size_t edit_count;
    const char **edits; /* The latest result for each list that is edited, as KEY=VALUE. */
};

static bool has_key(const char *word, const char *key)
{
    return strncasecmp(word, key, strlen(key)) == 0;
}

static bool need_group(const struct parser *parser, const char *what, struct error *err)
{
    if (!parser->for_queue) {
        return true;
    }
    error_set(err, ERROR_INPUT, "%s applies to a whole group", what);
    return error_hint(err, "name the group instead: lockstep modify %s ...", parser->group);
}

static bool refuse_repeat(const char *key, struct error *err)
{
    error_set(err, ERROR_INPUT, "%s is given twice", key);
    return error_hint(err, "keep one of them");
}

static bool parse_lsn(const char *key, const char *value, lsn_t *lsn, struct error *err)
{
    if (lsn_parse(value, strlen(value), lsn)) {
        return true;
    }
    error_set(err, ERROR_INPUT, "%s: '%s' is not an LSN", key, value);
    return error_hint(err, "write it in decimal, from 1, or as PostgreSQL's 16/B374D848");
}

static bool parse_applyupto(struct parser *parser, const char *value, struct error *err)
{
    lsn_t *lsn = &parser->change->applyupto;
    if (*lsn != LSN_NONE) {
        return refuse_repeat("applyupto", err);
    }
    *lsn = LSN_MAX;
    if (!need_group(parser, "applyupto", err)) {
        return false;
    }
    /* Digits alone are an LSN, even where they could be read as a date. */
    int64_t *time_us = &parser->change->applyupto_time_us;
    if (strcasecmp(value, "none") == 0 || lsn_parse(value, strlen(value), lsn) ||
        (timestamp_parse(value, strlen(value), time_us) && *time_us > 0)) {
        return true;
    }
    error_set(err, ERROR_INPUT, "applyupto: '%s' is not an LSN, nor a time after 1970", value);
    return error_hint(err, "write 1042, 16/B374D848, 2026-03-01T10:00:00Z or none");
}

static bool parse_url(const struct parser *parser, const char *key, const char *value,
                      const char **url, struct error *err)
{
    if (*url != NULL) {
        return refuse_repeat(key, err);
    }
    *url = value;
    return need_group(parser, key, err);
}

static bool parse_routes(struct parser *parser, const char *value, bool add, struct error *err)
{
    struct modification *change = parser->change;
    if (!parser->for_queue) {
        error_set(err, ERROR_INPUT, "tables belong to a queue, not to a group");
        return error_hint(err, "run: lockstep modify QUEUE tables%c=A,B", add ? '+' : '-');
    }
    struct table_list list;
    if (!table_list_parse(value, &change->arena, &list, err)) {
        return false;
    }
    change->routes = mem_grow(change->routes, &change->route_capacity,
                              change->route_count + list.count, sizeof *change->routes);
    for (size_t i = 0; i < list.count; i++) {
        change->routes[change->route_count++] = (struct route_change){list.names[i], add};
    }
    return true;
}

static bool parse_verb(struct parser *parser, const char *word, struct error *err)
{
    struct modification *change = parser->change;
    const struct {
        const char *word;
        bool *flag;
        const char *setting;
        bool group_only;
    } verbs[] = {
        {"mcgsyncon", NULL, "sync=on", false},   {"mcgsyncoff", NULL, "sync=off", false},
        {"pause", &change->pause, NULL, false},  {"resume", &change->resume, NULL, false},
        {"purgeq", &change->purge, NULL, false}, {"reopen", &change->reopen, NULL, true},
        {"trust", &change->trust, NULL, true},
    };
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (strcasecmp(word, verbs[i].word) != 0) {
            continue;
        }
        if (verbs[i].flag != NULL) {
            *verbs[i].flag = true;
        } else {
            parser->settings[change->setting_count++] = verbs[i].setting;
        }
        return !verbs[i].group_only || need_group(parser, verbs[i].word, err);
    }
    char *shown = url_redact(word);
    error_set(err, ERROR_INPUT, "unknown word '%s'", shown);
    free(shown);
    return error_hint(err, "write KEY=VALUE, mcgsyncon, mcgsyncoff, pause, resume, purgeq, reopen "
                           "or trust");
}

static bool parse_setting(struct parser *parser, const char *word, struct error *err)
{
    struct modification *change = parser->change;
    const char *result = list_edit_apply(word, &parser->lists, &change->arena, err);
    if (result == word) {
        parser->settings[change->setting_count++] = word;
    } else if (result != NULL) {
        size_t at = 0;
        size_t key_size = strcspn(result, "=") + 1;
        while (at < parser->edit_count && strncmp(parser->edits[at], result, key_size) != 0) {
            at++;
        }
        parser->edits[at] = result;
        parser->edit_count += at == parser->edit_count;
        change->edits_lists = true;
    }
    return result != NULL;
}

static bool parse_word(struct parser *parser, const char *word, struct error *err)
{
    struct modification *change = parser->change;
    const char *equals = strchr(word, '=');
    if (equals == NULL) {
        return parse_verb(parser, word, err);
    }
    const char *value = equals + 1;
    if (has_key(word, "target=")) {
        return parse_url(parser, "target", value, &change->target, err);
    }
    if (has_key(word, "source=")) {
        value = strcasecmp(value, "none") == 0 ? "none" : value;
        return parse_url(parser, "source", value, &change->source, err);
    }
    if (has_key(word, "tables+=") || has_key(word, "tables-=")) {
        return parse_routes(parser, value, equals[-1] == '+', err);
    }
    if (has_key(word, "tables=")) {
        error_set(err, ERROR_INPUT, "a queue's tables are added or taken away, not set");
        return error_hint(err, "write tables+=A,B or tables-=A,B");
    }
    if (has_key(word, "applyupto=")) {
        return parse_applyupto(parser, value, err);
    }
    if (has_key(word, "skiptrans=")) {
        return parse_lsn("skiptrans", value, &change->skips[change->skip_count++], err);
    }
    return parse_setting(parser, word, err);
}

static bool check_combination(const struct modification *change, struct error *err)
{
    if (change->pause && change->resume) {
        error_set(err, ERROR_INPUT, "pause and resume are both given");
        return error_hint(err, "keep one of them");
    }
    if (change->route_count > 0 && change->skip_count > 0) {
        error_set(err, ERROR_INPUT, "skiptrans cannot be combined with a change of tables");
        return error_hint(err, "give each in a command of its own");
    }
    bool amends = change->setting_count + change->route_count + change->skip_count > 0 ||
                  change->target != NULL || change->source != NULL ||
                  change->applyupto != LSN_NONE || change->pause || change->resume;
    if (amends && (change->purge || change->reopen || change->trust)) {
        error_set(err, ERROR_INPUT,
                  "purgeq, reopen and trust cannot be combined with other changes");
        return error_hint(err, "make the other changes first, in a command of their own");
    }
    return true;
}

bool modification_parse(struct modification *change, const struct group_state *group,
                        const char *name, const char *const *words, size_t count, struct error *err)
{
    *change = (struct modification){0};
    change->skips = arena_alloc(&change->arena, count, sizeof(lsn_t));
    struct parser parser = {
        .change = change,
        .group = group->name,
        .for_queue = !text_equal(group->name, name),
        .lists = group->settings,
        .edits = arena_alloc(&change->arena, count, sizeof(char *)),
        .settings = arena_alloc(&change->arena, count, sizeof(char *)),
    };
    for (size_t i = 0; i < count; i++) {
        if (!parse_word(&parser, words[i], err)) {
            return false;
        }
    }
    for (size_t i = 0; i < parser.edit_count; i++) {
        parser.settings[change->setting_count++] = parser.edits[i];
    }
    change->settings = assignments_parse(parser.settings, change->setting_count, parser.for_queue,
                                         &change->arena, err);
    return change->settings != NULL && check_combination(change, err);
}

void modification_free(struct modification *change)
{
    free(change->routes);
    arena_free(&change->arena);
}

bool modification_sets(const struct modification *change, const char *key)
{
    for (size_t i = 0; i < change->setting_count; i++) {
        if (text_equal(change->settings[i].key, key)) {
            return true;
        }
    }
    return false;
}

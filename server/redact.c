#include "server/redact.h"

#include "base/mem.h"
#include "base/text.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#define WITHHELD "the text is withheld, since it can quote rows"

/* An applier retries only errors that are about connections and locks. Any other stops it, and is
 * stored after these words. */
#define STOP_PATTERN "queue [^ ]+ stopped( at LSN [^ :]+)?: "

/* Enough of an error's start to know it by, where another text repeats it cut short. */
#define KNOWN_BY 48

/* The events whose detail has no error in it, other than a queue's stop. */
static const char *const plain_events[] = {
    "applyupto", "audit", "create", "diverged", "failover", "hold",       "load",
    "mended",    "pause", "purgeq", "remove",   "reopen",   "resume",     "setting",
    "skiptrans", "stop",  "sync",   "tables",   "trust",    "switchover", "verify",
};

struct quotes {
    regex_t stop;
    json_t *errors; /* The starts of the errors of the source's side. */
};

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void withhold_error(json_t *object, const char *key, const char *hint_key, json_t *errors)
{
    const char *text = text_of(object, key);
    if (text != NULL && text[0] != '\0') {
        json_array_append_new(errors, json_stringn_nocheck(text, strnlen(text, KNOWN_BY)));
        json_object_set_new(object, key, json_string(WITHHELD));
        json_object_set_new(object, hint_key, json_null());
    }
}

static void redact_source(json_t *source, json_t *errors)
{
    json_t *captures = json_object_get(source, "captures");
    withhold_error(source, "load_error", "load_hint", errors);
    for (size_t i = 0; i < json_array_size(captures); i++) {
        withhold_error(json_array_get(captures, i), "last_error", "last_hint", errors);
    }
}

/* A hint can be the target's own. The group's repeats that of a queue that has stopped. */
static void redact_queue(json_t *group, json_t *queue)
{
    json_t *exceptions = json_object_get(queue, "exceptions");
    if (text_of(queue, "last_hint") != NULL) {
        json_object_set_new(queue, "last_hint", json_null());
        json_object_set_new(group, "hint", json_null());
    }
    for (size_t i = 0; i < json_array_size(exceptions); i++) {
        json_object_set_new(json_array_get(exceptions, i), "detail", json_null());
        json_object_set_new(json_array_get(exceptions, i), "change", json_null());
    }
}

static void redact_event(json_t *event)
{
    for (size_t i = 0; i < COUNT_OF(plain_events); i++) {
        if (text_equal(text_of(event, "kind"), plain_events[i])) {
            return;
        }
    }
    json_object_set_new(event, "detail", json_string(WITHHELD));
}

/* Ends a text where it begins to repeat an error. */
static void cut_quote(json_t *string, const struct quotes *quotes)
{
    const char *text = json_string_value(string);
    const size_t whole = strlen(text);
    regmatch_t match;
    size_t kept = regexec(&quotes->stop, text, 1, &match, 0) == 0 ? (size_t)match.rm_eo : whole;
    for (size_t i = 0; i < json_array_size(quotes->errors); i++) {
        const char *found = strstr(text, json_string_value(json_array_get(quotes->errors, i)));
        if (found != NULL && (size_t)(found - text) < kept) {
            kept = (size_t)(found - text);
        }
    }
    if (kept < whole) {
        char *cut = mem_format("%.*s" WITHHELD, (int)kept, text);
        json_string_set_nocheck(string, cut);
        free(cut);
    }
}

/* Every string, so that a field that status gains later is covered too. */
/* NOLINTNEXTLINE(misc-no-recursion): the document is ours, and a few levels deep. */
static void cut_quotes(json_t *value, const struct quotes *quotes)
{
    if (json_is_string(value)) {
        cut_quote(value, quotes);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        cut_quotes(json_array_get(value, i), quotes);
    }
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        cut_quotes(json_object_iter_value(at), quotes);
    }
}

static void redact_group(json_t *group, struct quotes *quotes)
{
    json_t *queues = json_object_get(group, "queues");
    json_t *events = json_object_get(group, "events");
    json_array_clear(quotes->errors);
    redact_source(json_object_get(group, "source"), quotes->errors);
    for (size_t i = 0; i < json_array_size(queues); i++) {
        redact_queue(group, json_array_get(queues, i));
    }
    for (size_t i = 0; i < json_array_size(events); i++) {
        redact_event(json_array_get(events, i));
    }
    cut_quotes(group, quotes);
}

void redact_groups(json_t *groups)
{
    struct quotes quotes = {.errors = json_array()};
    if (regcomp(&quotes.stop, STOP_PATTERN, REG_EXTENDED) != 0) {
        abort(); /* Only for lack of memory. */
    }
    for (size_t i = 0; i < json_array_size(groups); i++) {
        redact_group(json_array_get(groups, i), &quotes);
    }
    regfree(&quotes.stop);
    json_decref(quotes.errors);
}

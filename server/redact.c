#include "server/redact.h"

#include "base/mem.h"
#include "base/text.h"

#include <regex.h>
#include <stdlib.h>

#define WITHHELD "the text is withheld without a token, since it can quote rows"

/* An applier retries only errors that are about connections and locks. Any other stops it, and is
 * stored after these words. */
#define STOP_PATTERN "queue [^ ]+ stopped( at LSN [^ :]+)?: "

/* The events whose detail has no error in it, other than a queue's stop. */
static const char *const plain_events[] = {
    "applyupto", "audit", "create", "diverged", "failover", "hold",       "load",
    "mended",    "pause", "purgeq", "remove",   "reopen",   "resume",     "setting",
    "skiptrans", "stop",  "sync",   "tables",   "trust",    "switchover", "verify",
};

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void withhold_error(json_t *object, const char *key, const char *hint_key)
{
    if (text_of(object, key) != NULL) {
        json_object_set_new(object, key, json_string(WITHHELD));
        json_object_set_new(object, hint_key, json_null());
    }
}

/* A capture too retries only errors that are about connections and locks. */
static void redact_source(json_t *source)
{
    json_t *captures = json_object_get(source, "captures");
    withhold_error(source, "load_error", "load_hint");
    for (size_t i = 0; i < json_array_size(captures); i++) {
        json_t *capture = json_array_get(captures, i);
        if (!json_is_false(json_object_get(capture, "stopped"))) {
            withhold_error(capture, "last_error", "last_hint");
        }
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
    if (!text_is_among(text_of(event, "kind"), plain_events, COUNT_OF(plain_events))) {
        json_object_set_new(event, "detail", json_string(WITHHELD));
    }
}

/* A stop is repeated in many texts. Every string is looked at, so that a field that status gains
 * later is covered too. */
/* NOLINTNEXTLINE(misc-no-recursion): the document is ours, and a few levels deep. */
static void cut_stops(json_t *value, const regex_t *stop)
{
    const char *text = json_string_value(value);
    regmatch_t match;
    if (text != NULL && regexec(stop, text, 1, &match, 0) == 0) {
        char *cut = mem_format("%.*s" WITHHELD, (int)match.rm_eo, text);
        json_string_set_nocheck(value, cut);
        free(cut);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        cut_stops(json_array_get(value, i), stop);
    }
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        cut_stops(json_object_iter_value(at), stop);
    }
}

static void redact_group(json_t *group)
{
    json_t *queues = json_object_get(group, "queues");
    json_t *events = json_object_get(group, "events");
    redact_source(json_object_get(group, "source"));
    for (size_t i = 0; i < json_array_size(queues); i++) {
        redact_queue(group, json_array_get(queues, i));
    }
    for (size_t i = 0; i < json_array_size(events); i++) {
        redact_event(json_array_get(events, i));
    }
}

void redact_groups(json_t *groups)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        redact_group(json_array_get(groups, i));
    }
    regex_t stop;
    if (regcomp(&stop, STOP_PATTERN, REG_EXTENDED) != 0) {
        abort(); /* Only for lack of memory. */
    }
    cut_stops(groups, &stop);
    regfree(&stop);
}

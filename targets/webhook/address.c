#include "targets/webhook/address.h"

#include "base/text.h"
#include "base/webhook.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 20000,
    MAX_TIMEOUT_MS = 3600000,
};

static bool refuse(const struct webhook_address *address, const char *cause, struct error *err)
{
    error_record(err, ERROR_INPUT, "URL \"%s\" %s", address->display, cause);
    return error_hint(err, "write https://HOST/PATH#KEY=VALUE&KEY=VALUE, where a key is "
                           "secret_file, token_file, ca_file, state_dir or timeout_ms");
}

char *webhook_unescape(const char *text, struct arena *arena)
{
    int size = 0;
    char *decoded = curl_easy_unescape(NULL, text, 0, &size);
    bool is_plain = decoded != NULL;
    for (int i = 0; is_plain && i < size; i++) {
        is_plain = !iscntrl((unsigned char)decoded[i]);
    }
    char *copy = is_plain ? arena_strdup(arena, decoded) : NULL;
    curl_free(decoded);
    return copy;
}

static bool is_well_formed(const char *text)
{
    CURLU *parsed = curl_url();
    bool ok = parsed != NULL && webhook_mask(text) != NULL &&
              curl_url_set(parsed, CURLUPART_URL, text, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return ok;
}

static const char **path_named(struct webhook_address *address, const char *key)
{
    if (text_equal(key, "secret_file")) {
        return &address->secret_file;
    }
    if (text_equal(key, "token_file")) {
        return &address->token_file;
    }
    if (text_equal(key, "ca_file")) {
        return &address->ca_file;
    }
    return text_equal(key, "state_dir") ? &address->state_dir : NULL;
}

/* Returns what is wrong with it, or NULL. */
static const char *set_option(struct webhook_address *address, char *option)
{
    const char *key = strsep(&option, "=");
    const char *value = option != NULL ? webhook_unescape(option, &address->arena) : NULL;
    const char **path = path_named(address, key);
    if (path == NULL && !text_equal(key, "timeout_ms")) {
        return "is unknown";
    }
    if (path != NULL ? *path != NULL : address->timeout_ms != 0) {
        return "repeats an earlier one";
    }
    if (path != NULL) {
        *path = value;
        return value != NULL && value[0] == '/' ? NULL : "needs an absolute path";
    }
    bool ok = value != NULL && text_to_int64(value, strlen(value), &address->timeout_ms) &&
              address->timeout_ms >= 1 && address->timeout_ms <= MAX_TIMEOUT_MS;
    return ok ? NULL : "needs a number from 1 to 3600000";
}

/* An option is named by its place: what looks like a key may be the rest of a password. */
static bool set_options(struct webhook_address *address, char *options, struct error *err)
{
    for (size_t place = 1; options != NULL && options[0] != '\0'; place++) {
        const char *fault = set_option(address, strsep(&options, "&"));
        if (fault != NULL) {
            return refuse(
                address,
                arena_format(&address->arena, "has an option, number %zu, that %s", place, fault),
                err);
        }
    }
    return true;
}

bool webhook_address_parse(const struct url *url, struct webhook_address *address,
                           struct error *err)
{
    *address = (struct webhook_address){0};
    address->display = arena_strdup(&address->arena, url->display);
    char *options = arena_strdup(&address->arena, url->location);
    address->url = strsep(&options, "#");
    if (strstr(url->location, "***") != NULL) {
        error_record(err, ERROR_INPUT, "URL \"%s\" is masked", address->display);
        return error_hint(err, "give the whole URL");
    }
    if (!is_well_formed(address->url)) {
        return refuse(address, "is malformed", err);
    }
    if (!set_options(address, options, err)) {
        return false;
    }
    if (address->ca_file != NULL && !text_starts_with(address->url, "https:")) {
        return refuse(address, "has a ca_file, but is not https", err);
    }
    if (address->timeout_ms == 0) {
        address->timeout_ms = DEFAULT_TIMEOUT_MS;
    }
    if (address->state_dir == NULL) {
        address->state_dir = arena_strdup(&address->arena, url->state_dir);
    }
    if (address->state_dir == NULL) {
        error_record(err, ERROR_INPUT, "URL \"%s\" names no folder for its progress",
                     address->display);
        return error_hint(err, "without a control store in a file, end it with #state_dir=PATH");
    }
    return true;
}

void webhook_address_free(struct webhook_address *address)
{
    arena_free(&address->arena);
}

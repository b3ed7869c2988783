#include "db/url.h"

#include "base/buf.h"
#include "base/invariant.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    URL_SIZE_LIMIT = 16 * 1024,
    MOST_SCHEMES = 32,
};

const struct url_scheme url_sqlite = {.name = "sqlite", .is_path = true};
const struct url_scheme url_postgres = {
    .name = "postgresql",
    .alias = "postgres",
#ifndef LOCKSTEP_WITH_POSTGRES
    .lacks = "PostgreSQL",
    .fix = "install libpq and build with -DLOCKSTEP_WITH_POSTGRES=ON",
#endif
};

static const struct url_scheme *schemes[MOST_SCHEMES + 1] = {&url_sqlite, &url_postgres};

void url_add_scheme(const struct url_scheme *scheme)
{
    size_t i = 0;
    while (schemes[i] != NULL && schemes[i] != scheme) {
        i++;
    }
    INVARIANT(i < MOST_SCHEMES);
    schemes[i] = scheme;
}

static const struct url_scheme *scheme_of_backend(const void *backend)
{
    return *(const struct url_scheme *const *)backend;
}

void url_add_backends(const void *const *backends, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        url_add_scheme(scheme_of_backend(backends[i]));
    }
}

const void *url_find_backend(const struct url *url, const void *const *backends, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (scheme_of_backend(backends[i]) == url->scheme) {
            return backends[i];
        }
    }
    return NULL;
}

/* What follows `prefix`, in any letter case; NULL if `text` starts otherwise. */
static const char *after(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool has_scheme(const char *text, const char *name)
{
    const char *rest = name != NULL ? after(text, name) : NULL;
    return rest != NULL && rest[0] == ':';
}

/* The known one that stands before the first colon; or NULL. */
static const struct url_scheme *scheme_of(const char *text)
{
    const struct url_scheme *const *at = schemes;
    while (*at != NULL && !has_scheme(text, (*at)->name) && !has_scheme(text, (*at)->alias)) {
        at++;
    }
    return *at;
}

/* Whether it is a URL that is handed to a library as it is. */
static bool is_remote(const char *text)
{
    const struct url_scheme *scheme = scheme_of(text);
    return scheme != NULL && !scheme->is_path && text_starts_with(strchr(text, ':'), "://");
}

bool url_names_secret(const char *key, size_t size)
{
    static const char *const endings[] = {"password", "secret", "key.pem", "oauthbearer.config"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (size >= length && after(key + size - length, endings[i]) != NULL) {
            return true;
        }
    }
    return false;
}

/* Whether the name that ends at `equals` is a password's. An escape could spell anything. */
static bool names_password(const char *text, const char *equals)
{
    const char *end = equals;
    while (end > text && end[-1] == ' ') {
        end--;
    }
    const char *start = end;
    while (start > text && (isalnum((unsigned char)start[-1]) || start[-1] == '%')) {
        start--;
    }
    size_t size = (size_t)(end - start);
    return memchr(start, '%', size) != NULL || url_names_secret(text, (size_t)(end - text));
}

/* Of an http URL inside another. */
static void hide_web_path(struct buf *out)
{
    const char *text = buf_text(out);
    const char *web = strcasestr(text, "https://");
    web = web != NULL ? web : strcasestr(text, "http://");
    const char *path = web != NULL ? strpbrk(strchr(web, '/') + 2, "/?#") : NULL;
    if (path != NULL && path[1] != '\0') {
        out->size = (size_t)(path + 1 - text);
        buf_add_text(out, "***");
    }
}

/* For text whose first colon ends an http scheme. An @ after the host may as well be that of a
 * password with a slash in it, and then not even the host is known. */
static char *hide_web_url(const char *text)
{
    const char *colon = strchr(text, ':');
    size_t size = colon != NULL ? (size_t)(colon - text) : 0;
    if (!(size >= 4 && after(colon - 4, "http:") != NULL) &&
        !(size >= 5 && after(colon - 5, "https:") != NULL)) {
        return mem_strdup(text);
    }
    if (!text_starts_with(colon, "://")) {
        return mem_format("%.*s:***", (int)size, text);
    }
    const char *start = colon + strlen("://");
    const char *end = start + strcspn(start, "/?#");
    if (strchr(end, '@') != NULL) {
        return mem_format("%.*s://***", (int)size, text);
    }
    const char *at = strrchr(start, '@');
    const char *host = at != NULL ? at : start;
    return mem_format("%.*s://%s%.*s%.1s%s", (int)size, text, at != NULL ? "***" : "",
                      (int)(end - host), host, end, end[0] != '\0' && end[1] != '\0' ? "***" : "");
}

/* Errs on the side of hiding: users put @, / and & in passwords unescaped, and it is just such a
 * URL that ends up in an error. */
static char *hide_passwords(const char *stored)
{
    const char *slashes = strstr(stored, ":/");
    const char *last_at = strrchr(stored, '@');
    const char *colon = strchr(slashes != NULL ? slashes + 1 : stored, ':');
    const struct url_scheme *scheme = scheme_of(stored);
    bool is_path = (scheme != NULL && scheme->is_path) || after(stored, "file:") != NULL;
    bool has_userinfo = !is_path && colon != NULL && last_at != NULL && colon < last_at;

    struct buf out = {0};
    bool in_value = false;
    bool hiding = false;
    for (const char *at = stored; *at != '\0'; at++) {
        if (*at == '&' && at[1 + strcspn(at + 1, "&=")] == '=') {
            in_value = false;
        }
        bool secret = in_value || (has_userinfo && at > colon && at < last_at);
        if (!secret) {
            buf_add_char(&out, *at);
        } else if (!hiding) {
            buf_add_text(&out, "***");
        }
        hiding = secret;
        in_value = in_value || (*at == '=' && names_password(stored, at));
    }
    hide_web_path(&out);
    return buf_take(&out);
}

char *url_redact(const char *stored)
{
    char *text = hide_web_url(stored);
    char *shown = hide_passwords(text);
    free(text);
    return shown;
}

static bool refuse(const char *text, const char *cause, struct error *err)
{
    char *shown = url_redact(text);
    error_record(err, ERROR_INPUT, "URL \"%s\" %s", shown, cause);
    free(shown);
    error_record_hint(err,
                      "give a SQLite path, sqlite:PATH, postgresql://..., env:NAME or file:PATH");
    for (const struct url_scheme *const *at = schemes; *at != NULL; at++) {
        if ((*at)->form != NULL) {
            error_record_hint(err, "%s; for %s also %s", err->hint, (*at)->use, (*at)->form);
        }
    }
    return false;
}

/* The path in a URL that is not remote. A mistyped URL must not become a file's name. */
static const char *path_in(const char *text, struct error *err)
{
    const struct url_scheme *scheme = scheme_of(text);
    const char *path = scheme != NULL && scheme->is_path ? strchr(text, ':') + 1 : text;
    if (path == text) {
        if (scheme != NULL || strstr(text, "://") != NULL) {
            refuse(text, "has an unknown scheme", err);
            return NULL;
        }
        if (after(text, "host=") != NULL || after(text, "dbname=") != NULL ||
            strcasestr(text, "password=") != NULL) {
            refuse(text, "is a list of connection keywords", err);
            return NULL;
        }
    }
    if (path[0] == '\0' || text_equal(path, ":memory:")) {
        refuse(text, "names no file", err);
        return NULL;
    }
    return path;
}

/* `scheme` is NULL for a bare path. */
static char *store_path(const char *scheme, const char *path, const char *from_dir,
                        const char *base_dir, struct error *err)
{
    if (path[0] == '/') {
        return scheme != NULL ? mem_format("%s:%s", scheme, path) : mem_strdup(path);
    }
    char *moved = path_absolute(path, from_dir, err);
    if (moved != NULL && base_dir != NULL) {
        char *absolute = moved;
        moved = path_relative(absolute, base_dir, err);
        free(absolute);
    }
    if (moved == NULL) {
        return NULL;
    }
    /* A bare name with a colon could be read back as a scheme. */
    scheme = scheme == NULL && strpbrk(moved, ":=") != NULL ? url_sqlite.name : scheme;
    char *stored = scheme != NULL ? mem_format("%s:%s", scheme, moved) : mem_strdup(moved);
    free(moved);
    return stored;
}

char *url_to_stored(const char *given, const char *base_dir, struct error *err)
{
    return url_rebase(given, NULL, base_dir, err);
}

/* So no URL of that kind reaches a table of back ends that lacks it. */
static bool check_built_in(const char *text, struct error *err)
{
    const struct url_scheme *scheme = scheme_of(text);
    if (!is_remote(text) || scheme->lacks == NULL) {
        return true;
    }
    char *cause = mem_format("needs %s support, which was left out of this build", scheme->lacks);
    refuse(text, cause, err);
    free(cause);
    return error_hint(err, "%s", scheme->fix);
}

char *url_rebase(const char *given, const char *from_dir, const char *base_dir, struct error *err)
{
    const char *variable = after(given, "env:");
    const char *file = after(given, "file:");
    if (text_equal(variable, "") || text_equal(file, "")) {
        refuse(given, "has nothing after the colon", err);
        return NULL;
    }
    if (variable != NULL || is_remote(given)) {
        return check_built_in(given, err) ? mem_strdup(given) : NULL;
    }
    if (file != NULL) {
        return store_path("file", file, from_dir, base_dir, err);
    }
    const char *path = path_in(given, err);
    return path != NULL ? store_path(path != given ? scheme_of(given)->name : NULL, path, from_dir,
                                     base_dir, err)
                        : NULL;
}

/* The one line in `text`, without what editors put around it. */
static char *only_line(const char *text, size_t size)
{
    const char *end = text + size;
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
        text += 3;
    }
    while (text < end && isspace((unsigned char)*text)) {
        text++;
    }
    while (end > text && isspace((unsigned char)end[-1])) {
        end--;
    }
    for (const char *at = text; at < end; at++) {
        if (iscntrl((unsigned char)*at)) {
            return NULL;
        }
    }
    return text < end ? mem_format("%.*s", (int)(end - text), text) : NULL;
}

static char *read_url_file(const char *name, const char *base_dir, struct error *err)
{
    char *path = path_absolute(name, base_dir, err);
    if (path == NULL) {
        return NULL;
    }
    char text[URL_SIZE_LIMIT + 1];
    char *line = NULL;
    FILE *file = fopen(path, "re");
    size_t size = file != NULL ? fread(text, 1, sizeof text, file) : 0;
    if (file == NULL || ferror(file)) {
        error_record_errno(err, "cannot read the URL in %s", path);
        err->kind = ERROR_INPUT;
    } else {
        line = size <= URL_SIZE_LIMIT ? only_line(text, size) : NULL;
        if (line == NULL) {
            error_record(err, ERROR_INPUT, "%s does not hold a URL", path);
            error_record_hint(err, "file:PATH names a text file with the URL on one line; for a "
                                   "SQLite database write sqlite:PATH");
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    free(path);
    return line;
}

char *url_follow(const char *stored, const char *base_dir, struct error *err)
{
    const char *file = after(stored, "file:");
    const char *variable = after(stored, "env:");
    if (file != NULL) {
        return read_url_file(file, base_dir, err);
    }
    if (variable == NULL) {
        return mem_strdup(stored);
    }
    const char *value = getenv(variable);
    if (value == NULL || value[0] == '\0') {
        char *shown = url_redact(variable);
        error_record(err, ERROR_INPUT, "the environment variable %s is not set", shown);
        error_record_hint(err, "set it to the URL for every process that needs it");
        free(shown);
        return NULL;
    }
    return mem_strdup(value);
}

static bool parse(const char *text, const char *base_dir, struct url *url, struct error *err)
{
    const struct url_scheme *scheme = scheme_of(text);
    url->scheme = scheme != NULL ? scheme : &url_sqlite;
    if (is_remote(text)) {
        /* libpq knows its schemes only in lower case. */
        url->location = mem_strdup(text);
        for (char *at = url->location; *at != ':'; at++) {
            *at = (char)tolower((unsigned char)*at);
        }
        url->display = url_redact(url->location);
        if (url->scheme->hides_query) {
            url->display[strcspn(url->display, "?")] = '\0';
        }
        return true;
    }
    if (after(text, "env:") != NULL || after(text, "file:") != NULL) {
        return refuse(text, "is itself an env: or file: reference, and these cannot be nested",
                      err);
    }
    const char *path = path_in(text, err);
    url->location = path != NULL ? path_absolute(path, base_dir, err) : NULL;
    url->display = mem_strdup(url->location);
    return url->location != NULL;
}

bool url_resolve(const char *stored, const char *base_dir, struct url *url, struct error *err)
{
    *url = (struct url){0};
    char *text = url_follow(stored, base_dir, err);
    bool ok = text != NULL && check_built_in(text, err) && parse(text, base_dir, url, err);
    free(text);
    return ok;
}

void url_set_state_dir(struct url *url, const struct url *control, const char *folder)
{
    if (url_is_file(control)) {
        const char *file = folder != NULL ? strrchr(control->location, '/') : control->location;
        url->state_dir = mem_format("%s%s.receivers", folder != NULL ? folder : "", file);
    }
}

bool url_is_file(const struct url *url)
{
    return url->scheme != NULL && url->scheme->is_path;
}

bool url_is_missing_file(const struct url *url)
{
    return url_is_file(url) && access(url->location, F_OK) != 0 && errno == ENOENT;
}

bool url_fail_not_database(const struct url *url, struct error *err)
{
    error_record(err, ERROR_INPUT, "%s is not a database", url->display);
    return url->scheme->use != NULL &&
           error_hint(err, "a %s URL is for %s", url->scheme->form, url->scheme->use);
}

struct url url_copy(const struct url *url)
{
    return (struct url){url->scheme, mem_strdup(url->location), mem_strdup(url->display),
                        mem_strdup(url->state_dir)};
}

void url_free(struct url *url)
{
    free(url->location);
    free(url->display);
    free(url->state_dir);
    *url = (struct url){0};
}

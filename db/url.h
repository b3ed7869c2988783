/* Where a database or a queue is: what users type, what is stored, and what is opened. */
#ifndef DB_URL_H
#define DB_URL_H

#include "base/error.h"

#include <stddef.h>

enum url_kind {
    URL_SQLITE,
    URL_POSTGRES,
    URL_KAFKA, /* Only for a queue. */
};

struct url {
    enum url_kind kind;
    char *location; /* An absolute path, or a connection string. May hold a secret. */
    char *display;  /* For messages: never holds one. */
};

/* The form of `given` to store. A relative path, bare or after sqlite: or file:, is rewritten to
 * start from `base_dir`, so that it means one file from any working directory and a folder can be
 * moved whole; it is made absolute if `base_dir` is NULL. env:NAME is kept as it is. */
char *url_to_stored(const char *given, const char *base_dir, struct error *err);

/* The same for a URL whose relative path starts at `from_dir`. */
char *url_rebase(const char *given, const char *from_dir, const char *base_dir, struct error *err);

/* Follows env:NAME and file:PATH, and resolves a relative path against `base_dir`, or against the
 * working directory if that is NULL. An unknown scheme is ERROR_INPUT. */
bool url_resolve(const char *stored, const char *base_dir, struct url *url, struct error *err);

/* The text that env:NAME or file:PATH stands for, or else `stored` itself. The caller frees it. */
char *url_follow(const char *stored, const char *base_dir, struct error *err);

/* A stored form with every password masked, without following it, and also the path of an http URL,
 * which is a webhook's password. The caller frees it. */
char *url_redact(const char *stored);

/* Whether a setting in a URL with this key holds a password or a private key. */
bool url_names_secret(const char *key, size_t size);

/* ERROR_INPUT unless the URL is of a kind that names a database. */
bool url_check_database(const struct url *url, struct error *err);

struct url url_copy(const struct url *url);
void url_free(struct url *url);

#endif

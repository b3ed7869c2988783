/* Where a database or a queue is: what users type, what is stored, and what is opened. */
#ifndef DB_URL_H
#define DB_URL_H

#include "base/error.h"

#include <stddef.h>

/* A back end's name in URLs. Those of databases are here; any other is its back end's. */
struct url_scheme {
    const char *name;
    const char *alias; /* Another spelling; or NULL. */
    bool is_path;      /* NAME:PATH, on this host. Otherwise NAME://..., for a library to read. */
    bool hides_query;  /* Its settings are left out of messages. */
    const char *form;  /* For hints, unless it is a database's: "kafka://BROKERS/TOPIC". */
    const char *use;   /* Likewise: "the --store of a queue". */
    const char *lacks; /* The support that was left out of this build; or NULL. */
    const char *fix;   /* If so, how to build it in. */
};

extern const struct url_scheme url_sqlite; /* Also that of a bare path. */
extern const struct url_scheme url_postgres;

/* Makes URLs of this scheme valid. Safe to repeat. */
void url_add_scheme(const struct url_scheme *scheme);

struct url {
    const struct url_scheme *scheme;
    char *location; /* An absolute path, or a connection string. May hold a secret. */
    char *display;  /* For messages: never holds one. */
    /* Beside the control store, for a target that cannot keep its own progress; or NULL. */
    char *state_dir;
};

/* For a table of back ends, each a struct that begins with a pointer to its scheme. Its schemes are
 * added before main. The back end is NULL if the table has none for the URL. */
void url_add_backends(const void *const *backends, size_t count);
const void *url_find_backend(const struct url *url, const void *const *backends, size_t count);

/* The form of `given` to store. A relative path, bare or after sqlite: or file:, is rewritten to
 * start from `base_dir`, so that it means one file from any working directory and a folder can be
 * moved whole; it is made absolute if `base_dir` is NULL. env:NAME is kept as it is. */
char *url_to_stored(const char *given, const char *base_dir, struct error *err);

/* The same for a URL whose relative path starts at `from_dir`. */
char *url_rebase(const char *given, const char *from_dir, const char *base_dir, struct error *err);

/* Follows env:NAME and file:PATH, and resolves a relative path against `base_dir`, or against the
 * working directory if that is NULL. An unknown scheme is ERROR_INPUT. */
bool url_resolve(const char *stored, const char *base_dir, struct url *url, struct error *err);

/* Sets `state_dir`, if the control store is a file. That is in `folder`, unless this is NULL. */
void url_set_state_dir(struct url *url, const struct url *control, const char *folder);

/* The text that env:NAME or file:PATH stands for, or else `stored` itself. The caller frees it. */
char *url_follow(const char *stored, const char *base_dir, struct error *err);

/* A stored form with every password masked, without following it. Of an http URL that is all but
 * its scheme, host and port. The caller frees it. */
char *url_redact(const char *stored);

/* Whether a setting in a URL with this key holds a password or a private key. */
bool url_names_secret(const char *key, size_t size);

/* Whether its location is a path on this host. */
bool url_is_file(const struct url *url);
bool url_is_missing_file(const struct url *url);

/* Sets ERROR_INPUT, for a URL that no back end of the kind wanted has. */
bool url_fail_not_database(const struct url *url, struct error *err);

struct url url_copy(const struct url *url);
void url_free(struct url *url);

#endif

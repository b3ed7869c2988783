/* A running `lockstep serve` on a free loopback port, asked through curl. */
#ifndef TESTS_SUPPORT_SERVING_H
#define TESTS_SUPPORT_SERVING_H

#include "tests/support/process.h"

struct serving {
    struct process *process;
    const char *url; /* Ends in a slash. */
};

/* `options` is ARGV(...) or NULL. */
struct serving serving_start(const char *const *options);

#define SERVING_TOKEN "0123456789abcdef-channel"

/* Writes that token to the file `token`, and starts with it. The test's processes then use no
 * proxy. */
struct serving serving_start_channels(void);

/* The same, for one that may die as it starts. Its URL is then NULL. */
struct serving serving_try_channels(void);

/* The options of a producer at a site that has no control store. */
#define SERVING_TO(url) "--control", "nowhere/none.db", "--to", (url), "--token-file", "token"

/* A member of the channel that `queue show` gives. */
const char *serving_channel(const char *queue, const char *member);

struct answer {
    int status; /* 0 if there was no answer. */
    const char *headers;
    const char *body;
};

/* `path` has no leading slash. `options` are curl's, or NULL. */
struct answer serving_get(struct serving serving, const char *path, const char *const *options);

#endif

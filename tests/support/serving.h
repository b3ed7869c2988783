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

struct answer {
    int status; /* 0 if there was no answer. */
    const char *headers;
    const char *body;
};

/* `path` has no leading slash. `options` are curl's, or NULL. */
struct answer serving_get(struct serving serving, const char *path, const char *const *options);

#endif

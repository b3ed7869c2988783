/* Reads a source's stream in the test's own thread, as far as the source has got. */
#ifndef TESTS_SUPPORT_FOLLOWER_H
#define TESTS_SUPPORT_FOLLOWER_H

#include "sources/source.h"

/* Set `source`, `slot` and `lsn`; the rest may stay zero. */
struct follower {
    struct source *source;
    const char *slot;
    lsn_t lsn; /* Moves with each commit, which counts as durable at once. */
    const lsn_t *queue_lsns;
    size_t queue_count;
    bool is_shared;
    const char *target;      /* A SQLite file to apply to, where any conflict fails the test. */
    struct source *observer; /* If set, a run goes on until this sees that the slot has followed. */

    /* A line for each change of the last run, and "commit" after each transaction's. */
    const char *story;
    lsn_t last_change_lsn; /* Of the last transaction that had changes. */
};

/* A source for group `token`, with all its tables tracked and a slot named "main". */
struct follower follower_start(const char *url, const char *token);

struct source *follower_open(const char *url, const char *token);

/* With ddl=on, for a target of the source's own kind. */
struct source *follower_open_with_ddl(const char *url, const char *token);

/* follower_start for a source that is open. */
struct follower follower_start_at(struct source *source);

/* Streams up to the source's present LSN. False if the stream fails first. */
bool follower_run(struct follower *follower, struct error *err);

/* The same, failing the test on an error. Returns the story. */
const char *follower_catch_up(struct follower *follower);

#endif

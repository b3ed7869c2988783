/* Finds which rows and tables a transaction touches. No I/O. */
#ifndef APPLIER_SCHEDULE_ANALYSER_H
#define APPLIER_SCHEDULE_ANALYSER_H

#include "applier/common/batch.h"
#include "coordinator/rules/settings.h"
#include "targets/ordering.h"

struct touch {
    size_t table; /* Dense from 0. */
    bool whole;   /* Keys cannot tell which rows. */
};

/* Borrowed from the analyser until its next call. */
struct write_set {
    bool alone; /* It conflicts with every other transaction; the rest is then empty. */
    const struct touch *tables;
    size_t table_count;
    const uint64_t *keys; /* Hashes: a collision only adds a wait. */
    size_t key_count;
};

struct analyser;

struct analyser *analyser_new(void);
void analyser_free(struct analyser *analyser);

/* Fills in `writes` and returns NULL, or returns a table that it must be told of first. */
const struct table *analyser_run(struct analyser *analyser, const struct work *work,
                                 const struct settings *settings, struct write_set *writes);

/* The work's changes, until the next call; or NULL if they are not in memory or are damaged. */
const struct change *analyser_decode(struct analyser *analyser, const struct work *work);

/* What it has learned of a table, with the table's number in a touch; or NULL. */
const struct ordering *analyser_find(const struct analyser *analyser, const struct table *table,
                                     size_t *number);

void analyser_learn(struct analyser *analyser, const struct table *table,
                    const struct ordering *ordering);

/* Forgets what it has learned, because the target's tables may have changed. */
void analyser_forget(struct analyser *analyser);

#endif

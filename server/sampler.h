/* Stands between requests and the databases. One thread reads them, only when asked and with a
 * second's rest between reads, so no number of requests adds load and none hangs on a database. */
#ifndef SERVER_SAMPLER_H
#define SERVER_SAMPLER_H

#include "base/error.h"

#include <stdint.h>

struct sample {
    /* The last overview that was read, as JSON and as metrics; both NULL if none was. */
    char *groups;
    char *metrics;
    bool awaits_store;  /* The control store is yet to be made, so there are no groups. */
    bool shows_rows;    /* If not, `groups` has been through redact_groups. */
    int64_t time_us;    /* When its reading began. */
    double age_seconds; /* Since then. */
    struct error fault; /* Why it is out of date; ERROR_NONE if it is not. */
};

struct sampler;

/* `control_url` outlives the sampler. The store need not exist yet, but one that exists and cannot
 * be opened is an error. */
struct sampler *sampler_start(const char *control_url, bool shows_rows, struct error *err);

/* Waits for a read that is under way. NULL is ignored. */
void sampler_stop(struct sampler *sampler);

/* The newest sample, after waiting at most two seconds for a fresh one. From any thread. */
struct sample sampler_take(struct sampler *sampler);
void sample_free(struct sample *sample);

#endif

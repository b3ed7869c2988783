/* One connection to the source in a capture's life: set up, then stream until something ends it. */
#ifndef CAPTURE_SESSION_H
#define CAPTURE_SESSION_H

#include "capture/producer.h"

struct session_options {
    struct site_client site;
    const char *name;
    struct producer *producer; /* Flushed, and between transactions. */
    struct table_set *tables;  /* The one set that the producer has been fed from. */
};

/* True if the group has changed in a way that needs a new session. A failure may leave the producer
 * inside a transaction. *streamed tells whether the source got as far as sending. */
bool session_run(const struct session_options *options, bool *streamed, struct error *err);

#endif

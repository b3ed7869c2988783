/* A Kafka Connect worker with Debezium's connectors, beside the broker of scripts/with-kafka. It
 * comes from scripts/install-debezium. Its offsets outlive a kill, and its connectors do not. */
#ifndef TESTS_SUPPORT_CONNECT_WORKER_H
#define TESTS_SUPPORT_CONNECT_WORKER_H

#include "tests/support/process.h"

struct connect_worker {
    struct process *process;
    int port;
};

/* Starts it, or starts it again, without waiting. Begin with a zeroed struct. */
void connect_worker_start(struct connect_worker *worker);
void connect_worker_kill(struct connect_worker *worker);

/* Posts a connector's JSON document, with "name" and "config", once the worker is ready. */
void connect_worker_add(const struct connect_worker *worker, const char *document);

/* The offsets that the worker has saved for a connector, as JSON. */
const char *connect_worker_offsets(const struct connect_worker *worker, const char *name);

#endif

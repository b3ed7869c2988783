#include "tests/support/connect_worker.h"

#include "tests/support/port.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdlib.h>

void connect_worker_start(struct connect_worker *worker)
{
    const char *broker = getenv("TEST_KAFKA");
    cr_assert(broker != NULL, "$TEST_KAFKA is not set: run this through scripts/with-kafka");
    if (worker->port == 0) {
        int held_to_the_end;
        worker->port = port_reserve(&held_to_the_end);
    }
    worker->process = process_start(ARGV(scene_source("scripts/debezium-worker"), "worker", broker,
                                         scene_format("%d", worker->port)));
}

void connect_worker_kill(struct connect_worker *worker)
{
    process_expect(process_kill(worker->process, SIGKILL), 128 + SIGKILL, __FILE__, __LINE__);
}

/* A GET if `body` is NULL, else a POST. It is repeated while the worker is starting. */
static const char *request(const struct connect_worker *worker, const char *path, const char *body)
{
    struct process *curl =
        process_start(ARGV("curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*",
                           "--retry-connrefused", "--retry", "60", "--retry-delay", "1",
                           scene_format("http://127.0.0.1:%d/%s", worker->port, path),
                           body != NULL ? "--json" : NULL, body));
    struct outcome outcome = process_wait(curl);
    cr_assert(outcome.code == 0, "%s: %s\n%s", path, outcome.out, process_err(worker->process));
    return outcome.out;
}

void connect_worker_add(const struct connect_worker *worker, const char *document)
{
    request(worker, "health", NULL);
    request(worker, "connectors", document);
}

const char *connect_worker_offsets(const struct connect_worker *worker, const char *name)
{
    return request(worker, scene_format("connectors/%s/offsets", name), NULL);
}

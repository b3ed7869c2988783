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

/* A GET if `body` is NULL, else a POST. */
static struct outcome request(const struct connect_worker *worker, const char *path,
                              const char *body)
{
    cr_assert(process_running(worker->process), "the worker has ended:\n%s",
              process_err(worker->process));
    return process_wait(
        process_start(ARGV("curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*",
                           scene_format("http://127.0.0.1:%d/%s", worker->port, path),
                           body != NULL ? "--json" : NULL, body)));
}

void connect_worker_add(const struct connect_worker *worker, const char *document)
{
    AWAIT(request(worker, "health", NULL).code == 0);
    process_expect(request(worker, "connectors", document), 0, __FILE__, __LINE__);
}

const char *connect_worker_offsets(const struct connect_worker *worker, const char *name)
{
    const char *path = scene_format("connectors/%s/offsets", name);
    return process_expect(request(worker, path, NULL), 0, __FILE__, __LINE__).out;
}

#include "db/postgres/probe.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/socket.h>

struct probe {
    PGconn *handle;
    char *query;
    PostgresPollingStatusType login;
    PGresult *last;
    bool is_done;
    bool has_heard;
};

/* Of a URL with several hosts, the one that `beside` reached. */
static const char *value_of(PGconn *beside, const PQconninfoOption *option)
{
    const char *const replaced[][2] = {
        {"host", PQhost(beside)}, {"hostaddr", PQhostaddr(beside)},
        {"port", PQport(beside)}, {"target_session_attrs", "any"},
        {"replication", NULL},    {"application_name", "lockstep probe"},
    };
    for (size_t i = 0; i < COUNT_OF(replaced); i++) {
        if (text_equal(option->keyword, replaced[i][0])) {
            return replaced[i][1];
        }
    }
    return option->val;
}

static PGconn *start_login(PGconn *beside)
{
    PQconninfoOption *options = PQconninfo(beside);
    if (options == NULL) {
        abort(); /* Out of memory, which ends the process everywhere. */
    }
    size_t count = 0;
    while (options[count].keyword != NULL) {
        count++;
    }
    const char **keys = (const char **)mem_zeroed(count + 1, sizeof *keys);
    const char **values = (const char **)mem_zeroed(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        keys[i] = options[i].keyword;
        values[i] = value_of(beside, &options[i]);
    }
    PGconn *handle = PQconnectStartParams(keys, values, 0);
    free((void *)values);
    free((void *)keys);
    PQconninfoFree(options);
    return handle;
}

struct probe *probe_start(PGconn *beside, const char *query)
{
    struct probe *probe = mem_zeroed(1, sizeof *probe);
    probe->handle = start_login(beside);
    probe->query = mem_strdup(query);
    probe->login = PGRES_POLLING_WRITING;
    probe->is_done = PQstatus(probe->handle) == CONNECTION_BAD;
    /* Given no processor, libpq only tells which one is set. */
    PQsetNoticeProcessor(probe->handle, PQsetNoticeProcessor(beside, NULL, NULL), NULL);
    return probe;
}

void probe_free(struct probe *probe)
{
    if (probe != NULL) {
        PQclear(probe->last);
        PQfinish(probe->handle);
        free(probe->query);
        free(probe);
    }
}

struct pollfd probe_pollfd(const struct probe *probe)
{
    return (struct pollfd){
        .fd = probe != NULL ? PQsocket(probe->handle) : -1,
        .events = probe != NULL && probe->login == PGRES_POLLING_WRITING ? POLLOUT : POLLIN};
}

void probe_advance(struct probe *probe)
{
    /* libpq reports a refusal, a hang-up and a failure to connect alike. */
    char byte = 0;
    probe->has_heard =
        probe->has_heard || recv(PQsocket(probe->handle), &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
    if (probe->login != PGRES_POLLING_OK) {
        probe->login = PQconnectPoll(probe->handle);
        probe->is_done =
            probe->login == PGRES_POLLING_FAILED ||
            (probe->login == PGRES_POLLING_OK && !PQsendQuery(probe->handle, probe->query));
        return;
    }
    probe->is_done = !PQconsumeInput(probe->handle);
    while (!probe->is_done && !PQisBusy(probe->handle)) {
        PGresult *result = PQgetResult(probe->handle);
        probe->is_done = result == NULL;
        if (result != NULL) {
            PQclear(probe->last);
            probe->last = result;
        }
    }
}

bool probe_is_done(const struct probe *probe)
{
    return probe->is_done;
}

bool probe_has_heard(const struct probe *probe)
{
    return probe->has_heard;
}

const PGresult *probe_rows(const struct probe *probe)
{
    return PQresultStatus(probe->last) == PGRES_TUPLES_OK ? probe->last : NULL;
}

void probe_tell(struct probe *probe, const char *statement)
{
    (void)PQsendQuery(probe->handle, statement);
}

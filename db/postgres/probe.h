/* One query on a second connection to the same server, made without ever blocking. */
#ifndef DB_POSTGRES_PROBE_H
#define DB_POSTGRES_PROBE_H

#include <libpq-fe.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

struct probe;

/* Logs in as `beside` did. */
struct probe *probe_start(PGconn *beside, const char *query);
void probe_free(struct probe *probe);

/* What to poll for. */
struct pollfd probe_pollfd(const struct probe *probe);

/* Call it when that has happened. */
void probe_advance(struct probe *probe);

/* Whether it has its answer, or has failed. */
bool probe_is_done(const struct probe *probe);

/* Whether the other end has sent anything at all, be it a refusal. */
bool probe_has_heard(const struct probe *probe);

/* The rows of the last statement; NULL if the login or the query was refused. */
const PGresult *probe_rows(const struct probe *probe);

/* Sends another statement, whose answer nobody awaits. */
void probe_tell(struct probe *probe, const char *statement);

#endif

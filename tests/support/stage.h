/* A PostgreSQL target for group g, fed through `put`, and the means to get in its appliers' way.
 * Declare a suite with .init = stage_enter and .fini = stage_leave. */
#ifndef TESTS_SUPPORT_STAGE_H
#define TESTS_SUPPORT_STAGE_H

#include "db/sql.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#define STAGE_TABLES 4

/* Makes tables t0 to t3 (id, n), each with the rows 1 to 20 and n = 0. */
void stage_enter(void);
void stage_leave(void);

const char *stage_url(const char *database);
const char *stage_target(void);
int64_t stage_number(const char *query);

/* Creates the group, with a queue q0, q1... for each list of tables. */
void stage_create(const char *url, const char *const *table_lists);

/* From now on, each row written to the table first has `condition` checked. Unlike a trigger, that
 * leaves the table ordered by key. */
void stage_check(const char *table, const char *condition);

/* Each adds a transaction of one change, at the next LSN from 1, for stage_put to send. */
void stage_insert(const char *table, int id);
void stage_update(const char *table, int id, int n);
void stage_put(void);

/* Runs statements in a transaction at the target, which stays open until stage_release. */
struct sql *stage_hold(const char *statements);
void stage_release(struct sql *holder);

/* How many connections lockstep has to the target for which `condition` on pg_stat_activity holds.
 */
int64_t stage_connections(const char *condition);

#define STAGE_BLOCKED "wait_event_type = 'Lock'"

#endif

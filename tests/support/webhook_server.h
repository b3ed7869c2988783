/* The webhook guide's receiver on a free loopback port, which a test can make misbehave. */
#ifndef TESTS_SUPPORT_WEBHOOK_SERVER_H
#define TESTS_SUPPORT_WEBHOOK_SERVER_H

#include "tests/support/process.h"
#include "tests/support/scene.h"

/* Every secret that a test uses has this in it. */
#define WEBHOOK_HIDDEN "hidden"
#define WEBHOOK_SECRET WEBHOOK_HIDDEN "0123456789abcdef"

/* Returns a target's URL, to which "&KEY=VALUE" can be added. The files `secret` and, for "https",
 * `certificate.pem` are made. The bodies that it takes are added to `bodies.jsonl`. */
const char *webhook_server_start(const char *scheme);

/* What to do with the next requests, one a line; it takes any after those.
 *     STATUS [SECONDS|date+SECONDS]   refuse it, with that Retry-After and a text that quotes it
 *     lose                            take it, and close the connection
 *     stall                           take it, and never answer */
void webhook_server_plan(const char *steps);

/* Keeps each request that has `word` in its body waiting, until this is called with "". */
void webhook_server_hold(const char *word);

/* How many requests have come, and when one did, counted from 0, in seconds. */
int webhook_server_requests(void);
double webhook_server_arrival(int request);

/* The changes that it has kept, in order: "10:a:1 10:b:1", with the LSN, table and row's id. */
const char *webhook_server_changes(void);

#endif

/* The status of every group, with what a dashboard adds to it: recent work, running totals,
 * exceptions, events, and what a failover would strand. docs/reference/http.md describes the
 * document. */
#ifndef OPS_STATUS_OVERVIEW_H
#define OPS_STATUS_OVERVIEW_H

#include "coordinator/store/control.h"

#include <jansson.h>

/* Remembers enough between reads to keep each one's work bounded. Totals count from its making. */
struct overview;

struct overview *overview_new(void);
void overview_free(struct overview *overview);

/* The array of groups, as a new reference. */
json_t *overview_read(struct overview *overview, struct control *control, struct error *err);

#endif

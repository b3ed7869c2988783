/* The events table: who did what to a group, and what befell it. The functions of this folder that
 * make a change record it themselves, so most commands need nothing from here. */
#ifndef COORDINATOR_STORE_EVENTS_H
#define COORDINATOR_STORE_EVENTS_H

#include "coordinator/store/control.h"

/* No member may hold a secret. */
struct event {
    const char *name; /* The group or the queue, which has to exist. */
    const char *kind; /* One of those in docs/reference/tables.md. */
    /* For a change of one value; otherwise NULL. */
    const char *setting;
    const char *old_value;
    const char *new_value;
    /* It can happen again and again. Within ten minutes of a row with the same detail and actor,
     * it is counted there instead of getting its own. */
    bool recurs;
};

/* Inside a write on the group, so that the event stands or falls with the change. The format gives
 * its detail. Also deletes events that have expired. */
bool event_add(struct control *control, const struct event *event, struct error *err,
               const char *format, ...) PRINTF_LIKE(4);

/* A durable write of its own, for an outcome that changes nothing else in the control store. The
 * work is done by then, so a failure is only logged. */
void event_report(struct control *control, const char *group, const char *kind, const char *format,
                  ...) PRINTF_LIKE(4);

/* The ID of the group's latest event that may have removed the cause of a refused load, as a
 * command can. What follows from the source's own writes does not count. 0 if there is none. */
bool event_latest_remedy(struct control *control, const char *group, int64_t *id,
                         struct error *err);

#endif

/* What the control store keeps for alert_url: the alerts that are firing, and the messages that the
 * receiver has yet to take. Whoever writes here holds ROLE_ALERTER. */
#ifndef COORDINATOR_STORE_ALERTS_H
#define COORDINATOR_STORE_ALERTS_H

#include "base/arena.h"
#include "coordinator/store/control.h"

/* Beyond this many unsent messages of a group, the oldest are dropped. */
#define ALERTS_MAX_UNSENT 1000

struct alert {
    const char *kind;
    const char *subject; /* The group or the queue. */
};

struct alert_state {
    struct alert *firing;
    size_t firing_count;
    bool was_recoverable; /* At some look, ever. */
};

struct alert_outbox {
    int64_t count;
    int64_t id; /* This and the rest are of the oldest message, if there is one. */
    const char *body;
    const char *last_error; /* NULL unless sending it has failed. */
};

/* The names of the groups that have an alert_url: that of `group`, or with NULL all of them. */
struct sql_rows *alerts_groups(struct control *control, const char *group, struct error *err);

/* The URL itself, through env: or file:. It is a secret. The caller frees it. */
char *alerts_resolve_url(struct control *control, const char *group, struct error *err);

/* Inside a write on the group. `shown` is alert_url as the settings table has it, or NULL to end
 * alerts and forget their state. `secret` is what it masks; with NULL, a mask keeps the stored one.
 * *changed is whether the secret did. */
bool alerts_store_url(struct control *control, const char *group, const char *shown,
                      const char *secret, bool *changed, struct error *err);

bool alerts_read_state(struct control *control, const char *group, struct arena *arena,
                       struct alert_state *state, struct error *err);
bool alerts_read_outbox(struct control *control, const char *group, struct arena *arena,
                        struct alert_outbox *outbox, struct error *err);

/* Each of these is one durable write. */

bool alerts_note_recoverable(struct control *control, const char *group, struct error *err);

/* Sets or clears the alert and queues `body` for sending, so that no crash can part the two. */
bool alerts_transition(struct control *control, const char *group, const struct alert *alert,
                       bool firing, const char *text, const char *body, struct error *err);

/* With a NULL `failure` the message has been taken, and is deleted. */
bool alerts_note_attempt(struct control *control, const char *group, int64_t id,
                         const char *failure, struct error *err);

#endif

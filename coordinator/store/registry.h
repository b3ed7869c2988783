/* Which groups and queues exist, and which tables each queue claims. Whatever writes runs inside a
 * write on the group. URLs are in their stored form. */
#ifndef COORDINATOR_STORE_REGISTRY_H
#define COORDINATOR_STORE_REGISTRY_H

#include "coordinator/store/group_state.h"

/* Refuses a name that could not be a file's, or that reads as an option. No I/O. */
bool registry_check_name(const char *name, struct error *err);

/* Both adds refuse a name that any group or queue has, in any letter case. */
bool registry_add_group(struct control *control, const char *group, const char *target,
                        const char *source, struct error *err);

/* Records how a new target treats letter case, for processes that cannot resolve its URL. */
bool registry_note_target(struct control *control, const char *group, const char *target,
                          struct error *err);

/* The queue starts complete and applied through `start_lsn`, with its group's sync setting. */
bool registry_add_queue(struct control *control, const char *group, const char *queue,
                        const char *store, lsn_t start_lsn, struct error *err);

/* Removes a queue, or a group with its queues, and every row about them but their exceptions. */
bool registry_remove(struct control *control, const char *name, struct error *err);

/* Adding a pattern that the queue has is no error; removing one that it lacks is. */
bool registry_add_route(struct control *control, const char *queue, const char *pattern,
                        struct error *err);
bool registry_remove_route(struct control *control, const char *queue, const char *pattern,
                           struct error *err);

/* routes_check on the group's routes as this transaction has left them. */
bool registry_check_routes(struct control *control, const char *group, struct error *err);

/* One column: the name of each group, in order. */
struct sql_rows *registry_groups(struct control *control, struct error *err);

/* Three columns: the name, the URL, and whether it is a queue's store or else a group's target. */
struct sql_rows *registry_places(struct control *control, struct error *err);

/* The key, the value, and any secret that the value masks, of each setting stored for a group or a
 * queue. `sync` and `mode` are not among them. */
struct sql_rows *registry_settings(struct control *control, const char *name, struct error *err);

/* Gives a group that is declared again the token under which its source knows it. */
bool registry_set_token(struct control *control, const char *group, const char *token,
                        struct error *err);

#endif

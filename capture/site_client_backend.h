/* What each kind of site client supplies. An operation keeps the contract of its namesake in
 * site_client.h. */
#ifndef CAPTURE_SITE_CLIENT_BACKEND_H
#define CAPTURE_SITE_CLIENT_BACKEND_H

#include "capture/site_client.h"

struct site_client_ops {
    void *(*open_again)(void *self, struct error *err);
    void (*close)(void *self);

    bool (*read)(void *self, const char *name, struct group_state **group_state,
                 struct source_state *state, struct error *err);
    bool (*follow)(void *self, struct group_state **group_state, struct error *err);
    int (*wake_fd)(void *self, const char *group);
    bool (*locate_source)(void *self, const struct group_state *group_state, struct url *url,
                          struct error *err);

    void *(*lock)(void *self, enum control_role role, const char *name, struct error *err);
    void (*unlock)(void *self, void *lock);
    struct queue *(*open_queue)(void *self, const struct group_state *group_state,
                                const struct queue_state *queue, struct error *err);
    bool (*acknowledge)(void *self, const struct group_state *group_state, const char *queue,
                        struct error *err);
    bool (*queue_lsn)(void *self, const struct group_state *group_state,
                      const struct queue_state *queue, lsn_t *lsn, struct error *err);

    bool (*note)(void *self, const struct note *note, struct error *err);

    /* May be NULL. */
    bool (*load_if_empty)(void *self, struct source *source, const char *group, struct error *err);
};

#endif

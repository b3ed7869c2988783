#include "capture/site_client_backend.h"

bool site_client_open_again(struct site_client site, struct site_client *again, struct error *err)
{
    *again = (struct site_client){site.ops, site.ops->open_again(site.self, err)};
    return again->self != NULL;
}

void site_client_close(struct site_client again)
{
    if (again.self != NULL) {
        again.ops->close(again.self);
    }
}

bool site_client_read(struct site_client site, const char *name, struct group_state **group,
                      struct source_state *state, struct error *err)
{
    return site.ops->read(site.self, name, group, state, err);
}

bool site_client_follow(struct site_client site, struct group_state **group, struct error *err)
{
    return site.ops->follow(site.self, group, err);
}

int site_client_wake_fd(struct site_client site, const char *group)
{
    return site.ops->wake_fd(site.self, group);
}

bool site_client_locate_source(struct site_client site, const struct group_state *group,
                               struct url *url, struct error *err)
{
    return site.ops->locate_source(site.self, group, url, err);
}

struct site_client_lock *site_client_lock(struct site_client site, enum control_role role,
                                          const char *name, struct error *err)
{
    return site.ops->lock(site.self, role, name, err);
}

void site_client_unlock(struct site_client site, struct site_client_lock *lock)
{
    if (lock != NULL) {
        site.ops->unlock(site.self, lock);
    }
}

struct queue *site_client_open_queue(struct site_client site, const struct group_state *group,
                                     const struct queue_state *queue, struct error *err)
{
    return site.ops->open_queue(site.self, group, queue, err);
}

bool site_client_acknowledge(struct site_client site, const struct group_state *group,
                             const char *queue, struct error *err)
{
    return site.ops->acknowledge(site.self, group, queue, err);
}

bool site_client_queue_lsn(struct site_client site, const struct group_state *group,
                           const struct queue_state *queue, lsn_t *lsn, struct error *err)
{
    return site.ops->queue_lsn(site.self, group, queue, lsn, err);
}

bool site_client_note(struct site_client site, const struct note *note, struct error *err)
{
    return site.ops->note(site.self, note, err);
}

bool site_client_load_if_empty(struct site_client site, struct source *source, const char *group,
                               struct error *err)
{
    return site.ops->load_if_empty == NULL ||
           site.ops->load_if_empty(site.self, source, group, err);
}

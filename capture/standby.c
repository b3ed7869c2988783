#include "capture/standby_backend.h"

bool standby_open_again(struct standby standby, struct standby *again, struct error *err)
{
    *again = (struct standby){standby.ops, standby.ops->open_again(standby.self, err)};
    return again->self != NULL;
}

void standby_close(struct standby again)
{
    if (again.self != NULL) {
        again.ops->close(again.self);
    }
}

bool standby_read(struct standby standby, const char *name, struct group_view **view,
                  struct sourcing *state, struct error *err)
{
    return standby.ops->read(standby.self, name, view, state, err);
}

bool standby_follow(struct standby standby, struct group_view **view, struct error *err)
{
    return standby.ops->follow(standby.self, view, err);
}

int standby_wake_fd(struct standby standby, const char *group)
{
    return standby.ops->wake_fd(standby.self, group);
}

bool standby_locate_source(struct standby standby, const struct group_view *view, struct url *url,
                           struct error *err)
{
    return standby.ops->locate_source(standby.self, view, url, err);
}

struct standby_lock *standby_lock(struct standby standby, enum control_role role, const char *name,
                                  struct error *err)
{
    return standby.ops->lock(standby.self, role, name, err);
}

void standby_unlock(struct standby standby, struct standby_lock *lock)
{
    if (lock != NULL) {
        standby.ops->unlock(standby.self, lock);
    }
}

struct queue *standby_open_queue(struct standby standby, const struct group_view *view,
                                 const struct queue_view *queue, struct error *err)
{
    return standby.ops->open_queue(standby.self, view, queue, err);
}

bool standby_acknowledge(struct standby standby, const struct group_view *view, const char *queue,
                         struct error *err)
{
    return standby.ops->acknowledge(standby.self, view, queue, err);
}

bool standby_queue_lsn(struct standby standby, const struct group_view *view,
                       const struct queue_view *queue, lsn_t *lsn, struct error *err)
{
    return standby.ops->queue_lsn(standby.self, view, queue, lsn, err);
}

bool standby_note(struct standby standby, const struct note *note, struct error *err)
{
    return standby.ops->note(standby.self, note, err);
}

bool standby_load_if_empty(struct standby standby, struct source *source, const char *group,
                           struct error *err)
{
    return standby.ops->load_if_empty == NULL ||
           standby.ops->load_if_empty(standby.self, source, group, err);
}

/* Each operation is one call, or none: what the producer does between transactions rides on the
 * keeper's renewals, so that a long round trip does not stall it. */
#include "channel/remote.h"

#include "base/mem.h"
#include "capture/standby_backend.h"
#include "channel/codec.h"
#include "channel/keeper.h"
#include "channel/protocol.h"
#include "channel/writer.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Safe from any thread, so that those who open it again can share it. */
struct remote {
    struct client *client;
    struct keeper *keeper;
    struct url source;
    atomic_int users;
};

static void *open_again(void *self, struct error *err)
{
    (void)err;
    ((struct remote *)self)->users++;
    return self;
}

static void close_remote(void *self)
{
    struct remote *remote = self;
    if (--remote->users == 0) {
        keeper_stop(remote->keeper);
        client_free(remote->client);
        url_free(&remote->source);
        free(remote);
    }
}

static bool read_group(void *self, const char *name, struct group_view **view,
                       struct sourcing *state, struct error *err)
{
    struct remote *remote = self;
    json_t *head = json_pack("{so sb}", "name", protocol_text(name), "sourcing", state != NULL);
    json_t *answer = client_call(remote->client, "read", head, err);
    const char *source = remote->source.display != NULL ? remote->source.display : "";
    struct group_view *fresh =
        answer != NULL ? codec_to_view(json_object_get(answer, "view"), source, err) : NULL;
    bool ok = fresh != NULL &&
              (state == NULL || codec_to_sourcing(json_object_get(answer, "sourcing"), state, err));
    if (fresh != NULL) {
        view_free(*view);
        *view = fresh;
    }
    json_decref(answer);
    return ok;
}

static bool follow(void *self, struct group_view **view, struct error *err)
{
    bool is_outdated = false;
    return keeper_news(((struct remote *)self)->keeper, *view, &is_outdated, err) &&
           (!is_outdated || read_group(self, (*view)->name, view, NULL, err));
}

static int wake_fd(void *self, const char *group)
{
    return keeper_watch(((struct remote *)self)->keeper, group);
}

static bool locate_source(void *self, const struct group_view *view, struct url *url,
                          struct error *err)
{
    const struct remote *remote = self;
    (void)view;
    if (remote->source.location == NULL) {
        return error_set(err, ERROR_INPUT, "no --source was given");
    }
    *url = url_copy(&remote->source);
    return true;
}

static void *lock(void *self, enum control_role role, const char *name, struct error *err)
{
    return keeper_take(((struct remote *)self)->keeper, role, name, err);
}

static void unlock(void *self, void *lease)
{
    keeper_release(((struct remote *)self)->keeper, lease);
}

static struct keeper_lease *adopt(struct remote *remote, const struct group_view *view,
                                  const char *queue, bool acknowledges, struct error *err)
{
    struct keeper_lease *lease = keeper_find(remote->keeper, ROLE_PRODUCER, queue);
    if (lease == NULL) {
        error_record(err, ERROR_FAILED, "queue %s has not been locked", queue);
    } else {
        keeper_adopt(lease, view, acknowledges);
    }
    return lease;
}

static struct queue *open_queue(void *self, const struct group_view *view,
                                const struct queue_view *queue, struct error *err)
{
    struct remote *remote = self;
    const struct channel_writer_options options = {
        .client = remote->client,
        .name = queue->name,
        .ticket = keeper_ticket,
        .context = adopt(remote, view, queue->name, false, err),
    };
    return options.context != NULL ? channel_writer_new(&options) : NULL;
}

static bool acknowledge(void *self, const struct group_view *view, const char *queue,
                        struct error *err)
{
    return adopt(self, view, queue, true, err) != NULL;
}

static bool queue_lsn(void *self, const struct group_view *view, const struct queue_view *queue,
                      lsn_t *lsn, struct error *err)
{
    (void)view;
    json_t *answer = client_call(((struct remote *)self)->client, "lsn",
                                 json_pack("{so}", "name", protocol_text(queue->name)), err);
    if (answer != NULL) {
        *lsn = protocol_int_at(answer, "lsn");
    }
    json_decref(answer);
    return answer != NULL;
}

static bool send_note(void *self, const struct note *note, struct error *err)
{
    struct remote *remote = self;
    struct keeper_lease *lease =
        note_needs_setup(note) ? keeper_find(remote->keeper, ROLE_SETUP, note->group) : NULL;
    json_t *ticket = lease != NULL ? keeper_ticket(lease, err) : json_null();
    if (ticket == NULL) {
        return false;
    }
    json_t *head = json_pack("{so so}", "note", codec_from_note(note), "ticket", ticket);
    json_t *answer = client_call(remote->client, "note", head, err);
    json_decref(answer);
    return answer != NULL;
}

bool remote_open(const struct client_options *options, const char *source, struct standby *standby,
                 struct error *err)
{
    static const struct standby_ops ops = {
        .open_again = open_again,
        .close = close_remote,
        .read = read_group,
        .follow = follow,
        .wake_fd = wake_fd,
        .locate_source = locate_source,
        .lock = lock,
        .unlock = unlock,
        .open_queue = open_queue,
        .acknowledge = acknowledge,
        .queue_lsn = queue_lsn,
        .note = send_note,
    };
    struct remote *remote = mem_zeroed(1, sizeof *remote);
    remote->users = 1;
    bool ok = source == NULL || url_resolve(source, NULL, &remote->source, err) ||
              error_wrap(err, "--source");
    remote->client = ok ? client_new(options, err) : NULL;
    remote->keeper = remote->client != NULL ? keeper_start(remote->client, err) : NULL;
    if (remote->keeper == NULL) {
        close_remote(remote);
        return false;
    }
    *standby = (struct standby){&ops, remote};
    return true;
}

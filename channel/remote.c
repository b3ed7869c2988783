/* Each operation is one call, or none: what the producer does between transactions rides on the
 * renewer's renewals, so that a long round trip does not stall it. */
#include "channel/remote.h"

#include "base/mem.h"
#include "capture/site_client_backend.h"
#include "channel/codec.h"
#include "channel/lease_renewer.h"
#include "channel/protocol.h"
#include "channel/writer.h"
#include "coordinator/store/source_format.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Safe from any thread, so that those who open it again can share it. */
struct remote {
    struct client *client;
    struct lease_renewer *renewer;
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
        lease_renewer_stop(remote->renewer);
        client_free(remote->client);
        url_free(&remote->source);
        free(remote);
    }
}

static bool read_group(void *self, const char *name, struct group_state **group,
                       struct source_state *state, struct error *err)
{
    struct remote *remote = self;
    json_t *head = json_pack("{so sb}", "name", protocol_text(name), "sourcing", state != NULL);
    json_t *answer = client_call(remote->client, "read", head, err);
    const char *source = remote->source.display != NULL ? remote->source.display : "";
    struct group_state *fresh =
        answer != NULL ? codec_to_group_state(json_object_get(answer, "view"), source, err) : NULL;
    bool ok =
        fresh != NULL &&
        (state == NULL || codec_to_source_state(json_object_get(answer, "sourcing"), state, err));
    if (fresh != NULL) {
        source_format_use(fresh, &remote->source);
        group_state_free(*group);
        *group = fresh;
    }
    json_decref(answer);
    return ok;
}

static bool follow(void *self, struct group_state **group, struct error *err)
{
    bool is_outdated = false;
    return lease_renewer_news(((struct remote *)self)->renewer, *group, &is_outdated, err) &&
           (!is_outdated || read_group(self, (*group)->name, group, NULL, err));
}

static int wake_fd(void *self, const char *group)
{
    return lease_renewer_watch(((struct remote *)self)->renewer, group);
}

static bool locate_source(void *self, const struct group_state *group, struct url *url,
                          struct error *err)
{
    const struct remote *remote = self;
    (void)group;
    if (remote->source.location == NULL) {
        return error_set(err, ERROR_INPUT, "no --source was given");
    }
    *url = url_copy(&remote->source);
    return true;
}

static void *lock(void *self, enum control_role role, const char *name, struct error *err)
{
    return lease_renewer_take(((struct remote *)self)->renewer, role, name, err);
}

static void unlock(void *self, void *lease)
{
    lease_renewer_release(((struct remote *)self)->renewer, lease);
}

static struct lease_renewer_lease *adopt(struct remote *remote, const struct group_state *group,
                                         const char *queue, bool acknowledges, struct error *err)
{
    struct lease_renewer_lease *lease = lease_renewer_find(remote->renewer, ROLE_PRODUCER, queue);
    if (lease == NULL) {
        error_record(err, ERROR_FAILED, "queue %s has not been locked", queue);
    } else {
        lease_renewer_adopt(lease, group, acknowledges);
    }
    return lease;
}

static struct queue *open_queue(void *self, const struct group_state *group,
                                const struct queue_state *queue, struct error *err)
{
    struct remote *remote = self;
    const struct channel_writer_options options = {
        .client = remote->client,
        .name = queue->name,
        .ticket = lease_renewer_ticket,
        .context = adopt(remote, group, queue->name, false, err),
    };
    return options.context != NULL ? channel_writer_new(&options) : NULL;
}

static bool acknowledge(void *self, const struct group_state *group, const char *queue,
                        struct error *err)
{
    return adopt(self, group, queue, true, err) != NULL;
}

static bool queue_lsn(void *self, const struct group_state *group, const struct queue_state *queue,
                      lsn_t *lsn, struct error *err)
{
    (void)group;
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
    struct lease_renewer_lease *lease =
        note_needs_setup(note) ? lease_renewer_find(remote->renewer, ROLE_SETUP, note->group)
                               : NULL;
    json_t *ticket = lease != NULL ? lease_renewer_ticket(lease, err) : json_null();
    if (ticket == NULL) {
        return false;
    }
    json_t *head = json_pack("{so so}", "note", codec_from_note(note), "ticket", ticket);
    json_t *answer = client_call(remote->client, "note", head, err);
    json_decref(answer);
    return answer != NULL;
}

bool remote_open(const struct client_options *options, const char *source, struct site_client *site,
                 struct error *err)
{
    static const struct site_client_ops ops = {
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
    remote->renewer = remote->client != NULL ? lease_renewer_start(remote->client, err) : NULL;
    if (remote->renewer == NULL) {
        close_remote(remote);
        return false;
    }
    *site = (struct site_client){&ops, remote};
    return true;
}

#include "server/channel/lease.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/publish.h"

#include <pthread.h>
#include <stdlib.h>

#define RECORD_EVERY_US US_PER_SECOND

/* Mutexes are taken in the order in which they stand here. Renewing needs only `talking`, so a
 * slow queue does not cost its producer the lease. */
struct lease {
    struct arena arena;
    enum control_role role;
    const char *name;
    const char *group;
    struct channel_row row;

    pthread_mutex_t writing;
    struct queue *queue; /* NULL until it is needed, and after a failure. */
    int64_t epoch;       /* Of the claim that `queue` has; 0 for none. */
    int64_t next_sequence;

    pthread_mutex_t talking;
    struct control *control;
    struct control_lock *lock;
    int64_t acknowledged;
    int64_t recorded_us;

    pthread_mutex_t counting;
    struct channel_counters unrecorded;
};

static void count(struct lease *lease, const struct channel_counters *more)
{
    pthread_mutex_lock(&lease->counting);
    channels_add(&lease->unrecorded, more);
    pthread_mutex_unlock(&lease->counting);
}

/* Nothing depends on the row, so what cannot be written waits for the next time. */
static void record(struct lease *lease, const char *state, bool only_news)
{
    struct channel_row row = lease->row;
    row.state = state;
    pthread_mutex_lock(&lease->counting);
    row.counters = lease->unrecorded;
    lease->unrecorded = (struct channel_counters){0};
    pthread_mutex_unlock(&lease->counting);
    bool is_news = row.counters.connections > 0 || row.counters.messages > 0;
    struct error ignored;
    if (lease->role == ROLE_PRODUCER && (is_news || !only_news) &&
        !channels_record(lease->control, lease->group, lease->name, &row, &ignored)) {
        count(lease, &row.counters);
    }
    lease->recorded_us = clock_monotonic_us();
}

static void lease_free(struct lease *lease)
{
    queue_free(lease->queue);
    control_unlock(lease->lock);
    control_free(lease->control);
    pthread_mutex_destroy(&lease->counting);
    pthread_mutex_destroy(&lease->talking);
    pthread_mutex_destroy(&lease->writing);
    arena_free(&lease->arena);
    free(lease);
}

static bool check_name(const struct ticket *ticket, const struct group_state *group,
                       struct error *err)
{
    bool is_queue = group_state_queue(group, ticket->name) != NULL;
    return is_queue == (ticket->role == ROLE_PRODUCER) ||
           error_set(err, ERROR_INPUT, "%s is not a %s", ticket->name,
                     is_queue ? "group" : "queue");
}

/* `group` was read under the lock. A command that changed the group before then saw no producer and
 * did not wait for this one; one that comes later will. */
static bool check_resumable(const struct ticket *ticket, const struct group_state *group,
                            struct error *err)
{
    if (group->hold == HOLD_PRODUCERS) {
        return error_set(err, ERROR_TIMEOUT, "group %s is being changed", group->name);
    }
    if (ticket->routing == codec_routing(group)) {
        return true;
    }
    return error_set(err, ERROR_FAILED,
                     "the queues or tables of group %s changed while the channel was disconnected",
                     group->name);
}

struct lease *lease_open(const char *control_url, const struct ticket *ticket, bool resumes,
                         const struct caller *caller, struct refusal *refusal)
{
    struct error *err = &refusal->error;
    struct lease *lease = mem_zeroed(1, sizeof *lease);
    pthread_mutex_init(&lease->writing, NULL);
    pthread_mutex_init(&lease->talking, NULL);
    pthread_mutex_init(&lease->counting, NULL);
    lease->control = control_open(control_url, CONTROL_WRITE, err);
    struct group_state *group =
        lease->control ? group_state_load(lease->control, ticket->name, err) : NULL;
    if (group != NULL && check_name(ticket, group, err)) {
        lease->lock = control_lock(lease->control, ticket->role, ticket->name,
                                   ticket->role == ROLE_SETUP ? SITE_CLIENT_SETUP_WAIT_MS : 0, err);
    }
    bool ok = group != NULL && lease->lock != NULL &&
              (!resumes || (group_state_refresh(lease->control, &group, err) &&
                            check_resumable(ticket, group, err)));
    if (!ok) {
        refusal->again = resumes && (error_is_transient(err) || err->kind == ERROR_TIMEOUT);
        /* With new routes a capture can start afresh, though these frames are of no use. */
        err->kind = lease->lock && err->kind == ERROR_FAILED ? ERROR_UNAVAILABLE : err->kind;
        group_state_free(group);
        lease_free(lease);
        return NULL;
    }
    lease->role = ticket->role;
    lease->name = arena_strdup(&lease->arena, ticket->name);
    lease->group = arena_strdup(&lease->arena, group->name);
    lease->row = (struct channel_row){
        .peer = arena_strdup(&lease->arena, caller->peer),
        .producer = arena_strdup(&lease->arena, ticket->label),
        .transport = arena_strdup(&lease->arena, caller->transport),
    };
    lease->unrecorded.connections = 1;
    record(lease, "connected", false);
    if (lease->role == ROLE_PRODUCER) {
        log_info("queue %s: channel from %s %s", lease->name, caller->peer,
                 resumes ? "resumed" : "opened");
    }
    group_state_free(group);
    return lease;
}

void lease_close(struct lease *lease, bool is_orderly)
{
    if (lease->role == ROLE_PRODUCER && !is_orderly) {
        log_warning("queue %s: channel from %s broken", lease->name, lease->row.peer);
    }
    record(lease, is_orderly ? "closed" : "broken", false);
    lease_free(lease);
}

bool lease_renew(struct lease *lease, int64_t generation, struct error *err)
{
    pthread_mutex_lock(&lease->talking);
    bool ok = control_check_lease(lease->control, err);
    if (ok && lease->role == ROLE_PRODUCER && generation > lease->acknowledged) {
        ok = publish_producer(lease->control, lease->group, lease->name, generation, err);
    }
    /* A server that crashes forgets acknowledgements. */
    lease->acknowledged = ok ? generation : 0;
    if (ok && clock_monotonic_us() - lease->recorded_us >= RECORD_EVERY_US) {
        record(lease, "connected", true);
    }
    pthread_mutex_unlock(&lease->talking);
    return ok;
}

bool lease_note(struct lease *lease, const struct note *note, struct error *err)
{
    if (lease->role != ROLE_SETUP || !text_equal(lease->group, note->group)) {
        return error_set(err, ERROR_INPUT, "this report needs the setup lock of its group");
    }
    pthread_mutex_lock(&lease->talking);
    bool ok = site_client_note(site_client_of(lease->control), note, err);
    pthread_mutex_unlock(&lease->talking);
    return ok;
}

/* Takes `writing`, whatever comes of it. */
static bool begin_writing(struct lease *lease, struct refusal *refusal)
{
    struct error *err = &refusal->error;
    pthread_mutex_lock(&lease->writing);
    if (lease->queue != NULL) {
        return true;
    }
    pthread_mutex_lock(&lease->talking);
    struct group_state *group = group_state_load(lease->control, lease->name, err);
    const struct queue_state *queue = group != NULL ? group_state_queue(group, lease->name) : NULL;
    if (group == NULL) {
        refusal->again = error_is_transient(err);
    } else if (queue == NULL) {
        error_record(err, ERROR_INPUT, "%s is not a queue", lease->name);
    } else {
        lease->queue = site_client_open_queue(site_client_of(lease->control), group, queue, err);
    }
    pthread_mutex_unlock(&lease->talking);
    group_state_free(group);
    return lease->queue != NULL;
}

/* After a failure nobody knows where the queue ends, so it is opened and asked anew. */
static bool end_writing(struct lease *lease, bool ok)
{
    if (!ok) {
        queue_free(lease->queue);
        lease->queue = NULL;
        lease->epoch = 0;
    }
    pthread_mutex_unlock(&lease->writing);
    return ok;
}

bool lease_claim(struct lease *lease, int64_t *epoch, struct queue_info *info,
                 struct refusal *refusal)
{
    bool ok = begin_writing(lease, refusal) &&
              queue_claim_writer(lease->queue, epoch, info, &refusal->error);
    if (ok) {
        lease->epoch = *epoch;
        lease->next_sequence = info->next_sequence;
    }
    return end_writing(lease, ok);
}

bool lease_info(struct lease *lease, struct queue_info *info, struct refusal *refusal)
{
    return end_writing(lease, begin_writing(lease, refusal) &&
                                  queue_info(lease->queue, info, &refusal->error));
}

/* Afterwards every frame below `next_sequence` is durable, and is either older than the claim or
 * was sent under it: a frame that comes again is the very one that is stored. */
static bool take_up_claim(struct lease *lease, int64_t epoch, struct error *err)
{
    struct queue_info info;
    if (epoch == lease->epoch) {
        return true;
    }
    if (!queue_resume_writer(lease->queue, epoch, &info, err)) {
        return false;
    }
    lease->epoch = epoch;
    lease->next_sequence = info.next_sequence;
    return true;
}

bool lease_append(struct lease *lease, struct frame *const *frames, size_t frame_count,
                  struct channel_counters message, struct refusal *refusal)
{
    struct error *err = &refusal->error;
    bool ok = begin_writing(lease, refusal) && take_up_claim(lease, frames[0]->header.epoch, err);
    size_t held = 0;
    while (ok && held < frame_count && frames[held]->header.sequence < lease->next_sequence) {
        held++;
    }
    ok = ok && queue_append(lease->queue, frames + held, frame_count - held, err);
    if (ok) {
        message.frames = (int64_t)(frame_count - held);
        message.frames_repeated = (int64_t)held;
        lease->next_sequence += message.frames;
        count(lease, &message);
    }
    return end_writing(lease, ok);
}

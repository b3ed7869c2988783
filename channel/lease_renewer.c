#include "channel/lease_renewer.h"

#include "base/actor.h"
#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "channel/codec.h"
#include "channel/protocol.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

/* A lock that is held for this long is not ours, left with a `serve` that has died. */
#define RIVAL_AFTER_US (2 * US_PER_MS * PROTOCOL_LEASE_MS)

struct lease_renewer_lease {
    struct lease_renewer_lease *next;
    struct lease_renewer *renewer;
    char *name;
    struct ticket ticket;
    int64_t held_since_us; /* When renewals began to find the lock held; 0 if the last did not. */
    struct error loss;     /* Set once another producer has it. */
};

struct lease_renewer {
    struct client *client;
    char *owner;
    char *label;
    int nudge_fd; /* Makes the thread renew now. */
    int news_fd;
    pthread_t thread;

    pthread_mutex_t mutex; /* For the rest, and for the leases. */
    struct lease_renewer_lease *leases;
    json_t *released; /* Tickets. */
    int64_t serial;
    char *group;
    bool stopping;
    int64_t generation;
    bool is_held;
    struct error trouble; /* Of the last renewal. */
};

/* NULL if there is nothing to say or to ask. */
static json_t *make_renewal(struct lease_renewer *renewer)
{
    json_t *tickets = json_array();
    for (const struct lease_renewer_lease *lease = renewer->leases; lease != NULL;
         lease = lease->next) {
        if (lease->loss.kind == ERROR_NONE) {
            json_array_append_new(tickets, codec_from_ticket(&lease->ticket));
        }
    }
    if (json_array_size(tickets) == 0 && json_array_size(renewer->released) == 0) {
        json_decref(tickets);
        return NULL;
    }
    json_t *head = json_pack("{so so so}", "tickets", tickets, "released", renewer->released,
                             "group", protocol_text(renewer->leases ? renewer->group : NULL));
    renewer->released = json_array();
    return head;
}

/* Whether the lease is lost now. After any other refusal the next renewal tries again. */
static bool take_refusal(struct lease_renewer_lease *lease, const json_t *refusals)
{
    struct error why = {0};
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        const json_t *refusal = json_array_get(refusals, i);
        if (protocol_int_at(refusal, "serial") == lease->ticket.serial) {
            (void)protocol_to_error(refusal, &why);
        }
    }
    int64_t now_us = clock_monotonic_us();
    if (why.kind != ERROR_HELD || lease->held_since_us == 0) {
        lease->held_since_us = why.kind == ERROR_HELD ? now_us : 0;
    } else if (now_us - lease->held_since_us > RIVAL_AFTER_US) {
        why.kind = ERROR_FENCED;
    }
    if (why.kind == ERROR_FENCED) {
        lease->loss = why;
    }
    return why.kind == ERROR_FENCED;
}

static void take_answer(struct lease_renewer *renewer, const json_t *answer,
                        const struct error *trouble)
{
    bool is_news = false;
    for (struct lease_renewer_lease *lease = renewer->leases; lease != NULL; lease = lease->next) {
        is_news |= take_refusal(lease, json_object_get(answer, "refused"));
    }
    int64_t generation = protocol_int_at(answer, "generation");
    bool is_held = protocol_flag_at(answer, "held");
    if (generation > 0) {
        is_news |= generation != renewer->generation || is_held != renewer->is_held;
        renewer->generation = generation;
        renewer->is_held = is_held;
    }
    renewer->trouble = *trouble;
    (void)protocol_to_error(json_object_get(answer, "trouble"), &renewer->trouble);
    if (is_news) {
        eventfd_write(renewer->news_fd, 1);
    }
}

static void *keep_renewing(void *context)
{
    struct lease_renewer *renewer = context;
    for (bool stopping = false; !stopping;) {
        struct pollfd nudge = {.fd = renewer->nudge_fd, .events = POLLIN};
        eventfd_t count = 0;
        (void)poll(&nudge, 1, PROTOCOL_RENEW_MS);
        (void)eventfd_read(renewer->nudge_fd, &count);

        pthread_mutex_lock(&renewer->mutex);
        stopping = renewer->stopping;
        json_t *head = make_renewal(renewer);
        pthread_mutex_unlock(&renewer->mutex);

        struct error trouble = {0};
        json_t *answer =
            head != NULL ? client_call(renewer->client, "renew", head, &trouble) : NULL;
        pthread_mutex_lock(&renewer->mutex);
        take_answer(renewer, answer, &trouble);
        pthread_mutex_unlock(&renewer->mutex);
        json_decref(answer);
    }
    return NULL;
}

static void renewer_free(struct lease_renewer *renewer)
{
    if (renewer->nudge_fd >= 0) {
        close(renewer->nudge_fd);
    }
    if (renewer->news_fd >= 0) {
        close(renewer->news_fd);
    }
    pthread_mutex_destroy(&renewer->mutex);
    json_decref(renewer->released);
    free(renewer->group);
    free(renewer->label);
    free(renewer->owner);
    free(renewer);
}

struct lease_renewer *lease_renewer_start(struct client *client, struct error *err)
{
    uint64_t random[2] = {0};
    bool has_random = getrandom(random, sizeof random, 0) == sizeof random;
    struct actor actor = actor_of_process();
    struct lease_renewer *renewer = mem_zeroed(1, sizeof *renewer);
    renewer->client = client;
    renewer->owner = mem_format("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    renewer->label = mem_format("process %d on %.64s", actor.pid, actor.host);
    renewer->released = json_array();
    renewer->nudge_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    renewer->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&renewer->mutex, NULL);
    if (!has_random || renewer->nudge_fd < 0 || renewer->news_fd < 0 ||
        pthread_create(&renewer->thread, NULL, keep_renewing, renewer) != 0) {
        error_record_errno(err, "cannot start the channel");
        renewer_free(renewer);
        return NULL;
    }
    return renewer;
}

void lease_renewer_stop(struct lease_renewer *renewer)
{
    if (renewer != NULL) {
        pthread_mutex_lock(&renewer->mutex);
        renewer->stopping = true;
        pthread_mutex_unlock(&renewer->mutex);
        eventfd_write(renewer->nudge_fd, 1);
        pthread_join(renewer->thread, NULL);
        renewer_free(renewer);
    }
}

struct lease_renewer_lease *lease_renewer_take(struct lease_renewer *renewer,
                                               enum control_role role, const char *name,
                                               struct error *err)
{
    pthread_mutex_lock(&renewer->mutex);
    struct ticket ticket = {renewer->owner, renewer->label, ++renewer->serial, role, .name = name};
    pthread_mutex_unlock(&renewer->mutex);
    json_t *answer = client_call(renewer->client, "take",
                                 json_pack("{so}", "ticket", codec_from_ticket(&ticket)), err);
    if (answer == NULL) {
        return NULL;
    }
    json_decref(answer);
    struct lease_renewer_lease *lease = mem_alloc(sizeof *lease);
    *lease = (struct lease_renewer_lease){
        .renewer = renewer, .name = mem_strdup(name), .ticket = ticket};
    lease->ticket.name = lease->name;
    pthread_mutex_lock(&renewer->mutex);
    lease->next = renewer->leases;
    renewer->leases = lease;
    pthread_mutex_unlock(&renewer->mutex);
    return lease;
}

void lease_renewer_release(struct lease_renewer *renewer, struct lease_renewer_lease *lease)
{
    pthread_mutex_lock(&renewer->mutex);
    struct lease_renewer_lease **link = &renewer->leases;
    while (*link != lease) {
        link = &(*link)->next;
    }
    *link = lease->next;
    json_array_append_new(renewer->released, codec_from_ticket(&lease->ticket));
    pthread_mutex_unlock(&renewer->mutex);
    eventfd_write(renewer->nudge_fd, 1);
    free(lease->name);
    free(lease);
}

struct lease_renewer_lease *lease_renewer_find(struct lease_renewer *renewer,
                                               enum control_role role, const char *name)
{
    pthread_mutex_lock(&renewer->mutex);
    struct lease_renewer_lease *lease = renewer->leases;
    while (lease != NULL && (lease->ticket.role != role || !text_equal(lease->name, name))) {
        lease = lease->next;
    }
    pthread_mutex_unlock(&renewer->mutex);
    return lease;
}

json_t *lease_renewer_ticket(void *lease, struct error *err)
{
    struct lease_renewer_lease *held = lease;
    pthread_mutex_lock(&held->renewer->mutex);
    json_t *ticket = held->loss.kind == ERROR_NONE ? codec_from_ticket(&held->ticket) : NULL;
    if (ticket == NULL) {
        *err = held->loss;
    }
    pthread_mutex_unlock(&held->renewer->mutex);
    return ticket;
}

void lease_renewer_adopt(struct lease_renewer_lease *lease, const struct group_state *group,
                         bool acknowledges)
{
    int64_t routing = codec_routing(group);
    pthread_mutex_lock(&lease->renewer->mutex);
    lease->ticket.routing = routing;
    lease->ticket.generation = acknowledges ? group->generation : lease->ticket.generation;
    pthread_mutex_unlock(&lease->renewer->mutex);
    if (acknowledges) {
        eventfd_write(lease->renewer->nudge_fd, 1);
    }
}

int lease_renewer_watch(struct lease_renewer *renewer, const char *group)
{
    pthread_mutex_lock(&renewer->mutex);
    free(renewer->group);
    renewer->group = mem_strdup(group);
    renewer->generation = 0;
    pthread_mutex_unlock(&renewer->mutex);
    return renewer->news_fd;
}

bool lease_renewer_news(struct lease_renewer *renewer, const struct group_state *group,
                        bool *is_outdated, struct error *err)
{
    eventfd_t count = 0;
    (void)eventfd_read(renewer->news_fd, &count);
    pthread_mutex_lock(&renewer->mutex);
    /* A hold whose command dies ends without a new generation. */
    *is_outdated =
        renewer->generation > group->generation ||
        (renewer->generation == group->generation && !renewer->is_held && group->hold != HOLD_NONE);
    const struct error *fault = &renewer->trouble;
    for (const struct lease_renewer_lease *lease = renewer->leases; lease != NULL;
         lease = lease->next) {
        fault = lease->loss.kind != ERROR_NONE ? &lease->loss : fault;
    }
    bool ok = fault->kind == ERROR_NONE;
    if (!ok) {
        *err = *fault;
    }
    pthread_mutex_unlock(&renewer->mutex);
    return ok;
}

#include "channel/keeper.h"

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

struct keeper_lease {
    struct keeper_lease *next;
    struct keeper *keeper;
    char *name;
    struct ticket ticket;
    int64_t held_since_us; /* When renewals began to find the lock held; 0 if the last did not. */
    struct error loss;     /* Set once another producer has it. */
};

struct keeper {
    struct client *client;
    char *owner;
    char *label;
    int nudge_fd; /* Makes the thread renew now. */
    int news_fd;
    pthread_t thread;

    pthread_mutex_t mutex; /* For the rest, and for the leases. */
    struct keeper_lease *leases;
    json_t *released; /* Tickets. */
    int64_t serial;
    char *group;
    bool stopping;
    int64_t generation;
    bool is_held;
    struct error trouble; /* Of the last renewal. */
};

/* NULL if there is nothing to say or to ask. */
static json_t *make_renewal(struct keeper *keeper)
{
    json_t *tickets = json_array();
    for (const struct keeper_lease *lease = keeper->leases; lease != NULL; lease = lease->next) {
        if (lease->loss.kind == ERROR_NONE) {
            json_array_append_new(tickets, codec_from_ticket(&lease->ticket));
        }
    }
    if (json_array_size(tickets) == 0 && json_array_size(keeper->released) == 0) {
        json_decref(tickets);
        return NULL;
    }
    json_t *head = json_pack("{so so so}", "tickets", tickets, "released", keeper->released,
                             "group", protocol_text(keeper->leases ? keeper->group : NULL));
    keeper->released = json_array();
    return head;
}

/* Whether the lease is lost now. After any other refusal the next renewal tries again. */
static bool take_refusal(struct keeper_lease *lease, const json_t *refusals)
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

static void take_answer(struct keeper *keeper, const json_t *answer, const struct error *trouble)
{
    bool is_news = false;
    for (struct keeper_lease *lease = keeper->leases; lease != NULL; lease = lease->next) {
        is_news |= take_refusal(lease, json_object_get(answer, "refused"));
    }
    int64_t generation = protocol_int_at(answer, "generation");
    bool is_held = protocol_flag_at(answer, "held");
    if (generation > 0) {
        is_news |= generation != keeper->generation || is_held != keeper->is_held;
        keeper->generation = generation;
        keeper->is_held = is_held;
    }
    keeper->trouble = *trouble;
    (void)protocol_to_error(json_object_get(answer, "trouble"), &keeper->trouble);
    if (is_news) {
        eventfd_write(keeper->news_fd, 1);
    }
}

static void *keep_renewing(void *context)
{
    struct keeper *keeper = context;
    for (bool stopping = false; !stopping;) {
        struct pollfd nudge = {.fd = keeper->nudge_fd, .events = POLLIN};
        eventfd_t count = 0;
        (void)poll(&nudge, 1, PROTOCOL_RENEW_MS);
        (void)eventfd_read(keeper->nudge_fd, &count);

        pthread_mutex_lock(&keeper->mutex);
        stopping = keeper->stopping;
        json_t *head = make_renewal(keeper);
        pthread_mutex_unlock(&keeper->mutex);

        struct error trouble = {0};
        json_t *answer = head != NULL ? client_call(keeper->client, "renew", head, &trouble) : NULL;
        pthread_mutex_lock(&keeper->mutex);
        take_answer(keeper, answer, &trouble);
        pthread_mutex_unlock(&keeper->mutex);
        json_decref(answer);
    }
    return NULL;
}

static void keeper_free(struct keeper *keeper)
{
    if (keeper->nudge_fd >= 0) {
        close(keeper->nudge_fd);
    }
    if (keeper->news_fd >= 0) {
        close(keeper->news_fd);
    }
    pthread_mutex_destroy(&keeper->mutex);
    json_decref(keeper->released);
    free(keeper->group);
    free(keeper->label);
    free(keeper->owner);
    free(keeper);
}

struct keeper *keeper_start(struct client *client, struct error *err)
{
    uint64_t random[2] = {0};
    bool has_random = getrandom(random, sizeof random, 0) == sizeof random;
    struct actor actor = actor_of_process();
    struct keeper *keeper = mem_zeroed(1, sizeof *keeper);
    keeper->client = client;
    keeper->owner = mem_format("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    keeper->label = mem_format("process %d on %.64s", actor.pid, actor.host);
    keeper->released = json_array();
    keeper->nudge_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    keeper->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&keeper->mutex, NULL);
    if (!has_random || keeper->nudge_fd < 0 || keeper->news_fd < 0 ||
        pthread_create(&keeper->thread, NULL, keep_renewing, keeper) != 0) {
        error_record_errno(err, "cannot start the channel");
        keeper_free(keeper);
        return NULL;
    }
    return keeper;
}

void keeper_stop(struct keeper *keeper)
{
    if (keeper != NULL) {
        pthread_mutex_lock(&keeper->mutex);
        keeper->stopping = true;
        pthread_mutex_unlock(&keeper->mutex);
        eventfd_write(keeper->nudge_fd, 1);
        pthread_join(keeper->thread, NULL);
        keeper_free(keeper);
    }
}

struct keeper_lease *keeper_take(struct keeper *keeper, enum control_role role, const char *name,
                                 struct error *err)
{
    pthread_mutex_lock(&keeper->mutex);
    struct ticket ticket = {keeper->owner, keeper->label, ++keeper->serial, role, .name = name};
    pthread_mutex_unlock(&keeper->mutex);
    json_t *answer = client_call(keeper->client, "take",
                                 json_pack("{so}", "ticket", codec_from_ticket(&ticket)), err);
    if (answer == NULL) {
        return NULL;
    }
    json_decref(answer);
    struct keeper_lease *lease = mem_alloc(sizeof *lease);
    *lease = (struct keeper_lease){.keeper = keeper, .name = mem_strdup(name), .ticket = ticket};
    lease->ticket.name = lease->name;
    pthread_mutex_lock(&keeper->mutex);
    lease->next = keeper->leases;
    keeper->leases = lease;
    pthread_mutex_unlock(&keeper->mutex);
    return lease;
}

void keeper_release(struct keeper *keeper, struct keeper_lease *lease)
{
    pthread_mutex_lock(&keeper->mutex);
    struct keeper_lease **link = &keeper->leases;
    while (*link != lease) {
        link = &(*link)->next;
    }
    *link = lease->next;
    json_array_append_new(keeper->released, codec_from_ticket(&lease->ticket));
    pthread_mutex_unlock(&keeper->mutex);
    eventfd_write(keeper->nudge_fd, 1);
    free(lease->name);
    free(lease);
}

struct keeper_lease *keeper_find(struct keeper *keeper, enum control_role role, const char *name)
{
    pthread_mutex_lock(&keeper->mutex);
    struct keeper_lease *lease = keeper->leases;
    while (lease != NULL && (lease->ticket.role != role || !text_equal(lease->name, name))) {
        lease = lease->next;
    }
    pthread_mutex_unlock(&keeper->mutex);
    return lease;
}

json_t *keeper_ticket(void *lease, struct error *err)
{
    struct keeper_lease *held = lease;
    pthread_mutex_lock(&held->keeper->mutex);
    json_t *ticket = held->loss.kind == ERROR_NONE ? codec_from_ticket(&held->ticket) : NULL;
    if (ticket == NULL) {
        *err = held->loss;
    }
    pthread_mutex_unlock(&held->keeper->mutex);
    return ticket;
}

void keeper_adopt(struct keeper_lease *lease, const struct group_view *view, bool acknowledges)
{
    int64_t routing = codec_routing(view);
    pthread_mutex_lock(&lease->keeper->mutex);
    lease->ticket.routing = routing;
    lease->ticket.generation = acknowledges ? view->generation : lease->ticket.generation;
    pthread_mutex_unlock(&lease->keeper->mutex);
    if (acknowledges) {
        eventfd_write(lease->keeper->nudge_fd, 1);
    }
}

int keeper_watch(struct keeper *keeper, const char *group)
{
    pthread_mutex_lock(&keeper->mutex);
    free(keeper->group);
    keeper->group = mem_strdup(group);
    keeper->generation = 0;
    pthread_mutex_unlock(&keeper->mutex);
    return keeper->news_fd;
}

bool keeper_news(struct keeper *keeper, const struct group_view *view, bool *is_outdated,
                 struct error *err)
{
    eventfd_t count = 0;
    (void)eventfd_read(keeper->news_fd, &count);
    pthread_mutex_lock(&keeper->mutex);
    /* A hold whose command dies ends without a new generation. */
    *is_outdated =
        keeper->generation > view->generation ||
        (keeper->generation == view->generation && !keeper->is_held && view->hold != HOLD_NONE);
    const struct error *fault = &keeper->trouble;
    for (const struct keeper_lease *lease = keeper->leases; lease != NULL; lease = lease->next) {
        fault = lease->loss.kind != ERROR_NONE ? &lease->loss : fault;
    }
    bool ok = fault->kind == ERROR_NONE;
    if (!ok) {
        *err = *fault;
    }
    pthread_mutex_unlock(&keeper->mutex);
    return ok;
}

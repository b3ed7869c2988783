#include "server/channel/leases.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/ticker.h"
#include "channel/protocol.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SWEEP_MS = 100,
    RIVAL_POLL_MS = 10,
    RIVAL_WAIT_MS = PROTOCOL_LEASE_MS + 1000,
};

/* There is at most one for each role and name. */
struct grant {
    struct grant *next;
    enum control_role role;
    char *name;
    char *owner;
    char *holder; /* In words. */
    int64_t serial;
    struct lease *lease; /* NULL while it is being opened or closed, outside the mutex. */
    int users;
    int64_t heard_us;
    bool is_over;
    bool is_released;
};

struct leases {
    const char *control_url;
    struct ticker *sweeper;
    pthread_mutex_t mutex;
    struct grant *grants;
};

static struct grant *find(const struct leases *leases, const struct ticket *ticket)
{
    struct grant *grant = leases->grants;
    while (grant != NULL &&
           (grant->role != ticket->role || !text_equal(grant->name, ticket->name))) {
        grant = grant->next;
    }
    return grant;
}

static void forget(struct leases *leases, struct grant *grant)
{
    struct grant **link = &leases->grants;
    while (*link != grant) {
        link = &(*link)->next;
    }
    *link = grant->next;
    free(grant->name);
    free(grant->owner);
    free(grant->holder);
    free(grant);
}

/* Lets the mutex go meanwhile. */
static void end_grant(struct leases *leases, struct grant *grant)
{
    struct lease *lease = grant->lease;
    bool is_orderly = grant->is_released;
    grant->lease = NULL;
    pthread_mutex_unlock(&leases->mutex);
    lease_close(lease, is_orderly);
    pthread_mutex_lock(&leases->mutex);
    forget(leases, grant);
}

static void end_if_over(struct leases *leases, struct grant *grant)
{
    if (grant->is_over && grant->users == 0) {
        end_grant(leases, grant);
    }
}

static void sweep(void *context)
{
    struct leases *leases = context;
    int64_t lapsed_us = clock_monotonic_us() - PROTOCOL_LEASE_MS * US_PER_MS;
    pthread_mutex_lock(&leases->mutex);
    for (struct grant *grant = leases->grants; grant != NULL;) {
        if (grant->lease != NULL && grant->users == 0 && grant->heard_us < lapsed_us) {
            end_grant(leases, grant);
            grant = leases->grants;
        } else {
            grant = grant->next;
        }
    }
    pthread_mutex_unlock(&leases->mutex);
}

struct leases *leases_start(const char *control_url, struct error *err)
{
    struct leases *leases = mem_zeroed(1, sizeof *leases);
    leases->control_url = control_url;
    pthread_mutex_init(&leases->mutex, NULL);
    leases->sweeper = ticker_start(SWEEP_MS, sweep, leases, err);
    if (leases->sweeper == NULL) {
        leases_stop(leases);
        return NULL;
    }
    return leases;
}

void leases_stop(struct leases *leases)
{
    if (leases == NULL) {
        return;
    }
    ticker_stop(leases->sweeper);
    pthread_mutex_lock(&leases->mutex);
    while (leases->grants != NULL) {
        end_grant(leases, leases->grants);
    }
    pthread_mutex_unlock(&leases->mutex);
    pthread_mutex_destroy(&leases->mutex);
    free(leases);
}

/* Returns the grant if it is the ticket's own or a live rival's, or stays in the way for too long;
 * NULL once there is none. */
static struct grant *await_verdict(struct leases *leases, const struct ticket *ticket)
{
    int64_t since_us = clock_monotonic_us();
    for (;;) {
        struct grant *grant = find(leases, ticket);
        bool is_settled = grant != NULL && grant->lease != NULL && !grant->is_over;
        if (grant == NULL || stop_requested() ||
            clock_monotonic_us() - since_us > RIVAL_WAIT_MS * US_PER_MS ||
            (is_settled &&
             (text_equal(grant->owner, ticket->owner) || grant->heard_us > since_us))) {
            return grant;
        }
        pthread_mutex_unlock(&leases->mutex);
        stop_wait(-1, RIVAL_POLL_MS);
        pthread_mutex_lock(&leases->mutex);
    }
}

static void refuse_lapsed(const struct ticket *ticket, struct refusal *refusal)
{
    error_record(&refusal->error, ERROR_UNAVAILABLE,
                 "the lease on %s expired while the channel was disconnected", ticket->name);
}

static struct lease *join(struct grant *grant, const struct ticket *ticket, bool is_new,
                          struct refusal *refusal)
{
    struct error *err = &refusal->error;
    bool is_own = text_equal(grant->owner, ticket->owner);
    if (grant->lease == NULL || grant->is_over || stop_requested()) {
        refusal->again = true;
        error_record(err, ERROR_UNAVAILABLE, "serve is busy with the lease on %s", ticket->name);
    } else if (!is_own && ticket->role == ROLE_SETUP) {
        error_record(err, ERROR_HELD, "group %s is being set up by %s", ticket->name,
                     grant->holder);
    } else if (!is_own) {
        error_record(err, is_new ? ERROR_HELD : ERROR_FENCED, "queue %s %s a producer: held by %s",
                     ticket->name, is_new ? "already has" : "has been taken over by",
                     grant->holder);
        error_record_hint(err, "a queue takes one producer at a time: wait for that process, or "
                               "stop it");
    } else if (is_new ? ticket->serial < grant->serial : ticket->serial != grant->serial) {
        refuse_lapsed(ticket, refusal);
    } else {
        /* A new serial outdates the release of the old one, which may still be on its way. */
        grant->serial = ticket->serial;
        grant->heard_us = clock_monotonic_us();
        grant->users++;
        return grant->lease;
    }
    return NULL;
}

/* Lets the mutex go meanwhile. */
static struct lease *add_grant(struct leases *leases, const struct ticket *ticket, bool is_new,
                               const struct caller *caller, struct refusal *refusal)
{
    struct grant *grant = mem_alloc(sizeof *grant);
    *grant = (struct grant){
        .next = leases->grants,
        .role = ticket->role,
        .name = mem_strdup(ticket->name),
        .owner = mem_strdup(ticket->owner),
        .holder = mem_format("%s, over a channel from %s", ticket->label, caller->peer),
        .serial = ticket->serial,
        .users = 1,
    };
    leases->grants = grant;
    pthread_mutex_unlock(&leases->mutex);
    struct lease *lease = lease_open(leases->control_url, ticket, !is_new, caller, refusal);
    pthread_mutex_lock(&leases->mutex);
    grant->lease = lease;
    grant->heard_us = clock_monotonic_us();
    if (lease == NULL) {
        forget(leases, grant);
    }
    return lease;
}

struct lease *leases_enter(struct leases *leases, const struct ticket *ticket, bool is_new,
                           const struct caller *caller, struct refusal *refusal)
{
    struct lease *lease = NULL;
    pthread_mutex_lock(&leases->mutex);
    struct grant *grant = await_verdict(leases, ticket);
    if (grant != NULL) {
        lease = join(grant, ticket, is_new, refusal);
    } else if (is_new || (ticket->role == ROLE_PRODUCER && ticket->routing != 0)) {
        lease = add_grant(leases, ticket, is_new, caller, refusal);
    } else {
        /* There is no telling what was done under the lock meanwhile. */
        refuse_lapsed(ticket, refusal);
    }
    pthread_mutex_unlock(&leases->mutex);
    return lease;
}

void leases_leave(struct leases *leases, struct lease *lease, bool is_lost)
{
    pthread_mutex_lock(&leases->mutex);
    struct grant *grant = leases->grants;
    while (grant->lease != lease) {
        grant = grant->next;
    }
    grant->users--;
    grant->heard_us = clock_monotonic_us();
    grant->is_over |= is_lost;
    end_if_over(leases, grant);
    pthread_mutex_unlock(&leases->mutex);
}

void leases_release(struct leases *leases, const struct ticket *ticket)
{
    pthread_mutex_lock(&leases->mutex);
    struct grant *grant = find(leases, ticket);
    if (grant != NULL && grant->lease != NULL && text_equal(grant->owner, ticket->owner) &&
        grant->serial == ticket->serial) {
        grant->is_over = grant->is_released = true;
        end_if_over(leases, grant);
    }
    pthread_mutex_unlock(&leases->mutex);
}

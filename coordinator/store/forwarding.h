/* Requests for the frames of a queue on another host, and their answers.
 *
 * A reader has one request at a time, which bounds the space. The rows are copies that may vanish
 * at any moment, and the reader then asks again. Only for a control store with leases. */
#ifndef COORDINATOR_STORE_FORWARDING_H
#define COORDINATOR_STORE_FORWARDING_H

#include "base/buf.h"
#include "coordinator/store/control.h"

#define FORWARDING_MOST_REQUESTS 16

struct forward_request {
    const char *queue;
    int64_t reader;
    int64_t sequence;
};

enum forward_state {
    FORWARD_LOST,
    FORWARD_PENDING,
    FORWARD_ANSWERED,
};

/* For the queue's applier. */

/* Publishes which file the queue is, drops every request, and listens for new ones. */
bool forwarding_offer(struct control *control, const char *queue, int64_t file_identity,
                      struct error *err);

/* Up to FORWARDING_MOST_REQUESTS that have no answer yet, the lowest sequence number first. */
bool forwarding_pending(struct control *control, const char *queue,
                        struct forward_request *requests, size_t *count, struct error *err);

/* Does nothing if the request is gone. */
bool forwarding_answer(struct control *control, const struct forward_request *request,
                       const struct buf *answer, struct error *err);

/* For readers. */

/* Replaces the reader's last request, and wakes the queue's applier. */
bool forwarding_ask(struct control *control, const struct forward_request *request,
                    struct error *err);

/* Adds the answer, if there is one, to `answer`. */
bool forwarding_fetch(struct control *control, const struct forward_request *request,
                      enum forward_state *state, struct buf *answer, struct error *err);

/* Drops a reader's request, or with reader 0 all that the queue has. */
bool forwarding_withdraw(struct control *control, const char *queue, int64_t reader,
                         struct error *err);

#endif

/* A lock that `serve` holds for a remote producer, and with it the way into a queue. Safe from any
 * thread. leases.h says when one begins and ends.
 *
 * It has its own connection to the control store, since a lock can be lost with that. */
#ifndef SERVER_CHANNEL_LEASE_H
#define SERVER_CHANNEL_LEASE_H

#include "channel/codec.h"
#include "coordinator/store/channels.h"

struct lease;

/* Where a request came from. */
struct caller {
    const char *peer;
    const char *transport;
};

/* Why a request failed. If `again`, it was not judged, and is to be sent again as it is. */
struct refusal {
    struct error error;
    bool again;
};

/* Takes the lock. If `resumes`, the producer has frames that it made under an earlier lease, so the
 * group must still route as the ticket says. */
struct lease *lease_open(const char *control_url, const struct ticket *ticket, bool resumes,
                         const struct caller *caller, struct refusal *refusal);

/* Records the channel as closed, or else as broken, and lets the lock go. */
void lease_close(struct lease *lease, bool is_orderly);

/* Passes on the producer's acknowledgement, and now and then the counters. ERROR_FENCED if the lock
 * has been lost. */
bool lease_renew(struct lease *lease, int64_t generation, struct error *err);

/* Of a setup lease: writes a note that needs it. */
bool lease_note(struct lease *lease, const struct note *note, struct error *err);

/* Of a producer's lease: as their namesakes in queue.h. */

bool lease_claim(struct lease *lease, int64_t *epoch, struct queue_info *info,
                 struct refusal *refusal);
bool lease_info(struct lease *lease, struct queue_info *info, struct refusal *refusal);

/* Skips the frames that the queue already has from this claim. `message` has the sizes of the body
 * that brought them, to be counted if they are stored. */
bool lease_append(struct lease *lease, struct frame *const *frames, size_t frame_count,
                  struct channel_counters message, struct refusal *refusal);

#endif

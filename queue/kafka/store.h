/* A queue in a Kafka topic of its own: what the files of this back end share.
 *
 * The topic holds everything: frames, claims, closing, and how much has been dropped. A handle
 * knows the state as of some offset, its head, and learns more only by reading or writing. */
#ifndef QUEUE_KAFKA_STORE_H
#define QUEUE_KAFKA_STORE_H

#include "queue/backend.h"
#include "queue/kafka/anchors.h"
#include "queue/kafka/fetch.h"
#include "queue/kafka/send.h"
#include "queue/refusal.h"

/* An applier reads at two places: ahead to publish, and behind to apply. */
#define KAFKA_WALK_COUNT 2
#define KAFKA_MARK_COUNT 4096

/* The state that the records below an offset add up to. */
struct kafka_place {
    bool known;
    int64_t offset;
    struct kafka_state state;
};

/* Reads on from an anchor. */
struct kafka_walk {
    struct kafka_place place;
    int64_t first_whole; /* No earlier frame can be had from here. */
    struct kafka_window window;
    struct buf pieces; /* Of the frame that is coming. */
    int64_t last_used;
};

struct kafka_queue {
    struct queue base;
    struct kafka_address address;
    struct kafka_client reader;
    struct kafka_tail *tail; /* NULL unless the wake descriptor has been asked for. */
    int64_t heard_us;        /* When the topic last answered, or a frame came. */
    struct kafka_sender sender;

    struct kafka_place head;
    int64_t low_offset; /* Nothing below it is kept. */
    bool foreign;       /* The last search for the head met records, and none of ours. */
    struct kafka_anchors anchors;
    struct kafka_walk walks[KAFKA_WALK_COUNT];
    int64_t uses;
    struct kafka_mark *marks; /* Of frames read lately, by sequence number; NULL until claimed. */

    size_t size_limit; /* Of a batch, once the broker has refused one; until then 0. */
    int64_t reader_token;
    rd_kafka_queue_t *trim_answers;
    bool said_untrimmed;
};

static inline struct kafka_queue *kafka_queue_of(struct queue *queue)
{
    return (struct kafka_queue *)queue;
}

/* read.c */

/* Brings the head to the end of the topic. It stays unknown if the topic has no anchor. */
bool kafka_find_head(struct kafka_queue *store, struct error *err);

/* The same, where the head was known. */
bool kafka_refresh(struct kafka_queue *store, struct error *err);

/* queue_read, which also tells where the frame ends. */
bool kafka_read(struct kafka_queue *store, int64_t sequence, struct frame **frame,
                struct kafka_mark *end, struct error *err);

/* Lets go of what is known of the records below `offset`. */
void kafka_forget_below(struct kafka_queue *store, int64_t offset);

/* write.c */

/* Fills in what a record says of the head. */
void kafka_stamp(const struct kafka_queue *store, struct kafka_record *record, bool with_state);

/* Writes a record, and brings the head past it. The state then tells whether it counted. */
bool kafka_submit(struct kafka_queue *store, struct kafka_record record, struct error *err);

bool kafka_queue_claim_writer(struct queue *queue, int64_t *epoch, struct queue_info *info,
                              struct error *err);
bool kafka_queue_resume_writer(struct queue *queue, int64_t epoch, struct queue_info *info,
                               struct error *err);
bool kafka_queue_append(struct queue *queue, struct frame *const *frames, size_t count,
                        struct error *err);

/* drop.c */

/* Deletes the records that no kept frame needs, without waiting. False if there are none. A failure
 * is only logged. */
bool kafka_trim(struct kafka_queue *store);

bool kafka_queue_claim_reader(struct queue *queue, struct error *err);
bool kafka_queue_drop(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err);
bool kafka_queue_purge(struct queue *queue, lsn_t lsn, int64_t time_us, struct error *err);

/* topic.c */

bool kafka_queue_create(const struct url *url, const char *group, const char *name, lsn_t start_lsn,
                        struct error *err);
bool kafka_queue_destroy(const struct url *url, const char *group, const char *name,
                         struct error *err);
bool kafka_queue_is_absent(const struct url *url);
struct queue *kafka_queue_open(const struct url *url, const char *group, const char *name,
                               int timeout_ms, struct error *err);
void kafka_queue_close(struct queue *queue);

/* check.c */

void kafka_queue_check(struct queue *queue, struct checklist *list);

/* store.c */

struct queue_info kafka_info_of(const struct kafka_state *state);

/* Each sets `err`, and is false. */
bool kafka_report_truncated(const struct kafka_queue *store, struct error *err);
bool kafka_report_expired(const struct kafka_queue *store, struct error *err);

#endif

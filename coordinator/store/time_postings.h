/* What each applier has found in its own queue about a source time, posted for siblings on other
 * hosts, which cannot open that queue. A posting is a fact about durable frames, so it stays true
 * whoever is killed; one that is lost is posted again. */
#ifndef COORDINATOR_STORE_TIME_POSTINGS_H
#define COORDINATOR_STORE_TIME_POSTINGS_H

#include "coordinator/rules/gate.h"
#include "coordinator/store/control.h"

/* A group has one question of each at a time. The numbers are stored. */
enum time_to_lsn_topic {
    TOPIC_APPLYUPTO = 0,
    TOPIC_ROUND_START = 1,
    TOPIC_ROUND_END = 2,
};

struct time_to_lsn_question {
    lsn_t after; /* It concerns the transactions above this LSN, */
    lsn_t limit; /* up to and including this one. */
    int64_t until_us;
    bool bounded; /* Read only a slice, and answer for that. */
    enum time_to_lsn_topic topic;
};

/* Fills time_bounds[i] for each queue of the group: with its posting for this question, or else
 * with a bound that gets nowhere. A posting may have been made for another `limit`. */
bool time_postings_read(struct control *control, const struct group_state *group,
                        const struct time_to_lsn_question *question,
                        struct gate_time_bound *time_bounds, struct error *err);

/* Replaces the queue's posting on the question's topic, and wakes the group. */
bool time_postings_post(struct control *control, const struct group_state *group, const char *queue,
                        const struct time_to_lsn_question *question,
                        const struct gate_time_bound *time_bound, struct error *err);

#endif

/* What each applier has found in its own queue about a source time, posted for siblings on other
 * hosts, which cannot open that queue. A posting is a fact about durable frames, so it stays true
 * whoever is killed; one that is lost is posted again. */
#ifndef COORDINATOR_STORE_TIME_POSTINGS_H
#define COORDINATOR_STORE_TIME_POSTINGS_H

#include "coordinator/time_to_lsn.h"

/* Fills reaches[i] for each queue of the view: with its posting for this question, or else with a
 * reach that gets nowhere. A posting may have been made for another `limit`. */
bool time_postings_read(struct control *control, const struct group_state *view,
                        const struct time_to_lsn_question *question, struct gate_reach *reaches,
                        struct error *err);

/* Replaces the queue's posting on the question's topic, and wakes the group. */
bool time_postings_post(struct control *control, const struct group_state *view, const char *queue,
                        const struct time_to_lsn_question *question, const struct gate_reach *reach,
                        struct error *err);

#endif

/* What each applier has found in its own queue about a source time, posted for siblings on other
 * hosts, which cannot open that queue. A posting is a fact about durable frames, so it stays true
 * whoever is killed; one that is lost is posted again. */
#ifndef COORDINATOR_STORE_REACHES_H
#define COORDINATOR_STORE_REACHES_H

#include "coordinator/timeline.h"

/* Fills reaches[i] for each queue of the view: with its posting for this question, or else with a
 * reach that gets nowhere. A posting may have been made for another `limit`. */
bool reaches_read(struct control *control, const struct group_view *view,
                  const struct timeline_question *question, struct gate_reach *reaches,
                  struct error *err);

/* Replaces the queue's posting on the question's topic, and wakes the group. */
bool reaches_post(struct control *control, const struct group_view *view, const char *queue,
                  const struct timeline_question *question, const struct gate_reach *reach,
                  struct error *err);

#endif

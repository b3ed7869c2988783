/* Words a request that was not delivered, and sorts it into what may pass and what may not. */
#ifndef TARGETS_WEBHOOK_FAILURE_H
#define TARGETS_WEBHOOK_FAILURE_H

#include "targets/delivery.h"
#include "targets/webhook/exchange.h"

/* Each sets the error. `text` is the answer's, made safe to show. */
bool failure_unanswered(CURLcode code, bool was_sent, struct error *err);
bool failure_answered(const struct exchange_result *result, const char *text, bool has_several,
                      struct error *err);

/* What the applier is to know, once the error is set. */
struct delivery_failure failure_of(const struct exchange_result *result, const struct error *err);

#endif

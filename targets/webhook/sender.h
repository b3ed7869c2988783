/* Posts batches to a webhook, and judges the answers. No error holds any secret part of its URL. */
#ifndef TARGETS_WEBHOOK_SENDER_H
#define TARGETS_WEBHOOK_SENDER_H

#include "targets/receiver/receiver.h"

struct sender;

/* Reads no file and connects to nothing, so a process that only reads progress needs neither. */
struct sender *sender_new(const struct url *url, const struct target_options *options,
                          struct error *err);
void sender_free(struct sender *sender);

/* Where the group's progress is kept. The caller frees it. */
char *sender_folder(const struct sender *sender, const char *group);

bool sender_post(struct sender *sender, const struct receiver_batch *batch,
                 struct delivery_failure *failure, struct error *err);

/* From another thread: makes the post in progress fail with a transient error. */
void sender_cancel(struct sender *sender);

/* Adds whether the secrets can be read and the receiver reached. It sends no request. */
void sender_check(struct sender *sender, struct checklist *list);

#endif

/* What both ends of a channel agree on, and its errors and queue positions as JSON. No I/O.
 * Whatever returns a json_t gives a new reference. */
#ifndef CHANNEL_PROTOCOL_H
#define CHANNEL_PROTOCOL_H

#include "queue/queue.h"

#include <jansson.h>

/* A call is a POST to this, followed by its name. */
#define PROTOCOL_PATH "/channel/1/"

/* A lease that has not been heard of for this long ends. */
#define PROTOCOL_LEASE_MS 3000
#define PROTOCOL_RENEW_MS 250

/* NULL is null. Bytes that are not UTF-8 are escaped. */
json_t *protocol_text(const char *text);

/* Members of an object: NULL, 0 or false if they are absent or of another type. */
const char *protocol_text_at(const json_t *object, const char *key);
int64_t protocol_int_at(const json_t *object, const char *key);
bool protocol_flag_at(const json_t *object, const char *key);

json_t *protocol_from_error(const struct error *err);

/* False if it is no error. */
bool protocol_to_error(const json_t *object, struct error *err);

json_t *protocol_from_info(const struct queue_info *info);
bool protocol_to_info(const json_t *object, struct queue_info *info, struct error *err);

/* Sets ERROR_INPUT for a message that lacks `what`, and returns false. */
bool protocol_malformed(const char *what, struct error *err);

#endif

/* A webhook's receiver on loopback. It answers only when the test takes a request, and until then
 * leaves the sender hanging. */
#ifndef TESTS_SUPPORT_RECEIVER_H
#define TESTS_SUPPORT_RECEIVER_H

#include <stdbool.h>

#define RECEIVER_PATH "/hook/s3cret"

/* Returns its URL. The test's processes then use no proxy. */
const char *receiver_start(void);

bool receiver_has_request(void);

/* Hangs up on the request that is waiting. */
void receiver_drop(void);

/* Waits for the next POST, answers with `status` and a Location, and returns the body. */
const char *receiver_take(int status);

#endif

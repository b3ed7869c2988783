/* Calls a function again and again, on a thread of its own. */
#ifndef BASE_TICKER_H
#define BASE_TICKER_H

#include "base/error.h"

struct ticker;

/* Rests for `rest_ms` before each call. */
struct ticker *ticker_start(int rest_ms, void (*tick)(void *context), void *context,
                            struct error *err);

/* Waits for a call that is under way. NULL is ignored. */
void ticker_stop(struct ticker *ticker);

#endif

/* Connections to the control store, lent to one request at a time. Safe from any thread. */
#ifndef SERVER_CHANNEL_POOL_H
#define SERVER_CHANNEL_POOL_H

#include "coordinator/store/control.h"

struct control_pool;

/* `url` outlives the pool. Opens nothing yet. */
struct control_pool *control_pool_new(const char *url);
void control_pool_free(struct control_pool *pool);

struct control *control_pool_borrow(struct control_pool *pool, struct error *err);

/* One that has failed is closed, in case it was the cause. NULL is ignored. */
void control_pool_return(struct control_pool *pool, struct control *control, bool has_failed);

#endif

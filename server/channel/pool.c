#include "server/channel/pool.h"

#include "base/mem.h"

#include <pthread.h>
#include <stdlib.h>

#define MOST_IDLE 4

struct control_pool {
    const char *url;
    pthread_mutex_t mutex;
    struct control *idle[MOST_IDLE];
    size_t idle_count;
};

struct control_pool *control_pool_new(const char *url)
{
    struct control_pool *pool = mem_zeroed(1, sizeof *pool);
    pool->url = url;
    pthread_mutex_init(&pool->mutex, NULL);
    return pool;
}

void control_pool_free(struct control_pool *pool)
{
    for (size_t i = 0; i < pool->idle_count; i++) {
        control_free(pool->idle[i]);
    }
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

struct control *control_pool_borrow(struct control_pool *pool, struct error *err)
{
    pthread_mutex_lock(&pool->mutex);
    struct control *control = pool->idle_count > 0 ? pool->idle[--pool->idle_count] : NULL;
    pthread_mutex_unlock(&pool->mutex);
    return control != NULL ? control : control_open(pool->url, CONTROL_WRITE, err);
}

void control_pool_return(struct control_pool *pool, struct control *control, bool has_failed)
{
    pthread_mutex_lock(&pool->mutex);
    bool is_kept = control != NULL && !has_failed && pool->idle_count < MOST_IDLE;
    if (is_kept) {
        pool->idle[pool->idle_count++] = control;
    }
    pthread_mutex_unlock(&pool->mutex);
    if (!is_kept) {
        control_free(control);
    }
}

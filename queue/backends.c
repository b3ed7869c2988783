/* Every kind of queue store. A new one is a folder, and an entry here. */
#include "queue/backend.h"

#include "base/mem.h"

extern const struct queue_ops sqlite_queue_ops, kafka_queue_ops;

static const void *const backends[] = {
    &sqlite_queue_ops,
#ifdef LOCKSTEP_WITH_KAFKA
    &kafka_queue_ops,
#else
    &(const struct queue_ops){
        .scheme =
            &(const struct url_scheme){
                .name = "kafka",
                .lacks = "Kafka",
                .fix = "install librdkafka and build with -DLOCKSTEP_WITH_KAFKA=ON"}},
#endif
};

__attribute__((constructor)) static void add_schemes(void)
{
    url_add_backends(backends, COUNT_OF(backends));
}

const struct queue_ops *queue_backend_for(const struct url *url)
{
    return url_find_backend(url, backends, COUNT_OF(backends));
}

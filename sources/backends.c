/* Every kind of source. A new one is a folder, and an entry here. */
#include "sources/backend.h"

#include "base/mem.h"

extern const struct source_ops sqlite_source_ops, postgres_source_ops, debezium_source_ops;

static const void *const backends[] = {
    &sqlite_source_ops,
#ifdef LOCKSTEP_WITH_POSTGRES
    &postgres_source_ops,
#endif
#ifdef LOCKSTEP_WITH_KAFKA
    &debezium_source_ops,
#else
    &(const struct source_ops){
        .scheme =
            &(const struct url_scheme){
                .name = "debezium",
                .lacks = "Kafka",
                .fix = "install librdkafka and build with -DLOCKSTEP_WITH_KAFKA=ON"}},
#endif
};

__attribute__((constructor)) static void add_schemes(void)
{
    url_add_backends(backends, COUNT_OF(backends));
}

const struct source_ops *source_backend_for(const struct url *url)
{
    return url_find_backend(url, backends, COUNT_OF(backends));
}

const struct source_ops *source_backend_at(size_t index)
{
    return index < COUNT_OF(backends) ? backends[index] : NULL;
}

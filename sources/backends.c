/* Every kind of source. A new one is a folder, and an entry here. */
#include "sources/backend.h"

#include "base/mem.h"

extern const struct source_ops sqlite_source_ops, postgres_source_ops, debezium_source_ops;

static const struct source_ops *const backends[] = {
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
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        url_add_scheme(backends[i]->scheme);
    }
}

const struct source_ops *source_backend_for(const struct url *url)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (backends[i]->scheme == url->scheme) {
            return backends[i];
        }
    }
    return NULL;
}

const struct source_ops *source_backend_at(size_t index)
{
    return index < COUNT_OF(backends) ? backends[index] : NULL;
}

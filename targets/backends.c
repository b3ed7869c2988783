/* Every kind of target. A new one is a folder, and an entry here. */
#include "targets/backend.h"

#include "base/mem.h"

extern const struct target_ops sqlite_target_ops, dir_target_ops, postgres_target_ops,
    webhook_target_ops;

static const void *const backends[] = {
    &sqlite_target_ops,
    &dir_target_ops,
#ifdef LOCKSTEP_WITH_POSTGRES
    &postgres_target_ops,
#endif
#ifdef LOCKSTEP_WITH_WEBHOOKS
    &webhook_target_ops,
#else
    &(const struct target_ops){
        .scheme =
            &(const struct url_scheme){
                .name = "https",
                .alias = "http",
                .lacks = "webhook",
                .fix =
                    "install libcurl and libcrypto, and build with -DLOCKSTEP_WITH_WEBHOOKS=ON"}},
#endif
};

__attribute__((constructor)) static void add_schemes(void)
{
    url_add_backends(backends, COUNT_OF(backends));
}

const struct target_ops *target_backend_for(const struct url *url)
{
    return url_find_backend(url, backends, COUNT_OF(backends));
}

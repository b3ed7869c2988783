#include "ops/common/write_fence.h"

static bool act(const struct url *url, enum write_fence_action action, int timeout_ms,
                struct error *err)
{
#ifdef LOCKSTEP_WITH_POSTGRES
    if (url->kind == URL_POSTGRES) {
        return write_fence_postgres(url, action, timeout_ms, err);
    }
#endif
    return write_fence_sqlite(url, action, timeout_ms, err);
}

bool write_fence_at(const struct url *url, enum write_fence_action action, int timeout_ms,
                    struct error *err)
{
    return url_check_database(url, err) &&
           (act(url, action, timeout_ms, err) ||
            error_wrap(err, "cannot %s",
                       action == WRITE_FENCE_LIFT ? "lift the fence" : "fence the source"));
}

bool write_fence(const struct control *control, const char *database,
                 enum write_fence_action action, int timeout_ms, struct error *err)
{
    struct url url = {0};
    bool ok = control_resolve(control, database, &url, err) &&
              write_fence_at(&url, action, timeout_ms, err);
    url_free(&url);
    return ok;
}

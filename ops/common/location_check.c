#include "ops/common/location_check.h"

#include "base/text.h"
#include "coordinator/store/registry.h"
#include "queue/queue.h"
#include "sources/source.h"
#include "targets/check.h"

#include <sys/stat.h>

static bool same_place(const struct url *a, const struct url *b)
{
    struct stat first;
    struct stat second;
    if (text_equal(a->display, b->display)) {
        return true;
    }
    return url_is_file(a) && url_is_file(b) && stat(a->location, &first) == 0 &&
           stat(b->location, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool location_is_absent(const struct url *url)
{
    return url_is_file(url) ? url_is_missing_file(url) : queue_is_absent(url);
}

/* On a server the store has a schema to itself, and may share a database with a target. */
static bool is_control_file(const struct url *url, const struct url *control)
{
    return url_is_file(control) && same_place(url, control);
}

bool location_check_target(const char *given, const struct url *control, struct error *err)
{
    struct url url;
    if (!url_resolve(given, NULL, &url, err)) {
        return error_wrap(err, "target");
    }
    url_set_state_dir(&url, control, NULL);
    bool ok;
    if (is_control_file(&url, control)) {
        error_set(err, ERROR_INPUT, "%s is the control store", url.display);
        ok = error_hint(err, "name the database that changes are to be applied to");
    } else {
        ok = target_check_location(&url, err);
    }
    url_free(&url);
    return ok || error_wrap(err, "target");
}

bool location_check_source(const char *given, struct error *err)
{
    if (text_starts_with(given, "env:") || text_starts_with(given, "file:")) {
        return true;
    }
    struct url url;
    if (!url_resolve(given, NULL, &url, err)) {
        return error_wrap(err, "source");
    }
    bool ok = source_traits(&url).name != NULL || url_fail_not_database(&url, err);
    url_free(&url);
    return ok || error_wrap(err, "source");
}

/* False too for a URL that cannot be followed from here, such as another group's env:NAME. */
static bool is_stored_at(const struct control *control, const char *stored, const struct url *url)
{
    struct error unknown;
    struct url other;
    if (!control_resolve(control, stored, &other, &unknown)) {
        return false;
    }
    bool same = same_place(url, &other);
    url_free(&other);
    return same;
}

bool location_check_unshared(struct control *control, const char *owner, const char *stored,
                             bool is_store, struct error *err)
{
    struct url url;
    if (!control_resolve(control, stored, &url, err)) {
        return false;
    }
    struct sql_rows *places = registry_places(control, err);
    bool ok = places != NULL;
    if (ok && is_control_file(&url, control_url(control))) {
        error_set(err, ERROR_INPUT, "%s is the control store", url.display);
        ok = error_hint(err, "name another file");
    }
    while (ok && sql_rows_next(places)) {
        const char *name = sql_rows_text(places, 0);
        bool is_queue = sql_rows_int(places, 2) != 0;
        if ((is_store || is_queue) && !text_equal(name, owner) &&
            is_stored_at(control, sql_rows_text(places, 1), &url)) {
            error_set(err, ERROR_INPUT, "%s is already the %s %s", url.display,
                      is_queue ? "store of queue" : "target of group", name);
            ok = error_hint(err, "name another: each queue needs a store of its own");
        }
    }
    if (places != NULL) {
        sql_rows_free(places);
    }
    url_free(&url);
    return ok;
}

#include "targets/check.h"

#include "base/path.h"
#include "targets/backend.h"

static bool will_be_created(const struct url *url, const struct target_demands *demands)
{
    for (size_t i = 0; i < demands->tables->count; i++) {
        if (!demands->due[i]) {
            return false;
        }
    }
    const struct target_ops *ops = target_backend_for(url);
    return demands->source != NULL && ops != NULL && ops->load != NULL &&
           ops->load->create != NULL && url_is_missing_file(url);
}

/* Only a warning: they may be a copy that a load has made and not yet recorded. */
static void check_empty(struct target *target, const struct target_demands *demands,
                        struct checklist *list)
{
    for (size_t i = 0; i < demands->tables->count; i++) {
        const char *table = demands->tables->items[i].table.name;
        struct error err; /* A table that cannot be read has been reported. */
        bool has_rows = false;
        if (demands->due[i] && target_has_rows(target, table, &has_rows, &err) && has_rows) {
            error_record(&err, ERROR_INPUT, "table %s has rows, which load will not overwrite",
                         table);
            error_record_hint(&err,
                              "lockstep load %s --truncate; or if they are the source's: "
                              "lockstep modify %s trust",
                              target->group, target->group);
            checklist_add(list, "tables", CHECKLIST_WARNING, err.message, err.hint);
        }
    }
}

struct target *target_check_open(const struct url *url, const struct target_options *options,
                                 const struct target_demands *demands, struct checklist *list)
{
    struct error err;
    if (will_be_created(url, demands)) {
        checklist_note(list, "file can be created", path_check_writable(url->location, &err), &err);
        return NULL;
    }
    struct target *target = target_open(url, options, &err);
    checklist_note(list, "connection", target != NULL, &err);
    return target;
}

void target_check_demands(struct target *target, const struct target_demands *demands,
                          struct checklist *list)
{
    target->ops->check(target, demands, list);
    check_empty(target, demands, list);
    checklist_conclude(list, "tables");
}

void target_check(const struct url *url, const struct target_options *options,
                  const struct target_demands *demands, struct checklist *list)
{
    struct target *target = target_check_open(url, options, demands, list);
    if (target != NULL) {
        target_check_demands(target, demands, list);
    }
    target_free(target);
}

bool target_check_location(const struct url *url, struct error *err)
{
    const struct target_ops *ops = target_backend_for(url);
    return ops != NULL ? ops->check_location == NULL || ops->check_location(url, err)
                       : url_fail_not_database(url, err);
}

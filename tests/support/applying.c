#include "tests/support/applying.h"

void applying_start(struct applying *applying, const char *url, const char *schema)
{
    *applying = (struct applying){
        .columns = {{"a", ""}, {"b", ""}, {"c", ""}},
        .table = {.name = "t", .columns = applying->columns, .column_count = 3},
    };
    struct error *err = &applying->err;
    struct target_options options = {.group = "g", .lock_timeout_ms = 5000};
    struct progress progress;
    ASSERT_OK(url_resolve(url, NULL, &applying->url, err), *err);
    applying->is_receiver = target_traits(&applying->url).is_receiver;
    if (!applying->is_receiver) {
        scene_sql(url, schema);
    }
    ASSERT_OK(applying->target = target_open(&applying->url, &options, err), *err);
    ASSERT_OK(target_claim(applying->target, "q", &applying->epoch, &progress, err), *err);
    progress_free(&progress);
}

void applying_stop(struct applying *applying)
{
    target_free(applying->target);
    if (!applying->is_receiver) {
        scene_sql(applying->url.location, "DROP TABLE t");
    }
    url_free(&applying->url);
}

const char *applying_try(struct applying *applying, enum change_op op, const struct value *key,
                         const struct value *row, bool force)
{
    static const char *const names[] = {"ok", "duplicate", "missing"};
    struct target *target = applying->target;
    struct error *err = &applying->err;
    struct change change = {op, &applying->table, .key = key, .row = row};
    enum target_conflict conflict = CONFLICT_NONE;
    bool whole = true;
    if (!target_begin(target, "q", applying->epoch, err) ||
        !target_apply(target, &change, &conflict, err) ||
        (force && !target_force(target, &change, conflict, &whole, err)) ||
        !target_commit(target, &(struct progress){0}, err)) {
        target_rollback(target);
        return err->message;
    }
    if (force && conflict != CONFLICT_NONE) {
        return whole ? "forced" : "partial";
    }
    return names[conflict];
}

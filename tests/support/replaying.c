#include "tests/support/replaying.h"

void replaying_start(struct applying *applying, const char *url)
{
    *applying = (struct applying){
        .columns = {{"a", ""}, {"b", ""}, {"c", ""}},
        .table = {.name = "t", .columns = applying->columns, .column_count = 3},
    };
    struct error *err = &applying->err;
    struct target_options options = {.group = "g", .lock_timeout_ms = 300, .mirrors_source = true};
    struct progress progress;
    ASSERT_OK(url_resolve(url, NULL, &applying->url, err), *err);
    ASSERT_OK(applying->target = target_open(&applying->url, &options, err), *err);
    ASSERT_OK(target_claim(applying->target, "q", &applying->epoch, &progress, err), *err);
    progress_free(&progress);
}

void replaying_stop(struct applying *applying)
{
    target_free(applying->target);
    url_free(&applying->url);
}

struct change replaying_statement(const struct schema_change *schema)
{
    return (struct change){.op = CHANGE_SCHEMA, .schema = schema};
}

const char *replaying_round(struct applying *applying, const struct change *changes, size_t count)
{
    struct error *err = &applying->err;
    if (target_begin(applying->target, "q", applying->epoch, err) &&
        target_apply_all(applying->target, changes, count, err) &&
        target_commit(applying->target, &(struct progress){0}, err)) {
        return "ok";
    }
    target_rollback(applying->target);
    return err->message;
}

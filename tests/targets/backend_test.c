/* What callers get from a target that has no SQL and none of the optional operations. */
#include "targets/backend.h"
#include "tests/support/scene.h"

static bool read_progress(struct target *target, const char *const *queues, size_t count,
                          struct progress *progress, struct error *err)
{
    (void)target, (void)queues, (void)count, (void)err;
    progress->watermark = 7;
    return true;
}

static void rollback(struct target *target)
{
    (void)target;
}

static const struct progress_ops progress_ops = {.read = read_progress};
static const struct target_ops ops = {
    .traits = {.name = "plain"}, .rollback = rollback, .progress = &progress_ops};
static struct target target = {.ops = &ops};
static struct error err;

static void assert_refused(bool ok, const char *message)
{
    cr_assert(!ok && err.kind == ERROR_INPUT);
    ASSERT_CONTAINS(err.message, message);
    err = (struct error){0};
}

Test(target_backend, fails_over_with_progress_alone)
{
    struct progress progress;
    struct promotion promotion;
    ASSERT_OK(target_read_progress(&target, "q", &progress, &err), err);
    cr_assert(progress.watermark == 7);
    ASSERT_OK(target_check_promotion(&target, NULL, NULL, &err), err);
    ASSERT_OK(target_promote(&target, &(struct promotion_request){0}, NULL, &promotion, &err), err);
}

Test(target_backend, refuses_what_it_cannot_do)
{
    const struct definition table = {.table.name = "t"};
    struct rows_sink sink;
    struct arena arena = {0};
    int64_t stamp;
    size_t count;
    assert_refused(target_create_tables(&target, NULL, NULL, &err),
                   "a plain target cannot be loaded");
    assert_refused(target_load_begin(&target, &table, &url_sqlite, false, &sink, &err),
                   "cannot be loaded");
    assert_refused(target_view_begin(&target, NULL, &err), "cannot be read");
    assert_refused(target_stamp(&target, &stamp, &err), "cannot be read");
    assert_refused(scan_new(&target, &table, &url_sqlite, &arena, &err) != NULL, "cannot be read");
    assert_refused(target_carry_sequences(&target, NULL, false, &count, &err),
                   "cannot be promoted");
    arena_free(&arena);
}

/* What a receiver promises beyond target.h, through the back end dir:. */
#include "targets/copies.h"
#include "targets/loading.h"
#include "tests/support/applying.h"
#include "tests/support/consumer.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define INSERTED(table, a) "{\"op\":\"insert\",\"table\":\"" table "\",\"row\":{\"a\":" #a "}}"
#define LINE(lsn, changes) "{\"lsn\":" #lsn ",\"changes\":[" changes "]}\n"

static struct applying on;
static struct error err;

static void enter(void)
{
    scene_enter();
    applying_start(&on, "dir:out", NULL);
}

static void leave(void)
{
    applying_stop(&on);
    scene_leave();
}

TestSuite(dir, .init = enter, .fini = leave);

static struct target *open_another(const char *group)
{
    return target_open(&on.url, &(struct target_options){.group = group}, &err);
}

static int64_t claim(struct target *target, const char *queue)
{
    int64_t epoch = 0;
    struct progress progress;
    ASSERT_OK(target_claim(target, queue, &epoch, &progress, &err), err);
    progress_free(&progress);
    return epoch;
}

static bool insert(struct target *target, lsn_t lsn, const struct value *row)
{
    return target_begin_source(target, lsn, 0, &err) &&
           target_apply_all(target, &(struct change){CHANGE_INSERT, &on.table, .row = row}, 1,
                            &err);
}

static bool commit(struct target *target, lsn_t lsn)
{
    bool ok = target_commit(target, &(struct progress){.watermark = lsn}, &err);
    target_rollback(target);
    return ok;
}

static bool send(const char *queue, int64_t epoch, lsn_t lsn, const struct value *row)
{
    bool ok = target_begin(on.target, queue, epoch, &err) && insert(on.target, lsn, row) &&
              commit(on.target, lsn);
    target_rollback(on.target);
    return ok;
}

static void begin_copy(struct target *target, const char *table, const char *queue, bool replace)
{
    static struct definition definition;
    definition.table = (struct table){table, on.columns, .column_count = 1};
    struct rows_sink sink;
    ASSERT_OK(target_load_begin(target, &definition, NULL, replace, &sink, &err), err);
    target_load_set_queue(target, queue);
    ASSERT_OK(sink.row(sink.context, ROW(INT(0)), &err), err);
}

static void copy(const char *table, const char *queue, bool replace, lsn_t lsn)
{
    begin_copy(on.target, table, queue, replace);
    ASSERT_OK(target_load_commit(on.target, lsn, &err), err);
}

Test(dir, copies_take_their_places_among_the_transactions)
{
    copy("u", "q", false, 20);
    copy("v", "q", true, 20);
    copy("w", "q", false, 30);
    copy("x", "q", false, 50);
    copy("withdrawn", "q", false, 20);
    ASSERT_OK(target_forget_copy(on.target, "withdrawn", &err), err);
    ASSERT_TEXT(consumer_take("out"), "");
    ASSERT_OK(target_begin(on.target, "q", on.epoch, &err) && insert(on.target, 10, ROW(INT(1))) &&
                  insert(on.target, 30, ROW(INT(2))) && commit(on.target, 49),
              err);
    /* clang-format off */
    ASSERT_TEXT(consumer_take_untimed("out"),
                LINE(10, INSERTED("t", 1))
                LINE(20, INSERTED("u", 0) ",{\"op\":\"truncate\",\"table\":\"v\"}," INSERTED("v", 0))
                LINE(30, INSERTED("w", 0) "," INSERTED("t", 2)));
    /* clang-format on */
    for (lsn_t lsn = 50; lsn <= 51; lsn++) {
        ASSERT_OK(target_begin(on.target, "q", on.epoch, &err) && commit(on.target, lsn), err);
    }
    ASSERT_TEXT(consumer_take_untimed("out"), LINE(50, INSERTED("x", 0)));
    cr_assert_eq(consumer_count_hidden("out"), 0);
}

Test(dir, no_change_overtakes_the_copy_that_another_queue_has)
{
    int64_t epoch = claim(on.target, "r");
    copy("t", "r", false, 20);
    cr_assert(!send("q", on.epoch, 30, ROW(INT(1))) && err.kind == ERROR_HELD);
    ASSERT_OK(target_begin(on.target, "r", epoch, &err) && commit(on.target, 20), err);
    ASSERT_OK(send("q", on.epoch, 30, ROW(INT(1))), err);
    ASSERT_TEXT(consumer_take_untimed("out"),
                LINE(20, INSERTED("t", 0)) LINE(30, INSERTED("t", 1)));
}

Test(dir, a_damaged_copy_is_not_delivered)
{
    copy("t", "q", false, 20);
    const char *file = scene_query("out/.lockstep/progress.db", "SELECT file FROM receiver_copies");
    cr_assert_eq(truncate(scene_format("out/.lockstep/%s", file), 10), 0);
    cr_assert(!send("q", on.epoch, 30, ROW(INT(1))) && err.kind == ERROR_FAILED);
    ASSERT_CONTAINS(err.message, "is missing or damaged");
    ASSERT_TEXT(consumer_take("out"), "");
}

Test(dir, a_stale_applier_or_load_delivers_nothing)
{
    struct target *stale = open_another("g");
    ASSERT_OK(target_begin(stale, "q", on.epoch, &err) && insert(stale, 10, ROW(INT(1))) &&
                  insert(stale, 20, ROW(INT(2))),
              err);
    on.epoch = claim(on.target, "q");
    cr_assert_eq(consumer_count_hidden("out"), 1, "a file that is being written was swept");
    ASSERT_OK(send("q", on.epoch, 10, ROW(INT(1))), err);
    cr_assert(!commit(stale, 20) && err.kind == ERROR_FENCED);

    begin_copy(stale, "u", "q", false);
    ASSERT_OK(target_end_copies(on.target, &err), err);
    cr_assert(!target_load_commit(stale, 15, &err) && err.kind == ERROR_FENCED);
    target_free(stale);
    ASSERT_OK(target_begin(on.target, "q", on.epoch, &err) && commit(on.target, 30), err);
    ASSERT_TEXT(consumer_take("out"), LINE(10, INSERTED("t", 1)));
    cr_assert_eq(consumer_count_hidden("out"), 0);
}

Test(dir, a_queue_that_is_behind_puts_no_file_behind_another)
{
    int64_t epoch = claim(on.target, "a");
    ASSERT_OK(send("q", on.epoch, 100, ROW(INT(1))), err);
    cr_assert_eq(access("out/0000000000000000100-000000000001.q.jsonl", F_OK), 0);
    consumer_take("out");
    ASSERT_OK(send("a", epoch, 9, ROW(INT(2))), err);
    cr_assert_eq(access("out/0000000000000000100-000000000002.a.jsonl", F_OK), 0);
    ASSERT_TEXT(consumer_take("out"), LINE(9, INSERTED("t", 2)));

    cr_assert(open_another("other") == NULL && err.kind == ERROR_INPUT);
    ASSERT_CONTAINS(err.message, "belongs to group g");
}

/* The limit strikes the batch first, then the progress file, and at last neither. */
Test(dir, a_full_disk_loses_and_repeats_nothing)
{
    static char text[5000];
    memset(text, 'x', sizeof text);
    struct rlimit usual;
    cr_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    const struct value *row = ROW({.kind = VALUE_TEXT, .size = sizeof text, .data = text});
    const char *causes = "";
    bool ok = false;
    for (rlim_t limit = 1000; !ok; limit *= 2) {
        cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, usual.rlim_max}), 0);
        ok = send("q", on.epoch, 10, row);
        cr_assert_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
        if (!ok) {
            cr_assert_eq(err.kind, ERROR_UNAVAILABLE, "%s", err.message);
            causes = scene_format("%s\n%s", causes, err.message);
            on.epoch = claim(on.target, "q");
            ASSERT_TEXT(consumer_take("out"), "");
            cr_assert_eq(consumer_count_hidden("out"), 0);
        }
    }
    ASSERT_CONTAINS(causes, ".tmp");
    ASSERT_CONTAINS(causes, "progress.db");
    ASSERT_TEXT(consumer_take("out"), scene_format(LINE(10, INSERTED("t", "%.5000s")), text));
}

Test(dir, a_batch_that_cannot_be_renamed_is_committed_and_comes_later)
{
    const char *name = "out/0000000000000000020-000000000002.q.jsonl";
    ASSERT_OK(send("q", on.epoch, 10, ROW(INT(1))), err);
    consumer_take("out");
    cr_assert_eq(mkdir(name, 0700), 0);
    cr_assert(!send("q", on.epoch, 20, ROW(INT(2))) && err.kind == ERROR_UNAVAILABLE);
    cr_assert_eq(rmdir(name), 0);
    struct progress progress;
    ASSERT_OK(target_claim(on.target, "q", &on.epoch, &progress, &err), err);
    cr_assert_eq(progress.watermark, 20);
    progress_free(&progress);
    ASSERT_TEXT(consumer_take("out"), LINE(20, INSERTED("t", 2)));
}

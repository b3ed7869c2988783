/* A queue's files are damaged at rest. Whatever is done next, the target never gets a gap, a repeat
 * or a wrong value, and a failover is right or says that it is not. */
#include "base/mem.h"
#include "tests/support/disk.h"
#include "tests/support/fault_run.h"

#include <string.h>
#include <unistd.h>

#define STORE FAULT_RUN_SITE "/history.db"
#define LAST 30

static struct fault_run fault_run;
static int noticed;

static void shell(const char *script)
{
    RUN_OK(ARGV("sh", "-ec", script));
}

/* Leaves 1 to 5 applied and dropped, and 6 to 20 waiting in three frames, all in the queue's log.
 */
static void arrange(void)
{
    scene_enter();
    scene_seed(20260507);
    fault_run_begin(&fault_run);
    disk_share(true);
    ledger_set_long_share(fault_run.ledger, INT_MAX);
    for (lsn_t lsn = 5; lsn <= 20; lsn += 5) {
        fault_run_write(&fault_run, lsn - 5, lsn);
        fault_run_put(&fault_run, "g", lsn);
        for (int i = 0; lsn == 5 && i < 3; i++) {
            LOCKSTEP_OK("apply", i % 2 == 0 ? "history" : "books", "--once");
        }
    }
    fault_run_write(&fault_run, 0, LAST);
    fault_run.may_refuse = true;
    shell("cp -a " FAULT_RUN_SITE " sound");
}

static void leave(void)
{
    ledger_free(fault_run.ledger);
    scene_leave();
}

TestSuite(damage, .init = arrange, .fini = leave);

static void restore(void)
{
    shell("rm -r " FAULT_RUN_SITE "; cp -a sound " FAULT_RUN_SITE);
}

static void checkpoint(void)
{
    scene_sql(STORE, "PRAGMA wal_checkpoint(TRUNCATE)");
}

static int attempt(struct outcome outcome)
{
    cr_assert_leq(outcome.code, 3, "exit %d:\n%s", outcome.code, outcome.err);
    return outcome.code;
}

/* Returns the exit code of the failover. */
static int carry_on(bool feeds)
{
    int codes = 0;
    if (feeds) {
        codes += attempt(LOCKSTEP("put", "books", FAULT_RUN_INPUT));
        codes += attempt(LOCKSTEP("put", "history", FAULT_RUN_INPUT));
        codes += attempt(LOCKSTEP("apply", "history", "--once"));
        codes += attempt(LOCKSTEP("apply", "books", "--once"));
    }
    struct outcome outcome = LOCKSTEP("failover", "g", "--json");
    codes += attempt(outcome);
    fault_run_assert_failed_over(&fault_run, outcome);
    lsn_t applied = fault_run_assert_whole(&fault_run);
    cr_assert(!feeds || codes > 0 || applied == LAST, "it stopped at %" PRI_LSN " without a word",
              applied);
    noticed += codes > 0 || applied < 20;
    return outcome.code;
}

/* Frames have checksums of their own, so these are the bytes that a random flip rarely finds. */
Test(damage, to_a_number_that_says_where_the_queue_stands_is_noticed)
{
    static const char *const damages[] = {
        "UPDATE queue_state SET deleted_sequence = deleted_sequence + 1",
        "UPDATE queue_state SET deleted_sequence = deleted_sequence - 1",
        "UPDATE queue_state SET deleted_lsn = deleted_lsn + 16",
        "UPDATE frames SET through_lsn = through_lsn + 4 WHERE through_lsn = 20",
        "UPDATE frames SET through_lsn = through_lsn - 4 WHERE through_lsn = 20",
        "UPDATE frames SET sequence = sequence + 8 WHERE through_lsn = 20",
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        cr_log_info("%s", damages[i]);
        restore();
        scene_sql(STORE, damages[i]);
        cr_assert_eq(carry_on(true), 0);
        cr_assert_eq(noticed, (int)i + 1);
    }
}

/* Most of a file is zeros that mean nothing. */
static void flip_bit(struct buf *bytes)
{
    size_t at;
    do {
        at = scene_random(bytes->size);
    } while (bytes->data[at] == 0 && scene_random(50) > 0);
    bytes->data[at] = (char)(bytes->data[at] ^ 1 << scene_random(8));
}

Test(damage, to_random_bytes_or_by_truncation_never_reaches_the_target)
{
    long rounds = 16 * scene_setting("TEST_FAULT_ROUNDS", 1);
    for (long round = 0; round < rounds; round++) {
        restore();
        bool in_log = round % 4 == 0;
        if (!in_log) {
            checkpoint();
        }
        const char *path = in_log ? STORE "-wal" : STORE;
        struct buf bytes = scene_read_bytes(path);
        cr_assert_gt(bytes.size, 0);
        if (scene_random(4) == 0) {
            bytes.size = scene_random(bytes.size);
        } else {
            flip_bit(&bytes);
        }
        scene_write_bytes(path, bytes.data, bytes.size);
        buf_free(&bytes);
        carry_on(scene_random(2) == 0);
    }
    cr_assert_gt(noticed, 0);
    cr_log_info("%d of %ld damages mattered", noticed, rounds);
}

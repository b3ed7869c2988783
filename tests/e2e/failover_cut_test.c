/* A real PostgreSQL stream, with each queue's feed cut at a byte of its own. */
#include "tests/support/mishap.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ROUNDS = 5
};

TestSuite(failover_cut, .init = scene_enter, .fini = scene_leave);

static const char *source_text(void)
{
    return scene_read(scene_data("bank.v2.jsonl"));
}

/* What the stream says, read with no help from the program. */
struct truth {
    lsn_t lsn; /* Of the last commit counted. */
    int64_t sum;
    int64_t rows;
};

static struct truth truth_of(const char *text, lsn_t limit)
{
    struct truth truth = {0};
    struct truth open = {0};
    for (const char *end = strchr(text, '\n'); end != NULL; end = strchr(text, '\n')) {
        const char *line = scene_format("%.*s", (int)(end - text), text);
        text = end + 1;
        if (strstr(line, "\"table\":\"history\"") != NULL) {
            open.sum += strtoll(report_field(line, "columns.2.value"), NULL, 10);
            open.rows++;
        } else if (strstr(line, "\"action\":\"C\"") != NULL) {
            const char *lsn = report_field(line, "nextlsn");
            cr_assert(lsn_parse(lsn, strlen(lsn), &open.lsn));
            if (open.lsn > limit) {
                break;
            }
            truth = open;
        }
    }
    return truth;
}

/* Feeds each queue a prefix that ends in a different part of the stream. Returns the lowest commit.
 */
static lsn_t feed_cut(void)
{
    const char *text = source_text();
    size_t quarter = strlen(text) / 4;
    size_t turn = scene_random(BANK_QUEUE_COUNT);
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        size_t size = quarter * (1 + (i + turn) % BANK_QUEUE_COUNT) + scene_random(quarter - 4096);
        /* A last line that lacks only its newline would count as whole. */
        size -= text[size] == '\n' ? 1 : 0;
        const char *prefix = scene_format("%.*s", (int)size, text);
        scene_write("feed.jsonl", prefix);
        int code = LOCKSTEP("put", bank_queues[i], "feed.jsonl").code;
        cr_assert(code == 0 || code == 2, "put exited with %d", code);
        lowest = lsn_min(lowest, truth_of(prefix, LSN_MAX).lsn);
    }
    return lowest;
}

static void enter_round(int round)
{
    const char *folder = scene_path(scene_format("round%d", round));
    cr_assert(mkdir(folder, 0700) == 0 && chdir(folder) == 0);
}

Test(failover_cut, the_sums_are_the_sources_at_the_printed_lsn)
{
    scene_seed(20260301);
    for (int round = 0; round < ROUNDS; round++) {
        enter_round(round);
        bank_create(NULL);
        struct process *run = round % 2 == 1 ? LOCKSTEP_START("run", "bank") : NULL;
        lsn_t lowest = feed_cut();
        if (round == 2) {
            bank_apply_all();
        }
        const char *report = LOCKSTEP_OK("failover", "bank", "--json").out;
        ASSERT_FIELD(report, "lsn", scene_format("%" PRI_LSN, lowest));
        if (run != NULL) {
            process_kill(run, SIGTERM);
        }
        struct truth truth = truth_of(source_text(), lowest);
        bank_assert_balanced();
        cr_assert_eq(bank_sums().history, truth.sum);
        cr_assert_eq(bank_sums().history_rows, truth.rows);
    }
}

Test(failover_cut, with_sync_off_the_target_is_torn_and_failover_exits_3)
{
    scene_seed(20260302);
    bank_create(ARGV("sync=off"));
    feed_cut();
    bank_apply_all();
    cr_assert_not(bank_is_balanced(bank_sums()));
    ASSERT_FIELD(LOCKSTEP_EXITS(3, "failover", "bank", "--json").out, "consistent", "false");
}

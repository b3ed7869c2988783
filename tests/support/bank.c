#include "tests/support/bank.h"

#include "base/buf.h"
#include "base/mem.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <stdlib.h>

#define LSN_STEP 10
#define ACCOUNTS 50
#define TELLERS 6
#define BRANCHES 2
#define MAX_ARGUMENTS 32

const char *const bank_queues[BANK_QUEUE_COUNT] = {"accounts", "tellers", "history"};

void bank_create(const char *const *settings)
{
    scene_sql(BANK_TARGET, scene_read(scene_data("bank.sql")));
    const char *argv[MAX_ARGUMENTS] = {
        process_lockstep_path(), "group", "create", "bank", "--target", BANK_TARGET,
    };
    for (size_t count = 6; settings != NULL && *settings != NULL; count++) {
        cr_assert(count + 1 < MAX_ARGUMENTS);
        argv[count] = *settings++;
    }
    RUN_OK(argv);
    LOCKSTEP_OK("queue", "add", "accounts", "--group", "bank", "--tables", "accounts");
    LOCKSTEP_OK("queue", "add", "tellers", "--group", "bank", "--tables", "tellers,branches");
    LOCKSTEP_OK("queue", "add", "history", "--group", "bank", "--tables", "history");
}

/* The first round publishes everything, so the second finds every gate as open as it will get. */
void bank_apply_all(void)
{
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
            LOCKSTEP_OK("apply", bank_queues[i], "--once");
        }
    }
}

struct bank_sums bank_sums(void)
{
    const char *row =
        scene_query(BANK_TARGET, "SELECT (SELECT coalesce(sum(balance), 0) FROM accounts),"
                                 " (SELECT coalesce(sum(balance), 0) FROM tellers),"
                                 " (SELECT coalesce(sum(balance), 0) FROM branches),"
                                 " coalesce(sum(delta), 0), count(*) FROM history");
    int64_t values[5];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        char *end = NULL;
        values[i] = strtoll(row, &end, 10);
        cr_assert(end != row);
        row = end + (*end == '|');
    }
    return (struct bank_sums){values[0], values[1], values[2], values[3], values[4]};
}

static const char *describe(struct bank_sums sums)
{
    return scene_format("accounts %" PRId64 ", tellers %" PRId64 ", branches %" PRId64
                        ", history %" PRId64 " in %" PRId64 " rows",
                        sums.accounts, sums.tellers, sums.branches, sums.history,
                        sums.history_rows);
}

bool bank_is_balanced(struct bank_sums sums)
{
    return sums.accounts == sums.history && sums.tellers == sums.history &&
           sums.branches == sums.history;
}

void bank_assert_balanced(void)
{
    struct bank_sums sums = bank_sums();
    cr_assert(bank_is_balanced(sums), "the books do not balance: %s", describe(sums));
}

struct bank_entry {
    const char *line;
    int64_t total; /* Of the amounts so far. */
};

struct bank_stream {
    struct bank_stream *earlier;
    size_t count;
    struct bank_entry entries[]; /* From 1. */
};

/* Keeps every stream reachable, so that none is a leak. */
static struct bank_stream *streams;

static void add_opening_rows(struct buf *line)
{
    static const struct {
        const char *table;
        const char *columns;
        int count;
    } tables[] = {
        {"branches", "", BRANCHES},
        {"tellers", "\"branch\":1,", TELLERS},
        {"accounts", "\"owner\":\"someone\",", ACCOUNTS},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (int id = 1; id <= tables[i].count; id++) {
            buf_add_format(
                line, "{\"op\":\"insert\",\"table\":\"%s\",\"row\":{\"id\":%d,%s\"balance\":0}},",
                tables[i].table, id, tables[i].columns);
        }
    }
}

/* Credits a row picked at random, and returns its id. */
static size_t add_credit(struct buf *line, const char *table, int64_t *balances, size_t count,
                         int64_t amount)
{
    size_t index = scene_random(count);
    balances[index] += amount;
    buf_add_format(line,
                   "{\"op\":\"update\",\"table\":\"%s\",\"key\":{\"id\":%zu},"
                   "\"row\":{\"balance\":%" PRId64 "}},",
                   table, index + 1, balances[index]);
    return index + 1;
}

const struct bank_stream *bank_generate(size_t count)
{
    struct bank_stream *stream =
        mem_zeroed(1, sizeof *stream + (count + 1) * sizeof(struct bank_entry));
    stream->count = count;
    stream->earlier = streams;
    streams = stream;

    int64_t accounts[ACCOUNTS] = {0};
    int64_t tellers[TELLERS] = {0};
    int64_t branches[BRANCHES] = {0};
    struct buf line = {0};
    for (size_t number = 1; number <= count; number++) {
        int64_t amount = 1 + (int64_t)scene_random(1000);
        line.size = 0;
        buf_add_format(&line, "{\"lsn\":%" PRI_LSN ",\"changes\":[", bank_lsn(number));
        if (number == 1) {
            add_opening_rows(&line);
        }
        size_t account = add_credit(&line, "accounts", accounts, ACCOUNTS, amount);
        size_t teller = add_credit(&line, "tellers", tellers, TELLERS, amount);
        add_credit(&line, "branches", branches, BRANCHES, amount);
        stream->entries[number] = (struct bank_entry){
            .line = scene_format("%s{\"op\":\"insert\",\"table\":\"history\",\"row\":"
                                 "{\"account\":%zu,\"teller\":%zu,\"delta\":%" PRId64 "}}]}\n",
                                 buf_text(&line), account, teller, amount),
            .total = stream->entries[number - 1].total + amount,
        };
    }
    buf_free(&line);
    return stream;
}

const struct bank_stream *bank_enter(uint64_t seed, size_t count, const char *const *settings)
{
    scene_enter();
    scene_seed(seed);
    const struct bank_stream *stream = bank_generate(count);
    bank_create(settings);
    return stream;
}

lsn_t bank_lsn(size_t number)
{
    return (lsn_t)number * LSN_STEP;
}

const char *bank_lines(const struct bank_stream *stream, size_t first, size_t last)
{
    cr_assert(first >= 1 && last <= stream->count);
    struct buf text = {0};
    for (size_t number = first; number <= last; number++) {
        buf_add_text(&text, stream->entries[number].line);
    }
    const char *lines = scene_format("%s", buf_text(&text));
    buf_free(&text);
    return lines;
}

void bank_put(const struct bank_stream *stream, const char *name, size_t first, size_t last)
{
    scene_write("bank_put.jsonl", bank_lines(stream, first, last));
    LOCKSTEP_OK("put", name, "bank_put.jsonl");
}

struct bank_sums bank_expected(const struct bank_stream *stream, lsn_t lsn)
{
    int64_t number = lsn_min(lsn, bank_lsn(stream->count)) / LSN_STEP;
    int64_t total = stream->entries[number].total;
    return (struct bank_sums){total, total, total, total, number};
}

void bank_assert_at(const struct bank_stream *stream, lsn_t lsn)
{
    ASSERT_TEXT(describe(bank_sums()), describe(bank_expected(stream, lsn)));
}

void bank_await(const char *queue, const char *condition)
{
    const char *query =
        scene_format("SELECT count(*) FROM mcgsync WHERE recvq = '%s' AND %s", queue, condition);
    AWAIT(scene_query_int("lockstep.db", query) == 1);
}

void bank_start_appliers(struct process **appliers)
{
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        appliers[i] = LOCKSTEP_START("apply", bank_queues[i]);
    }
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        bank_await(bank_queues[i], "applier_generation > 0");
    }
}

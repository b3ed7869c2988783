#include "tests/support/ledger.h"

#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "message/frame.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

#define KEYS 20
#define LONG_ONE_IN 100
#define SHORT_MEMO_SIZE 8
#define LONG_MEMO_SIZE 8192

/* What one transaction writes to one table: `rows` equal rows, perhaps none. */
struct entry {
    int rows;
    int id;
    int amount;
    size_t memo_size;
};

struct posting {
    struct entry entries[LEDGER_TABLES];
};

struct ledger {
    const char *target;
    int long_one_in;
    struct posting *postings; /* Of LSN n at n - 1. */
    size_t count;
    size_t capacity;
};

const char *ledger_table_name(enum ledger_table table)
{
    static const char *const names[LEDGER_TABLES] = {"accounts", "branches", "history"};
    return names[table];
}

struct ledger *ledger_new(const char *target)
{
    if (!text_starts_with(target, "postgresql:")) {
        scene_sql(target, "PRAGMA journal_mode=WAL");
    }
    scene_sql(target, "CREATE TABLE history(lsn INTEGER, id INTEGER, amount INTEGER, memo TEXT)");
    for (enum ledger_table table = 0; table < LEDGER_HISTORY; table++) {
        const char *name = ledger_table_name(table);
        scene_sql(target,
                  scene_format("CREATE TABLE %s(lsn INTEGER, id INTEGER PRIMARY KEY,"
                               " amount INTEGER, memo TEXT);"
                               "WITH RECURSIVE n(id) AS (SELECT 0 UNION SELECT id + 1 FROM n"
                               " WHERE id + 1 < %d) INSERT INTO %s SELECT 0, id, 0, '' FROM n",
                               name, KEYS, name));
    }
    struct ledger *ledger = mem_zeroed(1, sizeof(*ledger));
    ledger->target = target;
    ledger->long_one_in = LONG_ONE_IN;
    return ledger;
}

void ledger_set_target(struct ledger *ledger, const char *target)
{
    ledger->target = target;
}

void ledger_set_long_share(struct ledger *ledger, int one_in)
{
    ledger->long_one_in = one_in;
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->postings);
    free(ledger);
}

static struct posting random_posting(int long_one_in)
{
    struct posting posting;
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        posting.entries[table] = (struct entry){.rows = 1, .memo_size = SHORT_MEMO_SIZE};
        posting.entries[table].id = (int)scene_random(KEYS);
        posting.entries[table].amount = (int)scene_random(10000) - 5000;
    }
    posting.entries[LEDGER_BRANCHES].rows = scene_random(4) > 0;
    posting.entries[LEDGER_HISTORY].rows += (int)scene_random(2);

    if (scene_random((uint64_t)long_one_in) == 0) {
        /* Two to four frames: of one long value, or of many rows. */
        size_t size = FRAME_MAX_SIZE + scene_random(2 * FRAME_MAX_SIZE);
        if (scene_random(3) == 0) {
            posting.entries[LEDGER_ACCOUNTS].memo_size = size;
        } else {
            posting.entries[LEDGER_HISTORY].memo_size = LONG_MEMO_SIZE;
            posting.entries[LEDGER_HISTORY].rows = (int)(size / LONG_MEMO_SIZE) + 1;
        }
    }
    return posting;
}

static const struct entry *entry_at(const struct ledger *ledger, enum ledger_table table, lsn_t lsn)
{
    cr_assert(lsn >= 1 && (size_t)lsn <= ledger->count, "the source has no LSN %" PRI_LSN, lsn);
    return &ledger->postings[lsn - 1].entries[table];
}

static void add_memo(struct buf *text, const struct entry *entry)
{
    memset(buf_reserve(text, entry->memo_size), 'm', entry->memo_size);
    text->size += entry->memo_size;
}

static void add_change(struct buf *input, enum ledger_table table, lsn_t lsn,
                       const struct entry *entry)
{
    buf_add_format(input, "{\"table\":\"%s\",", ledger_table_name(table));
    if (table == LEDGER_HISTORY) {
        buf_add_text(input, "\"op\":\"insert\",");
    } else {
        buf_add_format(input, "\"op\":\"update\",\"key\":{\"id\":%d},", entry->id);
    }
    buf_add_format(input, "\"row\":{\"lsn\":%" PRI_LSN ",\"id\":%d,\"amount\":%d,\"memo\":\"", lsn,
                   entry->id, entry->amount);
    add_memo(input, entry);
    buf_add_text(input, "\"}}");
}

/* A line for each change, so that input can break off between the parts of a transaction. */
static void add_transaction(struct buf *input, const struct ledger *ledger, lsn_t lsn)
{
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        const struct entry *entry = entry_at(ledger, table, lsn);
        for (int row = 1; row <= entry->rows; row++) {
            if (table == LEDGER_HISTORY && row == entry->rows) {
                buf_add_format(input, "{\"lsn\":%" PRI_LSN ",\"changes\":[", lsn);
            } else {
                buf_add_text(input, "{\"more\":true,\"changes\":[");
            }
            add_change(input, table, lsn, entry);
            buf_add_text(input, "]}\n");
        }
    }
}

static void generate(struct ledger *ledger, lsn_t through)
{
    ledger->postings =
        mem_grow(ledger->postings, &ledger->capacity, (size_t)through, sizeof(struct posting));
    while (ledger->count < (size_t)through) {
        ledger->postings[ledger->count++] = random_posting(ledger->long_one_in);
    }
}

static void add_statement(struct buf *script, enum ledger_table table, lsn_t lsn,
                          const struct entry *entry)
{
    if (table == LEDGER_HISTORY) {
        buf_add_text(script, "INSERT INTO history VALUES");
    } else {
        buf_add_format(script, "UPDATE %s SET (lsn, id, amount, memo) =", ledger_table_name(table));
    }
    buf_add_format(script, " (%" PRI_LSN ", %d, %d, '", lsn, entry->id, entry->amount);
    add_memo(script, entry);
    buf_add_text(script,
                 table == LEDGER_HISTORY ? "');" : scene_format("') WHERE id = %d;", entry->id));
}

void ledger_commit(struct ledger *ledger, const char *url, const char *first, lsn_t after,
                   lsn_t through)
{
    generate(ledger, through);
    struct buf script = {0};
    buf_add_text(&script, first);
    for (lsn_t lsn = after + 1; lsn <= through; lsn++) {
        buf_add_text(&script, "BEGIN;");
        for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
            const struct entry *entry = entry_at(ledger, table, lsn);
            for (int row = 0; row < entry->rows; row++) {
                add_statement(&script, table, lsn, entry);
            }
        }
        buf_add_text(&script, "COMMIT;");
    }
    scene_sql(url, buf_text(&script));
    buf_free(&script);
}

char *ledger_input(struct ledger *ledger, lsn_t after, lsn_t through)
{
    generate(ledger, through);
    struct buf input = {0};
    for (lsn_t lsn = after + 1; lsn <= through; lsn++) {
        add_transaction(&input, ledger, lsn);
    }
    return buf_take(&input);
}

lsn_t ledger_position(const struct ledger *ledger, enum ledger_table table)
{
    return scene_query_int(ledger->target, scene_format("SELECT coalesce(max(lsn), 0) FROM %s",
                                                        ledger_table_name(table)));
}

lsn_t ledger_last_change(const struct ledger *ledger, enum ledger_table table, lsn_t lsn)
{
    while (lsn > LSN_NONE && entry_at(ledger, table, lsn)->rows == 0) {
        lsn--;
    }
    return lsn;
}

/* Newest first. An update hides the earlier ones of its row. */
static char *expected_rows(const struct ledger *ledger, enum ledger_table table, lsn_t position)
{
    struct buf rows = {0};
    bool hidden[KEYS] = {false};
    for (lsn_t lsn = position; lsn > LSN_NONE; lsn--) {
        const struct entry *entry = entry_at(ledger, table, lsn);
        for (int row = 0; row < entry->rows && !hidden[entry->id]; row++) {
            buf_add_format(&rows, "%s%" PRI_LSN "|%d|%d|%zu", rows.size ? "\n" : "", lsn, entry->id,
                           entry->amount, entry->memo_size);
            hidden[entry->id] = table != LEDGER_HISTORY;
        }
    }
    return buf_take(&rows);
}

static const char *read_rows(const struct ledger *ledger, enum ledger_table table)
{
    return scene_query(ledger->target, scene_format("SELECT lsn, id, amount, length(memo) FROM %s"
                                                    " WHERE lsn > 0 ORDER BY lsn DESC",
                                                    ledger_table_name(table)));
}

void ledger_assert_atomic(const struct ledger *ledger)
{
    const char *counts =
        scene_query(ledger->target, "SELECT lsn, count(*) FROM history GROUP BY 1");
    for (char *end; *counts != '\0'; counts = end) {
        lsn_t lsn = strtoll(counts, &end, 10);
        long rows = strtol(end + 1, &end, 10);
        cr_assert_eq(rows, entry_at(ledger, LEDGER_HISTORY, lsn)->rows,
                     "history has %ld rows of LSN %" PRI_LSN, rows, lsn);
    }
}

bool ledger_is_at(const struct ledger *ledger, lsn_t lsn)
{
    bool equal = true;
    for (enum ledger_table table = 0; equal && table < LEDGER_TABLES; table++) {
        char *expected = expected_rows(ledger, table, lsn);
        equal = text_equal(read_rows(ledger, table), expected);
        free(expected);
    }
    return equal;
}

lsn_t ledger_assert_whole(const struct ledger *ledger, enum ledger_table table)
{
    /* One query gives both the rows and the position, so they are of the same moment. */
    const char *rows = read_rows(ledger, table);
    lsn_t position = strtoll(rows, NULL, 10);
    char *expected = expected_rows(ledger, table, position);
    ASSERT_TEXT(rows, expected);
    free(expected);
    return position;
}

void ledger_assert_at(const struct ledger *ledger, lsn_t lsn)
{
    for (enum ledger_table table = 0; table < LEDGER_TABLES; table++) {
        lsn_t position = ledger_assert_whole(ledger, table);
        cr_assert_eq(position, ledger_last_change(ledger, table, lsn),
                     "%s is at LSN %" PRI_LSN ", not %" PRI_LSN, ledger_table_name(table), position,
                     lsn);
    }
}

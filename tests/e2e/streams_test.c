/* Streams recorded from PostgreSQL with wal2json arrive exactly. */
#include "base/mem.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <sqlite3.h>

#define TARGET "target.db"

TestSuite(streams, .init = scene_enter, .fini = scene_leave);

/* `tables` has an entry for each queue. */
static void replicate(const char *schema, const char *stream, const char *const *tables,
                      const char *setting)
{
    scene_sql(TARGET, scene_read(scene_data(schema)));
    LOCKSTEP_OK("group", "create", "recorded", "--target", TARGET, setting);
    for (size_t i = 0; tables[i]; i++) {
        LOCKSTEP_OK("queue", "add", scene_format("q%zu", i), "--group", "recorded", "--tables",
                    tables[i]);
    }
    struct process *supervisor = LOCKSTEP_START("run", "recorded");
    LOCKSTEP_OK("put", "recorded", scene_data(stream));
    /* The second time adds nothing, even to a table with no key. */
    LOCKSTEP_OK("put", "recorded", scene_data(stream));
    LOCKSTEP_OK("wait", "recorded", "--timeout", "60");
    process_expect(process_kill(supervisor, SIGTERM), 0, __FILE__, __LINE__);
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT recvq, lsn, reason FROM exceptions"), "");
}

/* quote() spells out the storage class along with the value. */
static void assert_things(const char *column, const char *expected)
{
    ASSERT_TEXT(
        scene_query(TARGET, scene_format("SELECT quote(%s) FROM things ORDER BY id", column)),
        expected);
}

/* SQLite's own conversions between text and REAL are inexact, so they are kept out of this. */
static void assert_ratios(const double *expected, size_t count)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *query = NULL;
    cr_assert_eq(sqlite3_open(TARGET, &db), SQLITE_OK);
    cr_assert_eq(sqlite3_prepare_v2(db, "SELECT ratio FROM things ORDER BY id", -1, &query, NULL),
                 SQLITE_OK);
    for (size_t i = 0; i < count; i++) {
        cr_assert_eq(sqlite3_step(query), SQLITE_ROW);
        cr_assert_eq(sqlite3_column_type(query, 0), SQLITE_FLOAT);
        double ratio = sqlite3_column_double(query, 0);
        cr_assert(ratio == expected[i], "%a is not %a", ratio, expected[i]);
    }
    sqlite3_finalize(query);
    sqlite3_close(db);
}

/* The result is what awkward.postgresql.sql leaves in PostgreSQL. */
static void assert_awkward_arrives(const char *setting)
{
    replicate("awkward.sqlite.sql", "awkward.v2.jsonl",
              ARGV("things", "twins,scratch", "Order Items"), setting);

    assert_things("id", "2\n3\n9223372036854775807");
    assert_things("code", "'c'\n'b'\n'a'");
    assert_things("amount", "'123456789012345678901234567890'\n'1.50'\n"
                            "'0.00000000000000006938893903907228'");
    assert_things("flag", "0\nNULL\n0");
    assert_things("raw", "X''\nNULL\nX'00FF5C'");
    assert_things("doc", "NULL\n'null'\n'{\"k\": [1, 2]}'");
    const char *toasted = scene_query(TARGET, "SELECT replace(hex(zeroblob(1000)), '00', 'abc')");
    assert_things("big", scene_format("NULL\n''\n'%s'", toasted));
    static const double ratios[] = {-216237.00000035969, 1e-300, 0.30000000000000004};
    assert_ratios(ratios, COUNT_OF(ratios));

    ASSERT_TEXT(scene_query(TARGET, "SELECT quote(a), quote(b) FROM twins ORDER BY a"),
                "1|'x'\n3|NULL");
    ASSERT_TEXT(scene_query(TARGET, "SELECT quote(\"select\"), quote(\"naïve \"\"name\")"
                                    " FROM \"Order Items\""),
                "1|'Zoë\n''); drop table twins; -- 日本'");
    ASSERT_TEXT(scene_query(TARGET, "SELECT quote(id) FROM scratch"), "2");
}

Test(streams, awkward_values_arrive_exactly_in_one_batch)
{
    assert_awkward_arrives("batch_transactions=5000");
}

Test(streams, awkward_values_arrive_exactly_one_commit_at_a_time)
{
    assert_awkward_arrives("batch_transactions=1");
}

static void assert_bank_arrives(const char *stream)
{
    replicate("bank.sql", stream, ARGV("accounts", "branches,tellers", "history"), "sync=on");
    ASSERT_TEXT(scene_query(TARGET, "SELECT (SELECT sum(balance) FROM accounts),"
                                    " (SELECT sum(balance) FROM tellers),"
                                    " (SELECT sum(balance) FROM branches),"
                                    " sum(delta), count(*) FROM history"),
                "-37114|-37114|-37114|-37114|400");
    /* Not only the totals: each account and teller agrees with its own history. */
    ASSERT_TEXT(scene_query(TARGET, "SELECT id FROM accounts WHERE balance <>"
                                    " (SELECT total(delta) FROM history WHERE account = id)"
                                    " UNION ALL SELECT id FROM tellers WHERE balance <>"
                                    " (SELECT total(delta) FROM history WHERE teller = id)"),
                "");
}

Test(streams, the_bank_balances_from_wal2json_format_1)
{
    assert_bank_arrives("bank.v1.jsonl");
}

Test(streams, the_bank_balances_from_wal2json_format_2)
{
    assert_bank_arrives("bank.v2.jsonl");
}

#include "base/mem.h"
#include "tests/support/control_scene.h"
#include "tests/support/process.h"

#include <string.h>
#include <unistd.h>

TestSuite(sql, .init = control_scene_enter, .fini = control_scene_leave);

Test(sql, prints_an_aligned_table_that_text_cannot_break)
{
    ASSERT_TEXT(LOCKSTEP_OK("sql", "SELECT 'é' || char(27, 10) AS text, 5 AS n, NULL AS last"
                                   " UNION ALL SELECT 'x', 10.25, x'00ff'")
                    .out,
                "text          n  last\n"
                "-------  ------  -------\n"
                "é\\x1b\\n       5  NULL\n"
                "x        10.250  x'00ff'\n");
}

Test(sql, json_keeps_types_and_every_column)
{
    ASSERT_TEXT(LOCKSTEP_OK("sql", "--json", "SELECT 1 a, 0.1 a, NULL b, '\"' c, x'00ff' d;").out,
                "[{\"a\":1,\"a_2\":0.1,\"b\":null,\"c\":\"\\\"\",\"d\":{\"base64\":\"AP8=\"}}]\n");
    ASSERT_TEXT(LOCKSTEP_OK("sql", "--json", "SELECT * FROM sync_blame").out, "[]\n");
}

Test(sql, can_describe_the_store)
{
    ASSERT_CONTAINS(LOCKSTEP_OK("sql", "PRAGMA table_info(applymon)").out, "dbms_time");
    ASSERT_CONTAINS(LOCKSTEP_OK("sql", "SELECT name FROM pragma_table_info('mcgmon')").out,
                    "safe_lsn");
    ASSERT_CONTAINS(LOCKSTEP_OK("sql", "SELECT value FROM json_each('[42]')").out, "42");
}

Test(sql, refuses_whatever_is_not_one_reading_statement)
{
    static const char *const refused[] = {
        "DELETE FROM mcgsync",
        "UPDATE mcgsync SET state = 'I' RETURNING recvq",
        "CREATE TEMP TABLE t (id)",
        "ATTACH 'target.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA wal_checkpoint",
        "COMMIT",
        "SELECT 1; SELECT 2",
        "SELECT 1; DELETE FROM mcgsync",
        "SELECT $1",
        "SELEKT 1",
        "SELECT * FROM nowhere",
        "",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        ASSERT_TEXT(LOCKSTEP_EXITS(2, "sql", refused[i]).out, "");
    }
    cr_assert_neq(access("copy.db", F_OK), 0);
    cr_assert_eq(scene_query_int(CONTROL_FILE, "SELECT count(*) FROM mcgsync WHERE state = 'N'"),
                 3);
}

Test(sql, refuses_an_endless_result)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "sql",
                                   "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)"
                                   " SELECT zeroblob(1000000) FROM n")
                        .err,
                    "larger than 256 MB");
}

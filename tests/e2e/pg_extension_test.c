/* Extensions' configuration tables. Only some builds of the server load an extension from a test's
 * folder, so the test makes one out of `tcn`: what it adds in the transaction that creates that is
 * just what a script would leave. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#define INSTALL                                                                                    \
    "BEGIN; CREATE EXTENSION tcn;"                                                                 \
    "CREATE TABLE rates (id int PRIMARY KEY, is_standard bool); CREATE TABLE words (word text);"   \
    "CREATE TABLE internal (n int); INSERT INTO internal VALUES (1);"                              \
    "INSERT INTO rates VALUES (1, true); INSERT INTO words VALUES ('the');"                        \
    "ALTER EXTENSION tcn ADD TABLE rates; ALTER EXTENSION tcn ADD TABLE words;"                    \
    "ALTER EXTENSION tcn ADD TABLE internal;"                                                      \
    "UPDATE pg_extension SET extconfig = '{rates,words}'::regclass[],"                             \
    " extcondition = '{WHERE NOT is_standard,\"\"}' WHERE extname = 'tcn'; COMMIT"

TestSuite(pg_extension, .init = scene_enter, .fini = scene_leave);

Test(pg_extension, users_rows_arrive_and_the_scripts_are_not_doubled)
{
    const char *source, *target;
    pg_server_with_ends(&source, &target);
    scene_sql(source, INSTALL);
    scene_sql(target, INSTALL);
    scene_sql(source, "INSERT INTO rates VALUES (2, false); INSERT INTO words VALUES ('before');"
                      "INSERT INTO internal VALUES (2)");
    scene_sql(target, "INSERT INTO rates VALUES (8, true), (9, false)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=50");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "already has rows in table rates");
    scene_sql(target, "DELETE FROM rates WHERE id = 9");

    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    scene_sql(source, "INSERT INTO rates VALUES (3, false); INSERT INTO words VALUES ('after');"
                      "UPDATE rates SET is_standard = false WHERE id = 1");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("failover", "g");
    pg_assert_equal(source, target, "rates");
    ASSERT_TEXT(scene_query(target, "TABLE words ORDER BY 1"), "after\nbefore\nthe");
    ASSERT_TEXT(scene_query(target, "TABLE internal"), "1");
}

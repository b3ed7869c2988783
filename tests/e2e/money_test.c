/* Money keeps its amount, whatever each database's lc_monetary. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FILE_URL "sqlite:file.db"
#define OWN_LOCALE "RESET lc_monetary;"
#define PRICES "CREATE TABLE prices (cost money PRIMARY KEY, earlier money[]);"

/* Servers find the yen through LOCPATH. */
static void enter(void)
{
    scene_enter();
    scene_write("yen", "LC_MONETARY\nint_curr_symbol \"JPY \"\ncurrency_symbol \"Y\"\n"
                       "mon_decimal_point \".\"\nmon_thousands_sep \",\"\nmon_grouping 3\n"
                       "positive_sign \"\"\nnegative_sign \"-\"\nint_frac_digits 0\nfrac_digits 0\n"
                       "p_cs_precedes 1\np_sep_by_space 0\nn_cs_precedes 1\nn_sep_by_space 0\n"
                       "p_sign_posn 1\nn_sign_posn 1\nEND LC_MONETARY\n");
    cr_assert(chmod(scene_path("."), 0755) == 0 && mkdir("locales", 0755) == 0);
    /* It exits 1 for the categories that are missing. */
    struct outcome made =
        process_wait(process_start(ARGV("localedef", "-c", "-i", "./yen", "locales/yen")));
    cr_assert_leq(made.code, 1, "%s", made.err);
    setenv("LOCPATH", scene_path("locales"), 1);
}

TestSuite(money, .init = enter, .fini = scene_leave);

static void define(const char *group, const char *source, const char *target)
{
    /* The servers have started. With it set, the C library leaks as it loads a locale. */
    unsetenv("LOCPATH");
    LOCKSTEP_OK("group", "create", group, "--source", source, "--target", target,
                "heartbeat_ms=100");
    LOCKSTEP_OK("queue", "add", scene_format("%s_all", group), "--group", group, "--tables", "*");
}

/* Leaves the target, after `damage` has been found and repaired, with 7 and 2,500. */
static void replicate(const char *group, const char *source, const char *target, const char *damage)
{
    scene_sql(source,
              OWN_LOCALE PRICES "INSERT INTO prices VALUES (1500, '{1200,NULL,-3}'), (9, NULL)");
    define(group, source, target);
    LOCKSTEP_OK("load", group);
    struct process *run = LOCKSTEP_START("run", group);
    scene_sql(source, OWN_LOCALE
              "UPDATE prices SET cost = 2500 WHERE cost = 1500::money;"
              "INSERT INTO prices VALUES (7, '{}'); DELETE FROM prices WHERE cost = 9::money");
    struct outcome waited = LOCKSTEP("wait", group, "--timeout", "30");
    cr_assert_eq(waited.code, 0, "%s%s", waited.err, process_err(run));
    LOCKSTEP_OK("verify", group);
    scene_sql(target, damage);
    LOCKSTEP_EXITS(3, "verify", group);
    LOCKSTEP_OK("verify", group, "--repair");
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
}

static void assert_amounts(const char *url, const char *locale)
{
    scene_sql(url, scene_format("SET lc_monetary = '%s'; CREATE TABLE amounts AS SELECT"
                                " cost::numeric::float8, earlier[1]::numeric::float8 AS first"
                                " FROM prices",
                                locale));
    ASSERT_TEXT(scene_query(url, "SELECT * FROM amounts ORDER BY 1"), "7|NULL\n2500|1200");
}

Test(money, between_servers_that_count_different_coins)
{
    struct pg_server *yen = pg_server_new("lc_monetary = 'yen'");
    struct pg_server *cents = pg_server_new("lc_monetary = 'C'");
    const char *damage = "UPDATE prices SET cost = cost * 100";
    replicate("up", pg_server_url(yen, "a"), pg_server_url(cents, "a"), damage);
    assert_amounts(pg_server_url(cents, "a"), "C");
    replicate("down", pg_server_url(cents, "b"), pg_server_url(yen, "b"), damage);
    assert_amounts(pg_server_url(yen, "b"), "yen");

    scene_sql(pg_server_url(cents, "b"), "INSERT INTO prices VALUES (0.25)");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "down", "--truncate").err, "every digit of 0.25");
}

Test(money, yen_to_sqlite)
{
    struct pg_server *yen = pg_server_new("lc_monetary = 'yen'");
    replicate("g", pg_server_url(yen, "a"), FILE_URL, "UPDATE prices SET cost = cost / 100");
    ASSERT_TEXT(scene_query(FILE_URL, "SELECT *, typeof(cost) FROM prices ORDER BY cost"),
                "7|{}|integer\n2500|{1200,NULL,-3}|integer");

    const char *nested = pg_server_url(yen, "b");
    scene_sql(nested, "CREATE TYPE offer AS (cost money); CREATE TABLE offers (best offer[])");
    define("nested", nested, "sqlite:nested.db");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "nested").err, "column best of table offers");
}

/* As version 0.1.0 made and filled it. */
Test(money, a_text_column_keeps_its_dollar_signs)
{
    scene_sql(FILE_URL,
              "CREATE TABLE prices (cost TEXT NOT NULL, earlier TEXT, PRIMARY KEY (cost))");
    replicate("g", pg_server_url(pg_server_new("lc_monetary = 'C'"), "a"), FILE_URL,
              "UPDATE prices SET cost = '$1.00' WHERE cost = '$7.00'");
    ASSERT_TEXT(scene_query(FILE_URL, "SELECT * FROM prices ORDER BY cost"),
                "$2,500.00|{\"$1,200.00\",NULL,-$3.00}\n$7.00|{}");
}

Test(money, constants_in_the_schema_keep_their_amount_or_are_refused)
{
    struct pg_server *server = pg_server_new("lc_monetary = 'yen'");
    const char *source = pg_server_url(server, "a");
    const char *target = pg_server_url(server, "b");
    scene_sql(source, OWN_LOCALE "CREATE TABLE prices (cost money DEFAULT '1500')");
    scene_sql(target, "ALTER DATABASE b SET lc_monetary = 'C'");
    define("g", source, target);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "constants of type money");

    scene_sql(target, "ALTER DATABASE b SET lc_monetary = 'yen'");
    LOCKSTEP_OK("load", "g");
    scene_sql(target, OWN_LOCALE "INSERT INTO prices DEFAULT VALUES;"
                                 "CREATE TABLE amounts AS SELECT cost::numeric FROM prices");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM amounts"), "1500");
}

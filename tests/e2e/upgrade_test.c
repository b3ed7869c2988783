/* Stores of format version 1 open whole, and replication carries on from them.
 * tests/data/format1/make.sh says what they hold. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void unpack(const char *site)
{
    const char *archive = scene_data("format1/stores.tar.gz");
    RUN_OK(ARGV("tar", "-xzf", archive, "--no-same-owner", "--strip-components=1", site));
}

TestSuite(upgrade, .init = scene_enter, .fini = scene_leave);

static const char orders[] = "SELECT id, note, price, length(scan) FROM orders";

static void carry_on_and_fail_over(void)
{
    LOCKSTEP_START("run", "shop");
    scene_sql("app.db", "INSERT INTO orders VALUES (5, 'new', 7, NULL)");
    LOCKSTEP_OK("wait", "shop");
    LOCKSTEP_OK("verify", "shop");
    LOCKSTEP_OK("failover", "shop");
    ASSERT_TEXT(scene_query("standby.db", "SELECT group_concat(note) FROM orders"),
                "applied,queued,logged,new");
    ASSERT_TEXT(scene_query("standby.db", orders), scene_query("app.db", orders));
    ASSERT_TEXT(scene_query("standby.db", "SELECT * FROM lines"), "2|bolt");
}

Test(upgrade, a_sqlite_site_carries_on_with_no_new_load)
{
    unpack("sqlite");
    static const char loads[] = "SELECT count(*) FROM events WHERE kind = 'load'";
    int64_t earlier_loads = scene_query_int("lockstep.db", loads);
    ASSERT_CONTAINS(LOCKSTEP_OK("browse", "rest").out, "bolt");
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "rest", "--json").out, "\"conflict\": \"force\"");
    LOCKSTEP_OK("modify", "shop", "resume");
    carry_on_and_fail_over();
    cr_assert_eq(scene_query_int("lockstep.db", loads), earlier_loads);
}

Test(upgrade, a_source_that_is_lost_before_any_capture_has_run_can_be_failed_over)
{
    unpack("sqlite");
    cr_assert(unlink("app.db") == 0);
    ASSERT_CONTAINS(LOCKSTEP_OK("failover", "shop").err, "not audited yet");
    ASSERT_TEXT(scene_query("standby.db", "SELECT group_concat(note) FROM orders"),
                "loaded,applied,queued");
}

Test(upgrade, a_configuration_file_rebuilds_its_control_store)
{
    unpack("sqlite");
    cr_assert(unlink("lockstep.db") == 0);
    LOCKSTEP_OK("config", "import", "shop.json");
    carry_on_and_fail_over();
}

static void assert_password_is_kept_and_hidden(const char *control)
{
    ASSERT_CONTAINS(LOCKSTEP_OK("sql", "SELECT target FROM mcgparms").out, "app:***@127.0.0.1");
    cr_assert_eq(scene_query_int(control, "SELECT count(*) FROM secrets"
                                          " WHERE value LIKE '%app:hunter2@%'"),
                 1);
}

Test(upgrade, a_stored_password_becomes_private)
{
    unpack("sqlite");
    cr_assert(chmod("lockstep.db", 0644) == 0);
    assert_password_is_kept_and_hidden("lockstep.db");
    struct stat info;
    cr_assert(stat("lockstep.db", &info) == 0 && (info.st_mode & 0777U) == 0600);
}

Test(upgrade, a_control_store_and_a_target_on_postgres_carry_on)
{
    unpack("postgres");
    const char *database = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(database, scene_read("database.sql"));
    setenv("LOCKSTEP_CONTROL", database, 1);
    setenv("DATABASE", database, 1);
    setenv("STORE_A", scene_path("a.db"), 1);
    setenv("STORE_B", scene_path("b.db"), 1);
    assert_password_is_kept_and_hidden(database);
    ASSERT_FIELD(LOCKSTEP_OK("failover", "g", "--json").out, "lsn", "2");
    ASSERT_TEXT(scene_query(database, "SELECT * FROM public.a JOIN public.b USING (id) ORDER BY 1"),
                "1\n2");
}

#include "tests/support/follower.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <stdlib.h>

static struct pg_server *server;
static const char *database;
static struct source *source;
static struct error err;

static void arrange(void)
{
    scene_enter();
    server = pg_server_new("wal_writer_delay = 10s\nautovacuum = off\nmax_slot_wal_keep_size = 1");
    database = pg_server_url(server, "postgres");
    source = follower_open(database, "g");
}

static void clean_up(void)
{
    source_free(source);
    scene_leave();
}

TestSuite(pg_slots, .init = arrange, .fini = clean_up);

static lsn_t position(const char *which)
{
    return scene_query_int(database,
                           scene_format("SELECT (pg_current_wal_%s_lsn() - '0/0')::int8", which));
}

static lsn_t current_lsn(void)
{
    lsn_t lsn = LSN_NONE;
    ASSERT_OK(source_current_lsn(source, &lsn, &err), err);
    cr_assert_leq(lsn, position("flush"), "no stream would reach it");
    return lsn;
}

Test(pg_slots, the_current_lsn_covers_every_commit_and_can_be_reached)
{
    scene_sql(database, "SET synchronous_commit = off; CREATE TABLE t (a int)");
    lsn_t inserted = position("insert");
    cr_assert_geq(current_lsn(), inserted - 24);

    /* This leaves the insert position past the header of a page that holds nothing. */
    scene_sql(database, "SELECT pg_switch_wal()");
    cr_assert_gt(current_lsn(), inserted);
}

static const char *identity_of(const char *location)
{
    struct source *other = follower_open(location, "g");
    char *identity = NULL;
    ASSERT_OK(source_identify(other, &identity, &err), err);
    const char *kept = scene_format("%s", identity);
    free(identity);
    source_free(other);
    return kept;
}

Test(pg_slots, an_identity_outlives_a_crash_but_not_a_promotion)
{
    const char *identity = identity_of(database);
    cr_assert_str_neq(identity_of(pg_server_url(server, "other")), identity);
    pg_server_crash(server);
    pg_server_start(server);
    ASSERT_TEXT(identity_of(database), identity);

    pg_server_stop(server);
    scene_write(scene_format("%s/standby.signal", pg_server_directory(server)), "");
    pg_server_start(server);
    scene_sql(database, "SELECT pg_promote()");
    ASSERT_CONTAINS(identity, "timeline 1,");
    ASSERT_CONTAINS(identity_of(database), "timeline 2,");
}

Test(pg_slots, slots_are_made_copied_dropped_and_lost)
{
    struct source_slot first;
    struct source_slot slot;
    ASSERT_OK(source_create_slot(source, "g", NULL, &first, &err), err);
    cr_assert(first.exists && !first.active);
    scene_sql(database, "CREATE TABLE t AS SELECT generate_series(1, 1000)");
    ASSERT_OK(source_create_slot(source, "q", "g", &slot, &err), err);
    cr_assert_eq(slot.confirmed_lsn, first.confirmed_lsn);
    cr_assert_gt(slot.held_bytes, 1000);
    ASSERT_OK(source_create_slot(source, "q", NULL, &slot, &err), err);
    cr_assert_gt(slot.confirmed_lsn, first.confirmed_lsn);

    ASSERT_OK(source_drop_slot(source, "q", &err) && source_drop_slot(source, "q", &err), err);
    ASSERT_OK(source_read_slot(source, "q", &slot, &err), err);
    cr_assert_not(slot.exists);

    for (int i = 0; i < 3; i++) {
        scene_sql(database, "INSERT INTO t VALUES (1); SELECT pg_switch_wal()");
        scene_sql(database, "CHECKPOINT");
    }
    ASSERT_TEXT(scene_query(database, "SELECT wal_status FROM pg_replication_slots"), "lost");
    ASSERT_OK(source_read_slot(source, "g", &slot, &err), err);
    cr_assert_not(slot.exists);
    ASSERT_OK(source_create_slot(source, "g", NULL, &slot, &err), err);
    cr_assert(slot.exists);
}

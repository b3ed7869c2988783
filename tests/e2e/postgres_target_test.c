/* Recorded streams put into PostgreSQL, and what a failover leaves there. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include "base/mem.h"

static struct pg_server *server;
static const char *target;

static void enter(void)
{
    scene_enter();
    server = pg_server_new(NULL);
    target = pg_server_url(server, "target");
}

TestSuite(postgres_target, .init = enter, .fini = scene_leave);

static void create(const char *schema, const char *tables)
{
    scene_sql(target, schema);
    LOCKSTEP_OK("group", "create", "g", "--target", target);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", tables);
}

Test(postgres_target, awkward_stream_ends_as_its_source_did)
{
    static const char *const tables[] = {"things", "twins", "\"Order Items\"", "scratch"};
    const char *source = pg_server_url(server, "source");
    const char *script = scene_read(scene_data("awkward.postgresql.sql"));
    scene_sql(source, script);
    create(scene_format("%.*s", (int)(strstr(script, "insert into") - script), script), "*");
    LOCKSTEP_OK("put", "g", scene_data("awkward.v2.jsonl"));
    LOCKSTEP_OK("apply", "q", "--once");
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        pg_assert_equal(source, target, tables[i]);
    }
}

Test(postgres_target, bank_balances_over_two_queues)
{
    create(scene_read(scene_data("bank.sql")), "*");
    LOCKSTEP_OK("queue", "add", "history", "--group", "g", "--tables", "history");
    LOCKSTEP_OK("put", "g", scene_data("bank.v2.jsonl"));
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query(target, "SELECT (SELECT sum(balance) FROM accounts),"
                                    " (SELECT sum(balance) FROM tellers),"
                                    " (SELECT sum(balance) FROM branches), sum(delta), count(*)"
                                    " FROM history"),
                "-37114|-37114|-37114|-37114|400");
}

static const char *last_value(const char *sequence)
{
    return scene_query(target, scene_format("SELECT pg_sequence_last_value('%s')", sequence));
}

Test(postgres_target, failover_moves_sequences_and_lists_views)
{
    static const char *const expected[][2] = {
        {"t_serial_seq", "1010"},
        {"t_identity_seq", "1020"},
        {"\"Shared\"", "1500"},
        {"down", "-1040"},
        {"odd", "2009"},
        {"tight", "32733"},
        {"full_up", "50"},
        {"ahead", "9000"},
        {"of_domain", "1060"},
        {"empty_id_seq", "1000"},
        {"parted_id_seq", "1070"},
        {"local_id_seq", "NULL"},
        {"huge", "9223372036854775803"},
    };
    create("CREATE SEQUENCE \"Shared\"; CREATE SEQUENCE down INCREMENT -1;"
           "CREATE SEQUENCE odd INCREMENT 2; CREATE SEQUENCE tight; CREATE SEQUENCE huge;"
           "CREATE SEQUENCE full_up MAXVALUE 50; CREATE SEQUENCE ahead; CREATE SEQUENCE coded;"
           "CREATE SEQUENCE of_domain; CREATE DOMAIN ticket AS int DEFAULT nextval('of_domain');"
           "CREATE TABLE t (serial serial, identity int GENERATED ALWAYS AS IDENTITY,"
           " a int DEFAULT nextval('\"Shared\"'), b int DEFAULT nextval('down'),"
           " c int DEFAULT nextval('odd'), d smallint DEFAULT nextval('tight'),"
           " e int DEFAULT nextval('full_up'), f int DEFAULT nextval('ahead'), g ticket,"
           " h text DEFAULT 'INV-' || nextval('coded'), i bigint DEFAULT nextval('huge'));"
           "INSERT INTO t OVERRIDING SYSTEM VALUE"
           " VALUES (10, 20, 30, -40, 8, 32700, 50, 5, 60, 'INV-7', 9223372036854775800);"
           "CREATE TABLE empty (id serial); SELECT setval('ahead', 9000);"
           "CREATE TABLE parted (id serial) PARTITION BY HASH (id);"
           "CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
           "CREATE TABLE local (id serial, a numeric DEFAULT nextval('\"Shared\"'));"
           "INSERT INTO local VALUES (5, 500);"
           "CREATE MATERIALIZED VIEW z AS SELECT a FROM t; CREATE VIEW plain AS SELECT * FROM z;"
           "CREATE MATERIALIZED VIEW b AS SELECT * FROM plain",
           "t,empty,parted");
    scene_write("in", "{\"lsn\":1,\"changes\":[{\"op\":\"insert\",\"table\":\"parted\","
                      "\"row\":{\"id\":70}}]}\n");
    LOCKSTEP_OK("put", "g", "in");
    LOCKSTEP_OK("failover", "g", "--dry-run");
    ASSERT_TEXT(last_value("t_serial_seq"), "NULL");

    struct outcome done = LOCKSTEP_OK("failover", "g");
    ASSERT_CONTAINS(done.out, "public.t_serial_seq  1011\n");
    ASSERT_CONTAINS(done.out, "VIEW public.z;\n  REFRESH MATERIALIZED VIEW public.b;\n");
    ASSERT_CONTAINS(done.err, "public.coded: column public.t.h");
    ASSERT_CONTAINS(done.err, "public.full_up: it has reached its limit");
    ASSERT_CONTAINS(done.err, "public.tight: it is near its limit");
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        ASSERT_TEXT(last_value(expected[i][0]), expected[i][1]);
    }

    scene_sql(target, "INSERT INTO parted DEFAULT VALUES");
    done = LOCKSTEP_OK("failover", "g", "--json");
    ASSERT_CONTAINS(done.out, "\"next_value\": \"1072\"");
    ASSERT_CONTAINS(done.out, "\"public.z\"");
    ASSERT_TEXT(last_value("parted_id_seq"), "1071");
}

Test(postgres_target, a_forced_failover_moves_sequences_too)
{
    create("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (7)", "t");
    LOCKSTEP_OK("modify", "g", "sequence_gap=5", "conflict=ignore");
    scene_write("in", "{\"lsn\":1,\"changes\":[{\"op\":\"insert\",\"table\":\"t\","
                      "\"row\":{\"id\":7}}]}\n");
    LOCKSTEP_OK("put", "g", "in");
    LOCKSTEP_OK("apply", "q", "--once");
    LOCKSTEP_EXITS(3, "failover", "g");
    ASSERT_TEXT(last_value("t_id_seq"), "NULL");
    LOCKSTEP_EXITS(3, "failover", "g", "--force");
    ASSERT_TEXT(last_value("t_id_seq"), "12");
}

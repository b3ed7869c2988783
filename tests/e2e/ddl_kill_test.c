/* The source dies in the middle of migrations over three queues. Each of its transactions ends by
 * storing a digest of the whole schema and of every row, so a target is a state that the source had
 * exactly if its own digest is the one that it holds. */
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>

enum {
    DEFAULT_ROUNDS = 2,
    CYCLES = 40,
};

TestSuite(ddl_kill, .init = scene_enter, .fini = scene_leave);

static const char schema[] =
    "CREATE TABLE a(id int PRIMARY KEY, v text); CREATE TABLE b(id int PRIMARY KEY, n int);"
    "CREATE TABLE c(id int PRIMARY KEY, v text);"
    "INSERT INTO a SELECT g, g FROM generate_series(1, 9) g; INSERT INTO b SELECT id, id FROM a;"
    "CREATE FUNCTION digest() RETURNS text LANGUAGE sql AS $$"
    " SELECT md5(string_agg(fact, '|' ORDER BY fact COLLATE \"C\")) FROM ("
    "  SELECT concat_ws(' ', relname, attname, atttypid, attnotnull) FROM pg_class c"
    "   JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
    "   WHERE relnamespace = 'public'::regnamespace"
    "  UNION ALL SELECT query_to_xml(format('SELECT * FROM %I ORDER BY id', tablename), true, true,"
    "   '')::text || tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'state'"
    " ) facts(fact) $$;"
    "CREATE TABLE state(step int PRIMARY KEY, digest text); INSERT INTO state VALUES (0, digest())";

/* Each is one transaction. They leave the schema as they found it. */
static const char *const steps[] = {
    "UPDATE b SET n = n + 1; ALTER TABLE a ADD x float DEFAULT random(); UPDATE a SET v = x",
    "INSERT INTO c SELECT max(n), 'new' FROM b; UPDATE a SET x = x / 2",
    "CREATE TABLE d AS SELECT id, random() FROM a; ALTER TABLE d ADD PRIMARY KEY (id);"
    " ALTER TABLE b RENAME n TO m; UPDATE b SET m = m + 1",
    "DELETE FROM d WHERE id = 1; UPDATE b SET m = m + 1; UPDATE a SET v = v || '+'",
    "ALTER TABLE a RENAME TO t; ALTER TABLE c RENAME TO a; ALTER TABLE t RENAME TO c;"
    " UPDATE a SET v = 'was c'; CREATE INDEX by_m ON b(m)",
    "UPDATE c SET x = id; UPDATE b SET m = m + 1; DELETE FROM d WHERE id = 2",
    "ALTER TABLE c DROP x; ALTER TABLE c RENAME TO t; ALTER TABLE a RENAME TO c;"
    " ALTER TABLE t RENAME TO a; DROP TABLE d; DROP INDEX by_m; ALTER TABLE b RENAME m TO n",
};

static const char *const queues[] = {"qa", "qb", "rest"};

struct trial {
    struct pg_server *source_server;
    struct pg_server *target_server;
    const char *mode;
    const char *source;
    const char *target;
    struct process *captures[COUNT_OF(queues)]; /* NULL if the group has one for all. */
};

static const char *migration(size_t step)
{
    return scene_format("BEGIN; %s; SELECT pg_sleep(0.01);"
                        " UPDATE state SET step = step + 1, digest = digest(); COMMIT;\n",
                        steps[step % COUNT_OF(steps)]);
}

static void write_migrations(size_t first)
{
    struct buf script = {0};
    for (size_t i = first; i < CYCLES * COUNT_OF(steps); i++) {
        buf_add_text(&script, migration(i));
    }
    scene_write("migrations.sql", buf_text(&script));
    buf_free(&script);
}

static int64_t step_at(const char *url)
{
    return scene_query_int(url, "SELECT step FROM state");
}

static struct process *follow(struct trial *trial, bool has_own_captures)
{
    LOCKSTEP_OK("group", "create", "g", "--source", trial->source, "--target", trial->target,
                scene_format("mode=%s", trial->mode));
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b");
    LOCKSTEP_OK("queue", "add", "rest", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        trial->captures[i] = has_own_captures ? LOCKSTEP_START("capture", queues[i]) : NULL;
    }
    return has_own_captures ? LOCKSTEP_START("run", "g", "--no-capture")
                            : LOCKSTEP_START("run", "g");
}

static void let_migrate(const struct trial *trial)
{
    int64_t until = step_at(trial->source) + 1 + (int64_t)scene_random(COUNT_OF(steps));
    AWAIT(step_at(trial->source) >= until);
}

/* The last round's database goes, so that a round costs the same however many came before. */
static const char *fresh_database(struct pg_server *server, const char *template)
{
    const char *admin = pg_server_url(server, "postgres");
    scene_sql(admin, "DROP DATABASE IF EXISTS round WITH (FORCE)");
    scene_sql(admin, scene_format("CREATE DATABASE round TEMPLATE %s", template));
    return pg_server_url(server, "round");
}

/* Every second round loses one feed first, which strands the migrations that follow. */
static void play_round(struct trial *trial, int round)
{
    trial->source = fresh_database(trial->source_server, "seed");
    trial->target = fresh_database(trial->target_server, "template1");
    bool loses_feed = round % 2 == 0;
    struct process *run = follow(trial, loses_feed);
    /* Each round sets off from the next step of the cycle. The source waits there for the target,
     * since all that it gained while the group started would only cost time to replay. */
    size_t first = 1 + (size_t)round % COUNT_OF(steps);
    for (size_t i = 0; i < first; i++) {
        scene_sql(trial->source, migration(i));
    }
    write_migrations(first);
    AWAIT(step_at(trial->target) == (int64_t)first);
    struct process *migrations = process_start(ARGV(
        pg_server_program("psql"), "-Xq", "-vON_ERROR_STOP=1", "-fmigrations.sql", trial->source));
    let_migrate(trial);
    if (loses_feed) {
        process_kill(trial->captures[scene_random(COUNT_OF(queues))], SIGKILL);
        let_migrate(trial);
    }
    cr_assert(process_running(migrations), "%s", process_err(migrations));
    pg_server_crash(trial->source_server);
    process_kill(run, SIGKILL);

    bool is_alone = round % 4 == 1 && trial->mode[0] == 'a';
    process_expect(is_alone ? LOCKSTEP("failover", "g", "--target", trial->target)
                            : LOCKSTEP("failover", "g"),
                   0, __FILE__, __LINE__);
    cr_assert(scene_query_int(trial->target, "SELECT digest = digest() FROM state"),
              "round %d left a state that the source never had", round);
    cr_log_info("round %d: the source's state after step %d", round, (int)step_at(trial->target));

    for (size_t i = 0; loses_feed && i < COUNT_OF(queues); i++) {
        process_kill(trial->captures[i], SIGKILL);
    }
    pg_server_start(trial->source_server);
    AWAIT(LOCKSTEP("group", "drop", "g", "--force").code != 4);
}

static void play(const char *mode)
{
    scene_seed(20270104);
    struct trial trial = {pg_server_new(NULL), pg_server_new(NULL), .mode = mode};
    scene_sql(pg_server_url(trial.source_server, "seed"), schema);
    long rounds = scene_setting("TEST_MIGRATION_ROUNDS", DEFAULT_ROUNDS);
    for (int round = 0; round < rounds; round++) {
        play_round(&trial, round);
    }
}

Test(ddl_kill, in_mode_atomic)
{
    play("atomic");
}

Test(ddl_kill, in_mode_received)
{
    play("received");
}

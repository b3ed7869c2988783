/* Which migrations the audit of a PostgreSQL source blames, and which it lets pass. */
#include "base/mem.h"
#include "tests/support/follower.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <string.h>

/* `t` has no TOAST table and `wide` has one. `p3` is empty. */
static const char schema[] =
    "DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
    "CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE unused AS ENUM ('a');"
    "CREATE TYPE pair AS (m mood[]); CREATE DOMAIN pairs AS pair;"
    "CREATE TABLE t (id int PRIMARY KEY, n int, s varchar(10));"
    "CREATE TABLE wide (id int PRIMARY KEY, n int, s text, moods pairs);"
    "CREATE TABLE p (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);"
    "CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);"
    "CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);"
    "CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30);"
    "CREATE TABLE keyless (n int) PARTITION BY LIST (n);"
    "CREATE TABLE k1 PARTITION OF keyless FOR VALUES IN (1); INSERT INTO keyless VALUES (1);"
    "INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'); INSERT INTO wide VALUES (1, 1, 'a');"
    "INSERT INTO p VALUES (1, 1), (11, 11)";

#define NEW_PARTITION "CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (30) TO (40)"
#define UNLOG "ALTER TABLE p2 DISABLE TRIGGER USER; ALTER TABLE p3 DISABLE TRIGGER USER|"
#define LOOSE_TABLE "CREATE TABLE p4 (id int PRIMARY KEY, n int)"
#define ATTACH "ALTER TABLE p ATTACH PARTITION p4 FOR VALUES FROM (30) TO (40)"

struct migration {
    const char *steps;  /* Transactions parted by "|". An empty one is an audit. */
    const char *reason; /* Part of it; NULL if there must be none. */
};

static const char *db;
static struct source *source;
static struct definitions tables;
static struct source_audit audit;
static const char *prints[4];
static struct error err;

static void enter(void)
{
    scene_enter();
    db = pg_server_url(pg_server_new("autovacuum = off"), "postgres");
    source = follower_open(db, "one");
}

static void leave(void)
{
    arena_free(&tables.arena);
    arena_free(&audit.arena);
    source_free(source);
    scene_leave();
}

TestSuite(audit, .init = enter, .fini = leave);

/* All the reasons since the last call. */
static const char *look(void)
{
    arena_free(&audit.arena);
    audit = (struct source_audit){.count = COUNT_OF(prints)};
    audit.findings = arena_alloc(&audit.arena, audit.count, sizeof *audit.findings);
    for (size_t i = 0; i < COUNT_OF(prints); i++) {
        audit.findings[i].table = tables.items[i].table.name;
        audit.findings[i].earlier = prints[i];
    }
    ASSERT_OK(source_audit(source, &audit, &err), err);
    const char *reasons = "";
    for (size_t i = 0; i < COUNT_OF(prints); i++) {
        const char *reason = audit.findings[i].reason;
        reasons = scene_format("%s%s", reasons, reason == NULL ? "" : reason);
        prints[i] = scene_format("%s", audit.findings[i].current);
    }
    return reasons;
}

static void start_anew(void)
{
    scene_sql(db, schema);
    ASSERT_OK(source_list_tables(source, &tables, &err), err);
    ASSERT_OK(source_track(source, &tables, &err), err);
    cr_assert_eq(tables.count, COUNT_OF(prints));
    for (size_t i = 0; i < COUNT_OF(prints); i++) {
        prints[i] = NULL;
    }
    ASSERT_TEXT(look(), "");
}

static const char *migrate(const char *steps)
{
    const char *reasons = "";
    while (*steps != '\0') {
        size_t size = strcspn(steps, "|");
        if (size == 0) {
            reasons = scene_format("%s%s", reasons, look());
        } else {
            scene_sql(db, scene_format("%.*s", (int)size, steps));
        }
        steps += size + (steps[size] == '|');
    }
    return scene_format("%s%s", reasons, look());
}

static void check(const struct migration *migrations, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        start_anew();
        const char *wanted = migrations[i].reason;
        const char *reasons = migrate(migrations[i].steps);
        cr_expect(wanted == NULL ? reasons[0] == '\0' : strstr(reasons, wanted) != NULL,
                  "%s gave \"%s\"", migrations[i].steps, reasons);
        bool lasts = scene_query_int(db, "SELECT (to_regclass('t') IS NOT NULL AND NOT EXISTS ("
                                         "SELECT FROM pg_publication_rel JOIN pg_publication p"
                                         " ON p.oid = prpubid AND pubupdate"
                                         " WHERE prrelid = to_regclass('t')))::int") != 0;
        cr_expect_eq(look()[0] != '\0', lasts, "%s: only what lasts is reported again",
                     migrations[i].steps);
    }
}

Test(audit, lets_routine_work_pass)
{
    static const struct migration migrations[] = {
        {"VACUUM FULL t, wide, p, keyless||CLUSTER t USING t_pkey||REINDEX TABLE p|ANALYZE", NULL},
        {"VACUUM FULL p1||VACUUM (FULL, ANALYZE) p3||VACUUM FULL pg_attribute, pg_class", NULL},
        {"TRUNCATE t, wide, p|INSERT INTO p VALUES (1, 1)|ANALYZE", NULL},
        {"ALTER TABLE t ADD a int|ALTER TABLE t ALTER s TYPE varchar(20)|VACUUM FULL t", NULL},
        {"TRUNCATE t|INSERT INTO t VALUES (1)|ALTER TABLE t ADD a int", NULL},
        {"ALTER TABLE t ALTER s TYPE text|TRUNCATE t|INSERT INTO t VALUES (1)", NULL},
        {"ALTER TABLE t ADD a int DEFAULT 2 + 3||UPDATE t SET n = 0|VACUUM FULL t", NULL},
        {"ALTER TABLE t ADD a timestamptz|ALTER TABLE t ALTER a SET DEFAULT now()", NULL},
        {"ALTER TABLE p ADD a int GENERATED ALWAYS AS (n + 1) STORED", NULL},
        {"ALTER TABLE t RENAME n TO m|ALTER TABLE t DROP s|ALTER TYPE unused ADD VALUE 'b'", NULL},
        {"ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad'", NULL},
        {NEW_PARTITION "; INSERT INTO p VALUES (31)|INSERT INTO p VALUES (32)", NULL},
        {LOOSE_TABLE "|" ATTACH "|INSERT INTO p VALUES (31)|ALTER TABLE p1 RENAME TO q", NULL},
        {"INSERT INTO p VALUES (21)||VACUUM FULL p3", NULL},
        {"TRUNCATE p2|TRUNCATE k1|" NEW_PARTITION "||INSERT INTO p VALUES (31)|TRUNCATE p4", NULL},
    };
    check(migrations, COUNT_OF(migrations));
}

Test(audit, blames_partition_changes_that_are_not_sent)
{
    static const struct migration migrations[] = {
        {"DROP TABLE p1", "table p: partition public.p1 was dropped or detached"},
        {"ALTER TABLE p DETACH PARTITION p1", "public.p1 was dropped or detached"},
        {"ALTER TABLE p DETACH PARTITION p1|DELETE FROM p1|"
         "ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10)",
         "public.p1 was dropped or detached"},
        {LOOSE_TABLE "|INSERT INTO p4 VALUES (31)|" ATTACH, "public.p4 was attached with rows"},
        {LOOSE_TABLE "; INSERT INTO p4 VALUES (31);" ATTACH, "public.p4 was attached with rows"},
        {UNLOG "TRUNCATE p2", "public.p2 appears to have been truncated"},
        {UNLOG "TRUNCATE p2|INSERT INTO p VALUES (12)|VACUUM FULL p", "public.p2 appears"},
        {UNLOG "TRUNCATE p1|TRUNCATE p2|TRUNCATE p3", "truncated"},
        {UNLOG "INSERT INTO p VALUES (21)|TRUNCATE p3", "public.p3 appears"},
        {"CREATE PUBLICATION theirs FOR ALL TABLES||TRUNCATE k1|DROP PUBLICATION theirs",
         "public.k1 appears"},
        {NEW_PARTITION "|INSERT INTO p VALUES (31)|TRUNCATE p4", "before capture had seen it"},
        {"ALTER TABLE p1 SET UNLOGGED", "public.p1 is now unlogged"},
    };
    check(migrations, COUNT_OF(migrations));
}

Test(audit, blames_column_changes_that_are_not_sent)
{
    static const struct migration migrations[] = {
        {"ALTER TABLE t ALTER n TYPE bigint", "table t: column n was altered"},
        {"ALTER TABLE t ALTER n TYPE int USING n * 2", "column n was altered"},
        {"ALTER TABLE wide ALTER s TYPE text USING upper(s)|ALTER TABLE wide ALTER s SET NOT NULL|"
         "VACUUM FULL wide",
         "column s was altered"},
        {"ALTER TABLE p ALTER n TYPE int USING -n", "table p: column n was altered"},
        {"ALTER TABLE t ADD g int GENERATED ALWAYS AS (n) STORED||ALTER TABLE t ALTER g DROP "
         "EXPRESSION",
         "column g is no longer generated"},
        {"ALTER TYPE mood RENAME VALUE 'sad' TO 'low'", "an enum in column moods"},
        {"ALTER TABLE t ADD a timestamptz DEFAULT now()", "column a was added"},
        {"ALTER TABLE p ADD a date DEFAULT current_date", "column a was added"},
        {"ALTER TABLE t ADD a timestamptz DEFAULT now()|VACUUM FULL t", "column a was added"},
        {"ALTER TABLE t ADD a float DEFAULT random()|ALTER TABLE t ALTER a DROP DEFAULT",
         "column a was added"},
        {"ALTER TABLE t ADD a int GENERATED ALWAYS AS IDENTITY", "column a was added"},
        {"ALTER TABLE t DROP n, ADD n int", "another column has taken the name n"},
    };
    check(migrations, COUNT_OF(migrations));
}

Test(audit, blames_a_table_that_is_no_longer_logged)
{
    static const struct migration migrations[] = {
        {"DROP TABLE t", "table t: it was dropped or renamed"},
        {"CREATE TABLE u (LIKE t); ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t",
         "another table has taken its name"},
        {"ALTER TABLE t DROP CONSTRAINT t_pkey", "public.t lost its replica identity"},
        {"ALTER TABLE k1 REPLICA IDENTITY DEFAULT", "public.k1 lost its replica identity"},
    };
    check(migrations, COUNT_OF(migrations));

    const char *name = scene_query(db, "SELECT pubname FROM pg_publication");
    const struct migration publications[] = {
        {scene_format("ALTER PUBLICATION %s DROP TABLE t|ALTER PUBLICATION %s ADD TABLE t", name,
                      name),
         "table t: it was taken out of publication"},
        {scene_format("ALTER PUBLICATION %s SET (publish = 'insert')", name), "publication"},
        {scene_format("DROP PUBLICATION %s", name), "publication"},
    };
    check(publications, COUNT_OF(publications));
}

Test(audit, reports_what_needs_attention_but_diverges_nothing)
{
    start_anew();
    ASSERT_TEXT(migrate("CREATE TABLE k2 PARTITION OF keyless FOR VALUES IN (2)|"
                        "ALTER TABLE t ADD a text DEFAULT 'x'"),
                "");
    ASSERT_CONTAINS(audit.findings[2].notice, "existing rows have 'x' in its new column a");

    /* The server would refuse this if the new partition had been left without an identity. */
    ASSERT_TEXT(migrate("INSERT INTO keyless VALUES (2)|DELETE FROM keyless"), "");
}

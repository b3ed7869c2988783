/* Which differences between two databases the audit names, and which it lets pass. */
#include "audit/compare.h"
#include "base/mem.h"
#include "db/postgres.h"
#include "db/sqlite.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <stdlib.h>

TestSuite(schema, .init = scene_enter, .fini = scene_leave);

/* It is made at the source, which must give `lacking`; and then at the target too. */
struct migration {
    const char *sql;
    const char *lacking;
    const char *extra; /* What it gives with the two ends exchanged; NULL if nothing. */
};

struct end {
    const char *url;
    struct sql *db;
    int64_t stamp;
    struct facts facts;
};

static struct error err;

static void look(struct end *end)
{
    const struct describer *describer =
        sql_dialect(end->db) == SQL_SQLITE ? &sqlite_describer : &postgres_describer;
    facts_free(&end->facts);
    ASSERT_OK(audit_stamp(describer, end->db, &end->stamp, &err), err);
    ASSERT_OK(audit_describe(describer, end->db, 0, &end->facts, &err), err);
}

static struct end open_end(const char *text)
{
    struct end end = {.url = text};
    struct url url;
    ASSERT_OK(url_resolve(text, NULL, &url, &err), err);
    end.db = url.scheme == &url_sqlite
                 ? sqlite_open(url.location, SQLITE_MODE_READ, 5000, &err)
                 : postgres_open(&url, &(struct postgres_options){.application = "test"}, &err);
    url_free(&url);
    ASSERT_OK(end.db != NULL, err);
    look(&end);
    return end;
}

static void close_end(struct end *end)
{
    facts_free(&end->facts);
    sql_close(end->db);
}

static const char *compare(const struct end *source, const struct end *target)
{
    const struct route items[] = {{"*", 0}, {"scratch*", ROUTE_IGNORED}};
    const struct routes routes = {items, COUNT_OF(items), (const char *const[]){"q"}, false};
    const struct object_list ignored = {(const char *const[]){"index:spare_*"}, 1};
    struct facts found = {0};
    const struct audit_scope scope = {&routes, &ignored, &(struct column_list){0}};
    audit_compare(&scope, &source->facts, &target->facts, &found);
    const char *text = "";
    for (size_t i = 0; i < found.count; i++) {
        text = scene_format("%s%s%s", text, i > 0 ? "\n" : "", found.items[i].value);
    }
    facts_free(&found);
    return text;
}

static void expect(const char *found, const char *part, const char *sql)
{
    cr_assert(part != NULL ? strstr(found, part) != NULL : *found == '\0', "after %s: \"%s\"", sql,
              found);
}

static void migrate(const char *source_url, const char *target_url, const struct migration *list,
                    size_t count)
{
    struct end source = open_end(source_url);
    struct end target = open_end(target_url);
    for (const struct migration *step = list; step < list + count; step++) {
        int64_t stamp = source.stamp;
        scene_sql(source.url, step->sql);
        look(&source);
        cr_assert(step->lacking == NULL || stamp != source.stamp, "same stamp: %s", step->sql);
        expect(compare(&source, &target), step->lacking, step->sql);
        expect(compare(&target, &source), step->extra, step->sql);
        scene_sql(target.url, step->sql);
        look(&target);
        expect(compare(&source, &target), NULL, step->sql);
    }
    close_end(&source);
    close_end(&target);
}

#define BOTH(sql, text)                                                                            \
    {                                                                                              \
        sql, text, text                                                                            \
    }

static const struct migration postgres_migrations[] = {
    {"CREATE TABLE t (id int PRIMARY KEY, n int, s varchar(9))", "the target lacks table t", NULL},
    {"ALTER TABLE t ADD m int", "lacks column m of t", NULL},
    {"ALTER TABLE t ADD k int NOT NULL", "lacks column k of t",
     "only the target has column k of t"},
    {"ALTER TABLE t ALTER n TYPE bigint", "n of t is bigint at the source, but integer at the",
     "n"},
    BOTH("ALTER TABLE t ALTER n SET DEFAULT 5", "bigint DEFAULT 5"),
    BOTH("ALTER TABLE t ALTER n SET NOT NULL", "bigint NOT NULL"),
    BOTH("ALTER TABLE t ALTER s TYPE varchar(9) COLLATE \"C\"", "COLLATE \"C\""),
    {"ALTER TABLE t ADD g int GENERATED ALWAYS AS (m * 2) STORED", "column g", NULL},
    BOTH("ALTER TABLE t ALTER g DROP EXPRESSION", "GENERATED ALWAYS AS (m * 2) STORED"),
    BOTH("ALTER TABLE t DROP m; ALTER TABLE t ADD m int", "order of the columns of t"),
    BOTH("ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY", "AS IDENTITY"),
    BOTH("ALTER SEQUENCE t_id_seq INCREMENT 2", "sequence t_id_seq of t"),
    {"CREATE INDEX by_n ON t (n) WHERE n > 0", "lacks index by_n of t", NULL},
    BOTH("CREATE UNIQUE INDEX one_s ON t (s)", "index one_s of t"),
    BOTH("ALTER TABLE t ADD CONSTRAINT few CHECK (n < 9) NOT VALID", "constraint few of t"),
    BOTH("ALTER TABLE t VALIDATE CONSTRAINT few", "NOT VALID"),
    {"CREATE VIEW v AS SELECT a.id FROM t a, t b", "lacks view v", NULL},
    BOTH("CREATE OR REPLACE VIEW v AS SELECT b.id FROM t a, t b", "view v differs"),
    BOTH("ALTER VIEW v SET (security_barrier)", "view v differs"),
    BOTH("CREATE RULE r AS ON DELETE TO v DO INSTEAD NOTHING", "rule r of v"),
    {"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END'", "function f()", NULL},
    BOTH("CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NULL; END'",
         "function f() differs"),
    BOTH("REVOKE ALL ON FUNCTION f FROM PUBLIC", "grant to PUBLIC on f()"),
    BOTH("CREATE TRIGGER x AFTER INSERT ON t EXECUTE FUNCTION f()", "trigger x of t"),
    BOTH("ALTER TABLE t DISABLE TRIGGER x", "trigger x of t differs"),
    BOTH("GRANT SELECT ON t TO clerk", "grant to clerk on t"),
    BOTH("GRANT UPDATE (n) ON t TO clerk", "SELECT, UPDATE (n)"),
    BOTH("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO clerk", "new tables of postgres"),
    BOTH("ALTER VIEW v OWNER TO clerk", "the owner of v"),
    BOTH("ALTER TABLE t ENABLE ROW LEVEL SECURITY", "row level security of t"),
    BOTH("CREATE POLICY own ON t USING (s = user)", "policy own of t"),
    BOTH("ALTER POLICY own ON t TO clerk", "policy own of t differs"),
    BOTH("ALTER TABLE t SET UNLOGGED", "unlogged"),
    {"CREATE SCHEMA s; CREATE TYPE s.e AS ENUM ('a'); CREATE DOMAIN d int", "type s.e", NULL},
    BOTH("ALTER TYPE s.e ADD VALUE 'b'", "ENUM ('a', 'b')"),
    BOTH("ALTER DOMAIN d ADD CHECK (VALUE > 0)", "constraint d_check of d"),
    BOTH("GRANT USAGE ON SCHEMA s TO clerk", "grant to clerk on schema s"),
    {"CREATE EXTENSION citext", "lacks extension citext", NULL},
    {"CREATE TABLE p (id int) PARTITION BY LIST (id)", "table p", NULL},
    {"CREATE TABLE p1 PARTITION OF p DEFAULT", "lacks partition p1 of p", NULL},
    BOTH("DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET work_mem = 99', current_database());"
         " END$$",
         "setting work_mem"),
    {"CREATE INDEX spare_1 ON t (n); CREATE TABLE scratch (id serial UNIQUE); TRUNCATE t;"
     " CREATE SCHEMA lockstep; CREATE TABLE lockstep.own (); ALTER TABLE t REPLICA IDENTITY FULL;"
     " DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on',"
     " current_database()); END$$",
     NULL, NULL},
};

Test(schema, each_postgresql_migration_is_named_until_both_ends_have_it)
{
    struct pg_server *server = pg_server_new(NULL);
    scene_sql(pg_server_url(server, "postgres"), "CREATE ROLE clerk");
    migrate(pg_server_url(server, "a"), pg_server_url(server, "b"), postgres_migrations,
            COUNT_OF(postgres_migrations));
}

static struct end open_with_locale(struct pg_server *server, const char *name, const char *locale)
{
    scene_sql(pg_server_url(server, "postgres"),
              scene_format("CREATE DATABASE %s TEMPLATE template0 %s", name, locale));
    return open_end(pg_server_url(server, name));
}

Test(schema, a_locale_counts_but_not_its_spelling)
{
    struct pg_server *server = pg_server_new(NULL);
    struct end ends[] = {
        open_with_locale(server, "a", "LOCALE 'C.UTF-8'"),
        open_with_locale(server, "b", "LOCALE 'C.utf8'"),
        open_with_locale(server, "c", "LC_COLLATE 'C.utf8' LC_CTYPE 'C'"),
    };
    ASSERT_TEXT(compare(&ends[0], &ends[1]), "");
    ASSERT_TEXT(compare(&ends[0], &ends[2]),
                "database locale is c.utf8 at the source, but c.utf8 with ctype c at the target");
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        close_end(&ends[i]);
    }
}

static const struct migration sqlite_migrations[] = {
    {"CREATE TABLE t (id INTEGER PRIMARY KEY, n)", "the target lacks table t", NULL},
    {"ALTER TABLE t ADD s TEXT", "column s of t", NULL},
    BOTH("DROP TABLE t; CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, n, s TEXT)",
         "INTEGER AUTOINCREMENT"),
    {"CREATE TABLE u (a DECIMAL(9, 2), b, c AS (a + 1))", "table u", NULL},
    {"DROP TABLE u; CREATE TABLE \"U\" ( [a] decimal(9, 2), /* , */ b, c AS (\"A\"+1) )", NULL,
     NULL},
    BOTH("DROP TABLE u; CREATE TABLE u (a DECIMAL(9, 2), b, c AS (a + 2))", "AS (a + 2)"),
    BOTH("DROP TABLE u; CREATE TABLE u (a DEFAULT 'X,', b COLLATE NOCASE)", "DEFAULT 'X,'"),
    BOTH("DROP TABLE u; CREATE TABLE u (a DEFAULT 'X,', b)", "COLLATE nocase"),
    BOTH("DROP TABLE u; CREATE TABLE u (a, b, CHECK (a <> b))", "CHECK (a <> b) of u"),
    BOTH("DROP TABLE u; CREATE TABLE u (a, b, UNIQUE (a, b))", "UNIQUE (a, b) of u"),
    BOTH("DROP TABLE u; CREATE TABLE u (a REFERENCES t, b)", "FOREIGN KEY (a) REFERENCES t"),
    BOTH("DROP TABLE u; CREATE TABLE u (a REFERENCES t ON DELETE CASCADE, b)", "DELETE CASCADE"),
    BOTH("DROP TABLE u; CREATE TABLE u (a PRIMARY KEY, b) WITHOUT ROWID", "without rowid"),
    {"CREATE INDEX by_n ON t (n)", "lacks index by_n of t", NULL},
    BOTH("CREATE UNIQUE INDEX one_s ON t (s)", "index one_s of t"),
    {"CREATE VIEW v AS SELECT n FROM t", "lacks view v", NULL},
    BOTH("CREATE TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; END", "trigger x of t"),
    {"CREATE VIRTUAL TABLE words USING fts5(body)", "lacks table words", NULL},
    BOTH("PRAGMA user_version = 7", "setting user_version"),
    {"CREATE TABLE scratch (n UNIQUE); CREATE TABLE lockstep_own (n); ANALYZE", NULL, NULL},
};

Test(schema, each_sqlite_migration_is_named_until_both_ends_have_it)
{
    scene_sql("a.db", "CREATE TABLE first (n)");
    scene_sql("b.db", "CREATE TABLE first (n)");
    migrate("a.db", "b.db", sqlite_migrations, COUNT_OF(sqlite_migrations));
}

/* With TEST_TARGET_URL, an empty database on a server of a later version is the target. */
Test(schema, a_restored_dump_is_the_same_whatever_the_session_settings)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source_url = pg_server_url(server, "a");
    const char *target_url = getenv("TEST_TARGET_URL");
    scene_sql(source_url, "CREATE ROLE app");
    if (target_url != NULL) {
        scene_sql(target_url, "CREATE ROLE app");
    } else {
        target_url = pg_server_url(server, "b");
    }
    scene_sql(source_url, scene_read(scene_data("respelled_schema.sql")));
    struct outcome dump = process_wait(
        process_start(ARGV(pg_server_program("pg_dump"), "-s", "-f", "dump.sql", source_url)));
    cr_assert_eq(dump.code, 0, "%s", dump.err);
    struct outcome restore = process_wait(process_start(
        ARGV(pg_server_program("psql"), "-v", "ON_ERROR_STOP=1", "-f", "dump.sql", target_url)));
    cr_assert_eq(restore.code, 0, "%s", restore.err);

    struct end source = open_end(source_url);
    struct end target = open_end(target_url);
    ASSERT_OK(
        sql_script(target.db, "SET search_path = public; SET quote_all_identifiers = on", &err),
        err);
    look(&target);
    ASSERT_TEXT(compare(&source, &target), "");
    ASSERT_TEXT(compare(&target, &source), "");
    close_end(&source);
    close_end(&target);
}

/* What the application finds at a standby of the other kind. */
#include "db/postgres.h"
#include "db/sqlite.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <string.h>

#define FILE_URL "sqlite:file.db"

TestSuite(translation, .init = scene_enter, .fini = scene_leave);

/* Returns what `load` printed. */
static const char *load(const char *source, const char *target)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=100",
                "sequence_gap=0");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    return LOCKSTEP_OK("load", "g").err;
}

static void replicate_and_fail_over(const char *source, const char *changes)
{
    struct process *run = LOCKSTEP_START("run", "g");
    scene_sql(source, changes);
    struct outcome waited = LOCKSTEP("wait", "g", "--timeout", "30");
    cr_assert_eq(waited.code, 0, "%s%s", waited.err, process_err(run));
    LOCKSTEP_OK("verify", "g");
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    LOCKSTEP_OK("failover", "g");
}

static void assert_refused(const char *location, const char *statement, const char *cause)
{
    struct error err;
    struct url url;
    ASSERT_OK(url_resolve(location, NULL, &url, &err), err);
    const struct postgres_options options = {
        .application = "test", .connect_timeout_ms = 30000, .settings = "SET search_path = public"};
    struct sql *db = url.scheme == &url_sqlite
                         ? sqlite_open(url.location, SQLITE_MODE_WRITE, 30000, &err)
                         : postgres_open(&url, &options, &err);
    ASSERT_OK(db != NULL && sql_begin(db, SQL_WRITE, &err), err);
    cr_assert_not(sql_script(db, statement, &err), "%s was allowed", statement);
    ASSERT_CONTAINS(err.message, cause);
    sql_close(db);
    url_free(&url);
}

static void assert_names(const char *printed, const char *const *parts)
{
    size_t count = 0;
    for (const char *at = printed; (at = strstr(at, "not translated")) != NULL; at++) {
        count++;
    }
    for (; *parts != NULL; parts++, count--) {
        ASSERT_CONTAINS(printed, *parts);
    }
    cr_assert_eq(count, 0, "more was named than expected: %s", printed);
}

Test(translation, sqlite_to_postgresql)
{
    const char *target = pg_server_url(pg_server_new(NULL), "standby");
    scene_sql(
        FILE_URL,
        "CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT,"
        " mail TEXT NOT NULL UNIQUE COLLATE NOCASE, \"it's\" TEXT DEFAULT 'a''b\\ check',"
        " n INT DEFAULT -5, r REAL DEFAULT 1.5, ok BOOL DEFAULT TRUE, b BLOB DEFAULT x'00ff',"
        " made DATETIME DEFAULT CURRENT_TIMESTAMP, at INT DEFAULT (strftime('%s', 'now')),"
        " luck INT DEFAULT (random()), word INT DEFAULT 'none', twice AS (n * 2));"
        "CREATE INDEX \"by \"\"n\" ON users (n DESC, r); CREATE INDEX by_abs ON users (abs(n));"
        "CREATE UNIQUE INDEX some ON users (n) WHERE n > 9;"
        "CREATE TABLE stock (shop INT REFERENCES users, bin INT, n INT CHECK (n > 0),"
        " PRIMARY KEY (shop, bin));"
        "CREATE TABLE notes (id INTEGER PRIMARY KEY, a INT, b INT, loose, UNIQUE (a, b));"
        "CREATE VIEW everyone AS SELECT * FROM users;"
        "CREATE VIRTUAL TABLE words USING fts5 (body); INSERT INTO words VALUES ('hi');"
        "CREATE TRIGGER noted AFTER DELETE ON Notes BEGIN SELECT 1; END;"
        "INSERT INTO users (id, mail) VALUES (1, 'Ann'), (2, 'Bob'), (70, 'Gone');"
        "DELETE FROM users WHERE id = 70; UPDATE users SET word = 0;"
        "INSERT INTO stock VALUES (1, NULL, 1), (1, NULL, 5)");
    scene_sql(FILE_URL, "INSERT INTO notes VALUES (1, 1, 1, 1)");
    assert_names(load(FILE_URL, target),
                 ARGV("view everyone", "numbers in column loose", "virtual table words",
                      "table notes: trigger noted", "table stock: its CHECK",
                      "foreign key (shop) to users", "table stock: its primary key",
                      "index by_abs: it has an expression", "unique index some: it is partial",
                      "default of column luck", "default of column word", "generated column twice",
                      "collation NOCASE of column mail"));
    replicate_and_fail_over(FILE_URL,
                            "BEGIN; UPDATE users SET mail = 'x' WHERE id = 1;"
                            "UPDATE users SET mail = 'ANN' WHERE id = 2;"
                            "UPDATE users SET mail = 'BOB' WHERE id = 1; COMMIT;"
                            "INSERT INTO stock VALUES (1, 1, 8); UPDATE stock SET n = n + 1;"
                            "DELETE FROM stock WHERE n = 6; INSERT INTO notes VALUES (9, 1, 2, 3)");

    ASSERT_TEXT(scene_query(target, "SELECT * FROM words"), "1|hi");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM stock ORDER BY n"), "1|NULL|2\n1|1|9");
    ASSERT_TEXT(scene_query(target, "INSERT INTO notes (a) VALUES (1) RETURNING id"), "10");
    ASSERT_TEXT(scene_query(target,
                            "INSERT INTO users (mail) VALUES ('Cy') RETURNING id, \"it's\", n, r,"
                            " ok, encode(b, 'hex'), length(made),"
                            " made::timestamp = date_trunc('second', now() AT TIME ZONE 'UTC'),"
                            " to_timestamp(at) = date_trunc('second', now()), luck"),
                "71|a'b\\ check|-5|1.5|1|00ff|19|1|1|NULL");
    ASSERT_CONTAINS(
        scene_query(target, "SELECT indexdef FROM pg_indexes WHERE indexname = 'by \"n'"),
        "(n DESC, r)");
    assert_refused(target, "INSERT INTO users (mail) VALUES ('ann')", "duplicate");
    assert_refused(target, "INSERT INTO users (mail) VALUES (NULL)", "null");
    assert_refused(target, "INSERT INTO notes (a, b) VALUES (1, 2)", "duplicate");
    assert_refused(target, "INSERT INTO stock VALUES (1, 1, 1)", "duplicate");
}

Test(translation, postgresql_to_sqlite)
{
    const char *source = pg_server_url(pg_server_new(NULL), "shop");
    scene_sql(
        source,
        "CREATE DOMAIN rank AS int NOT NULL DEFAULT 3 CHECK (VALUE > 0);"
        "CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
        " mail text NOT NULL UNIQUE, \"it's\" varchar(9) DEFAULT 'a''b', n int DEFAULT -5,"
        " r float8 DEFAULT 1.5, ok bool DEFAULT true, b bytea DEFAULT '\\x00ff', rank rank,"
        " made timestamptz DEFAULT now(), day date DEFAULT current_date,"
        " luck float8 DEFAULT random(), sum int DEFAULT 1 + 1, glued text DEFAULT 'a' || 'b',"
        " twice int GENERATED ALWAYS AS (n * 2) STORED, CONSTRAINT low CHECK (n < 99));"
        "CREATE INDEX by_n ON users (n DESC, r) INCLUDE (ok);"
        "CREATE INDEX by_lower ON users (lower(mail));"
        "CREATE SCHEMA sales; CREATE TABLE sales.prices (id serial PRIMARY KEY, ticket serial,"
        " owner bigint CONSTRAINT owned REFERENCES users, p numeric(10, 2) DEFAULT 0,"
        " wide numeric, place int CONSTRAINT one_each UNIQUE DEFERRABLE);"
        "CREATE VIEW everyone AS SELECT * FROM users;"
        "INSERT INTO users (mail) SELECT 'user' || i FROM generate_series(1, 70) i;"
        "DELETE FROM users WHERE id > 2;"
        "INSERT INTO sales.prices (p, wide, place) VALUES (9.5, 9.5, 1), (100, 100, 2)");
    assert_names(load(source, FILE_URL),
                 ARGV("view everyone", "table users: check low", "check rank_check of the type",
                      "foreign key owned", "index by_lower: it has an expression",
                      "default of column luck", "default of column sum", "default of column glued",
                      "generated column twice", "sequence of column ticket",
                      "sales.one_each: it is deferrable"));
    replicate_and_fail_over(source, "INSERT INTO sales.prices (p, wide, place) VALUES"
                                    " (20.25, 20.25, 3), (-1, 123456789012345678901.5, 4);"
                                    "UPDATE sales.prices SET place = place + 1");

    ASSERT_TEXT(scene_query(FILE_URL, "SELECT id FROM \"sales.prices\" ORDER BY p"), "4\n1\n3\n2");
    ASSERT_TEXT(scene_query(FILE_URL, "SELECT wide FROM \"sales.prices\" ORDER BY wide"),
                "9.5\n20.25\n100\n123456789012345678901.5");
    scene_sql(FILE_URL, "INSERT INTO users (mail) VALUES ('new')");
    ASSERT_TEXT(scene_query(FILE_URL,
                            "SELECT id, \"it's\", n, r, ok, hex(b), rank, luck, length(day),"
                            " made LIKE '2___-__-__ __:__:__.___+00',"
                            " made > (SELECT made FROM users WHERE id = 1)"
                            " FROM users WHERE mail = 'new'"),
                "71|a'b|-5|1.5|1|00FF|3|NULL|10|1|1");
    ASSERT_CONTAINS(scene_query(FILE_URL, "SELECT sql FROM sqlite_schema WHERE name = 'by_n'"),
                    "(\"n\" DESC, \"r\")");
    assert_refused(FILE_URL, "INSERT INTO users (mail) VALUES ('new')", "UNIQUE");
    assert_refused(FILE_URL, "INSERT INTO users (mail, rank) VALUES ('b', NULL)", "NOT NULL");
}

static void assert_audit(const char *difference)
{
    struct outcome audited = LOCKSTEP("verify", "g");
    const char *printed = scene_format("%s%s", audited.out, audited.err);
    cr_assert_eq(audited.code, difference != NULL ? 3 : 0, "%s", printed);
    ASSERT_CONTAINS(printed, difference != NULL ? difference : "");
}

static void audit_indexes(const char *source, const char *target)
{
    scene_sql(source, "CREATE TABLE items (id INTEGER PRIMARY KEY, a INT, b INT, \"C\" INT UNIQUE);"
                      "CREATE INDEX partial ON items (b) WHERE b > 0");
    load(source, target);
    LOCKSTEP_OK("modify", "g", "ddl=off");
    struct process *run = LOCKSTEP_START("run", "g");
    AWAIT(strstr(process_err(run), "capturing for") != NULL);
    scene_sql(target, "CREATE INDEX extra ON items (a, b)");
    scene_sql(source, "CREATE INDEX by_a ON items (a)");
    assert_audit(NULL);

    scene_sql(source, "CREATE UNIQUE INDEX pair ON items (a, b); CREATE INDEX by_b ON items (b)");
    AWAIT(strstr(LOCKSTEP("status", "g").out, "the target lacks index by_b of items") != NULL);
    LOCKSTEP_EXITS(3, "failover", "g", "--dry-run");
    assert_audit("the target lacks unique index pair of items, on (\"a\", \"b\")");
    scene_sql(target, "CREATE UNIQUE INDEX any_name ON items (b, a)");
    assert_audit(NULL);

    scene_sql(target, "CREATE UNIQUE INDEX strict ON items (a)");
    assert_audit("only the target has unique index strict of items");
    LOCKSTEP_OK("modify", "g", "ignore_objects=index:items.strict");
    assert_audit(NULL);
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    LOCKSTEP_OK("failover", "g");
}

Test(translation, indexes_are_audited_at_postgresql)
{
    audit_indexes(FILE_URL, pg_server_url(pg_server_new(NULL), "standby"));
}

Test(translation, indexes_are_audited_at_sqlite)
{
    audit_indexes(pg_server_url(pg_server_new(NULL), "shop"), FILE_URL);
}

/* The ids 2 to 5000 are in no row by the failover, nor were they at the load. */
static void use_ids_up(const char *source, const char *target)
{
    load(source, target);
    LOCKSTEP_OK("modify", "g", "sequence_gap=10");
    struct process *run = LOCKSTEP_START("run", "g");
    scene_sql(source,
              "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
              " INSERT INTO jobs (n) SELECT i FROM n; DELETE FROM jobs WHERE id > 1");
    AWAIT(
        strstr(
            LOCKSTEP_OK("sql", "SELECT value FROM source_facts WHERE kind = 'sequence_value'").out,
            "5000 ") != NULL);
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    for (int64_t id = 5011; id <= 5012; id++) {
        LOCKSTEP_OK("failover", "g");
        scene_sql(target, "INSERT INTO jobs (n) VALUES (0)");
        cr_assert_eq(scene_query_int(target, "SELECT max(id) FROM jobs"), id);
    }
}

Test(translation, postgresql_gives_no_id_twice)
{
    scene_sql(FILE_URL, "CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, n INT)");
    use_ids_up(FILE_URL, pg_server_url(pg_server_new(NULL), "standby"));
}

Test(translation, sqlite_gives_no_id_twice)
{
    const char *source = pg_server_url(pg_server_new(NULL), "shop");
    scene_sql(source, "CREATE TABLE jobs (id serial PRIMARY KEY, n int)");
    use_ids_up(source, FILE_URL);
}

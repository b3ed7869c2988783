#include "tests/support/churn.h"

#include "base/buf.h"
#include "base/mem.h"
#include "tests/support/scene.h"

#include <sqlite3.h>

/* The workload writes columns a, b and c of each. */
static const struct {
    const char *name;
    const char *definition;
} tables[] = {
    {"plain", "(a INTEGER PRIMARY KEY, b, c REAL)"},
    {"counted", "(a INTEGER PRIMARY KEY AUTOINCREMENT, b TEXT UNIQUE COLLATE NOCASE, c UNIQUE)"},
    {"twins", "(a INT, b TEXT, c BLOB)"},
    {"null_key", "(a INT, b TEXT, c, PRIMARY KEY (a, b))"},
    {"clustered", "(a INT, b TEXT COLLATE NOCASE, c UNIQUE, PRIMARY KEY (b, a)) WITHOUT ROWID"},
    {"partial",
     "(a INTEGER PRIMARY KEY, b TEXT, c INT);"
     "CREATE UNIQUE INDEX partial_b ON partial (b DESC) WHERE partial.c > 1 -- (\n;"
     "CREATE UNIQUE INDEX \"partial(c\" ON partial (lower(b) /* , */ || ')' ASC, c % 2)"},
    {"computed", "(a INTEGER PRIMARY KEY, g AS (b || c) UNIQUE, b TEXT, c INT,"
                 " s AS (c + 1) STORED)"},
    {"lenient", "(a INT UNIQUE ON CONFLICT REPLACE, b TEXT NOT NULL ON CONFLICT REPLACE DEFAULT x"
                " UNIQUE ON CONFLICT REPLACE, c INT UNIQUE ON CONFLICT IGNORE)"},
    {"tree", "(a INTEGER PRIMARY KEY, b TEXT UNIQUE,"
             " c INT REFERENCES tree ON UPDATE CASCADE ON DELETE SET NULL)"},
    {"child", "(a INT REFERENCES plain ON UPDATE CASCADE ON DELETE CASCADE, b TEXT, c,"
              " UNIQUE (a, b))"},
    {"stamped", "(a INTEGER PRIMARY KEY, b TEXT UNIQUE, c INT)"},
    {"new", "(a INTEGER PRIMARY KEY, b TEXT UNIQUE, c, rowid DEFAULT 7)"},
    {"\"odd \"\"@name'\"", "(a TEXT PRIMARY KEY, b, c, \"x \"\"@y\" DEFAULT 'z')"},
};

void churn_create(const char *path)
{
    struct buf script = {0};
    buf_add_text(&script, "BEGIN;");
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        buf_add_format(&script, "CREATE TABLE %s %s;", tables[i].name, tables[i].definition);
    }
    buf_add_text(&script, "CREATE TABLE left_side (id INTEGER PRIMARY KEY, n INT);"
                          "CREATE TABLE right_side (id INTEGER PRIMARY KEY, n INT); COMMIT");
    scene_sql(path, buf_text(&script));
    buf_free(&script);
}

void churn_add_triggers(const char *path)
{
    scene_sql(path, "CREATE TRIGGER stamp AFTER INSERT ON stamped BEGIN"
                    " UPDATE stamped SET c = 9 WHERE a = NEW.a;"
                    " DELETE FROM stamped WHERE a = NEW.a AND b = 'x'; END;"
                    "CREATE TRIGGER restamp BEFORE UPDATE OF b ON stamped BEGIN"
                    " UPDATE stamped SET c = c + 1 WHERE a = OLD.a;"
                    " INSERT INTO twins VALUES (OLD.a % 3, OLD.b, NULL); END");
}

static const char *pick(const char *const *choices, size_t count)
{
    return choices[scene_random(count)];
}

static void add_statement(struct buf *out)
{
    static const char *const clauses[] = {"",          "OR REPLACE", "OR REPLACE", "OR REPLACE",
                                          "OR IGNORE", "OR FAIL",    "OR ABORT"};
    static const char *const numbers[] = {"1", "2", "3", "4", "5", "'2'", "-1", "NULL"};
    static const char *const texts[] = {"'a'", "'A'", "'b'", "'B'", "'x'", "''", "'é'", "NULL"};
    static const char *const others[] = {"1", "2", "3", "4", "NULL", "x'00ff'", "x''", "0.1 + 0.2"};
    const char *table = tables[scene_random(COUNT_OF(tables))].name;
    const char *clause = pick(clauses, COUNT_OF(clauses));
    const char *a = pick(numbers, COUNT_OF(numbers));
    const char *other_a = pick(numbers, COUNT_OF(numbers));
    const char *b = pick(texts, COUNT_OF(texts));
    const char *other_b = pick(texts, COUNT_OF(texts));
    const char *c = pick(others, COUNT_OF(others));
    switch (scene_random(10)) {
    case 0:
        buf_add_format(out, "DELETE FROM %s WHERE a IS %s OR b = %s", table, a, b);
        break;
    case 1:
        buf_add_format(out, "UPDATE %s %s SET b = %s WHERE a IS %s", clause, table, b, a);
        break;
    case 2:
        buf_add_format(out, "UPDATE %s %s SET a = %s WHERE b IS %s", clause, table, a, b);
        break;
    case 3:
        buf_add_format(out, "UPDATE %s %s SET c = %s WHERE a >= %s", clause, table, c, a);
        break;
    case 4:
        buf_add_format(out, "UPDATE %s %s SET a = 6 - a, b = iif(b = %s, %s, b)", clause, table, b,
                       other_b);
        break;
    case 5:
        buf_add_format(out,
                       "INSERT INTO %s (a, b, c) VALUES (%s, %s, %s)"
                       " ON CONFLICT DO UPDATE SET c = %s, b = %s",
                       table, a, b, c, other_a, other_b);
        break;
    default:
        buf_add_format(out, "INSERT %s INTO %s (a, b, c) VALUES (%s, %s, %s), (%s, %s, %s)", clause,
                       table, a, b, c, other_a, other_b, a);
    }
}

static void run(sqlite3 *db, const char *text)
{
    int code = sqlite3_exec(db, text, NULL, NULL, NULL);
    cr_assert(code == SQLITE_OK || code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH, "%s: %s",
              text, sqlite3_errmsg(db));
}

void churn_run(const char *path, int count)
{
    sqlite3 *db = NULL;
    struct buf text = {0};
    cr_assert(sqlite3_open(path, &db) == SQLITE_OK);
    sqlite3_busy_timeout(db, 30000);
    run(db, scene_format("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON;"
                         "PRAGMA trusted_schema = OFF; PRAGMA recursive_triggers = %d",
                         (int)scene_random(2)));
    for (int i = 0; i < count; i++) {
        run(db, "BEGIN IMMEDIATE; INSERT INTO left_side VALUES (1, 1)"
                " ON CONFLICT DO UPDATE SET n = n + 1");
        for (uint64_t left = 1 + scene_random(8); left > 0; left--) {
            text.size = 0;
            add_statement(&text);
            run(db, buf_text(&text));
        }
        run(db, "REPLACE INTO right_side SELECT 1, -n FROM left_side");
        run(db, scene_random(10) == 0 ? "ROLLBACK" : "COMMIT");
    }
    buf_free(&text);
    sqlite3_close(db);
}

const char *churn_dump(const char *path)
{
    struct buf query = {0};
    buf_add_text(&query, "SELECT 'left', n, 0, 0 FROM left_side"
                         " UNION ALL SELECT 'right', n, 0, 0 FROM right_side");
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        buf_add_format(&query, " UNION ALL SELECT %zu, quote(a), quote(b), quote(c) FROM %s", i,
                       tables[i].name);
    }
    const char *dump = scene_query(path, scene_format("%s ORDER BY 1, 2, 3, 4", buf_text(&query)));
    buf_free(&query);
    return dump;
}

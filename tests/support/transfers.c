#include "tests/support/transfers.h"

#include "tests/support/mysql_server.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdlib.h>

enum {
    ACCOUNTS = 20,
    RECENT = 5,
    SCRIPT_TRANSFERS = 50,
};

static const char schema[] =
    "CREATE TABLE accounts (id int PRIMARY KEY, balance decimal(12, 2));"
    "CREATE TABLE counter (id int PRIMARY KEY, n int);"
    "CREATE TABLE transfers (id int PRIMARY KEY, payer int, payee int, amount decimal(12, 2));"
    "CREATE TABLE entries (transfer int);"
    "CREATE TABLE recent (id int PRIMARY KEY);"
    "INSERT INTO counter VALUES (1, 0);";

/* Starts the database's own client on what a shell command prints. */
static struct process *start_client(const struct transfers *transfers, const char *database,
                                    const char *input)
{
    const char *client = transfers->is_mysql ? mysql_server_client() : pg_server_program("psql");
    const char *options = transfers->is_mysql
                              ? "--no-defaults --ssl-mode=DISABLED -NB -u root -h 127.0.0.1 -P"
                              : "-XAtq -v ON_ERROR_STOP=1 -U postgres -h 127.0.0.1 -p";
    const char *script = scene_format("%s | \"$0\" %s %d \"$1\"", input, options, transfers->port);
    return process_start(ARGV("sh", "-c", script, client, database));
}

static const char *run_in(const struct transfers *transfers, const char *database, const char *sql)
{
    struct process *client = start_client(transfers, database, "cat");
    process_send(client, sql);
    return process_expect(process_wait(client), 0, __FILE__, __LINE__).out;
}

static const char *run(const struct transfers *transfers, const char *sql)
{
    return run_in(transfers, transfers->database, sql);
}

static const char *series(const struct transfers *transfers, int count)
{
    return transfers->is_mysql
               ? scene_format("JSON_TABLE(concat('[0', repeat(',0', %d), ']'), '$[*]'"
                              " COLUMNS (i FOR ORDINALITY)) series",
                              count - 1)
               : scene_format("generate_series(1, %d)", count);
}

/* All but its end. Rows are locked in one order, so no two deadlock. They overlap in the pause. */
static const char *random_transfer(const struct transfers *transfers, int entries)
{
    int payer = 1 + (int)scene_random(ACCOUNTS - 1);
    int payee = payer + 1 + (int)scene_random((uint64_t)(ACCOUNTS - payer));
    const char *amount = scene_format("%d.%02d", (int)scene_random(199) - 99, payee);
    return scene_format("BEGIN; UPDATE accounts SET balance = balance - (%s) WHERE id = %d;\n"
                        "SELECT %s(0.04);\n"
                        "UPDATE accounts SET balance = balance + (%s) WHERE id = %d;\n"
                        "UPDATE counter SET n = n + 1;\n"
                        "INSERT INTO transfers SELECT n, %d, %d, %s FROM counter;\n"
                        "INSERT INTO entries SELECT n FROM counter, %s;\n"
                        "INSERT INTO recent SELECT n FROM counter;\n"
                        "DELETE FROM recent WHERE id = (SELECT n - %d FROM counter);\n",
                        amount, payer, transfers->is_mysql ? "sleep" : "pg_sleep", amount, payee,
                        payer, payee, amount, series(transfers, entries), RECENT);
}

static struct process *start_session(const struct transfers *transfers, size_t number)
{
    const char *script = "";
    for (int i = 0; i < SCRIPT_TRANSFERS; i++) {
        const char *end = scene_random(10) == 0 ? "ROLLBACK" : "COMMIT";
        script = scene_format("%s%s%s;\n", script, random_transfer(transfers, 2), end);
    }
    const char *path = scene_format("%s.%zu.sql", transfers->database, number);
    scene_write(path, script);
    return start_client(transfers, transfers->database,
                        scene_format("while cat %s; do :; done", path));
}

void transfers_start(struct transfers *transfers)
{
    run_in(transfers, transfers->is_mysql ? "mysql" : "postgres",
           scene_format("CREATE DATABASE %s;", transfers->database));
    const char *sql = schema;
    for (int id = 1; id <= ACCOUNTS; id++) {
        sql = scene_format("%sINSERT INTO accounts VALUES (%d, 1000);", sql, id);
    }
    run(transfers, sql);
    if (!transfers->is_mysql) {
        run(transfers, "ALTER TABLE entries REPLICA IDENTITY FULL;");
    }
    for (size_t i = 0; i < TRANSFERS_SESSIONS; i++) {
        transfers->sessions[i] = start_session(transfers, i);
    }
}

void transfers_stop(struct transfers *transfers)
{
    for (size_t i = 0; i < TRANSFERS_SESSIONS; i++) {
        process_expect(process_kill(transfers->sessions[i], SIGKILL), 128 + SIGKILL, __FILE__,
                       __LINE__);
    }
}

void transfers_commit_large(const struct transfers *transfers)
{
    run(transfers, scene_format("%sCOMMIT;", random_transfer(transfers, TRANSFERS_LARGE)));
}

int64_t transfers_count(const struct transfers *transfers)
{
    return strtoll(run(transfers, "SELECT n FROM counter;"), NULL, 10);
}

/* `columns` of a table at the target are those of a query at the source, both in their order. */
static void assert_rows(const struct transfers *transfers, const char *target, const char *table,
                        const char *columns, const char *expected)
{
    const char *at_target =
        scene_query(target, scene_format("SELECT %s FROM %s ORDER BY %s", columns, table, columns));
    const char *at_source =
        run(transfers, scene_format("SELECT concat_ws('|', %s) FROM (%s) past ORDER BY %s;",
                                    columns, expected, columns));
    ASSERT_TEXT(scene_format("%s\n", at_target), at_source);
}

int64_t transfers_assert_past_state(const struct transfers *transfers, const char *target)
{
    long long last = scene_query_int(target, "SELECT n FROM counter");
    const char *done = scene_format("FROM transfers WHERE id <= %lld", last);
    assert_rows(transfers, target, "transfers", "id, payer, payee, amount",
                scene_format("SELECT * %s", done));
    assert_rows(transfers, target, "entries", "transfer",
                scene_format("SELECT * FROM entries WHERE transfer <= %lld", last));
    assert_rows(transfers, target, "recent", "id",
                scene_format("SELECT id %s AND id > %lld", done, last - RECENT));
    assert_rows(transfers, target, "accounts", "id, balance",
                scene_format("SELECT id, 1000.00"
                             " + (SELECT coalesce(sum(amount), 0) %s AND payee = accounts.id)"
                             " - (SELECT coalesce(sum(amount), 0) %s AND payer = accounts.id)"
                             " AS balance FROM accounts",
                             done, done));
    return last;
}

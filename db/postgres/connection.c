#include "db/postgres/connection.h"

#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/stall.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_MAJOR = 13, /* The first to publish partitions under their root's name. */
    NEWEST_MAJOR = 18, /* A later catalog may hold what we would neither copy nor audit. */
};

static void close_connection(struct sql *db)
{
    struct postgres_connection *conn = postgres_connection_of(db);
    stall_watch_reset(&conn->watch);
    PQfinish(conn->handle);
    map_free(&conn->statements, free);
    free(db->name);
    free(conn);
}

static const struct sql_backend backend = {
    .dialect = SQL_POSTGRES,
    .close = close_connection,
    .begin = postgres_begin,
    .commit = postgres_commit,
    .rollback = postgres_rollback,
    .script = postgres_script,
    .run = postgres_run,
    .run_batch = postgres_run_batch,
};

/* An @ after the user's part, and before the parameters, is the sign of a password with a bare @ or
 * / in it. libpq would take the rest of it for a host or a database, and print it. */
static bool has_stray_at(const char *location)
{
    const char *rest = strstr(location, "://") + 3;
    rest += strcspn(rest, "@/");
    rest += *rest == '@';
    return rest[strcspn(rest, "@?")] == '@';
}

/* libpq's own complaint is left out, since it quotes the URL. */
static bool check_url(const struct url *url, struct error *err)
{
    PQconninfoOption *parsed = PQconninfoParse(url->location, NULL);
    bool ok = parsed != NULL && !has_stray_at(url->location);
    PQconninfoFree(parsed);
    if (!ok) {
        error_record(err, ERROR_INPUT, "%s is not a valid PostgreSQL URL", url->display);
        error_record_hint(err,
                          "check the names of its parameters, and write @ / %% & in a name or "
                          "password as %%40 %%2F %%25 %%26; or keep the password in ~/.pgpass");
    }
    return ok;
}

/* `session_attrs` replaces the URL's target_session_attrs, unless it is NULL. */
static PGconn *connect_as(const struct url *url, const struct postgres_options *options,
                          const char *session_attrs)
{
    char timeout_s[16];
    int timeout_ms = options->connect_timeout_ms;
    timeout_ms = timeout_ms > 0 && timeout_ms < stall_limit_ms() ? timeout_ms : stall_limit_ms();
    snprintf(timeout_s, sizeof timeout_s, "%d", (timeout_ms + 999) / 1000);
    /* The URL overrides what comes before it. A peer that vanishes is noticed within a minute. */
    const char *const pairs[][2] = {
        {"application_name", options->application},
        {"connect_timeout", timeout_s},
        {"keepalives_idle", "20"},
        {"keepalives_interval", "10"},
        {"keepalives_count", "4"},
        {"tcp_user_timeout", "60000"},
        {"dbname", url->location},
        {"target_session_attrs", session_attrs},
        {"client_encoding", "UTF8"},
        {"replication",
         options->replication ? "database" : NULL}, /* Poolers refuse even "false". */
    };
    const char *keys[COUNT_OF(pairs) + 1] = {0};
    const char *values[COUNT_OF(pairs) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        keys[i] = pairs[i][0];
        values[i] = pairs[i][1];
    }
    return PQconnectdbParams(keys, values, 1);
}

/* To libpq a primary behind our own write fence is not read-write, though our sessions pass it. */
static PGconn *connect_to(const struct url *url, const struct postgres_options *options)
{
    PGconn *handle = connect_as(url, options, NULL);
    if (PQstatus(handle) == CONNECTION_OK ||
        strstr(PQerrorMessage(handle), "session is read-only") == NULL) {
        return handle;
    }
    PQfinish(handle);
    return connect_as(url, options, "primary");
}

/* Those of May 2023. Earlier ones end a session that reads a slot through SQL nine times, as a
 * switchover does. */
static int oldest_minor(int major)
{
    static const int minors[] = {11, 8, 3};
    size_t age = (size_t)(major - OLDEST_MAJOR);
    return age < COUNT_OF(minors) ? minors[age] : 0;
}

static bool check_version(struct postgres_connection *conn, struct error *err)
{
    int major = PQserverVersion(conn->handle) / 10000;
    int minor = PQserverVersion(conn->handle) % 10000;
    if (major < OLDEST_MAJOR || major > NEWEST_MAJOR) {
        error_record(err, ERROR_INPUT, "%s is PostgreSQL %d, and this lockstep works with %d to %d",
                     conn->sql.name, major, OLDEST_MAJOR, NEWEST_MAJOR);
        return error_hint(err, "upgrade %s", major < OLDEST_MAJOR ? "the server" : "lockstep");
    }
    if (minor < oldest_minor(major)) {
        error_record(err, ERROR_INPUT, "%s is PostgreSQL %d.%d, and lockstep needs %d.%d or later",
                     conn->sql.name, major, minor, major, oldest_minor(major));
        return error_hint(err, "install the current minor release");
    }
    return true;
}

static bool configure(struct postgres_connection *conn, const struct postgres_options *options,
                      struct error *err)
{
    struct buf text = {0};
    /* Unless it is listed, pg_temp comes first, and any code that runs here can put a type in it.
     */
    buf_add_text(&text,
                 "SET statement_timeout = 0; SET search_path = pg_catalog, lockstep, pg_temp;"
                 "SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres;"
                 "SET extra_float_digits = 3; SET bytea_output = hex; SET TimeZone = 'UTC';"
                 "SET lc_monetary = 'C'; SET standard_conforming_strings = on;"
                 "SET xmloption = content; SET array_nulls = on; SET row_security = off;"
                 "SET default_transaction_isolation = 'read committed';"
                 "SET quote_all_identifiers = off; SET transform_null_equals = off;"
                 "SET idle_in_transaction_session_timeout = 0;");
    buf_add_text(&text, "SET default_transaction_deferrable = off; SET exit_on_error = off;");
    /* Such a database holds any bytes, and would refuse to send those that are not UTF-8. */
    if (text_equal(PQparameterStatus(conn->handle, "server_encoding"), "SQL_ASCII")) {
        buf_add_text(&text, "SET client_encoding = SQL_ASCII;");
    }
    /* Catalog queries can look costly enough to compile, which takes far longer than they do. */
    buf_add_text(&text, "SET jit = off;");
    /* Pinned even when it is strong enough, so that no reload can switch it off under us. */
    buf_add_text(&text, "SELECT set_config('synchronous_commit', coalesce(nullif("
                        "current_setting('synchronous_commit'), 'off'), 'local'), false);");
    if (PQserverVersion(conn->handle) >= 140000) {
        buf_add_text(&text, "SET idle_session_timeout = 0;");
    }
    if (PQserverVersion(conn->handle) >= 170000) {
        buf_add_text(&text, "SET transaction_timeout = 0;");
    }
    buf_add_format(&text, "SET lock_timeout = %d; %s", options->lock_timeout_ms,
                   options->settings != NULL ? options->settings : "");
    bool ok = postgres_script(&conn->sql, buf_text(&text), err);
    buf_free(&text);
    return ok;
}

static void drop_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

struct sql *postgres_open(const struct url *url, const struct postgres_options *options,
                          struct error *err)
{
    if (!check_url(url, err)) {
        return NULL;
    }
    struct postgres_connection *conn = mem_zeroed(1, sizeof *conn);
    conn->sql = (struct sql){.backend = &backend, .name = mem_strdup(url->display)};
    conn->replication = options->replication;
    conn->handle = connect_to(url, options);
    conn->watch = (struct stall_watch){
        .beside = conn->handle,
        .name = conn->sql.name,
        .limit_ms = stall_limit_ms(),
        .answer_limit_ms = options->answer_timeout_ms,
    };
    PQsetNoticeProcessor(conn->handle, drop_notice, NULL);
    bool ok = PQstatus(conn->handle) == CONNECTION_OK && PQsetnonblocking(conn->handle, 1) == 0
                  ? check_version(conn, err) && postgres_find_backend(conn, err) &&
                        configure(conn, options, err)
                  : postgres_fail_to_connect(&conn->sql, err);
    if (!ok) {
        close_connection(&conn->sql);
        return NULL;
    }
    return &conn->sql;
}

PGconn *postgres_handle(struct sql *db)
{
    return postgres_connection_of(db)->handle;
}

bool postgres_find_table(struct sql *db, const char *name, int64_t *oid, char **quoted,
                         struct error *err)
{
    /* Either part of a name may hold a dot. Listing what may follow one lets the index be used.
     * The planner is not shown the length, or it would plan anew for each name. */
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT c.oid, format('%I.%I', n.nspname, c.relname)"
                  " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
                  " WHERE c.relname = ANY (ARRAY(SELECT substr($1, i + 1)::name"
                  "  FROM generate_series(0, (SELECT length($1))) i"
                  "  WHERE i = 0 OR substr($1, i, 1) = '.'))"
                  " AND c.relkind IN ('r', 'p')"
                  " AND $1 IN (" POSTGRES_TABLE_NAME ", n.nspname || '.' || c.relname)"
                  " ORDER BY " POSTGRES_TABLE_NAME " = $1 DESC, n.nspname = 'public' LIMIT 1",
                  SQL_ARGS(sql_text(name)), err);
    bool found = rows != NULL && sql_rows_next(rows);
    *oid = found ? sql_rows_int(rows, 0) : 0;
    if (quoted != NULL) {
        *quoted = found ? mem_strdup(sql_rows_text(rows, 1)) : NULL;
    }
    return sql_rows_end(rows);
}

/* What libpq and the server report, as our errors: above all, whether to try again. */
#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/postgres/connection.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first prefix that matches decides. */
static const struct {
    const char *prefix;
    enum error_kind kind;
} states[] = {
    {"08P01", ERROR_FAILED},      /* A breach of protocol. */
    {"08", ERROR_UNAVAILABLE},    /* The connection. */
    {"53400", ERROR_FAILED},      /* A configured limit, such as that on slots. */
    {"53200", ERROR_HELD},        /* No room for locks or memory: a smaller batch may fit. */
    {"53", ERROR_UNAVAILABLE},    /* Disk or connections. */
    {"57", ERROR_UNAVAILABLE},    /* A shutdown, or an operator's cancel. */
    {"25P03", ERROR_UNAVAILABLE}, /* Ended for idling. */
    {"40001", ERROR_HELD},        /* Serialization. */
    {"40P01", ERROR_HELD},        /* A deadlock. */
    {"55P03", ERROR_HELD},        /* A lock timeout. */
    {"55006", ERROR_HELD},        /* An object in use, such as a slot. */
};

/* libpq gives no SQLSTATE for a refused login. One that is not known by its words, as from a server
 * that speaks another language, counts as passing: it is shown, and tried again. */
static const struct {
    const char *words;
    const char *hint;
} refusals[] = {
    {"no password supplied",
     "give the password in ~/.pgpass (mode 0600), a service file or the URL"},
    {"authentication failed", "check the user, and the password in the URL or ~/.pgpass"},
    {"pg_hba.conf", "allow this host, user and database in the server's pg_hba.conf, and reload"},
    {"certificate", "check sslmode and the certificate files that the URL names"},
    {"does not exist", "check the user and database in the URL, or create what is missing"},
    {"not permitted to log in", "ALTER ROLE ... LOGIN"},
    {"replication role", "ALTER ROLE ... REPLICATION"},
    {"start WAL sender", "ALTER ROLE ... REPLICATION"},
    {"permission denied for database", "GRANT CONNECT ON DATABASE ... TO the user"},
    {"service file", "check PGSERVICEFILE or ~/.pg_service.conf"},
    {"definition of service", "check PGSERVICEFILE or ~/.pg_service.conf"},
    {"invalid ", "check the URL and the PG* environment variables"},
};

/* libpq's messages run over several indented lines. */
static char *one_line(const char *text)
{
    struct buf out = {0};
    bool gap = false;
    for (; *text != '\0'; text++) {
        if (isspace((unsigned char)*text)) {
            gap = out.size > 0;
            continue;
        }
        buf_add_text(&out, gap ? " " : "");
        buf_add_char(&out, *text);
        gap = false;
    }
    return buf_take(&out);
}

static void record(struct sql *db, enum error_kind kind, const char *message, struct error *err)
{
    char *cause = one_line(message);
    error_record(err, kind, "%s: %s", db->name, cause[0] != '\0' ? cause : "the connection ended");
    free(cause);
}

bool postgres_fail_to_connect(struct sql *db, struct error *err)
{
    const char *message = PQerrorMessage(postgres_handle(db));
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (strstr(message, refusals[i].words) != NULL) {
            record(db, ERROR_FAILED, message, err);
            return error_hint(err, "%s", refusals[i].hint);
        }
    }
    record(db, ERROR_UNAVAILABLE, message, err);
    return error_hint(err, "check that the server is running and takes connections from here");
}

bool postgres_fail_standby(struct sql *db, struct error *err)
{
    error_record(err, ERROR_UNAVAILABLE, "%s is a standby", db->name);
    return error_hint(err, "name the primary, or every host and target_session_attrs=primary");
}

static enum error_kind kind_of(const char *sqlstate)
{
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (text_starts_with(sqlstate, states[i].prefix)) {
            return states[i].kind;
        }
    }
    return ERROR_FAILED;
}

bool postgres_fail(struct sql *db, const PGresult *result, struct error *err)
{
    struct postgres_connection *conn = postgres_connection_of(db);
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    snprintf(conn->sqlstate, sizeof conn->sqlstate, "%s", sqlstate != NULL ? sqlstate : "");
    if (conn->stall.kind != ERROR_NONE) {
        *err = conn->stall;
        return false;
    }
    bool lost = PQstatus(conn->handle) != CONNECTION_OK;
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_FATAL_ERROR && !lost) {
        return error_set(err, ERROR_FAILED, "%s: unexpected answer %s", db->name,
                         PQresStatus(status));
    }
    if (sqlstate == NULL) {
        /* libpq's own: a failed send is reported before the connection is marked bad. */
        const char *message = PQresultErrorMessage(result);
        record(db, ERROR_UNAVAILABLE, message[0] != '\0' ? message : PQerrorMessage(conn->handle),
               err);
        return false;
    }
    const char *primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    error_record(err, lost ? ERROR_UNAVAILABLE : kind_of(sqlstate), "%s: %s%s%s", db->name,
                 primary != NULL ? primary : sqlstate, detail != NULL ? ": " : "",
                 detail != NULL ? detail : "");
    return error_hint(err, "%s", hint != NULL ? hint : "");
}

const char *postgres_sqlstate(const struct sql *db)
{
    return ((const struct postgres_connection *)db)->sqlstate;
}

bool postgres_expect(struct sql *db, PGresult *result, ExecStatusType status, struct error *err)
{
    bool ok = PQresultStatus(result) == status || postgres_fail(db, result, err);
    PQclear(result);
    return ok;
}

#include "targets/postgres/sandbox.h"

#include "base/invariant.h"
#include "base/mem.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define IS_LESSER PG_IS_LESSER("oid")

/* Whether the role is lesser; then the first thing that we may not do, and its fix. Only a
 * superuser can give a table to a role that could not have made it. */
static const char role_query[] =
    "SELECT is_lesser, what, fix FROM (SELECT oid, rolname, rolsuper,"
    "  " IS_LESSER " AS is_lesser FROM pg_roles WHERE rolname = $1) r"
    " LEFT JOIN LATERAL (SELECT format('role %I may not act as role %I', current_user, rolname),"
    "  CASE WHEN rolsuper THEN 'that role is a superuser, so make the change by hand, and skip it'"
    "  ELSE format('at the target, run: GRANT %I TO %I;', rolname, current_user) END"
    "  WHERE NOT pg_has_role(r.oid, 'USAGE')"
    " UNION ALL SELECT format('acting as role %I takes a temporary table', rolname),"
    "  format('at the target, run: GRANT TEMPORARY ON DATABASE %I TO %I;', current_database(),"
    "   rolname)"
    "  WHERE is_lesser AND NOT current_setting('is_superuser')::boolean"
    "   AND NOT has_database_privilege(r.oid, current_database(), 'TEMPORARY')"
    " LIMIT 1) lack (what, fix) ON true";

/* In the sandbox the parameters are the elements of one array of text. A name with a dollar sign is
 * always quoted, and a doubled quote reads as two strings in a row. */
static void add_statement(struct buf *out, const struct pg_sandbox_call *call)
{
    for (const char *at = call->statement; *at != '\0';) {
        char *end = NULL;
        if (*at == '$' && isdigit((unsigned char)at[1])) {
            size_t number = strtoul(at + 1, &end, 10);
            INVARIANT(number >= 1 && number <= call->parameter_count);
            buf_add_format(out, "($1[%zu]::%s)", number, call->types[number - 1]);
            at = end;
        } else {
            end = *at == '\'' || *at == '"' ? strchr(at + 1, *at) : NULL;
            size_t size = end != NULL ? (size_t)(end - at) + 1 : 1;
            buf_add(out, at, size);
            at += size;
        }
    }
}

void pg_sandbox_write(struct buf *out, const struct pg_sandbox_call *call)
{
    struct buf statement = {0};
    if (call->parameter_count > 0) {
        add_statement(&statement, call);
    } else {
        buf_add_text(&statement, call->statement);
    }
    buf_add_text(out, "lockstep.run_as(");
    buf_add_quoted(out, call->role, '\'');
    buf_add_text(out, ", ");
    buf_add_quoted(out, buf_text(&statement), '\'');
    buf_add_format(out, ", %" PRId64 ", %s, ARRAY[", call->table_oid,
                   call->asks ? "true" : "false");
    for (size_t i = 1; i <= call->parameter_count; i++) {
        buf_add_format(out, "%s$%zu::text", i > 1 ? ", " : "", i);
    }
    buf_add_text(out, "]::text[], ");
    buf_add_quoted(out, call->settings != NULL ? call->settings : "{}", '\'');
    buf_add_char(out, ')');
    buf_free(&statement);
}

void pg_sandbox_add_script(struct buf *out, const char *role, int64_t table_oid, const char *script)
{
    if (role == NULL) {
        buf_add_text(out, script);
    } else {
        buf_add_text(out, "SELECT FROM ");
        pg_sandbox_write(out, &(struct pg_sandbox_call){
                                  .role = role, .statement = script, .table_oid = table_oid});
    }
    buf_add_char(out, ';');
}

bool pg_sandbox_script(struct sql *db, const char *role, int64_t table_oid, const char *script,
                       struct error *err)
{
    struct buf text = {0};
    pg_sandbox_add_script(&text, role, table_oid, script);
    bool ok = sql_script(db, buf_text(&text), err);
    buf_free(&text);
    return ok;
}

static bool hint_create_role(const char *role, struct error *err)
{
    struct buf quoted = {0};
    buf_add_quoted(&quoted, role, '"');
    error_record_hint(err, "at the target, run: CREATE ROLE %s;", buf_text(&quoted));
    buf_free(&quoted);
    return false;
}

/* The server names a missing role only in its message. */
bool pg_hint_at_missing_role(struct error *err)
{
    static const char before[] = ": role \"";
    const char *start = strstr(err->message, before);
    const char *end = start != NULL ? strstr(start, "\" does not exist") : NULL;
    if (end != NULL) {
        start += strlen(before);
        char *role = mem_format("%.*s", (int)(end - start), start);
        (void)hint_create_role(role, err);
        free(role);
    }
    return end != NULL;
}

bool pg_sandbox_check_role(struct sql *db, const char *role, bool *is_lesser, struct error *err)
{
    struct sql_rows *rows = sql_query(db, role_query, SQL_ARGS(sql_text(role)), err);
    bool ok = rows != NULL;
    if (ok && !sql_rows_next(rows)) {
        error_record(err, ERROR_FAILED, "the target has no role \"%s\"", role);
        ok = hint_create_role(role, err);
    } else if (ok && sql_rows_text(rows, 1) != NULL) {
        error_record(err, ERROR_FAILED, "%s", sql_rows_text(rows, 1));
        ok = error_hint(err, "%s", sql_rows_text(rows, 2));
    }
    *is_lesser = ok && sql_rows_int(rows, 0) != 0;
    sql_rows_free(rows);
    return ok;
}

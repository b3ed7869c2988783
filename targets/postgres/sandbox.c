#include "targets/postgres/sandbox.h"

#include "base/invariant.h"
#include "base/mem.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What keeps us from acting as role $1, and the statement that mends it. No grant makes us a
 * superuser. Only a superuser can give a table to a role that could not have made it. */
#define LACKS                                                                                      \
    "WITH r AS (SELECT oid, rolsuper, " PG_IS_LESSER(                                              \
        "oid") " AS is_lesser"                                                                     \
               "  FROM pg_roles WHERE rolname = $1::text),"                                        \
               " us AS (SELECT current_setting('is_superuser')::boolean AS is_super),"             \
               " lacks (place, what, fix) AS ("                                                    \
               "  SELECT 1, format('the target has no role \"%s\"', $1), format('CREATE ROLE "     \
               "%I;', $1)"                                                                         \
               "  WHERE NOT EXISTS (TABLE r)"                                                      \
               " UNION ALL SELECT 2, format('role %I may not act as role %I', current_user, $1),"  \
               "  CASE WHEN rolsuper IS NOT TRUE THEN format('GRANT %I TO %I;', $1, "              \
               "current_user) END"                                                                 \
               "  FROM us LEFT JOIN r ON true WHERE NOT coalesce(pg_has_role(oid, 'USAGE'), "      \
               "is_super)"                                                                         \
               " UNION ALL SELECT 3, format('acting as role %I takes a temporary table', name),"   \
               "  format('GRANT TEMPORARY ON DATABASE %I TO %I;', current_database(), name)"       \
               "  FROM us, r, LATERAL (VALUES ($1), (current_user::text)) needing (name)"          \
               "  WHERE is_lesser AND NOT is_super"                                                \
               "   AND NOT has_database_privilege(name, current_database(), 'TEMPORARY'))"

static const char role_query[] = LACKS " SELECT (SELECT is_lesser FROM r), what, fix"
                                       " FROM us LEFT JOIN lacks ON true ORDER BY place LIMIT 1";

static const char lacks_query[] = LACKS
    " SELECT what, fix FROM lacks WHERE (SELECT is_lesser FROM r) IS NOT FALSE ORDER BY place";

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
    bool ok = sql_rows_next(rows);
    if (ok && sql_rows_text(rows, 1) != NULL) {
        const char *fix = sql_rows_text(rows, 2);
        error_record(err, ERROR_FAILED, "%s", sql_rows_text(rows, 1));
        ok = fix != NULL
                 ? error_hint(err, "at the target, run: %s", fix)
                 : error_hint(err,
                              "that role is a superuser, so make the change by hand, and skip it");
    }
    *is_lesser = ok && sql_rows_int(rows, 0) != 0;
    sql_rows_free(rows);
    return ok;
}

void pg_sandbox_list_lacks(struct sql *db, const char *role, const char *name,
                           enum checklist_result result, struct checklist *list)
{
    checklist_ask(list, name, result, db, lacks_query, SQL_ARGS(sql_text(role)));
}

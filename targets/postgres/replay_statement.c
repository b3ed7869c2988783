#include "targets/postgres/replay_statement.h"

#include "base/text.h"
#include "targets/postgres/sandbox.h"

#include <stdlib.h>

/* Of the names and values in $1, those that this version knows, as a JSON object; and the same with
 * the values that they have now. With $2, the role is among them. A temporary object never takes
 * the place of another. */
static const char settings_query[] =
    "SELECT json_object_agg(name, CASE WHEN name = 'search_path'"
    "   THEN concat_ws(', ', nullif(btrim(value), ''), 'pg_temp') ELSE value END ORDER BY place),"
    "  json_object_agg(name, current_setting(name) ORDER BY place DESC)"
    " FROM (SELECT ($1::text::text[])[n], ($1::text::text[])[n + 1], n"
    "  FROM generate_series(1, cardinality($1::text::text[]), 2) n"
    "  UNION ALL SELECT 'role', $2, 0 WHERE $2::text IS NOT NULL) s (name, value, place)"
    " WHERE current_setting(name, true) IS NOT NULL";

/* It must mean the same under any search_path. */
static const char set_query[] = "SELECT pg_catalog.set_config(key, value, true)"
                                " FROM pg_catalog.json_each_text($1::pg_catalog.json)";

/* Ours suit the writing of single rows, and no statement that reads a whole table. */
#define USUAL_SETTINGS "enable_seqscan,on,row_security,on"

static void add_element(struct buf *array, const char *text)
{
    buf_add_text(array, ",\"");
    for (; *text != '\0'; text++) {
        buf_add_text(array, *text == '"' || *text == '\\' ? "\\" : "");
        buf_add_char(array, *text);
    }
    buf_add_char(array, '"');
}

static struct sql_rows *read_settings(struct sql *db, const struct schema_change *change,
                                      const char *role, struct error *err)
{
    struct buf pairs = {0};
    buf_add_text(&pairs, "{" USUAL_SETTINGS);
    for (size_t i = 0; i < change->setting_count; i++) {
        /* The statement has reached us in our own encoding. */
        if (!text_equal(change->settings[i].name, "client_encoding")) {
            add_element(&pairs, change->settings[i].name);
            add_element(&pairs, change->settings[i].value);
        }
    }
    buf_add_char(&pairs, '}');
    struct sql_rows *rows =
        sql_query(db, settings_query, SQL_ARGS(sql_text(buf_text(&pairs)), sql_text(role)), err);
    buf_free(&pairs);
    return rows;
}

static bool run_in_sandbox(struct sql *db, const struct schema_change *change, const char *settings,
                           struct error *err)
{
    struct buf text = {0};
    buf_add_text(&text, "SELECT FROM ");
    pg_sandbox_write(&text, &(struct pg_sandbox_call){.role = change->role,
                                                      .statement = change->statement,
                                                      .settings = settings});
    bool ok = sql_script(db, buf_text(&text), err);
    buf_free(&text);
    return ok;
}

/* A role that has our rights can gain nothing, and the script of an extension may do what the
 * sandbox forbids. */
static bool run_directly(struct sql *db, const char *statement, const char *settings,
                         const char *ours, struct error *err)
{
    return sql_exec(db, set_query, SQL_ARGS(sql_text(settings)), err) &&
           sql_script(db, statement, err) && sql_exec(db, set_query, SQL_ARGS(sql_text(ours)), err);
}

bool pg_replay_statement(struct sql *db, const struct schema_change *change, bool in_sandbox,
                         struct error *err)
{
    struct sql_rows *settings = read_settings(db, change, in_sandbox ? NULL : change->role, err);
    bool ok = sql_rows_next(settings);
    if (ok) {
        const char *theirs = sql_rows_text(settings, 0);
        ok = in_sandbox
                 ? run_in_sandbox(db, change, theirs, err)
                 : run_directly(db, change->statement, theirs, sql_rows_text(settings, 1), err);
    }
    sql_rows_free(settings);
    return ok;
}

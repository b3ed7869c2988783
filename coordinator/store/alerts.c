#include "coordinator/store/alerts.h"

#include "base/webhook.h"
#include "coordinator/store/events.h"
#include "coordinator/store/secrets.h"
#include "coordinator/store/statement.h"

struct sql_rows *alerts_groups(struct control *control, const char *group, struct error *err)
{
    return sql_query(control_sql(control),
                     "SELECT name FROM settings WHERE key = 'alert_url'"
                     " AND name = coalesce($1, name) ORDER BY name",
                     SQL_ARGS(sql_text(group)), err);
}

char *alerts_resolve_url(struct control *control, const char *group, struct error *err)
{
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT coalesce(s.value, t.value) FROM settings t LEFT JOIN secrets s"
                  " ON s.mcgname = t.name AND s.key = t.key"
                  " WHERE t.name = $1 AND t.key = 'alert_url'",
                  SQL_ARGS(sql_text(group)), err);
    char *url = NULL;
    if (sql_rows_next(rows)) {
        url = url_follow(sql_rows_text(rows, 0), NULL, err);
    } else if (rows != NULL) {
        error_record(err, ERROR_INPUT, "alert_url is not set");
    }
    sql_rows_free(rows);
    return url;
}

static bool check_masks_stored(struct sql *db, const char *group, const char *shown,
                               struct error *err)
{
    int64_t stored = 0;
    if (!sql_query_int(db,
                       "SELECT 1 FROM settings WHERE name = $1 AND key = 'alert_url'"
                       " AND value = $2",
                       SQL_ARGS(sql_text(group), sql_text(shown)), &stored, err)) {
        return false;
    }
    if (stored) {
        return true;
    }
    error_record(err, ERROR_INPUT, "alert_url is masked, and the group has none to keep");
    return error_hint(err, "give the URL itself, env:NAME or file:PATH");
}

bool alerts_store_url(struct control *control, const char *group, const char *shown,
                      const char *secret, bool *changed, struct error *err)
{
    struct sql *db = control_sql(control);
    const struct sql_arg *of_group = SQL_ARGS(sql_text(group));
    *changed = false;
    if (secret == NULL && shown != NULL && webhook_mask(shown) != NULL) {
        return check_masks_stored(db, group, shown, err);
    }
    bool ok = secrets_set(control, group, "alert_url", secret, err);
    *changed = ok && sql_changed(db) > 0;
    return ok && (shown != NULL ||
                  (sql_exec(db, "DELETE FROM alerts WHERE mcgname = $1", of_group, err) &&
                   sql_exec(db, "DELETE FROM alert_outbox WHERE mcgname = $1", of_group, err)));
}

bool alerts_read_state(struct control *control, const char *group, struct arena *arena,
                       struct alert_state *state, struct error *err)
{
    struct sql *db = control_sql(control);
    int64_t was_recoverable = 0;
    if (!sql_query_int(db, "SELECT was_recoverable FROM mcgparms WHERE mcgname = $1",
                       SQL_ARGS(sql_text(group)), &was_recoverable, err)) {
        return false;
    }
    struct sql_rows *rows =
        sql_query(db, "SELECT kind, subject FROM alerts WHERE mcgname = $1 ORDER BY kind, subject",
                  SQL_ARGS(sql_text(group)), err);
    *state = (struct alert_state){
        .firing = arena_alloc(arena, sql_rows_count(rows), sizeof *state->firing),
        .was_recoverable = was_recoverable != 0,
    };
    while (sql_rows_next(rows)) {
        state->firing[state->firing_count++] = (struct alert){
            arena_strdup(arena, sql_rows_text(rows, 0)),
            arena_strdup(arena, sql_rows_text(rows, 1)),
        };
    }
    return sql_rows_end(rows);
}

bool alerts_read_outbox(struct control *control, const char *group, struct arena *arena,
                        struct alert_outbox *outbox, struct error *err)
{
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT (SELECT count(*) FROM alert_outbox WHERE mcgname = $1), id, body,"
                  " last_error FROM alert_outbox WHERE mcgname = $1 ORDER BY id LIMIT 1",
                  SQL_ARGS(sql_text(group)), err);
    if (rows == NULL) {
        return false;
    }
    *outbox = (struct alert_outbox){0};
    if (sql_rows_next(rows)) {
        outbox->count = sql_rows_int(rows, 0);
        outbox->id = sql_rows_int(rows, 1);
        outbox->body = arena_strdup(arena, sql_rows_text(rows, 2));
        outbox->last_error = arena_strdup(arena, sql_rows_text(rows, 3));
    }
    sql_rows_free(rows);
    return true;
}

bool alerts_note_recoverable(struct control *control, const char *group, struct error *err)
{
    return control_write_alone(control, group,
                               "UPDATE mcgparms SET was_recoverable = 1 WHERE mcgname = $1",
                               SQL_ARGS(sql_text(group)), err);
}

static bool enqueue(struct sql *db, const char *group, const char *body, struct error *err)
{
    return sql_exec(db, "INSERT INTO alert_outbox (mcgname, body) VALUES ($1, $2)",
                    SQL_ARGS(sql_text(group), sql_text(body)), err) &&
           sql_exec(db,
                    "DELETE FROM alert_outbox WHERE mcgname = $1 AND id <= (SELECT id"
                    " FROM alert_outbox WHERE mcgname = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)",
                    SQL_ARGS(sql_text(group), sql_int(ALERTS_MAX_UNSENT)), err);
}

/* Changes no row if alert_url has been unset since the look. */
static bool set_firing(struct control *control, const char *group, const struct alert *alert,
                       bool firing, const char *text, struct error *err)
{
    struct sql *db = control_sql(control);
    if (!firing) {
        return sql_exec(db, "DELETE FROM alerts WHERE mcgname = $1 AND kind = $2 AND subject = $3",
                        SQL_ARGS(sql_text(group), sql_text(alert->kind), sql_text(alert->subject)),
                        err);
    }
    return sql_exec(db,
                    "INSERT INTO alerts (mcgname, kind, subject, since_time, detail)"
                    " SELECT name, $2, $3, $4, $5 FROM settings"
                    " WHERE name = $1 AND key = 'alert_url' ON CONFLICT DO NOTHING",
                    SQL_ARGS(sql_text(group), sql_text(alert->kind), sql_text(alert->subject),
                             sql_time(control_now_us(control)), sql_text(text)),
                    err);
}

bool alerts_transition(struct control *control, const char *group, const struct alert *alert,
                       bool firing, const char *text, const char *body, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    const struct event event = {.name = group, .kind = "alert", .recurs = true};
    bool ok = set_firing(control, group, alert, firing, text, err) &&
              (sql_changed(db) == 0 ||
               (enqueue(db, group, body, err) && event_add(control, &event, err, "%s", text)));
    return control_finish(control, ok, false, err);
}

bool alerts_note_attempt(struct control *control, const char *group, int64_t id,
                         const char *failure, struct error *err)
{
    if (failure == NULL) {
        return control_write_alone(control, group, "DELETE FROM alert_outbox WHERE id = $1",
                                   SQL_ARGS(sql_int(id)), err);
    }
    return control_write_alone(
        control, group,
        "UPDATE alert_outbox SET attempts = attempts + 1, last_error = $2 WHERE id = $1",
        SQL_ARGS(sql_int(id), sql_text(failure)), err);
}

#include "coordinator/store/registry.h"

#include "base/lsn_text.h"
#include "coordinator/store/events.h"
#include "coordinator/store/secrets.h"
#include "targets/target.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define NAME_MAX_BYTES 63

bool registry_check_name(const char *name, struct error *err)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-";
    size_t size = strlen(name);
    if (size > 0 && size <= NAME_MAX_BYTES && strspn(name, allowed) == size && name[0] != '.' &&
        name[0] != '-') {
        return true;
    }
    char *shown = url_redact(name); /* It may be a URL in the wrong place. */
    error_set(err, ERROR_INPUT, "'%.100s' cannot name a group or a queue", shown);
    free(shown);
    return error_hint(err,
                      "use 1 to %d letters, digits, '_', '.' or '-', not starting with '.' or '-'",
                      NAME_MAX_BYTES);
}

/* Letter case is ignored because names become file names, and some file systems ignore it. */
static bool check_unused(struct control *control, const char *name, struct error *err)
{
    if (!control_exclude_naming(control, err)) {
        return false;
    }
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT 'group', mcgname FROM mcgparms WHERE lower(mcgname) = lower($1) "
                  "UNION ALL SELECT 'queue', recvq FROM recvqueues WHERE lower(recvq) = lower($1)",
                  SQL_ARGS(sql_text(name)), err);
    if (rows == NULL) {
        return false;
    }
    bool used = sql_rows_next(rows);
    if (used) {
        error_set(err, ERROR_INPUT, "%s %s already exists", sql_rows_text(rows, 0),
                  sql_rows_text(rows, 1));
        error_hint(err, "choose another name: groups and queues share one namespace, whatever "
                        "their letter case");
    }
    sql_rows_free(rows);
    return !used;
}

bool registry_note_target(struct control *control, const char *group, const char *target,
                          struct error *err)
{
    struct url url = {0};
    bool ok = control_resolve(control, target, &url, err) &&
              sql_exec(control_sql(control),
                       "UPDATE mcgparms SET target_folds_case = $1 WHERE mcgname = $2",
                       SQL_ARGS(sql_int(target_traits(&url).folds_case), sql_text(group)), err);
    url_free(&url);
    return ok;
}

static bool record_group(struct control *control, const char *group, const char *target,
                         const char *source, struct error *err)
{
    char *shown_target = url_redact(target);
    char *shown_source = url_redact(source != NULL ? source : "none");
    bool ok = event_add(control, &(struct event){.name = group, .kind = "create"}, err,
                        "created with target %s and source %s", shown_target, shown_source);
    free(shown_target);
    free(shown_source);
    return ok;
}

static bool record_route(struct control *control, const char *queue, char sign, const char *pattern,
                         struct error *err)
{
    return event_add(control, &(struct event){.name = queue, .kind = "tables"}, err, "tables%c=%s",
                     sign, pattern);
}

bool registry_add_group(struct control *control, const char *group, const char *target,
                        const char *source, struct error *err)
{
    uint32_t random = 0;
    if (getrandom(&random, sizeof random, 0) != sizeof random) {
        return error_errno(err, "cannot draw a random number");
    }
    char token[2 * sizeof random + 1];
    snprintf(token, sizeof token, "%08" PRIx32, random);
    return check_unused(control, group, err) &&
           sql_exec(control_sql(control),
                    "INSERT INTO mcgparms (mcgname, target, source_token, mode)"
                    " VALUES ($1, '', $2, '" SETTINGS_DEFAULT_MODE "')",
                    SQL_ARGS(sql_text(group), sql_text(token)), err) &&
           secrets_set_url(control, STORED_TARGET, group, target, err) &&
           secrets_set_url(control, STORED_SOURCE, group, source, err) &&
           registry_note_target(control, group, target, err) &&
           record_group(control, group, target, source, err);
}

bool registry_add_queue(struct control *control, const char *group, const char *queue,
                        const char *store, lsn_t start_lsn, struct error *err)
{
    struct sql *db = control_sql(control);
    return check_unused(control, queue, err) &&
           sql_exec(db,
                    "INSERT INTO recvqueues (mcgname, recvq, store, start_lsn) "
                    "VALUES ($1, $2, '', $3)",
                    SQL_ARGS(sql_text(group), sql_text(queue), sql_int(start_lsn)), err) &&
           secrets_set_url(control, STORED_QUEUE, queue, store, err) &&
           sql_exec(db,
                    "INSERT INTO mcgsync (mcgname, recvq, state, max_cmt_lsn, applied_lsn) "
                    "SELECT mcgname, $1, CASE sync WHEN 'on' THEN 'N' ELSE 'I' END, $2, $2 "
                    "FROM mcgparms WHERE mcgname = $3",
                    SQL_ARGS(sql_text(queue), sql_int(start_lsn), sql_text(group)), err) &&
           event_add(control, &(struct event){.name = queue, .kind = "create"}, err,
                     "added at LSN %s", lsn_text(start_lsn).text);
}

bool registry_remove(struct control *control, const char *name, struct error *err)
{
    /* The other tables follow through their foreign keys. */
    static const char *const statements[] = {
        ("DELETE FROM settings "
         "WHERE name = $1 OR name IN (SELECT recvq FROM recvqueues WHERE mcgname = $1)"),
        "DELETE FROM recvqueues WHERE recvq = $1",
        "DELETE FROM mcgparms WHERE mcgname = $1",
        NULL,
    };
    if (!event_add(control, &(struct event){.name = name, .kind = "remove"}, err, "removed") ||
        !secrets_set_url(control, STORED_QUEUE, name, "", err)) {
        return false;
    }
    for (const char *const *text = statements; *text != NULL; text++) {
        if (!sql_exec(control_sql(control), *text, SQL_ARGS(sql_text(name)), err)) {
            return false;
        }
    }
    return true;
}

bool registry_add_route(struct control *control, const char *queue, const char *pattern,
                        struct error *err)
{
    return sql_exec(control_sql(control),
                    "INSERT INTO routes (recvq, pattern) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    SQL_ARGS(sql_text(queue), sql_text(pattern)), err) &&
           (sql_changed(control_sql(control)) == 0 ||
            record_route(control, queue, '+', pattern, err));
}

bool registry_remove_route(struct control *control, const char *queue, const char *pattern,
                           struct error *err)
{
    /* The exact spelling if there is one; else any that differs only in case or by "public.". */
    static const char *const statements[] = {
        "DELETE FROM routes WHERE recvq = $1 AND pattern = $2",
        ("DELETE FROM routes WHERE recvq = $1 AND "
         "(lower($2) IN (lower(pattern), 'public.' || lower(pattern)) "
         "OR lower(pattern) = 'public.' || lower($2))"),
        NULL,
    };
    struct sql *db = control_sql(control);
    for (const char *const *text = statements; *text != NULL; text++) {
        if (!sql_exec(db, *text, SQL_ARGS(sql_text(queue), sql_text(pattern)), err)) {
            return false;
        }
        if (sql_changed(db) > 0) {
            return record_route(control, queue, '-', pattern, err);
        }
    }
    error_set(err, ERROR_INPUT, "'%s' is not among its tables", pattern);
    return error_hint(err, "to see them, run: lockstep queue show %s", queue);
}

bool registry_check_routes(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    bool ok = state != NULL && routes_check(&state->routes, err);
    group_state_free(state);
    return ok;
}

struct sql_rows *registry_groups(struct control *control, struct error *err)
{
    return sql_query(control_sql(control), "SELECT mcgname FROM mcgparms ORDER BY mcgname", NULL,
                     err);
}

struct sql_rows *registry_places(struct control *control, struct error *err)
{
    return sql_query(control_sql(control),
                     "SELECT recvq, store, 1 FROM recvqueues "
                     "UNION ALL SELECT mcgname, target, 0 FROM mcgparms",
                     NULL, err);
}

struct sql_rows *registry_settings(struct control *control, const char *name, struct error *err)
{
    return sql_query(control_sql(control),
                     "SELECT t.key, t.value, s.value FROM settings t LEFT JOIN secrets s"
                     " ON s.mcgname = t.name AND s.key = t.key WHERE t.name = $1",
                     SQL_ARGS(sql_text(name)), err);
}

bool registry_set_token(struct control *control, const char *group, const char *token,
                        struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgparms SET source_token = $2 WHERE mcgname = $1",
                    SQL_ARGS(sql_text(group), sql_text(token)), err);
}

#include "coordinator/store/group_update.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/webhook.h"
#include "coordinator/store/alerts.h"
#include "coordinator/store/column_changes.h"
#include "coordinator/store/events.h"
#include "coordinator/store/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CLEAR_STOP                                                                                 \
    "UPDATE mcgsync SET stopped = 0, stopped_lsn = NULL, last_error = NULL, last_hint = NULL "

/* A file's path is made absolute, so that it means the same to every process and in an export. */
static bool parse_alert_url(const char *given, const char *shown, struct arena *arena,
                            struct assignment *assignment, struct error *err)
{
    if (shown == NULL) {
        return true;
    }
    if (!webhook_check_available(err)) {
        return error_wrap(err, "alert_url");
    }
    if (webhook_mask(given) != NULL) {
        assignment->value = shown;
        assignment->secret = text_equal(given, shown) ? NULL : arena_strdup(arena, given);
        return true;
    }
    char *stored = url_to_stored(given, NULL, err);
    assignment->value = arena_strdup(arena, stored);
    free(stored);
    return assignment->value != NULL;
}

static bool parse_word(char *word, bool for_queue, struct arena *arena,
                       struct assignment *assignment, struct error *err)
{
    char *value = strchr(word, '=');
    if (value == NULL) {
        error_set(err, ERROR_INPUT, "'%s' is not a setting", word);
        return error_hint(err, "write KEY=VALUE, such as conflict=force");
    }
    *value++ = '\0';
    *assignment = (struct assignment){.key = settings_find(word, err)};
    if (assignment->key == NULL) {
        return false;
    }
    if (for_queue && settings_is_group_only(assignment->key)) {
        error_set(err, ERROR_INPUT, "%s is a setting of a whole group", assignment->key);
        return error_hint(err, "run: lockstep modify GROUP %s=VALUE", assignment->key);
    }
    if (strcasecmp(value, "default") == 0) {
        return true;
    }
    struct settings settings = settings_default();
    if (!settings_set(&settings, assignment->key, value, err)) {
        return false;
    }
    if (text_equal(assignment->key, "alert_url")) {
        return parse_alert_url(value, settings.alert_url, arena, assignment, err);
    }
    char *canonical = settings_get(&settings, assignment->key);
    assignment->value = arena_strdup(arena, canonical);
    free(canonical);
    return true;
}

static bool check_agrees(const struct assignment *earlier, size_t count,
                         const struct assignment *assignment, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(earlier[i].key, assignment->key) &&
            (!text_equal(earlier[i].value, assignment->value) ||
             !text_equal(earlier[i].secret, assignment->secret))) {
            error_set(err, ERROR_INPUT, "%s is given two values", assignment->key);
            return error_hint(err, "keep one of them");
        }
    }
    return true;
}

const struct assignment *assignments_parse(const char *const *words, size_t count, bool for_queue,
                                           struct arena *arena, struct error *err)
{
    struct assignment *assignments = arena_alloc(arena, count + 1, sizeof *assignments);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        /* Errors quote the word, which may be a URL in the wrong place. */
        bool stray_url = strstr(words[i], "://") != NULL &&
                         strncasecmp(words[i], "alert_url=", strlen("alert_url=")) != 0;
        char *word = stray_url ? url_redact(words[i]) : mem_strdup(words[i]);
        ok = parse_word(word, for_queue, arena, &assignments[i], err) &&
             check_agrees(assignments, i, &assignments[i], err);
        free(word);
    }
    return ok ? assignments : NULL;
}

static bool update_sync(struct sql *db, const char *name, const char *value, struct error *err)
{
    return sql_exec(db, "UPDATE mcgparms SET sync = coalesce($1, 'on') WHERE mcgname = $2",
                    SQL_ARGS(sql_text(value), sql_text(name)), err) &&
           sql_exec(db,
                    "UPDATE mcgsync SET state = CASE "
                    "WHEN coalesce($1, (SELECT sync FROM mcgparms g "
                    "WHERE g.mcgname = mcgsync.mcgname)) = 'off' THEN 'I' "
                    "WHEN max_cmt_lsn > (SELECT start_lsn FROM recvqueues q "
                    "WHERE q.recvq = mcgsync.recvq) THEN 'A' "
                    "ELSE 'N' END WHERE $2 IN (mcgname, recvq)",
                    SQL_ARGS(sql_text(value), sql_text(name)), err);
}

static bool update_setting(struct sql *db, const char *name, const struct assignment *assignment,
                           struct error *err)
{
    const char *key = assignment->key;
    const char *value = assignment->value;
    if (text_equal(key, "sync")) {
        return update_sync(db, name, value, err);
    }
    if (text_equal(key, "mode")) {
        return sql_exec(
            db, "UPDATE mcgparms SET mode = $1 WHERE mcgname = $2 AND mode <> $1",
            SQL_ARGS(sql_text(value != NULL ? value : SETTINGS_DEFAULT_MODE), sql_text(name)), err);
    }
    if (value == NULL) {
        return sql_exec(db, "DELETE FROM settings WHERE name = $1 AND key = $2",
                        SQL_ARGS(sql_text(name), sql_text(key)), err);
    }
    return sql_exec(db,
                    "INSERT INTO settings (name, key, value) VALUES ($1, $2, $3) "
                    "ON CONFLICT (name, key) DO UPDATE SET value = excluded.value "
                    "WHERE settings.value <> excluded.value",
                    SQL_ARGS(sql_text(name), sql_text(key), sql_text(value)), err);
}

static bool record_value(struct control *control, const char *name, const char *kind,
                         const char *key, const char *before, const char *after, struct error *err)
{
    const struct event event = {name, kind, key, before, after, false};
    return event_add(control, &event, err, "%s: %s -> %s", key, before, after);
}

static char *value_in_force(const struct group_state *group, const char *name, const char *key)
{
    const struct queue_state *queue = group_state_queue(group, name);
    return settings_get(queue != NULL ? &queue->settings : &group->settings, key);
}

static bool syncs_differ(const struct group_state *before, const struct group_state *after)
{
    bool differ = before->settings.sync != after->settings.sync;
    for (size_t i = 0; i < after->queue_count; i++) {
        differ |= before->queues[i].settings.sync != after->queues[i].settings.sync;
    }
    return differ;
}

/* An assignment that leaves the store as it was is no event. */
static bool update_and_record(struct control *control, const char *name,
                              const struct assignment *assignment, struct error *err)
{
    const char *key = assignment->key;
    struct group_state *before = group_state_load(control, name, err);
    bool changed = false;
    bool ok =
        before != NULL &&
        (!text_equal(key, "alert_url") ||
         alerts_store_url(control, name, assignment->value, assignment->secret, &changed, err)) &&
        update_setting(control_sql(control), name, assignment, err);
    changed = changed || (ok && sql_changed(control_sql(control)) > 0);
    struct group_state *after = ok ? group_state_load(control, name, err) : NULL;
    ok = after != NULL && column_changes_settle(control, before, after, err);
    bool is_sync = text_equal(key, "sync");
    if (ok && (is_sync ? syncs_differ(before, after) : changed)) {
        char *old_value = value_in_force(before, name, key);
        char *new_value = value_in_force(after, name, key);
        ok = record_value(control, name, is_sync ? "sync" : "setting", key, old_value, new_value,
                          err);
        free(old_value);
        free(new_value);
    }
    group_state_free(before);
    group_state_free(after);
    return ok;
}

bool group_update_settings(struct control *control, const char *name,
                           const struct assignment *assignments, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!update_and_record(control, name, &assignments[i], err)) {
            return false;
        }
    }
    return true;
}

/* After a statement: records the event if that changed a row. */
static bool record_if_changed(struct control *control, const char *name, const char *kind,
                              const char *detail, struct error *err)
{
    return sql_changed(control_sql(control)) == 0 ||
           event_add(control, &(struct event){.name = name, .kind = kind}, err, "%s", detail);
}

bool group_update_paused(struct control *control, const char *name, bool paused, struct error *err)
{
    return sql_exec(
               control_sql(control),
               "UPDATE recvqueues SET paused = $1 WHERE $2 IN (mcgname, recvq) AND paused <> $1",
               SQL_ARGS(sql_int(paused), sql_text(name)), err) &&
           record_if_changed(control, name, paused ? "pause" : "resume",
                             paused ? "paused" : "resumed after a pause", err) &&
           (paused || group_update_clear_stop(control, name, err));
}

bool group_update_clear_stop(struct control *control, const char *name, struct error *err)
{
    return sql_exec(control_sql(control), CLEAR_STOP "WHERE $1 IN (mcgname, recvq) AND stopped = 1",
                    SQL_ARGS(sql_text(name)), err) &&
           record_if_changed(control, name, "resume", "resumed after a stop", err);
}

static bool record_url(struct control *control, const char *group, const char *key,
                       const char *before, const char *after, struct error *err)
{
    if (text_equal(before, after)) {
        return true;
    }
    char *old_value = url_redact(before != NULL ? before : "none");
    char *new_value = url_redact(after != NULL ? after : "none");
    bool ok = record_value(control, group, "setting", key, old_value, new_value, err);
    free(old_value);
    free(new_value);
    return ok;
}

bool group_update_target(struct control *control, const char *group, const char *url,
                         struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    bool ok = state != NULL && record_url(control, group, "target", state->target, url, err) &&
              secrets_set_url(control, STORED_TARGET, group, url, err);
    group_state_free(state);
    return ok;
}

bool group_update_source(struct control *control, const char *group, const char *url,
                         struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    bool ok = state != NULL && record_url(control, group, "source", state->source, url, err) &&
              secrets_set_url(control, STORED_SOURCE, group, url, err);
    group_state_free(state);
    return ok;
}

/* An event's values are for programs, and its detail is for people. */
static char *limit_text(lsn_t lsn, int64_t time_us, bool for_people)
{
    if (time_us != 0) {
        return mem_strdup(timestamp_iso(time_us).text);
    }
    if (lsn == LSN_MAX) {
        return mem_strdup("none");
    }
    return for_people ? mem_strdup(lsn_text(lsn).text) : mem_format("%" PRI_LSN, lsn);
}

static bool record_applyupto(struct control *control, const char *group,
                             const struct applyupto *upto, struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    if (state == NULL) {
        return false;
    }
    char *before = limit_text(state->applyupto_lsn, state->applyupto_time_us, false);
    char *after = limit_text(upto->lsn, upto->time_us, false);
    char *from = limit_text(state->applyupto_lsn, state->applyupto_time_us, true);
    char *to = limit_text(upto->lsn, upto->time_us, true);
    const struct event event = {group, "applyupto", "applyupto", before, after, false};
    bool ok = text_equal(before, after) ||
              event_add(control, &event, err, "applyupto: %s -> %s", from, to);
    free(from);
    free(to);
    free(before);
    free(after);
    group_state_free(state);
    return ok;
}

bool group_update_applyupto(struct control *control, const char *group,
                            const struct applyupto *upto, struct error *err)
{
    return record_applyupto(control, group, upto, err) &&
           sql_exec(control_sql(control),
                    "UPDATE mcgparms SET applyupto_lsn = $2, applyupto_time = $3, cleared_lsn = $4"
                    " WHERE mcgname = $1",
                    SQL_ARGS(sql_text(group),
                             upto->lsn == LSN_MAX ? sql_null() : sql_int(upto->lsn),
                             sql_time(upto->time_us), sql_int(upto->cleared_lsn)),
                    err);
}

bool group_update_skip(struct control *control, const char *queue, lsn_t lsn, struct error *err)
{
    struct sql *db = control_sql(control);
    const struct sql_arg *args = SQL_ARGS(sql_text(queue), sql_int(lsn));
    const struct event event = {.name = queue, .kind = "skiptrans"};
    return sql_exec(db, "INSERT INTO skips (recvq, lsn) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    args, err) &&
           (sql_changed(db) == 0 ||
            event_add(control, &event, err, "told to skip LSN %s", lsn_text(lsn).text)) &&
           sql_exec(db, CLEAR_STOP "WHERE recvq = $1 AND stopped = 1 AND stopped_lsn = $2", args,
                    err);
}

bool group_update_count_divergence(struct control *control, const char *group, const char *reason,
                                   struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgparms SET divergences = divergences + 1 WHERE mcgname = $1",
                    SQL_ARGS(sql_text(group)), err) &&
           record_if_changed(control, group, "diverged", reason, err);
}

bool group_update_diverged(struct control *control, const char *group, const char *reason,
                           struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgparms SET diverged = coalesce(diverged, $1) WHERE mcgname = $2",
                    SQL_ARGS(sql_text(reason), sql_text(group)), err) &&
           group_update_count_divergence(control, group, reason, err);
}

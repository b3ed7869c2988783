#include "coordinator/amend.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CLEAR_STOP                                                                                 \
    "UPDATE mcgsync SET stopped = 0, stopped_lsn = NULL, last_error = NULL, last_hint = NULL "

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
            !text_equal(earlier[i].value, assignment->value)) {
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
        /* Errors quote the word, which may be a URL in the wrong place. No setting holds one. */
        char *word = strstr(words[i], "://") != NULL ? url_redact(words[i]) : mem_strdup(words[i]);
        ok = parse_word(word, for_queue, arena, &assignments[i], err) &&
             check_agrees(assignments, i, &assignments[i], err);
        free(word);
    }
    return ok ? assignments : NULL;
}

static bool amend_sync(struct sql *db, const char *name, const char *value, struct error *err)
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

static bool amend_setting(struct sql *db, const char *name, const struct assignment *assignment,
                          struct error *err)
{
    const char *key = assignment->key;
    const char *value = assignment->value;
    if (text_equal(key, "sync")) {
        return amend_sync(db, name, value, err);
    }
    if (text_equal(key, "mode")) {
        return sql_exec(db,
                        "UPDATE mcgparms SET mode = coalesce($1, 'received') WHERE mcgname = $2",
                        SQL_ARGS(sql_text(value), sql_text(name)), err);
    }
    if (value == NULL) {
        return sql_exec(db, "DELETE FROM settings WHERE name = $1 AND key = $2",
                        SQL_ARGS(sql_text(name), sql_text(key)), err);
    }
    return sql_exec(db,
                    "INSERT INTO settings (name, key, value) VALUES ($1, $2, $3) "
                    "ON CONFLICT (name, key) DO UPDATE SET value = excluded.value",
                    SQL_ARGS(sql_text(name), sql_text(key), sql_text(value)), err);
}

bool amend_settings(struct control *control, const char *name, const struct assignment *assignments,
                    size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!amend_setting(control_sql(control), name, &assignments[i], err)) {
            return false;
        }
    }
    return true;
}

bool amend_paused(struct control *control, const char *name, bool paused, struct error *err)
{
    struct sql *db = control_sql(control);
    if (!sql_exec(db, "UPDATE recvqueues SET paused = $1 WHERE $2 IN (mcgname, recvq)",
                  SQL_ARGS(sql_int(paused), sql_text(name)), err)) {
        return false;
    }
    return paused || amend_clear_stop(control, name, err);
}

bool amend_clear_stop(struct control *control, const char *name, struct error *err)
{
    return sql_exec(control_sql(control), CLEAR_STOP "WHERE $1 IN (mcgname, recvq) AND stopped = 1",
                    SQL_ARGS(sql_text(name)), err);
}

bool amend_target(struct control *control, const char *group, const char *url, struct error *err)
{
    return sql_exec(control_sql(control), "UPDATE mcgparms SET target = $1 WHERE mcgname = $2",
                    SQL_ARGS(sql_text(url), sql_text(group)), err);
}

bool amend_source(struct control *control, const char *group, const char *url, struct error *err)
{
    return sql_exec(control_sql(control), "UPDATE mcgparms SET source = $1 WHERE mcgname = $2",
                    SQL_ARGS(sql_text(url), sql_text(group)), err);
}

bool amend_applyupto(struct control *control, const char *group, lsn_t lsn, struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgparms SET applyupto_lsn = $1 WHERE mcgname = $2",
                    SQL_ARGS(lsn == LSN_MAX ? sql_null() : sql_int(lsn), sql_text(group)), err);
}

bool amend_skip(struct control *control, const char *queue, lsn_t lsn, struct error *err)
{
    struct sql *db = control_sql(control);
    const struct sql_arg *args = SQL_ARGS(sql_text(queue), sql_int(lsn));
    return sql_exec(db, "INSERT INTO skips (recvq, lsn) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    args, err) &&
           sql_exec(db, CLEAR_STOP "WHERE recvq = $1 AND stopped = 1 AND stopped_lsn = $2", args,
                    err);
}

bool amend_diverged(struct control *control, const char *group, const char *reason,
                    struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgparms SET diverged = coalesce(diverged, $1) WHERE mcgname = $2",
                    SQL_ARGS(sql_text(reason), sql_text(group)), err);
}

#include "coordinator/store/events.h"

#include "base/actor.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "coordinator/rules/settings.h"

#include <stdarg.h>
#include <stdio.h>

#define DETAIL_BYTES 2048
#define RECURRENCE_US (US_PER_SECOND * 10 * 60)
#define US_PER_DAY (US_PER_SECOND * 24 * 60 * 60)

struct entry {
    const struct event *event;
    const char *group;
    const char *queue;
    const char *detail;
    struct actor actor;
    int64_t time_us;
};

static bool count_again(struct sql *db, const struct entry *entry, struct error *err)
{
    return sql_exec(db,
                    "UPDATE events SET times = times + 1, last_time = $1 WHERE event_id ="
                    " (SELECT max(event_id) FROM events WHERE mcgname = $2 AND event_time > $3"
                    " AND coalesce(recvq, '') = $4 AND kind = $5 AND detail = $6 AND actor = $7"
                    " AND host = $8)",
                    SQL_ARGS(sql_time(entry->time_us), sql_text(entry->group),
                             sql_time(entry->time_us - RECURRENCE_US),
                             sql_text(entry->queue ? entry->queue : ""),
                             sql_text(entry->event->kind), sql_text(entry->detail),
                             sql_text(entry->actor.user), sql_text(entry->actor.host)),
                    err);
}

static bool insert(struct sql *db, const struct entry *entry, struct error *err)
{
    const struct event *event = entry->event;
    return sql_exec(db,
                    "INSERT INTO events (event_time, last_time, mcgname, recvq, kind, detail,"
                    " setting, old_value, new_value, actor, host, pid)"
                    " VALUES ($1, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
                    SQL_ARGS(sql_time(entry->time_us), sql_text(entry->group),
                             sql_text(entry->queue), sql_text(event->kind), sql_text(entry->detail),
                             sql_text(event->setting), sql_text(event->old_value),
                             sql_text(event->new_value), sql_text(entry->actor.user),
                             sql_text(entry->actor.host), sql_int(entry->actor.pid)),
                    err);
}

/* Events outlive their group, and then have the default retention. Deleting a thousand at most
 * keeps the write short; the following events take the rest. */
static bool delete_expired(struct sql *db, const struct entry *entry, struct error *err)
{
    int64_t usual_days = settings_default().event_days;
    int64_t days = 0;
    if (!sql_query_int(db,
                       "SELECT CAST(value AS BIGINT) FROM settings"
                       " WHERE name = $1 AND key = 'event_days'",
                       SQL_ARGS(sql_text(entry->group)), &days, err)) {
        return false;
    }
    int64_t own_us = entry->time_us - (days > 0 ? days : usual_days) * US_PER_DAY;
    return sql_exec(db,
                    "DELETE FROM events WHERE event_id IN (SELECT event_id FROM events"
                    " WHERE mcgname = $1 AND event_time < $2 UNION ALL SELECT event_id FROM events"
                    " WHERE event_time < $3 AND mcgname NOT IN (SELECT mcgname FROM mcgparms)"
                    " LIMIT 1000)",
                    SQL_ARGS(sql_text(entry->group), sql_time(own_us > 0 ? own_us : 0),
                             sql_time(entry->time_us - usual_days * US_PER_DAY)),
                    err);
}

static bool store(struct sql *db, const struct entry *entry, struct error *err)
{
    if (entry->event->recurs) {
        if (!count_again(db, entry, err)) {
            return false;
        }
        if (sql_changed(db) > 0) {
            return true;
        }
    }
    return insert(db, entry, err) && delete_expired(db, entry, err);
}

bool event_add(struct control *control, const struct event *event, struct error *err,
               const char *format, ...)
{
    struct sql *db = control_sql(control);
    struct sql_rows *owner = sql_query(db, "SELECT mcgname FROM recvqueues WHERE recvq = $1",
                                       SQL_ARGS(sql_text(event->name)), err);
    if (owner == NULL) {
        return false;
    }
    char text[DETAIL_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct buf detail = {0};
    text_add_printable(&detail, text);

    bool is_queue = sql_rows_next(owner);
    const struct entry entry = {
        .event = event,
        .group = is_queue ? sql_rows_text(owner, 0) : event->name,
        .queue = is_queue ? event->name : NULL,
        .detail = buf_text(&detail),
        .actor = actor_of_process(),
        .time_us = control_now_us(control),
    };
    bool ok = store(db, &entry, err);
    buf_free(&detail);
    sql_rows_free(owner);
    return ok;
}

void event_report(struct control *control, const char *group, const char *kind, const char *format,
                  ...)
{
    char detail[DETAIL_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(detail, sizeof detail, format, args);
    va_end(args);

    const struct event event = {.name = group, .kind = kind};
    struct error err;
    if (!control_begin(control, group, SQL_WRITE, &err) ||
        !control_finish(control, event_add(control, &event, &err, "%s", detail), false, &err)) {
        log_warning("group %s: the %s is not recorded in events: %s", group, kind, err.message);
    }
}

bool event_latest_remedy(struct control *control, const char *group, int64_t *id, struct error *err)
{
    return sql_query_int(
        control_sql(control),
        "SELECT max(event_id) FROM events WHERE mcgname = $1 AND kind IN ('create',"
        " 'remove', 'setting', 'sync', 'applyupto', 'tables', 'pause', 'resume',"
        " 'skiptrans', 'purgeq', 'reopen', 'trust', 'promotion', 'load')",
        SQL_ARGS(sql_text(group)), id, err);
}

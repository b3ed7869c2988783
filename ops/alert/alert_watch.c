#include "ops/alert/alert_watch.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/webhook.h"
#include "coordinator/store/group_state.h"
#include "ops/alert/alert_rules.h"
#include "ops/common/document.h"

#include <stdlib.h>
#include <time.h>

#define LOOK_MIN_US (100 * US_PER_MS)
#define LOOK_MAX_US (5 * US_PER_SECOND)
#define LOOKS_PER_STALL 6
#define CONFIRM_MAX_US (2 * US_PER_SECOND)
/* The pause after a look is this many times its CPU time, which is half a percent of a core,
 * unless that is longer than stall_alert_ms. */
#define REST_FACTOR 200
#define REST_MAX_US (30 * US_PER_SECOND)
#define RETRY_MIN_US (500 * US_PER_MS)
#define RETRY_MAX_US (60 * US_PER_SECOND)

struct alert_watch {
    char *group;
    struct control_lock *lock;
    struct alert_changes seen; /* At the last look, in `arena`. */
    struct arena arena;
    int64_t look_us;
    int64_t send_us;
    int64_t retry_us;   /* The last pause; 0 after a success. */
    int64_t generation; /* At the last look. */
    struct error logged;
};

struct alert_watch *alert_watch_new(const char *group)
{
    struct alert_watch *watch = mem_zeroed(1, sizeof *watch);
    watch->group = mem_strdup(group);
    return watch;
}

void alert_watch_free(struct alert_watch *watch)
{
    control_unlock(watch->lock);
    arena_free(&watch->arena);
    free(watch->group);
    free(watch);
}

const char *alert_watch_group(const struct alert_watch *watch)
{
    return watch->group;
}

/* Chat services read <...> and @name in `text` as links and mentions, and errors quote rows. */
static json_t *chat_text(const char *group, const struct alert_change *change)
{
    struct buf printable = {0};
    struct buf line = {0};
    text_add_printable(&printable, change->text);
    buf_add_format(&line, "Lockstep %s, %s: ", group, change->firing ? "FIRING" : "resolved");
    for (const char *at = buf_text(&printable); *at != '\0'; at++) {
        buf_add_char(&line, *at);
        buf_add_text(&line, *at == '<' || *at == '@' ? " " : "");
    }
    json_t *text = document_text(buf_text(&line));
    buf_free(&printable);
    buf_free(&line);
    return text;
}

static bool store_change(const struct alert_watch *watch, struct control *control,
                         const struct alert_change *change, struct error *err)
{
    const struct alert *alert = &change->alert;
    int64_t now_us = control_now_us(control);
    json_t *message =
        json_pack("{s:o, s:o, s:s, s:s, s:s, s:s, s:o, s:o, s:o}", "id",
                  json_sprintf("%s/%s/%" PRId64, alert->subject, alert->kind, now_us), "time",
                  document_time(now_us), "group", watch->group, "alert", alert->kind, "subject",
                  alert->subject, "state", change->firing ? "firing" : "resolved", "detail",
                  document_text(change->text), "hint", document_text(change->hint), "text",
                  chat_text(watch->group, change));
    char *body = json_dumps(message, JSON_COMPACT);
    bool ok =
        alerts_transition(control, watch->group, alert, change->firing, change->text, body, err);
    free(body);
    json_decref(message);
    return ok;
}

static bool look(struct alert_watch *watch, struct control *control, bool *unsure,
                 struct error *err)
{
    struct arena arena = {0};
    struct alert_changes changes = {0};
    struct alert_state state;
    struct status status;
    bool ok = status_read(control, watch->group, &status, err) &&
              alerts_read_state(control, watch->group, &arena, &state, err);
    if (ok) {
        changes = alert_decide(&status.groups[0], &state, &arena);
        ok = state.was_recoverable || !status.groups[0].recoverable ||
             alerts_note_recoverable(control, watch->group, err);
    }
    for (size_t i = 0; ok && i < changes.count; i++) {
        if (alert_is_confirmed(&changes.items[i], &watch->seen)) {
            ok = store_change(watch, control, &changes.items[i], err);
        } else {
            *unsure = true;
        }
    }
    status_free(&status);
    arena_free(&watch->arena);
    watch->arena = arena;
    watch->seen = changes;
    return ok;
}

static int64_t thread_cpu_us(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * US_PER_SECOND + used.tv_nsec / 1000;
}

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    value = value > high ? high : value;
    return value < low ? low : value;
}

static bool look_and_plan(struct alert_watch *watch, struct control *control, struct error *err)
{
    int64_t cpu_us = thread_cpu_us();
    int64_t pause_us = LOOK_MAX_US;
    int64_t rest_max_us = REST_MAX_US;
    bool unsure = false;
    struct group_state *group = group_state_load(control, watch->group, err);
    bool ok = group != NULL && look(watch, control, &unsure, err);
    if (ok) {
        int64_t stall_us = group->settings.stall_alert_ms * US_PER_MS;
        pause_us =
            clamp(stall_us / LOOKS_PER_STALL, LOOK_MIN_US, unsure ? CONFIRM_MAX_US : LOOK_MAX_US);
        rest_max_us = clamp(stall_us, pause_us, REST_MAX_US);
        /* The change may be a corrected alert_url. */
        watch->send_us = group->generation != watch->generation ? 0 : watch->send_us;
        watch->generation = group->generation;
    }
    group_state_free(group);
    if (!unsure) {
        pause_us = clamp((thread_cpu_us() - cpu_us) * REST_FACTOR, pause_us, rest_max_us);
    }
    watch->look_us = clock_monotonic_us() + pause_us;
    return ok;
}

/* Killed between the post and its record, we send that message again, with the same id. */
static bool send_oldest(struct alert_watch *watch, struct control *control,
                        const struct alert_outbox *outbox, int cancel_fd, struct error *err)
{
    struct error failure;
    char *url = alerts_resolve_url(control, watch->group, &failure);
    bool resolved = url != NULL;
    bool sent = resolved && webhook_post(url, outbox->body, cancel_fd, &failure);
    free(url);
    if (!sent && fd_is_readable(cancel_fd)) {
        return true;
    }
    watch->retry_us = sent ? 0 : backoff_next(watch->retry_us, RETRY_MIN_US, RETRY_MAX_US);
    watch->send_us = clock_monotonic_us() + watch->retry_us;
    if (!sent && !text_equal(failure.message, outbox->last_error)) {
        log_warning("group %s: cannot post to alert_url, and will keep trying: %s", watch->group,
                    failure.message);
    }
    bool ok =
        alerts_note_attempt(control, watch->group, outbox->id, sent ? NULL : failure.message, err);
    if (!resolved) {
        /* Another process may have the variable, or the right to read the file. */
        control_unlock(watch->lock);
        watch->lock = NULL;
    }
    return ok;
}

static bool send_due(struct alert_watch *watch, struct control *control, int cancel_fd,
                     int64_t *wake_us, struct error *err)
{
    struct arena arena = {0};
    struct alert_outbox outbox;
    bool ok = alerts_read_outbox(control, watch->group, &arena, &outbox, err);
    if (ok && outbox.count > 0) {
        ok = clock_monotonic_us() < watch->send_us ||
             send_oldest(watch, control, &outbox, cancel_fd, err);
        if (!ok) {
            watch->send_us = clock_monotonic_us() + RETRY_MAX_US;
        }
        clock_wake_by(wake_us, watch->send_us);
    }
    arena_free(&arena);
    return ok;
}

static bool step(struct alert_watch *watch, struct control *control, int cancel_fd,
                 int64_t *wake_us, struct error *err)
{
    if (!webhook_check_available(err)) {
        return false;
    }
    if (watch->lock == NULL) {
        if (clock_monotonic_us() < watch->send_us) {
            return true;
        }
        watch->lock = control_lock(control, ROLE_ALERTER, watch->group, 0, err);
        if (watch->lock == NULL) {
            watch->seen.count = 0;
            return err->kind == ERROR_HELD;
        }
    }
    bool ok = clock_monotonic_us() < watch->look_us || look_and_plan(watch, control, err);
    clock_wake_by(wake_us, watch->look_us);
    return ok && send_due(watch, control, cancel_fd, wake_us, err);
}

void alert_watch_step(struct alert_watch *watch, struct control *control, int cancel_fd,
                      int64_t *wake_us)
{
    struct error err;
    if (step(watch, control, cancel_fd, wake_us, &err)) {
        return;
    }
    error_record_context(&err, "alerts of group %s", watch->group);
    if (!text_equal(err.message, watch->logged.message)) {
        log_error(&err);
        watch->logged = err;
    }
}

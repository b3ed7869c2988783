#include "db/postgres/stall_watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>

#define LOOK_INTERVAL_US (2 * US_PER_SECOND)
#define TELL_SILENCE_US (4 * US_PER_SECOND)
#define TELL_WORK_US (15 * US_PER_SECOND)
#define TELL_AGAIN_US (60 * US_PER_SECOND)

enum {
    TICK_MS = 250
};

void stall_watch_reset(struct stall_watch *watch)
{
    if (watch->began_us != 0) {
        probe_free(watch->probe);
        watch->probe = NULL;
        watch->began_us = watch->told_us = 0;
        watch->activity = (struct activity){0};
    }
}

static int64_t look_interval_us(const struct stall_watch *watch)
{
    int64_t third_us = watch->limit_ms * US_PER_MS / 3;
    return third_us < LOOK_INTERVAL_US ? third_us : LOOK_INTERVAL_US;
}

static void tell(struct stall_watch *watch, const char *text, bool is_news, int64_t now_us)
{
    if (is_news || watch->told_us == 0 || now_us - watch->told_us >= TELL_AGAIN_US) {
        log_info("%s: waiting for %s", watch->name, text);
        watch->told_us = now_us;
    }
}

static bool give_up(const struct stall_watch *watch, int64_t since_us, struct error *err)
{
    const struct activity *activity = &watch->activity;
    error_record(err, ERROR_UNAVAILABLE, "%s: the server gave no answer in %.0f s%s%s", watch->name,
                 (double)(clock_monotonic_us() - since_us) / US_PER_SECOND,
                 activity->text[0] != '\0' ? " of waiting for " : "", activity->text);
    return error_hint(err, activity->kind == ACTIVITY_STANDBY
                               ? "bring that standby back, or take it out of "
                                 "synchronous_standby_names and reload the server"
                               : "check whether it is frozen or overloaded");
}

/* A process that waits for a standby does not notice that its client has gone, and would keep its
 * locks. Its commit stands, and the next one waits for the standby to have both. */
static void end_commit_wait(struct stall_watch *watch)
{
    char *statement = mem_format("SELECT pg_catalog.pg_terminate_backend(pid)"
                                 " FROM pg_catalog.pg_stat_activity"
                                 " WHERE %s AND wait_event = 'SyncRep'",
                                 watch->condition);
    probe_tell(watch->probe, statement);
    free(statement);
}

static bool is_overdue(const struct stall_watch *watch, int64_t now_us)
{
    /* A commit must be ended while there is still a probe to do it. */
    int64_t last_look_us =
        watch->began_us + watch->answer_limit_ms * US_PER_MS - 2 * look_interval_us(watch);
    return now_us - watch->alive_us >= watch->limit_ms * US_PER_MS ||
           (watch->activity.kind == ACTIVITY_STANDBY && watch->answer_limit_ms > 0 &&
            now_us >= last_look_us);
}

static bool judge_look(struct stall_watch *watch, int64_t now_us, struct error *err)
{
    const struct activity before = watch->activity;
    struct activity *activity = &watch->activity;
    activity_read(watch->probe, activity);
    bool moved = before.text[0] != '\0' && !text_equal(before.progress, activity->progress);
    if (moved || activity->kind == ACTIVITY_WORKING || activity->kind == ACTIVITY_BLOCKED) {
        watch->alive_us = now_us;
    } else if (is_overdue(watch, now_us)) {
        end_commit_wait(watch);
        return give_up(watch, watch->alive_us, err);
    }
    if (activity->kind == ACTIVITY_BLOCKED || activity->kind == ACTIVITY_STANDBY) {
        tell(watch, activity->text, !text_equal(before.text, activity->text), now_us);
    } else if (now_us - watch->alive_us >= TELL_SILENCE_US ||
               now_us - watch->began_us >= TELL_WORK_US) {
        tell(watch, activity->text, false, now_us);
    }
    probe_free(watch->probe);
    watch->probe = NULL;
    watch->look_us = now_us + look_interval_us(watch);
    return true;
}

/* The probe must have had its time too, or a pause of this process would count as the server's. */
static bool judge_silence(struct stall_watch *watch, int64_t now_us, struct error *err)
{
    if (now_us - watch->alive_us >= watch->limit_ms * US_PER_MS &&
        now_us - watch->look_us >= look_interval_us(watch)) {
        watch->activity = (struct activity){0};
        return give_up(watch, watch->alive_us, err);
    }
    if (now_us - watch->alive_us >= TELL_SILENCE_US && now_us - watch->look_us >= US_PER_SECOND) {
        tell(watch, "the server, which does not answer", false, now_us);
    }
    return true;
}

static bool keep_watch(struct stall_watch *watch, bool probe_is_ready, struct error *err)
{
    int64_t now_us = clock_monotonic_us();
    if (watch->answer_limit_ms > 0 &&
        now_us - watch->began_us >= watch->answer_limit_ms * US_PER_MS) {
        return give_up(watch, watch->began_us, err);
    }
    if (probe_is_ready) {
        probe_advance(watch->probe);
        watch->look_us = now_us;
    } else if (watch->probe == NULL && now_us >= watch->look_us && watch->condition[0] != '\0') {
        char *query = activity_query(watch->condition, &watch->activity);
        watch->probe = probe_start(watch->beside, query);
        watch->look_us = now_us;
        free(query);
    }
    return watch->probe != NULL && probe_is_done(watch->probe) ? judge_look(watch, now_us, err)
                                                               : judge_silence(watch, now_us, err);
}

enum stall_outcome stall_watch_wait(struct stall_watch *watch, struct pollfd awaited, bool block,
                                    struct error *err)
{
    if (watch->began_us == 0) {
        watch->began_us = watch->alive_us = clock_monotonic_us();
        watch->look_us = watch->began_us + look_interval_us(watch);
    }
    do {
        struct pollfd fds[] = {awaited, probe_pollfd(watch->probe)};
        (void)poll(fds, COUNT_OF(fds), block ? TICK_MS : 0);
        if (fds[0].revents != 0) {
            stall_watch_reset(watch);
            return STALL_READY;
        }
        if (!keep_watch(watch, fds[1].revents != 0, err)) {
            stall_watch_reset(watch);
            return STALL_GIVEN_UP;
        }
    } while (block);
    return STALL_PENDING;
}

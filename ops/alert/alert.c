#include "ops/alert/alert.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/store/alerts.h"
#include "ops/alert/alert_watch.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How soon a new alert_url, or the end of the process that was watching, is noticed. */
#define ROUND_US US_PER_SECOND

struct alerter {
    const char *control_url;
    char *group; /* NULL for all. */
    bool started;
    int end_fd; /* -1 unless the thread runs. */
    pthread_t thread;

    /* The thread's own. */
    struct control *control;
    struct alert_watch **watches;
    size_t watch_count;
};

static struct alert_watch *take_watch(struct alerter *alerter, const char *group)
{
    for (size_t i = 0; i < alerter->watch_count; i++) {
        struct alert_watch *watch = alerter->watches[i];
        if (watch != NULL && text_equal(alert_watch_group(watch), group)) {
            alerter->watches[i] = NULL;
            return watch;
        }
    }
    return alert_watch_new(group);
}

static void free_watches(struct alerter *alerter)
{
    for (size_t i = 0; i < alerter->watch_count; i++) {
        if (alerter->watches[i] != NULL) {
            alert_watch_free(alerter->watches[i]);
        }
    }
    free((void *)alerter->watches);
    alerter->watches = NULL;
    alerter->watch_count = 0;
}

static bool list_watches(struct alerter *alerter, struct error *err)
{
    if (alerter->control == NULL) {
        alerter->control = control_open(alerter->control_url, CONTROL_WRITE, err);
    }
    struct sql_rows *names =
        alerter->control != NULL ? alerts_groups(alerter->control, alerter->group, err) : NULL;
    if (names == NULL) {
        return error_wrap(err, "alerts");
    }
    struct alert_watch **watches =
        (struct alert_watch **)mem_zeroed(sql_rows_count(names) + 1, sizeof(void *));
    size_t count = 0;
    while (sql_rows_next(names)) {
        watches[count++] = take_watch(alerter, sql_rows_text(names, 0));
    }
    sql_rows_free(names);
    free_watches(alerter);
    alerter->watches = watches;
    alerter->watch_count = count;
    return true;
}

static void *keep_watch(void *context)
{
    struct alerter *alerter = context;
    struct pollfd end = {.fd = alerter->end_fd, .events = POLLIN};
    bool failing = false;
    int64_t wake_us = 0;
    /* From a request to stop on, what we would see is our own process shutting down. */
    while (poll(&end, 1, clock_ms_until(wake_us)) <= 0 && !stop_requested()) {
        struct error err;
        wake_us = clock_monotonic_us() + ROUND_US;
        bool ok = list_watches(alerter, &err);
        if (!ok && !failing) {
            log_error(&err);
        }
        failing = !ok;
        /* Their locks are leases of this connection, whose loss no other would show. */
        if (!ok && alerter->control != NULL && control_has_leases(alerter->control)) {
            free_watches(alerter);
        }
        if (!ok) {
            control_free(alerter->control);
            alerter->control = NULL;
        }
        for (size_t i = 0; ok && i < alerter->watch_count && !stop_requested(); i++) {
            alert_watch_step(alerter->watches[i], alerter->control, alerter->end_fd, &wake_us);
        }
    }
    free_watches(alerter);
    control_free(alerter->control);
    return NULL;
}

/* Replication matters more than its alerts, so a failure here is only logged. */
static void start(struct alerter *alerter, const char *group)
{
    alerter->started = true;
    alerter->group = mem_strdup(group);
    alerter->end_fd = eventfd(0, EFD_CLOEXEC);
    if (alerter->end_fd >= 0 && pthread_create(&alerter->thread, NULL, keep_watch, alerter) != 0) {
        close(alerter->end_fd);
        alerter->end_fd = -1;
    }
    if (alerter->end_fd < 0) {
        log_warning("cannot start a thread for alerts; this process will send none");
    }
}

struct alerter *alerter_new(const char *control_url)
{
    struct alerter *alerter = mem_alloc(sizeof *alerter);
    *alerter = (struct alerter){.control_url = control_url, .end_fd = -1};
    return alerter;
}

void alerter_follow(struct alerter *alerter, const struct group_state *group)
{
    if (!alerter->started && group->settings.alert_url != NULL) {
        start(alerter, group->name);
    }
}

void alerter_follow_all(struct alerter *alerter)
{
    start(alerter, NULL);
}

void alerter_free(struct alerter *alerter)
{
    if (alerter->end_fd >= 0) {
        eventfd_write(alerter->end_fd, 1);
        pthread_join(alerter->thread, NULL);
        close(alerter->end_fd);
    }
    free(alerter->group);
    free(alerter);
}

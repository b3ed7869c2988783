#include "ops/run.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/stop.h"
#include "coordinator/view.h"
#include "ops/child.h"

#include <stdlib.h>
#include <string.h>

/* A poll rather than the group's wake-ups, which come with every publish. */
enum {
    RUN_POLL_MS = 100
};

/* One job that the group needs done, and the lock that shows whether anyone is doing it. */
struct job {
    struct child *child;
    enum control_role role;
    bool wanted;
    bool taken; /* Somebody else had the lock at the last look. */
};

struct supervisor {
    struct control *control;
    struct group_view *view;
    struct job *jobs;
    size_t job_count;
    size_t job_capacity;
    bool failing; /* The control store could not be read at the last look. */
};

static void want(struct supervisor *supervisor, enum control_role role, const char *command,
                 const char *name)
{
    for (size_t i = 0; i < supervisor->job_count; i++) {
        struct job *job = &supervisor->jobs[i];
        if (job->role == role && strcmp(child_name(job->child), name) == 0) {
            job->wanted = true;
            return;
        }
    }
    supervisor->jobs = mem_grow(supervisor->jobs, &supervisor->job_capacity,
                                supervisor->job_count + 1, sizeof *supervisor->jobs);
    supervisor->jobs[supervisor->job_count++] =
        (struct job){.child = child_new(command, name), .role = role, .wanted = true};
}

/* Ends the jobs that have not been wanted since the last call. */
static void retire_unwanted(struct supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->job_count; i++) {
        if (!supervisor->jobs[i].wanted) {
            child_ask_to_stop(supervisor->jobs[i].child);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < supervisor->job_count; i++) {
        struct job job = supervisor->jobs[i];
        if (job.wanted) {
            job.wanted = false;
            supervisor->jobs[kept++] = job;
        } else {
            child_free(job.child);
        }
    }
    supervisor->job_count = kept;
}

static void plan_jobs(struct supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->view->queue_count; i++) {
        want(supervisor, ROLE_APPLIER, "apply", supervisor->view->queues[i].name);
    }
    retire_unwanted(supervisor);
}

static bool tend_job(struct supervisor *supervisor, struct job *job, struct error *err)
{
    const char *name = child_name(job->child);
    bool taken = false;
    if (!child_is_due(job->child)) {
        return true;
    }
    if (!control_is_locked(supervisor->control, job->role, name, &taken, err)) {
        return false;
    }
    if (!taken) {
        child_start(job->child, control_url(supervisor->control)->location);
    } else if (!job->taken) {
        log_info("%s is served by another process; waiting to take over", name);
    }
    job->taken = taken;
    return true;
}

static bool tend(struct supervisor *supervisor, struct error *err)
{
    if (!view_refresh(supervisor->control, &supervisor->view, err)) {
        return false;
    }
    plan_jobs(supervisor);
    for (size_t i = 0; i < supervisor->job_count; i++) {
        if (!tend_job(supervisor, &supervisor->jobs[i], err)) {
            return false;
        }
    }
    return true;
}

static bool supervise(struct supervisor *supervisor, struct error *err)
{
    log_info("supervising group %s", supervisor->view->name);
    do {
        bool ok = tend(supervisor, err);
        if (!ok && err->kind == ERROR_INPUT) {
            return false;
        }
        /* The children outlive trouble with the control store, and so do we. */
        if (!ok && !supervisor->failing) {
            log_error(err);
        }
        supervisor->failing = !ok;
    } while (stop_wait(-1, RUN_POLL_MS));
    return true;
}

/* True with no lock if a stop was requested first. */
static bool take_over(struct control *control, const struct run_options *options,
                      struct control_lock **lock, struct error *err)
{
    for (bool first = true;; first = false) {
        *lock = control_lock(control, ROLE_SUPERVISOR, options->group, 0, err);
        if (*lock != NULL) {
            return true;
        }
        if (!options->spare || err->kind != ERROR_HELD) {
            return false;
        }
        if (first) {
            log_info("%s; waiting to take over", err->message);
        }
        if (!stop_wait(-1, RUN_POLL_MS)) {
            return true;
        }
    }
}

bool run_supervise(struct control *control, const struct run_options *options, struct error *err)
{
    struct control_lock *lock = NULL;
    struct supervisor supervisor = {
        .control = control,
        .view = view_load_group(control, options->group, err),
    };
    bool ok = supervisor.view != NULL && take_over(control, options, &lock, err) &&
              (lock == NULL || supervise(&supervisor, err));
    retire_unwanted(&supervisor);
    free(supervisor.jobs);
    view_free(supervisor.view);
    control_unlock(lock);
    return ok;
}

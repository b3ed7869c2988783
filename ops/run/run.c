#include "ops/run/run.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/store/events.h"
#include "coordinator/store/source_state.h"
#include "ops/alert/alert.h"
#include "ops/common/child.h"
#include "ops/common/large_objects.h"

#include <stdlib.h>
#include <string.h>

/* A poll rather than the group's wake-ups, which come with every publish. */
enum {
    RUN_POLL_MS = 100,
    LEASE_LOOK_MS = 250,
    LARGE_OBJECTS_LOOK_MS = 200,
    REST_FACTOR = 10, /* Copying large objects reads them all, so it gets a share of the time. */
    LAPSED_LOOKS = 3, /* So that a child has time to connect again after an outage. */
};

/* One job that the group needs done, and the lock that shows whether anyone is doing it. */
struct job {
    struct child *child;
    enum control_role role;
    bool wanted;
    bool taken;       /* Somebody else had the lock at the last look. */
    bool has_locked;  /* The running child has been seen with its lock, */
    int lapsed_looks; /* and since then this often without. */
    int64_t look_us;
    bool was_refused;   /* At the last look. */
    int64_t generation; /* The latest that cannot be a remedy for its failure. */
    int64_t event_id;   /* The same, for a load that was refused. */
};

struct supervisor {
    struct control *control;
    struct group_state *group_state;
    struct alerter *alerter;
    bool captures;
    struct map own_feeds; /* The queues that have been seen fed by a capture QUEUE not of ours. */
    struct job *jobs;
    size_t job_count;
    size_t job_capacity;
    bool large_objects_due;
    int64_t large_objects_look_us;
    int64_t copy_began_us; /* Of the load that is running for them; else 0. */
    bool failing;          /* The control store could not be read at the last look. */
};

static struct job *find_job(const struct supervisor *supervisor, enum control_role role,
                            const char *name)
{
    for (size_t i = 0; i < supervisor->job_count; i++) {
        struct job *job = &supervisor->jobs[i];
        if (job->role == role && text_equal(child_name(job->child), name)) {
            return job;
        }
    }
    return NULL;
}

static bool is_running(const struct supervisor *supervisor, enum control_role role,
                       const char *name)
{
    const struct job *job = find_job(supervisor, role, name);
    return job != NULL && child_is_running(job->child);
}

static void want(struct supervisor *supervisor, enum control_role role, const char *command,
                 const char *name)
{
    struct job *job = find_job(supervisor, role, name);
    if (job != NULL) {
        job->wanted = true;
        return;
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

/* A queue stays with its own capture while that restarts, or we would take its place each time. */
static bool find_own_feeds(struct supervisor *supervisor, struct error *err)
{
    const struct group_state *group = supervisor->group_state;
    struct source_state state = {0};
    bool ok = source_state_read(supervisor->control, group->name, &state, err);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const char *name = group->queues[i].name;
        const struct source_state_slot *slot = source_state_slot(&state, name);
        bool fed = false;
        if (slot == NULL || !slot->made || is_running(supervisor, ROLE_PRODUCER, name) ||
            map_get(&supervisor->own_feeds, name, strlen(name)) != NULL) {
            continue;
        }
        ok = control_is_locked(supervisor->control, ROLE_PRODUCER, name, &fed, err);
        if (ok && fed) {
            log_info("queue %s has a capture of its own, so run does not capture for it", name);
            map_put(&supervisor->own_feeds, name, strlen(name), supervisor);
        }
    }
    source_state_free(&state);
    return ok;
}

/* One capture for the group if it can have every queue, else one for each queue that is left. */
static void plan_capture(struct supervisor *supervisor)
{
    const struct group_state *group = supervisor->group_state;
    if (supervisor->own_feeds.count == 0) {
        want(supervisor, ROLE_PRODUCER, "capture", group->name);
        return;
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *name = group->queues[i].name;
        if (map_get(&supervisor->own_feeds, name, strlen(name)) == NULL) {
            want(supervisor, ROLE_PRODUCER, "capture", name);
        }
    }
}

/* A load that was refused stays wanted, so that it is not started again. */
static bool watch_large_objects(struct supervisor *supervisor, struct error *err)
{
    const struct group_state *group = supervisor->group_state;
    const struct job *job = find_job(supervisor, ROLE_LOADER, group->name);
    int64_t now_us = clock_monotonic_us();
    if (job != NULL && child_is_running(job->child)) {
        if (supervisor->large_objects_due && !group->load_due && supervisor->copy_began_us == 0) {
            supervisor->copy_began_us = now_us;
        }
        return true;
    }
    if (supervisor->copy_began_us != 0) {
        supervisor->large_objects_look_us =
            now_us + REST_FACTOR * (now_us - supervisor->copy_began_us);
        supervisor->large_objects_due = job != NULL && child_has_refused(job->child);
        supervisor->copy_began_us = 0;
    }
    if (now_us < supervisor->large_objects_look_us) {
        return true;
    }
    supervisor->large_objects_look_us = now_us + LARGE_OBJECTS_LOOK_MS * US_PER_MS;
    return large_objects_are_due(supervisor->control, group, &supervisor->large_objects_due, err);
}

static bool plan_jobs(struct supervisor *supervisor, struct error *err)
{
    const struct group_state *group = supervisor->group_state;
    bool sourced = group->source != NULL && group->phase == GROUP_OPEN && !group->mending &&
                   group->queue_count > 0;
    /* A load that copies sets the source up, so that a fault there is reported by one process. */
    bool captures = sourced && supervisor->captures &&
                    (group->source_identity || !group->load_due ||
                     source_state_only_streams(supervisor->control, group));
    bool removing = false;
    if (!control_is_locked(supervisor->control, ROLE_REMOVER, group->name, &removing, err)) {
        return false;
    }
    captures = captures && !removing;
    if (captures && !is_running(supervisor, ROLE_PRODUCER, group->name) &&
        !find_own_feeds(supervisor, err)) {
        return false;
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *name = group->queues[i].name;
        bool going = false;
        if (removing && !control_is_locked(supervisor->control, ROLE_REMOVER, name, &going, err)) {
            return false;
        }
        if (!going) {
            want(supervisor, ROLE_APPLIER, "apply", name);
        }
    }
    if (sourced && !watch_large_objects(supervisor, err)) {
        return false;
    }
    if (sourced && (group->load_due || (supervisor->large_objects_due && !removing) ||
                    is_running(supervisor, ROLE_LOADER, group->name))) {
        want(supervisor, ROLE_LOADER, "load", group->name);
    }
    if (captures) {
        plan_capture(supervisor);
    }
    retire_unwanted(supervisor);
    return true;
}

static bool is_taken(const struct supervisor *supervisor, const struct job *job, bool *taken,
                     struct error *err)
{
    const struct group_state *group = supervisor->group_state;
    const char *name = child_name(job->child);
    if (job->role != ROLE_PRODUCER || !text_equal(name, group->name)) {
        return control_is_locked(supervisor->control, job->role, name, taken, err);
    }
    for (size_t i = 0; !*taken && i < group->queue_count; i++) {
        if (!control_is_locked(supervisor->control, job->role, group->queues[i].name, taken, err)) {
            return false;
        }
    }
    return true;
}

/* A frozen child loses its lease, but keeps its place and any lock on a file. */
static bool end_if_frozen(struct supervisor *supervisor, struct job *job, struct error *err)
{
    if (!control_has_leases(supervisor->control) || !child_is_running(job->child) ||
        clock_monotonic_us() < job->look_us) {
        return true;
    }
    bool taken = false;
    if (!is_taken(supervisor, job, &taken, err)) {
        return false;
    }
    job->look_us = job->has_locked ? clock_monotonic_us() + LEASE_LOOK_MS * US_PER_MS : 0;
    job->has_locked |= taken;
    job->lapsed_looks = job->has_locked && !taken ? job->lapsed_looks + 1 : 0;
    if (job->lapsed_looks == LAPSED_LOOKS) {
        log_warning("%s %s has lost its lock and may be frozen; killing it",
                    child_command(job->child), child_name(job->child));
        child_kill(job->child);
    }
    return true;
}

/* A failing load changes the group itself, and so does capture with every migration. So only a
 * later command is a remedy. */
static bool watch_refused_load(struct supervisor *supervisor, struct job *job, bool had_ended,
                               struct error *err)
{
    const struct group_state *group = supervisor->group_state;
    int64_t event_id = 0;
    if (had_ended && job->generation == group->generation) {
        return true;
    }
    if (!event_latest_remedy(supervisor->control, group->name, &event_id, err)) {
        job->was_refused = had_ended;
        return false;
    }
    if (had_ended && event_id > job->event_id) {
        child_hurry(job->child);
    }
    job->generation = group->generation;
    job->event_id = event_id;
    return true;
}

static bool tend_job(struct supervisor *supervisor, struct job *job, struct error *err)
{
    const char *name = child_name(job->child);
    bool taken = false;
    bool had_ended = job->was_refused; /* Before the last group state was read. */
    job->was_refused = child_has_refused(job->child);
    if (!child_is_due(job->child)) {
        if (job->role == ROLE_LOADER && job->was_refused) {
            return watch_refused_load(supervisor, job, had_ended, err);
        }
        if (job->generation != supervisor->group_state->generation &&
            !child_is_running(job->child) && (job->role == ROLE_PRODUCER || job->was_refused)) {
            child_hurry(job->child);
        }
        return end_if_frozen(supervisor, job, err);
    }
    job->has_locked = false;
    if (!is_taken(supervisor, job, &taken, err)) {
        return false;
    }
    if (!taken) {
        job->generation = supervisor->group_state->generation;
        child_start(job->child, control_url(supervisor->control)->location);
    } else if (!job->taken) {
        log_info("%s is served by another process (%s); waiting to take over", name,
                 child_command(job->child));
    }
    job->taken = taken;
    return true;
}

static bool tend(struct supervisor *supervisor, struct error *err)
{
    if (!group_state_refresh(supervisor->control, &supervisor->group_state, err) ||
        !plan_jobs(supervisor, err)) {
        return false;
    }
    for (size_t i = 0; i < supervisor->job_count; i++) {
        if (!tend_job(supervisor, &supervisor->jobs[i], err)) {
            return false;
        }
    }
    alerter_follow(supervisor->alerter, supervisor->group_state);
    return true;
}

static bool supervise(struct supervisor *supervisor, struct error *err)
{
    log_info("supervising group %s", supervisor->group_state->name);
    do {
        bool ok = tend(supervisor, err);
        if (!ok && (err->kind == ERROR_INPUT || err->kind == ERROR_FENCED)) {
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
        if (!options->spare || !error_is_transient(err)) {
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

/* From taking the lock to giving it up. */
static bool serve(struct control *control, const struct run_options *options, struct error *err)
{
    struct control_lock *lock = NULL;
    struct supervisor supervisor = {
        .control = control,
        .group_state = group_state_load_group(control, options->group, err),
        .alerter = alerter_new(control_url(control)->location),
        .captures = !options->no_capture,
    };
    bool ok = supervisor.group_state != NULL && take_over(control, options, &lock, err) &&
              (lock == NULL || supervise(&supervisor, err));
    alerter_free(supervisor.alerter);
    retire_unwanted(&supervisor);
    free(supervisor.jobs);
    map_free(&supervisor.own_feeds, NULL);
    group_state_free(supervisor.group_state);
    control_unlock(lock);
    return ok;
}

bool run_supervise(struct control *control, const struct run_options *options, struct error *err)
{
    struct error lease;
    while (!serve(control, options, err)) {
        if (!options->spare || err->kind != ERROR_FENCED ||
            (!control_check_lease(control, &lease) && lease.kind == ERROR_FENCED)) {
            return false;
        }
        log_warning("becoming a spare again: %s", err->message);
    }
    return true;
}

#include "capture/session.h"

#include "base/log.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "capture/drift_watch.h"
#include "capture/renamed_table.h"
#include "capture/schema_facts.h"
#include "capture/source_setup.h"
#include "capture/stream_only.h"

#include <stdlib.h>

struct session {
    struct site_client site;
    const char *name;
    struct producer *producer;
    struct router *router;
    struct change_sink sink;
    struct group_state *group_state; /* As when the session began; the producer has the live one. */
    struct source *source;
    bool only_streams;
    struct stream_only stream_only; /* If so, this serves in place of the next two. */
    struct drift_watch *watch;
    struct renamed_table_guard renames;
    lsn_t floor_lsn;
    lsn_t after_lsn;
    int64_t generation; /* The last one found to need no new session. */
    bool streaming;
    bool is_barrier; /* The open transaction has changed the schema. */
    bool outdated;
};

static bool is_outdated(const struct session *session, const struct group_state *group,
                        const struct source_state *state)
{
    const struct source_state_slot *slot = source_state_slot(state, session->name);
    const struct settings *began = &session->group_state->settings;
    return group->settings.ddl != began->ddl || group->settings.ddl_rows_mb != began->ddl_rows_mb ||
           !text_equal(group->source, session->group_state->source) || !slot || !slot->made ||
           (!session->only_streams &&
            (slot->floor_lsn != session->floor_lsn || source_setup_has_unclaimed(group, state)));
}

/* Fails, to end the stream, when the group has changed under it. A control store that cannot be
 * read is asked again at the next change. */
static bool follow_group(struct session *session, struct error *err)
{
    const struct group_state *group = producer_group(session->producer);
    if (group->generation <= session->generation || router_in_transaction(session->router)) {
        return true;
    }
    session->generation = group->generation;
    struct source_state state = {0};
    struct group_state *latest = NULL;
    session->outdated = site_client_read(session->site, group->name, &latest, &state, err) &&
                        is_outdated(session, latest, &state);
    group_state_free(latest);
    source_state_free(&state);
    return !session->outdated || error_set(err, ERROR_FAILED, "the group has changed");
}

/* The source has accepted our position, so whatever went wrong before is over. */
static bool begin_streaming(struct session *session, struct error *err)
{
    if (session->streaming) {
        return true;
    }
    if (session->watch != NULL && !drift_watch_await(session->watch, err)) {
        return false;
    }
    session->streaming = true;
    log_info("capturing for %s after LSN %s", session->name, lsn_text(session->after_lsn).text);
    struct error trouble = {0};
    const struct note note = {NOTE_CAPTURE, session->group_state->name, .name = session->name};
    if (!site_client_note(session->site, &note, &trouble)) {
        log_error(&trouble);
    }
    /* A new queue holds its group back until it has heard of some LSN. */
    return session->after_lsn <= router_durable_lsn(session->router) ||
           session->sink.commit(session->sink.context, session->after_lsn, 0, err);
}

static bool on_change(void *context, const struct change *change, struct error *err)
{
    struct session *session = context;
    session->is_barrier |= change->op == CHANGE_SCHEMA;
    return begin_streaming(session, err) &&
           (session->only_streams ||
            renamed_table_check(&session->renames, producer_group(session->producer), change->table,
                                err)) &&
           session->sink.change(session->sink.context, change, err);
}

static bool on_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct session *session = context;
    if (!begin_streaming(session, err)) {
        return false;
    }
    if (session->watch != NULL) {
        drift_watch_pass(session->watch, lsn, session->is_barrier);
    }
    session->is_barrier = false;
    return session->sink.commit(session->sink.context, lsn, time_us, err) &&
           follow_group(session, err);
}

static bool on_idle(void *context, int fd, int timeout_ms, struct error *err)
{
    struct session *session = context;
    return begin_streaming(session, err) && producer_idle(session->producer, fd, timeout_ms, err) &&
           follow_group(session, err);
}

static void doubt_columns(void *context)
{
    struct session *session = context;
    session->renames.has_checked_columns = false;
}

static lsn_t durable_lsn(void *context)
{
    struct session *session = context;
    return lsn_max(router_durable_lsn(session->router), session->floor_lsn);
}

static int64_t heartbeat_ms(void *context)
{
    const struct session *session = context;
    const struct group_state *group = producer_group(session->producer);
    int64_t shortest = INT64_MAX;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        bool fed = text_equal(session->name, group->name) || text_equal(session->name, queue->name);
        if (fed && queue->settings.heartbeat_ms < shortest) {
            shortest = queue->settings.heartbeat_ms;
        }
    }
    return shortest == INT64_MAX ? group->settings.heartbeat_ms : shortest;
}

static int64_t bulk_threshold_bytes(void *context)
{
    const struct session *session = context;
    return producer_group(session->producer)->settings.bulk_threshold_kb * 1024;
}

/* One capture of the whole group may have left its queues uneven. A queue that cannot be read is
 * passed over, as it must not stop the others' captures; its own will vouch for its LSN. */
static lsn_t *read_group_lsns(const struct session *session)
{
    const struct group_state *group = session->group_state;
    lsn_t *lsns = mem_zeroed(group->queue_count + 1, sizeof *lsns);
    for (size_t i = 0; i < group->queue_count; i++) {
        struct error ignored;
        (void)site_client_queue_lsn(session->site, group, &group->queues[i], &lsns[i], &ignored);
    }
    return lsns;
}

static bool stream(struct session *session, struct table_set *tables, struct error *err)
{
    size_t count = 0;
    lsn_t *lsns = router_queue_lsns(session->router, &count);
    size_t covered = 0;
    while (covered < count && lsns[covered] <= session->floor_lsn) {
        covered++;
    }
    session->after_lsn = durable_lsn(session);
    bool is_shared = !text_equal(session->name, session->group_state->name);
    lsn_t *group_lsns = is_shared ? read_group_lsns(session) : NULL;
    const struct source_consumer consumer = {
        .sink = {session, on_change, on_commit},
        .tables = tables,
        .idle = on_idle,
        .durable_lsn = durable_lsn,
        .heartbeat_ms = heartbeat_ms,
        .bulk_threshold_bytes = bulk_threshold_bytes,
        .doubt_columns = doubt_columns,
        .context = session,
        .after_lsn = session->after_lsn,
        .queue_lsns = lsns + covered,
        .queue_count = count - covered,
        .queue_time_us = covered < count ? router_newest_time_us(session->router) : 0,
        .is_shared = is_shared,
        .group_lsns = group_lsns,
        .group_count = is_shared ? session->group_state->queue_count : 0,
        .positions = session->only_streams ? &session->stream_only.positions : NULL,
    };
    bool ok = source_stream(session->source, session->name, &consumer, err);
    free(lsns);
    free(group_lsns);
    return ok || session->outdated || router_take_rewind(session->router) ||
           error_wrap(err, "group %s", session->group_state->name);
}

/* Neither chore is worth a stop: a table that stays tracked is left out, and a load stays due. */
static bool prepare(struct session *session, struct error *err)
{
    struct site_client site = session->site;
    const char *group = session->group_state->name;
    bool is_new = !session->group_state->source_identity;
    struct error trouble = {0};
    if (!source_setup_follow(site, session->source, group, session->name, err) ||
        !source_setup_set_up(site, session->source, group, err)) {
        return false;
    }
    if (is_new && !site_client_load_if_empty(site, session->source, group, &trouble)) {
        log_warning("%s; group %s needs a load", trouble.message, group);
    }
    if (!source_setup_untrack(site, session->source, group, &trouble)) {
        log_warning("%s; tables that no queue claims stay tracked for now", trouble.message);
    }
    return source_setup_claim_slot(site, session->source, group, session->name, &session->floor_lsn,
                                   err);
}

static bool begin_watched(struct session *session, struct error *err)
{
    session->renames.site = session->site;
    session->renames.source = session->source;
    if (prepare(session, err) &&
        schema_facts_is_logged(session->source, &session->renames.is_logged, err)) {
        const struct drift_watch_options watching = {
            .site = session->site,
            .group = session->group_state->name,
            .slot = session->name,
        };
        session->watch = drift_watch_start(&watching, err);
    }
    /* The first look takes about as long as the source does to decode a first chunk. */
    return session->watch != NULL && (source_traits_of(session->source).reads_in_bulk ||
                                      drift_watch_await(session->watch, err));
}

static bool begin_stream_only(struct session *session, struct table_set *tables, struct error *err)
{
    session->only_streams = true;
    session->stream_only =
        (struct stream_only){session->site, session->producer, tables, .name = session->name};
    session->sink = stream_only_sink(&session->stream_only);
    return stream_only_prepare(&session->stream_only, session->source, err);
}

bool session_run(const struct session_options *options, bool *streamed, struct error *err)
{
    struct session session = {
        .site = options->site,
        .name = options->name,
        .producer = options->producer,
        .router = producer_router(options->producer),
        .sink = producer_sink(options->producer),
    };
    if (site_client_read(session.site, session.name, &session.group_state, NULL, err)) {
        session.generation = session.group_state->generation;
        session.source = source_setup_reach(session.site, session.group_state, err);
    }
    bool ok = session.source &&
              (source_traits_of(session.source).only_streams
                   ? begin_stream_only(&session, options->tables, err)
                   : begin_watched(&session, err)) &&
              stream(&session, options->tables, err);
    stream_only_free(&session.stream_only);
    *streamed = session.streaming;
    map_free(&session.renames.passed, NULL);
    source_free(session.source);
    drift_watch_stop(session.watch);
    group_state_free(session.group_state);
    return ok;
}

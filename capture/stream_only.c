/* The set-up, and what the source asks to have kept. */
#include "capture/stream_only.h"

#include "base/crash.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "capture/source_setup_step.h"

#include <stdlib.h>

static const char *group_of(const struct stream_only *stream)
{
    return producer_group(stream->producer)->name;
}

static bool is_made(const struct source_state *state, const char *name)
{
    const struct source_state_slot *slot = source_state_slot(state, name);
    return slot != NULL && slot->made;
}

bool stream_only_read_state(struct stream_only *stream, struct error *err)
{
    struct group_state *group = NULL;
    stream->generation = producer_group(stream->producer)->generation;
    map_free(&stream->checked, NULL);
    bool ok = site_client_read(stream->site, group_of(stream), &group, &stream->state, err);
    group_state_free(group);
    return ok && (is_made(&stream->state, stream->name) ||
                  error_set(err, ERROR_UNAVAILABLE, "it starts anew at its source"));
}

/* A kill before the note leaves the earlier position, from which more is read again. */
static bool keep(void *context, lsn_t lsn, const char *position, struct error *err)
{
    struct stream_only *stream = context;
    const struct note note = {NOTE_POSITION, group_of(stream), stream->name, .text = position,
                              .lsn = lsn};
    return router_flush(producer_router(stream->producer), err) && CRASH_POINT("stream.flushed") &&
           site_client_note(stream->site, &note, err) && CRASH_POINT("stream.position_kept");
}

/* A report that is lost is only missed by status. */
static void report_hold(void *context, const char *cause)
{
    struct stream_only *stream = context;
    const struct note note = {NOTE_SLOT_SIZE, group_of(stream), stream->name, .text = cause};
    struct error ignored;
    (void)site_client_note(stream->site, &note, &ignored);
}

static bool report_refusal(void *context, lsn_t lsn, const char *cause, struct error *err)
{
    const struct stream_only *stream = context;
    return producer_report_refusal(stream->producer, lsn, cause, err);
}

/* The queues would skip an old snapshot, and the target would pass for one loaded anew. */
static bool check_is_new(const struct stream_only *stream, lsn_t lsn, struct error *err)
{
    size_t count = 0;
    lsn_t *lsns = router_queue_lsns(producer_router(stream->producer), &count);
    lsn_t highest = lsns[count - 1];
    free(lsns);
    if (lsn > highest) {
        return true;
    }
    error_record(err, ERROR_INCONSISTENT,
                 "its rows are to be replaced, but the source's snapshot is at LSN %s, and the "
                 "queues have reached LSN %s",
                 lsn_text(lsn).text, lsn_text(highest).text);
    return source_hint_new_snapshot(group_of(stream), err);
}

/* Noted before the queues have it, so that after a kill it is not taken for an old one. */
static bool end_first(void *context, lsn_t lsn, struct error *err)
{
    struct stream_only *stream = context;
    if (!stream_only_read_state(stream, err)) {
        return false;
    }
    bool is_new = stream->positions.replaces_rows;
    for (size_t i = 0; i < stream->state.slot_count; i++) {
        is_new &= stream->state.slots[i].first_lsn != lsn;
    }
    const struct note note = {NOTE_FIRST_LOAD, group_of(stream), stream->name, .lsn = lsn};
    return (!is_new || check_is_new(stream, lsn, err)) &&
           site_client_note(stream->site, &note, err) && CRASH_POINT("stream.first_noted") &&
           (!is_new || stream->is_replacing ||
            error_set(err, ERROR_UNAVAILABLE, "a newer snapshot has to be read again"));
}

/* The tables of an earlier life stay on record, for a snapshot that replaces their rows. */
static bool set_up(struct source_setup_step *step, struct error *err)
{
    const struct source_state *state = &step->state;
    struct note_table *tables = mem_zeroed(state->table_count + 1, sizeof *tables);
    for (size_t i = 0; i < state->table_count; i++) {
        tables[i].name = state->tables[i].name;
    }
    char *identity = NULL;
    bool ok = source_identify(step->source, &identity, err);
    const struct note note = {NOTE_SET_UP, .tables = tables, .table_count = state->table_count,
                              .identity = identity};
    ok = ok && source_setup_step_note(step, note, err) && CRASH_POINT("stream.set_up") &&
         source_setup_step_refresh(step, err);
    free(identity);
    free(tables);
    return ok;
}

/* Any capture's position serves, as long as these queues have all that lies before it. */
static void choose_position(struct stream_only *stream, const struct source_state *state)
{
    lsn_t durable_lsn = router_durable_lsn(producer_router(stream->producer));
    const struct source_state_slot *best = NULL;
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct source_state_slot *slot = &state->slots[i];
        if (slot->position != NULL && slot->position_lsn <= durable_lsn &&
            (best == NULL || slot->position_lsn > best->position_lsn)) {
            best = slot;
        }
    }
    const struct source_state_slot *own = source_state_slot(state, stream->name);
    bool has_snapshot = own != NULL && own->first_lsn != LSN_NONE && own->first_lsn <= durable_lsn;
    stream->is_replacing = state->replaces_rows && best == NULL && !has_snapshot;
    stream->resume_position = best != NULL ? mem_strdup(best->position) : NULL;
    stream->positions = (struct source_positions){
        .position = stream->resume_position,
        .lsn = best != NULL ? best->position_lsn : LSN_NONE,
        .replaces_rows = state->replaces_rows,
        .replaces_queues = stream->is_replacing,
        .context = stream,
        .end_first = end_first,
        .keep = keep,
        .report_hold = report_hold,
        .report_refusal = report_refusal,
    };
}

bool stream_only_prepare(struct stream_only *stream, struct source *source, struct error *err)
{
    char *group = mem_strdup(group_of(stream));
    const struct note made = {NOTE_SLOT, .name = stream->name, .is_made = true};
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, stream->site, source, group, err) &&
              (step.group_state->source_identity != NULL
                   ? source_setup_step_follow(&step, stream->name, err)
                   : set_up(&step, err)) &&
              (is_made(&step.state, stream->name) || source_setup_step_note(&step, made, err));
    if (ok) {
        choose_position(stream, &step.state);
    }
    ok = source_setup_step_end(&step, ok, err) && stream_only_read_state(stream, err);
    free(group);
    return ok;
}

void stream_only_free(struct stream_only *stream)
{
    free(stream->resume_position);
    source_state_free(&stream->state);
    map_free(&stream->checked, NULL);
    map_free(&stream->emptied, NULL);
}

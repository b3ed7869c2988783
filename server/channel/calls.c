#include "server/channel/calls.h"

#include "base/text.h"
#include "channel/protocol.h"

/* What a call has been lent. */
struct job {
    struct call *call;
    const json_t *head;
    struct error *err;
    struct lease *lease;
    struct control *control;
    struct group_state *group_state;
    struct arena arena;
};

static void answer(struct job *job, const char *key, json_t *value)
{
    json_object_set_new(job->call->answer, key, value);
}

static bool enter_lease(struct job *job, bool is_new)
{
    struct call *call = job->call;
    struct ticket ticket;
    if (codec_to_ticket(json_object_get(job->head, "ticket"), &ticket, job->err)) {
        job->lease = leases_enter(call->leases, &ticket, is_new, &call->caller, &call->refusal);
    }
    return job->lease != NULL;
}

static bool load_group(struct job *job, const char *name, struct source_state *state)
{
    if (name == NULL) {
        return protocol_malformed("a name", job->err);
    }
    job->control = control_pool_borrow(job->call->pool, job->err);
    return job->control != NULL &&
           site_client_read(site_client_of(job->control), name, &job->group_state, state, job->err);
}

static bool read_group(struct job *job)
{
    struct source_state state = {0};
    bool wants_state = protocol_flag_at(job->head, "sourcing");
    bool ok = load_group(job, protocol_text_at(job->head, "name"), wants_state ? &state : NULL);
    if (ok) {
        answer(job, "view", codec_from_group_state(job->group_state));
        answer(job, "sourcing", wants_state ? codec_from_source_state(&state) : json_null());
    }
    source_state_free(&state);
    return ok;
}

static bool take(struct job *job)
{
    return enter_lease(job, true);
}

static void add_refusal(json_t *refusals, const struct ticket *ticket, const struct error *why)
{
    json_t *refusal = protocol_from_error(why);
    json_object_set_new(refusal, "serial", json_integer(ticket->serial));
    json_array_append_new(refusals, refusal);
}

/* Every lease is entered before any is renewed, so none lapses while the control store is slow. */
static json_t *renew_all(struct job *job, const struct ticket *tickets, size_t count)
{
    struct call *call = job->call;
    json_t *refusals = json_array();
    struct lease **entered = (struct lease **)arena_alloc(&job->arena, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        struct refusal refusal = {0};
        entered[i] = leases_enter(call->leases, &tickets[i], false, &call->caller, &refusal);
        if (entered[i] == NULL) {
            add_refusal(refusals, &tickets[i], &refusal.error);
        }
    }
    bool *is_lost = arena_alloc(&job->arena, count, sizeof *is_lost);
    for (size_t i = 0; i < count; i++) {
        struct error trouble = {0};
        is_lost[i] = entered[i] != NULL &&
                     !lease_renew(entered[i], tickets[i].generation, &trouble) &&
                     trouble.kind == ERROR_FENCED;
        if (is_lost[i]) {
            add_refusal(refusals, &tickets[i], &trouble);
        }
    }
    const char *group = protocol_text_at(job->head, "group");
    if (group != NULL && load_group(job, group, NULL)) {
        answer(job, "generation", json_integer(job->group_state->generation));
        answer(job, "held", json_boolean(job->group_state->hold == HOLD_PRODUCERS));
    } else if (group != NULL) {
        answer(job, "trouble", protocol_from_error(job->err));
    }
    for (size_t i = 0; i < count; i++) {
        if (entered[i] != NULL) {
            leases_leave(call->leases, entered[i], is_lost[i]);
        }
    }
    return refusals;
}

static struct ticket *read_tickets(struct job *job, const char *key, size_t *count)
{
    const json_t *items = json_object_get(job->head, key);
    *count = json_array_size(items);
    struct ticket *tickets = arena_alloc(&job->arena, *count, sizeof *tickets);
    for (size_t i = 0; i < *count; i++) {
        if (!codec_to_ticket(json_array_get(items, i), &tickets[i], job->err)) {
            return NULL;
        }
    }
    return tickets;
}

static bool renew(struct job *job)
{
    size_t held_count = 0;
    size_t released_count = 0;
    const struct ticket *held = read_tickets(job, "tickets", &held_count);
    const struct ticket *released = held ? read_tickets(job, "released", &released_count) : NULL;
    if (released == NULL) {
        return false;
    }
    for (size_t i = 0; i < released_count; i++) {
        leases_release(job->call->leases, &released[i]);
    }
    answer(job, "refused", renew_all(job, held, held_count));
    return true;
}

static bool claim(struct job *job)
{
    int64_t epoch = 0;
    struct queue_info info;
    if (!enter_lease(job, false) || !lease_claim(job->lease, &epoch, &info, &job->call->refusal)) {
        return false;
    }
    answer(job, "epoch", json_integer(epoch));
    answer(job, "info", protocol_from_info(&info));
    return true;
}

static bool tell_info(struct job *job)
{
    struct queue_info info;
    if (!enter_lease(job, false) || !lease_info(job->lease, &info, &job->call->refusal)) {
        return false;
    }
    answer(job, "info", protocol_from_info(&info));
    return true;
}

static bool append(struct job *job)
{
    struct call *call = job->call;
    return (call->body.frame_count > 0 || protocol_malformed("frames", job->err)) &&
           enter_lease(job, false) &&
           lease_append(job->lease, call->body.frames, call->body.frame_count, call->message,
                        &call->refusal);
}

static bool tell_lsn(struct job *job)
{
    const char *name = protocol_text_at(job->head, "name");
    if (!load_group(job, name, NULL)) {
        return false;
    }
    const struct queue_state *queue = group_state_queue(job->group_state, name);
    lsn_t lsn = LSN_NONE;
    if (queue == NULL) {
        return error_set(job->err, ERROR_INPUT, "%s is not a queue", name);
    }
    bool ok = site_client_queue_lsn(site_client_of(job->control), job->group_state, queue, &lsn,
                                    job->err);
    answer(job, "lsn", json_integer(lsn));
    return ok;
}

static bool take_note(struct job *job)
{
    struct note note;
    if (!codec_to_note(json_object_get(job->head, "note"), &job->arena, &note, job->err)) {
        return false;
    }
    if (note_needs_setup(&note)) {
        return enter_lease(job, false) && lease_note(job->lease, &note, job->err);
    }
    return load_group(job, note.group, NULL) &&
           site_client_note(site_client_of(job->control), &note, job->err);
}

bool calls_perform(const char *name, struct call *call)
{
    static const struct {
        const char *name;
        bool (*perform)(struct job *job);
    } calls[] = {
        {"read", read_group}, {"take", take},     {"renew", renew},  {"claim", claim},
        {"info", tell_info},  {"append", append}, {"lsn", tell_lsn}, {"note", take_note},
    };
    struct job job = {call, call->body.head, .err = &call->refusal.error};
    size_t i = 0;
    while (i < COUNT_OF(calls) && !text_equal(calls[i].name, name)) {
        i++;
    }
    bool ok = i < COUNT_OF(calls) ? calls[i].perform(&job)
                                  : protocol_malformed("the name of a known call", job.err);
    if (job.lease != NULL) {
        leases_leave(call->leases, job.lease, false);
    }
    group_state_free(job.group_state);
    control_pool_return(call->pool, job.control, job.group_state == NULL);
    arena_free(&job.arena);
    return ok;
}

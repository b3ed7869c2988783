/* Stands in for the statements on forwarded frames. Now and then the table is emptied. */
#include "tests/sim/forwarding.h"

#include "coordinator/store/forwarding.h"
#include "tests/sim/control.h"

struct row {
    int queue;
    int64_t reader; /* 0 if the row is free. */
    int64_t sequence;
    struct buf answer;
};

static struct row rows[FORWARDING_MOST_REQUESTS];

static void drop_rows(int queue, int64_t reader)
{
    for (size_t i = 0; i < FORWARDING_MOST_REQUESTS; i++) {
        if (queue < 0 || (rows[i].queue == queue && (reader == 0 || rows[i].reader == reader))) {
            rows[i].reader = 0;
            rows[i].answer.size = 0;
        }
    }
}

void forwarding_empty(void)
{
    drop_rows(-1, 0);
}

static struct row *find_row(const struct forward_request *request)
{
    for (struct row *row = rows; row < rows + FORWARDING_MOST_REQUESTS; row++) {
        if (row->queue == control_index(request->queue) && row->reader == request->reader &&
            row->sequence == request->sequence) {
            return row;
        }
    }
    return NULL;
}

STAND_IN(forwarding_offer);
bool sim_forwarding_offer(struct control *control, const char *queue, int64_t file_identity,
                          struct error *err)
{
    (void)control;
    if (!control_write_begin(SQL_WRITE_LAZY, err)) {
        return false;
    }
    drop_rows(control_index(queue), 0);
    stored.queues[control_index(queue)].file_identity = file_identity;
    stored.queues[control_index(queue)].is_forwarded = false;
    return control_write_end(true, false, err);
}

STAND_IN(forwarding_pending);
bool sim_forwarding_pending(struct control *control, const char *queue,
                            struct forward_request *requests, size_t *count, struct error *err)
{
    (void)control;
    *count = 0;
    for (const struct row *row = rows; row < rows + FORWARDING_MOST_REQUESTS; row++) {
        if (row->reader != 0 && row->queue == control_index(queue) && row->answer.size == 0) {
            requests[(*count)++] = (struct forward_request){queue, row->reader, row->sequence};
        }
    }
    return control_call(err);
}

STAND_IN(forwarding_answer);
bool sim_forwarding_answer(struct control *control, const struct forward_request *request,
                           const struct buf *answer, struct error *err)
{
    (void)control;
    bool ok = control_call(err);
    struct row *row = ok ? find_row(request) : NULL;
    if (row != NULL) {
        sim_count(EVENT_frames_forwarded);
        row->answer.size = 0;
        buf_add(&row->answer, answer->data, answer->size);
    }
    return ok;
}

STAND_IN(forwarding_ask);
bool sim_forwarding_ask(struct control *control, const struct forward_request *request,
                        struct error *err)
{
    (void)control;
    if (!control_call(err)) {
        return false;
    }
    int queue = control_index(request->queue);
    drop_rows(queue, request->reader);
    if (sim_one_in(40) || rows[FORWARDING_MOST_REQUESTS - 1].reader != 0) {
        forwarding_empty();
    }
    struct row *row = rows;
    while (row->reader != 0) {
        row++;
    }
    *row = (struct row){queue, request->reader, request->sequence, row->answer};
    stored.queues[queue].is_forwarded = true;
    if (!sim_one_in(50)) {
        kernel_raise(WAKE_CONTROL | WAKE_CHANGE, queue);
    }
    return true;
}

STAND_IN(forwarding_fetch);
bool sim_forwarding_fetch(struct control *control, const struct forward_request *request,
                          enum forward_state *state, struct buf *answer, struct error *err)
{
    (void)control;
    const struct row *row = find_row(request);
    *state = row != NULL ? FORWARD_PENDING : FORWARD_LOST;
    if (row != NULL && row->answer.size > 0) {
        *state = FORWARD_ANSWERED;
        buf_add(answer, row->answer.data, row->answer.size);
    }
    return control_call(err);
}

STAND_IN(forwarding_withdraw);
bool sim_forwarding_withdraw(struct control *control, const char *queue, int64_t reader,
                             struct error *err)
{
    (void)control;
    bool ok = control_call(err);
    if (ok) {
        drop_rows(control_index(queue), reader);
    }
    return ok;
}

/* Puts a question to the source's snapshot and to the target's view. */
#include "ops/verify/hashed.h"

#include <pthread.h>

struct target_question {
    const struct hashed *hashed;
    hashed_answer *take;
    void *context;
    bool ok;
    struct error error;
};

bool hashed_ask(const struct hashed *hashed, int side, hashed_answer *take, void *context,
                struct error *err)
{
    const struct rows_sink sink = {.context = context, .form = ROWS_VALUES, .row = take};
    if (side == AT_SOURCE) {
        return source_snapshot_hash(hashed->comparison->snapshot, hashed->scan->source,
                                    &hashed->query, &sink, err);
    }
    return scan_hash(hashed->scan, &hashed->query, &sink, err) || error_wrap(err, "at the target");
}

static void *ask_target(void *context)
{
    struct target_question *question = context;
    question->ok = hashed_ask(question->hashed, AT_TARGET, question->take, question->context,
                              &question->error);
    return NULL;
}

bool hashed_ask_both(const struct hashed *hashed, hashed_answer *take, void *source_context,
                     void *target_context, struct error *err)
{
    struct target_question question = {hashed, take, .context = target_context};
    pthread_t thread;
    if (pthread_create(&thread, NULL, ask_target, &question) != 0) {
        return error_set(err, ERROR_UNAVAILABLE, "no thread could be started");
    }
    bool ok = hashed_ask(hashed, AT_SOURCE, take, source_context, err);
    if (!ok) {
        target_cancel(hashed->scan->target);
    }
    pthread_join(thread, NULL);
    if (ok && !question.ok) {
        *err = question.error;
    }
    return ok && question.ok;
}

uint64_t hashed_number(const struct value *value)
{
    bool is_negative = value->size > 0 && value->data[0] == '-';
    uint64_t number = 0;
    for (uint32_t i = is_negative ? 1 : 0; i < value->size; i++) {
        number = number * 10 + (uint64_t)(value->data[i] - '0');
    }
    return is_negative ? 0 - number : number;
}

#include "sources/debezium/resume.h"

#include "base/lsn_text.h"

static bool is_replacement(const struct resume *resume)
{
    return resume->lsn == LSN_NONE && resume->consumer->positions->replaces_queues;
}

static bool is_queued(const struct resume *resume)
{
    return resume->lsn < resume->consumer->after_lsn && !is_replacement(resume);
}

static bool on_change(void *context, const struct change *change, struct error *err)
{
    const struct resume *resume = context;
    const struct change_sink *sink = &resume->consumer->sink;
    return is_queued(resume) || sink->change(sink->context, change, err);
}

static bool check_follows(const struct resume *resume, lsn_t lsn, struct error *err)
{
    const struct source_consumer *consumer = resume->consumer;
    for (size_t i = 0; i < consumer->queue_count; i++) {
        lsn_t held = consumer->queue_lsns[i];
        if (held > resume->lsn && held < lsn) {
            error_record(err, ERROR_INCONSISTENT,
                         "a queue ends at LSN %s, but the topics have no such transaction, and go "
                         "on at LSN %s",
                         lsn_text(held).text, lsn_text(lsn).text);
            return source_hint_new_snapshot(resume->group, err);
        }
    }
    return true;
}

static bool on_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct resume *resume = context;
    const struct source_positions *positions = resume->consumer->positions;
    const struct change_sink *sink = &resume->consumer->sink;
    bool is_first = resume->lsn == LSN_NONE;
    bool ok = ((is_first && positions->replaces_rows) || check_follows(resume, lsn, err)) &&
              (!is_first || positions->end_first(positions->context, lsn, err)) &&
              (is_queued(resume) || sink->commit(sink->context, lsn, time_us, err));
    resume->lsn = lsn;
    return ok;
}

struct change_sink resume_sink(struct resume *resume)
{
    return (struct change_sink){resume, on_change, on_commit};
}

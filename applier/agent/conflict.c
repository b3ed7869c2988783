#include "applier/agent/conflict.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "coordinator/rules/repair_hint.h"
#include "message/json_write.h"

#include <stdlib.h>

/* Of a skipped transaction, this many changes are kept in the exceptions table. */
#define SKIPPED_CHANGES_KEPT 1000

struct position {
    const struct careful_pass *pass;
    size_t queue;
    enum conflict_policy policy;
    lsn_t lsn;
    int64_t change_number;
    const char *diverges; /* For the next exception. */
    bool has_failed;
};

bool conflict_is_final(const struct error *err)
{
    return !error_is_transient(err) && err->kind != ERROR_FENCED;
}

static void diverge(struct position *at, const char *what)
{
    struct progress *step = &at->pass->steps[at->queue].progress;
    at->diverges = what;
    if (step->diverged == NULL) {
        step->diverged = mem_format("%s at LSN %s", what, lsn_text(at->lsn).text);
    }
}

static bool record(struct position *at, const struct change *change, const char *reason,
                   const char *detail, bool is_applied, struct error *err)
{
    struct exception exception = {
        .queue = at->pass->queues[at->queue].name,
        .lsn = at->lsn,
        .change_number = at->change_number,
        .reason = reason,
        .detail = detail,
        .is_applied = is_applied,
        .stops = at->has_failed,
        .diverges = at->diverges,
    };
    at->diverges = NULL;
    return exception_buffer_add(at->pass->exceptions, exception, change, err);
}

/* The target transaction is about to be rolled back, and with it whatever was forced or ignored. */
static bool record_failure(struct position *at, const struct change *change, const char *reason,
                           struct error *err)
{
    if (conflict_is_final(err)) {
        exception_buffer_discard(at->pass->exceptions);
        at->has_failed = true;
        record(at, change, reason, err->message, false, err);
    }
    return false;
}

static void describe(const struct change *change, enum target_conflict conflict, struct error *out)
{
    struct buf values = {0};
    json_write_values(&values, change->table, change->key != NULL ? change->key : change->row);
    error_record(out, ERROR_FAILED, "%s on table %s found a %s row: %.300s",
                 change_op_name(change->op), change->table->name,
                 conflict == CONFLICT_MISSING ? "missing" : "duplicate", buf_text(&values));
    buf_free(&values);
}

static bool resolve(struct position *at, const struct change *change, enum target_conflict conflict,
                    struct error *err)
{
    const char *reason = conflict == CONFLICT_MISSING ? "missing" : "duplicate";
    struct error found;
    describe(change, conflict, &found);
    if (at->policy == CONFLICT_STOP) {
        *err = found;
        error_record_hint(err,
                          "repair the row" REPAIR_HINT_ASIDE ", or set "
                          "conflict=force, conflict=ignore or skiptrans=%s",
                          lsn_text(at->lsn).text);
        return record_failure(at, change, reason, err);
    }
    if (at->policy == CONFLICT_IGNORE) {
        diverge(at, "a conflict was ignored");
        return record(at, change, reason, found.message, false, err);
    }
    bool whole = true;
    if (!target_force(at->pass->target, change, conflict, &whole, err)) {
        return record_failure(at, change, "error", err);
    }
    if (!whole) {
        diverge(at, "conflict=force inserted a missing row without all of its values");
    }
    return record(at, change, reason, found.message, true, err);
}

static bool apply_changes(void *context, const struct change *changes, size_t count,
                          struct error *err)
{
    struct position *at = context;
    for (size_t i = 0; i < count; i++) {
        enum target_conflict conflict = CONFLICT_NONE;
        at->change_number++;
        if (!target_apply(at->pass->target, &changes[i], &conflict, err)) {
            return record_failure(at, &changes[i], "error", err);
        }
        if (conflict != CONFLICT_NONE && !resolve(at, &changes[i], conflict, err)) {
            return false;
        }
    }
    return true;
}

static bool skip_changes(void *context, const struct change *changes, size_t count,
                         struct error *err)
{
    struct position *at = context;
    for (size_t i = 0; i < count && at->change_number < SKIPPED_CHANGES_KEPT; i++) {
        at->change_number++;
        if (!record(at, &changes[i], "skipped", "skipped with skiptrans", false, err)) {
            return false;
        }
    }
    return true;
}

bool conflict_apply(const struct careful_pass *pass, const struct batch_item *item,
                    struct error *err)
{
    struct position at = {
        .pass = pass, .queue = item->work.queue, .policy = item->conflict, .lsn = item->work.lsn};
    if (item->skip) {
        diverge(&at, "a transaction was skipped");
    }
    return change_reader_visit(pass->reader, item, 1, item->skip ? skip_changes : apply_changes,
                               &at, err);
}

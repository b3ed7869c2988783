/* Delivery before the commit. A receiver may come to have a batch that its progress never records,
 * so the batch is first noted in receiver_sent, which counts towards the highest LSN applied. No
 * hold or failover then takes a lower LSN for a point that the receiver is at. */
#include "targets/receiver/state.h"

#include "base/crash.h"

#include <stdlib.h>

/* `is_new` is, for each queue, whether no earlier try has left the same note. */
static bool note_sent(struct target *target, const struct round_step *steps, bool *is_new,
                      struct error *err)
{
    if (!sql_begin(target->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok = target_check_epochs(target, err);
    for (size_t i = 0; ok && i < target->queue_count; i++) {
        ok = sql_exec(
            target->db, "INSERT OR IGNORE INTO receiver_sent VALUES ($1, $2)",
            SQL_ARGS(sql_text(target->queues[i].name), sql_int(steps[i].progress.highest_lsn)),
            err);
        is_new[i] = ok && sql_changed(target->db) > 0;
    }
    return sql_finish(target->db, ok, err) && CRASH_POINT("webhook.noted");
}

/* Under a later epoch, another applier may be relying on the same note. */
static bool withdraw(struct target *target, const struct round_step *steps, const bool *is_new,
                     struct error *err)
{
    if (!sql_begin(target->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok = target_check_epochs(target, err);
    for (size_t i = 0; ok && i < target->queue_count; i++) {
        ok = !is_new[i] ||
             sql_exec(
                 target->db, "DELETE FROM receiver_sent WHERE recvq = $1 AND lsn = $2",
                 SQL_ARGS(sql_text(target->queues[i].name), sql_int(steps[i].progress.highest_lsn)),
                 err);
    }
    return sql_finish(target->db, ok, err);
}

bool receiver_deliver(struct receiver *receiver, const struct round_step *steps,
                      const struct receiver_batch *batch, struct error *err)
{
    struct target *target = &receiver->base;
    bool *is_new = arena_alloc(&receiver->arena, target->queue_count, sizeof *is_new);
    char *stream = NULL;
    if (!sql_query_text(target->db, "SELECT mcgname || '.' || identity FROM receiver_state", NULL,
                        &stream, err)) {
        return false;
    }
    struct receiver_batch named = *batch;
    named.stream = arena_strdup(&receiver->arena, stream);
    free(stream);
    if (!note_sent(target, steps, is_new, err)) {
        return false;
    }
    if (receiver->ops->deliver(target, &named, &receiver->failure, err)) {
        return true;
    }
    struct error kept; /* A note that stays errs on the safe side. */
    (void)(receiver->failure.is_certain && withdraw(target, steps, is_new, &kept));
    return false;
}

bool receiver_forget_sent(struct target *target, struct error *err)
{
    return sql_exec(target->db,
                    "DELETE FROM receiver_sent WHERE NOT EXISTS (SELECT 1 FROM lockstep_progress p"
                    " WHERE p.recvq = receiver_sent.recvq AND p.highest_lsn < receiver_sent.lsn)",
                    NULL, err);
}

struct delivery_failure target_delivery_failure(struct target *target)
{
    return receiver_of(target)->failure;
}

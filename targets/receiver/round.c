/* A round is written to a file with no lock held, so a slow one holds up no other queue. Only its
 * commit is a transaction of the progress file, and checks the epochs again. */
#include "targets/receiver/state.h"

#include "base/crash.h"

#include <stdlib.h>

bool receiver_begin(struct target *target, struct error *err)
{
    struct receiver *receiver = receiver_of(target);
    receiver->failure = (struct delivery_failure){0};
    receiver->round.lines = (struct lines){receiver->folder, .queue = target->queues[0].name};
    return waiting_copies_read(receiver, err) && target_check_epochs(target, err);
}

bool receiver_begin_source(struct target *target, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct receiver *receiver = receiver_of(target);
    return waiting_copies_pass(receiver, lsn, err) &&
           lines_begin(&receiver->round.lines, lsn, time_us, err);
}

static const struct row_json *json_of(struct receiver *receiver, const struct table *table,
                                      struct error *err)
{
    struct receiver_round *round = &receiver->round;
    uintptr_t address = (uintptr_t)table;
    struct row_json *json = map_get(&round->tables, &address, sizeof address);
    if (json == NULL && waiting_copies_check_none(receiver, table->name, err)) {
        json = row_json_new(table, &receiver->arena);
        map_put(&round->tables, &address, sizeof address, json);
        facts_add(&round->written, (struct fact){"table", "", table->name, ""});
    }
    return json;
}

bool receiver_apply_all(struct target *target, const struct change *changes, size_t count,
                        struct error *err)
{
    struct receiver *receiver = receiver_of(target);
    struct buf *out = &receiver->json;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const struct row_json *json = json_of(receiver, changes[i].table, err);
        if (json == NULL || !row_json_check(json, &changes[i], err)) {
            return false;
        }
        row_json_write(json, &changes[i], out);
        ok = out->size == 0 || lines_add(&receiver->round.lines, out->data, out->size, err);
    }
    return ok;
}

bool receiver_apply(struct target *target, const struct change *change,
                    enum target_conflict *conflict, struct error *err)
{
    *conflict = CONFLICT_NONE;
    return receiver_apply_all(target, change, 1, err);
}

bool receiver_empty_partition(struct target *target, const struct change *change, bool *is_done,
                              struct error *err)
{
    *is_done = true;
    return receiver_apply_all(target, change, 1, err);
}

bool receiver_note_table(struct target *target, const char *table, struct error *err)
{
    return sql_exec(target->db, "INSERT OR IGNORE INTO receiver_tables VALUES ($1)",
                    SQL_ARGS(sql_text(table)), err);
}

bool receiver_publish(struct target *target, struct error *err)
{
    const struct receiver_ops *ops = receiver_of(target)->ops;
    if (ops->publish == NULL || ops->publish(target, err)) {
        return true;
    }
    err->kind = ERROR_UNAVAILABLE; /* The round stands, and must not be written again. */
    return false;
}

/* `batch` is NULL if the round has nothing to deliver. */
static bool store(struct receiver *receiver, const struct round_step *steps,
                  const struct receiver_batch *batch, struct error *err)
{
    struct target *target = &receiver->base;
    struct receiver_round *round = &receiver->round;
    bool ok = target_check_epochs(target, err) && target_store_steps(target, steps, err) &&
              receiver_forget_sent(target, err) && waiting_copies_forget_passed(receiver, err);
    for (size_t i = 0; ok && i < round->written.count; i++) {
        ok = receiver_note_table(target, round->written.items[i].name, err);
    }
    ok = ok && receiver_store_effects(receiver, err);
    if (ok && batch != NULL && receiver->ops->reserve != NULL) {
        ok = receiver->ops->reserve(target, batch, err);
        round->lines.spool.is_kept = ok;
    }
    return ok;
}

static bool hand_over(struct receiver *receiver, const struct round_step *steps,
                      const struct receiver_batch *batch, struct error *err)
{
    struct spool *spool = &receiver->round.lines.spool;
    if (receiver->ops->deliver == NULL) {
        return spool_sync(spool, err) && CRASH_POINT("receiver.batch_synced");
    }
    return spool_flush(spool, err) && receiver_deliver(receiver, steps, batch, err);
}

static bool commit(struct receiver *receiver, const struct round_step *steps, struct error *err)
{
    struct target *target = &receiver->base;
    struct lines *lines = &receiver->round.lines;
    if (!waiting_copies_pass(receiver, progress_top(&steps[0].progress), err) ||
        !lines_end(lines, err)) {
        return false;
    }
    const struct spool *spool = &lines->spool;
    if (spool->file == NULL) {
        return sql_begin(target->db, SQL_WRITE, err) &&
               sql_finish(target->db, store(receiver, steps, NULL, err), err);
    }
    const struct receiver_batch batch = {fileno(spool->file), spool->size, lines->first_lsn,
                                         lines->last_lsn,     spool->name, NULL};
    return hand_over(receiver, steps, &batch, err) && sql_begin(target->db, SQL_WRITE, err) &&
           sql_finish(target->db, store(receiver, steps, &batch, err), err) &&
           CRASH_POINT("receiver.committed") && receiver_publish(target, err);
}

bool receiver_commit(struct target *target, const struct round_step *steps, struct error *err)
{
    struct receiver *receiver = receiver_of(target);
    bool ok = commit(receiver, steps, err);
    if (ok && receiver->round.copies_passed > 0) {
        spool_sweep(receiver->folder, target->db, NULL);
    }
    receiver_rollback(target);
    return ok;
}

void receiver_rollback(struct target *target)
{
    struct receiver *receiver = receiver_of(target);
    if (target->db != NULL) {
        sql_rollback(target->db);
    }
    lines_free(&receiver->round.lines);
    map_free(&receiver->round.tables, NULL);
    facts_free(&receiver->round.written);
    free(receiver->round.effects);
    spool_close(&receiver->copy.spool);
    arena_free(&receiver->arena);
    receiver->round = (struct receiver_round){0};
    receiver->copy = (struct receiver_copy){0};
}

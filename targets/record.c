#include "targets/record.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/fact_table.h"
#include "targets/stored.h"

/* To `exclude`, writes of the record are the transactions of a queue with this name. */
#define RECORD_WRITES "(record)"

static const char *const stages[] = {
    [TARGET_FOLLOWING] = "following",
    [TARGET_FENCED] = "fenced",
    [TARGET_PROMOTING] = "promoting",
    [TARGET_PROMOTED] = "promoted",
};

bool target_read_begin(struct target *target, struct error *err)
{
    return target->db == NULL || sql_begin(target->db, SQL_READ, err);
}

static bool read_head(struct target *target, struct target_record *record, struct error *err)
{
    bool is_current = false;
    bool ok = target->ops->stored == NULL || stored_tables_are_current(target, &is_current, err);
    if (!ok || !is_current) {
        return ok;
    }
    struct sql_rows *rows = sql_query(
        target->db, "SELECT revision, stage, fenced_us FROM lockstep_groups WHERE mcgname = $1",
        SQL_ARGS(sql_text(target->group)), err);
    if (sql_rows_next(rows)) {
        record->revision = sql_rows_int(rows, 0);
        record->fenced_us = sql_rows_int(rows, 2);
        for (enum target_stage stage = 0; stage < COUNT_OF(stages); stage++) {
            if (text_equal(sql_rows_text(rows, 1), stages[stage])) {
                record->stage = stage;
            }
        }
    }
    return sql_rows_end(rows);
}

/* The revision is read first, so facts that are newer than it make the next write miss. */
bool target_read_record(struct target *target, struct target_record *record, struct error *err)
{
    facts_free(&record->facts);
    *record = (struct target_record){0};
    bool ok = read_head(target, record, err);
    if (!ok || record->revision == 0) {
        return ok;
    }
    struct sql_rows *rows = sql_query(
        target->db, "SELECT kind, parent, name, value FROM lockstep_facts WHERE mcgname = $1",
        SQL_ARGS(sql_text(target->group)), err);
    while (sql_rows_next(rows)) {
        facts_add(&record->facts, (struct fact){sql_rows_text(rows, 0), sql_rows_text(rows, 1),
                                                sql_rows_text(rows, 2), sql_rows_text(rows, 3)});
    }
    facts_sort(&record->facts);
    return sql_rows_end(rows);
}

bool target_read_stage(struct target *target, enum target_stage *stage, struct error *err)
{
    struct target_record record = {0};
    bool ok = read_head(target, &record, err);
    *stage = record.stage;
    return ok;
}

/* Inside a write of the record. */
static bool revise(struct target *target, int64_t revision, enum target_stage stage,
                   bool *is_written, struct error *err)
{
    bool ok = sql_exec(
        target->db,
        "INSERT INTO lockstep_groups (mcgname, revision, stage) VALUES ($1, 1, $3)"
        " ON CONFLICT (mcgname) DO UPDATE SET revision = lockstep_groups.revision + 1, stage = $3"
        " WHERE lockstep_groups.revision = $2",
        SQL_ARGS(sql_text(target->group), sql_int(revision), sql_text(stages[stage])), err);
    *is_written = ok && sql_changed(target->db) > 0;
    return ok;
}

bool target_write_record(struct target *target, const struct target_record *stored,
                         const struct facts *wanted, bool *is_written, struct error *err)
{
    *is_written = true;
    if (target->ops->stored == NULL) {
        return true;
    }
    if (!stored_begin_alone(target, RECORD_WRITES, err)) {
        return false;
    }
    const struct fact_table table = {target->db, "lockstep_facts", target->group};
    bool ok = revise(target, stored->revision, TARGET_FOLLOWING, is_written, err) &&
              (!*is_written || fact_table_change(&table, &stored->facts, wanted, err));
    return sql_finish(target->db, ok, err);
}

bool target_set_stage(struct target *target, struct target_record *record, enum target_stage stage,
                      struct error *err)
{
    bool is_written = false;
    if (!stored_begin_alone(target, RECORD_WRITES, err) ||
        !sql_finish(target->db, revise(target, record->revision, stage, &is_written, err), err)) {
        return false;
    }
    if (!is_written) {
        return error_set(err, ERROR_HELD, "another command is failing over or reopening group %s",
                         target->group);
    }
    record->revision++;
    record->stage = stage;
    return true;
}

static bool raise_epoch(struct target *target, const char *queue, struct error *err)
{
    const char *text =
        "UPDATE lockstep_progress SET epoch = epoch + 1 WHERE mcgname = $1 AND recvq = $2";
    const struct sql_arg *args = SQL_ARGS(sql_text(target->group), sql_text(queue));
    return stored_begin_alone(target, queue, err) &&
           sql_finish(target->db, sql_exec(target->db, text, args, err), err) &&
           CRASH_POINT("failover.target_epoch_raised");
}

/* A claim checks the stage under its queue's lock. So it is either refused, or has committed before
 * that queue's epoch is raised here. */
bool target_fence(struct target *target, struct error *err)
{
    const char *text = "UPDATE lockstep_groups SET stage = 'fenced', fenced_us = $2,"
                       " revision = revision + 1 WHERE mcgname = $1 AND stage = 'following'";
    const struct sql_arg *args = SQL_ARGS(sql_text(target->group), sql_int(clock_wall_us()));
    bool ok = stored_begin_alone(target, RECORD_WRITES, err) &&
              sql_finish(target->db, sql_exec(target->db, text, args, err), err) &&
              CRASH_POINT("failover.target_fenced") && target_end_copies(target, err);
    struct sql_rows *queues = ok ? target_list_queues(target, err) : NULL;
    while (ok && sql_rows_next(queues)) {
        ok = raise_epoch(target, sql_rows_text(queues, 0), err);
    }
    return sql_rows_end(queues) && ok;
}

bool target_fail_not_following(const struct target *target, struct error *err)
{
    error_record(err, ERROR_HELD, "failover --target has fenced the target of group %s",
                 target->group);
    return error_hint(err,
                      "if the application does not use it, replicate again with: "
                      "lockstep modify %s reopen",
                      target->group);
}

bool target_check_following(struct target *target, struct error *err)
{
    enum target_stage stage;
    return target_read_stage(target, &stage, err) &&
           (stage == TARGET_FOLLOWING || target_fail_not_following(target, err));
}

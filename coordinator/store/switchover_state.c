#include "coordinator/store/switchover_state.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/secrets.h"
#include "coordinator/store/statement.h"

static const char *const stages[] = {
    [SWITCHOVER_STATE_BEGUN] = "begun",
    [SWITCHOVER_STATE_PROVEN] = "proven",
    [SWITCHOVER_STATE_DONE] = "done",
};

bool switchover_state_read(struct control *control, const char *group, struct arena *arena,
                           struct switchover_state *state, struct error *err)
{
    *state = (struct switchover_state){0};
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT switchover, switchover_reverse FROM mcgparms WHERE mcgname = $1",
                  SQL_ARGS(sql_text(group)), err);
    if (sql_rows_next(rows)) {
        for (size_t i = 0; i < COUNT_OF(stages); i++) {
            if (text_equal(stages[i], sql_rows_text(rows, 0))) {
                state->stage = (enum switchover_state_stage)i;
            }
        }
        state->reverse = arena_strdup(arena, sql_rows_text(rows, 1));
    }
    return sql_rows_end(rows);
}

static bool give_up_source(struct control *control, const char *group, struct error *err)
{
    struct sql *db = control_sql(control);
    const struct sql_arg *args = SQL_ARGS(sql_text(group));
    int64_t generation = 0;
    return sql_exec(db, "DELETE FROM source_slots WHERE mcgname = $1", args, err) &&
           sql_exec(db, "DELETE FROM source_facts WHERE mcgname = $1", args, err) &&
           sql_exec(db, "DELETE FROM source_tables WHERE mcgname = $1", args, err) &&
           secrets_set_url(control, STORED_SOURCE, group, NULL, err) &&
           sql_exec(db,
                    "UPDATE mcgparms SET source_identity = NULL, loaded_once = 0"
                    " WHERE mcgname = $1",
                    args, err) &&
           generation_raise(control, group, &generation, err);
}

bool switchover_state_write(struct control *control, const char *group,
                            const struct switchover_state *state, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool done = state->stage == SWITCHOVER_STATE_DONE;
    bool ok =
        sql_exec(
            control_sql(control),
            "UPDATE mcgparms SET switchover = $2, switchover_reverse = $3 WHERE mcgname = $1",
            SQL_ARGS(sql_text(group), sql_text(stages[state->stage]), sql_text(state->reverse)),
            err) &&
        (!done || give_up_source(control, group, err));
    return control_finish(control, ok, done, err);
}

bool switchover_state_abandon(struct control *control, const char *group, struct error *err)
{
    return control_write_alone(control, group,
                               "UPDATE mcgparms SET switchover = NULL, switchover_reverse = NULL"
                               " WHERE mcgname = $1 AND (switchover = 'begun'"
                               " OR (switchover IS NOT NULL AND phase <> 'failed_over'))",
                               SQL_ARGS(sql_text(group)), err);
}

bool switchover_state_note_former(struct control *control, const char *queue,
                                  const char *former_queue, const char *former_group,
                                  struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE recvqueues SET former_recvq = $2, former_mcgname = $3 WHERE recvq = $1",
                    SQL_ARGS(sql_text(queue), sql_text(former_queue), sql_text(former_group)), err);
}

bool switchover_state_former_queue(struct control *control, const char *queue,
                                   const char *former_group, char **former_queue, struct error *err)
{
    return sql_query_text(
        control_sql(control),
        "SELECT former_recvq FROM recvqueues WHERE recvq = $1 AND former_mcgname = $2",
        SQL_ARGS(sql_text(queue), sql_text(former_group)), former_queue, err);
}

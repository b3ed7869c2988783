#include "coordinator/store/mend_state.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "coordinator/store/events.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/load_request.h"
#include "coordinator/store/samples.h"
#include "coordinator/store/source_state.h"
#include "coordinator/store/statement.h"
#include "message/sample.h"

#define OF_GROUP " WHERE mcgname = $1"
#define OF_ITS_QUEUES " WHERE recvq IN (SELECT recvq FROM recvqueues" OF_GROUP ")"

static bool set_positions(struct control *control, const char *group, lsn_t lsn, struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgsync SET epoch = epoch + 1, max_cmt_lsn = $2, applied_lsn = $2,"
                    " dispatched_lsn = $2, max_cmt_time = NULL, pending_time = NULL,"
                    " keep_from_lsn = 0, barrier_lsn = NULL, barrier_statement = NULL" OF_GROUP,
                    SQL_ARGS(sql_text(group), sql_int(lsn)), err);
}

bool mend_state_begin(struct control *control, const char *group, const char *cause,
                      int64_t *generation, struct error *err)
{
    const struct event event = {.name = group, .kind = "verify"};
    return control_begin(control, group, SQL_WRITE, err) &&
           generation_announce(control, group,
                               source_state_reset(control, group, err) &&
                                   control_exec_on_group(control, group,
                                                         "UPDATE mcgparms SET mending = 1" OF_GROUP,
                                                         err) &&
                                   set_positions(control, group, LSN_NONE, err) &&
                                   event_add(control, &event, err, "mending a gap: %s", cause),
                               generation, err);
}

bool mend_state_forget_lsns(struct control *control, const char *group, struct error *err)
{
    static const char *const statements[] = {
        "UPDATE mcgparms SET cleared_lsn = 0, step_lsn = 0, routed_lsn = 0, columns_lsn = "
        "0" OF_GROUP,
        "UPDATE recvqueues SET start_lsn = 0, routed_lsn = 0" OF_GROUP,
        "UPDATE exceptions SET resolution = 'purged'" OF_ITS_QUEUES " AND resolution = 'open'",
        "DELETE FROM skips" OF_ITS_QUEUES,
        "DELETE FROM moves" OF_ITS_QUEUES,
        "DELETE FROM reaches" OF_ITS_QUEUES,
        "DELETE FROM forwarded_frames" OF_ITS_QUEUES,
        "DELETE FROM source_facts" OF_GROUP " AND kind IN ('schema_version', '" FACT_FORMER_SAMPLE
        "')",
        /* It matches no sample, so the large objects are compared again. */
        "UPDATE source_facts SET value = '0 unknown'" OF_GROUP
        " AND kind = '" FACT_LARGE_OBJECTS_COPIED "'",
    };
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(statements); i++) {
        ok = control_exec_on_group(control, group, statements[i], err);
    }
    return generation_announce(control, group, ok, NULL, err);
}

bool mend_state_end(struct control *control, const char *group, lsn_t lsn, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok =
        set_positions(control, group, lsn, err) && group_update_clear_stop(control, group, err) &&
        control_exec_on_group(control, group,
                              "UPDATE mcgsync SET state = 'A'" OF_GROUP " AND state = 'N'", err) &&
        control_exec_on_group(control, group,
                              "UPDATE mcgparms SET mending = 0, diverged = NULL" OF_GROUP, err) &&
        source_state_put_slot(control, group, group, true, lsn, err) &&
        source_state_trust(control, group, err) && load_request_delete(control, group, NULL, err) &&
        event_add(control, &(struct event){.name = group, .kind = "verify"}, err,
                  "the gap is mended, and replication goes on from LSN %s", lsn_text(lsn).text);
    return generation_announce(control, group, ok, NULL, err);
}

#include "coordinator/store/exceptions.h"

#include "coordinator/store/events.h"

#define OF_REPAIR " WHERE recvq = $1 AND lsn = $2 AND reason = '" EXCEPTION_REPAIRED "'"

bool exceptions_add(struct control *control, const char *queue, const struct exception *exception,
                    struct error *err)
{
    return sql_exec(
        control_sql(control),
        "INSERT INTO exceptions (exception_time, recvq, lsn, change_number, table_name, reason,"
        " detail, is_applied, change, resolution) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
        " ON CONFLICT (recvq, lsn, change_number, reason) DO UPDATE SET exception_time = $1,"
        " table_name = $5, detail = $7, is_applied = $8, change = $9, resolution = $10",
        SQL_ARGS(sql_time(control_now_us(control)), sql_text(queue), sql_int(exception->lsn),
                 sql_int(exception->change_number), sql_text(exception->table),
                 sql_text(exception->reason), sql_text(exception->detail),
                 sql_int(exception->is_applied), sql_text(exception->change),
                 sql_text(exception->stops ? "open" : NULL)),
        err);
}

bool exceptions_write(struct control *control, const struct publisher *publisher,
                      const struct exception *exceptions, size_t count, struct error *err)
{
    if (count == 0) {
        return true;
    }
    if (!publish_begin(control, publisher, SQL_WRITE, err)) {
        return false;
    }
    struct event event = {.kind = "diverged", .recurs = true};
    const char *recorded = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const char *queue = exceptions[i].queue != NULL ? exceptions[i].queue : publisher->queue;
        ok = exceptions_add(control, queue, &exceptions[i], err);
        if (ok && exceptions[i].diverges != NULL &&
            (exceptions[i].diverges != recorded || queue != event.name)) {
            event.name = queue;
            recorded = exceptions[i].diverges;
            ok = event_add(control, &event, err, "%s; see the exceptions table", recorded);
        }
    }
    return control_finish(control, ok, false, err);
}

#define OPEN " WHERE recvq = $1 AND resolution = 'open'"
#define PASSED OPEN " AND lsn <= (SELECT applied_lsn FROM mcgsync WHERE recvq = $1)"

/* A change that is skipped or ignored has a row that says so, written before the target commits. */
bool exceptions_resolve(struct control *control, const char *queue, struct error *err)
{
    struct sql *db = control_sql(control);
    return sql_exec(db,
                    "UPDATE exceptions SET resolution = 'skipped'" PASSED " AND EXISTS ("
                    "SELECT 1 FROM exceptions later WHERE later.recvq = $1"
                    " AND later.lsn = exceptions.lsn AND later.resolution IS NULL"
                    " AND later.is_applied = 0 AND later.reason <> '" EXCEPTION_REPAIRED "'"
                    " AND (later.reason = 'skipped'"
                    " OR later.change_number = exceptions.change_number))",
                    SQL_ARGS(sql_text(queue)), err) &&
           sql_exec(db, "UPDATE exceptions SET resolution = 'resolved', is_applied = 1" PASSED,
                    SQL_ARGS(sql_text(queue)), err);
}

bool exceptions_abandon(struct control *control, const char *queue, struct error *err)
{
    return exceptions_resolve(control, queue, err) &&
           sql_exec(control_sql(control), "UPDATE exceptions SET resolution = 'purged'" OPEN,
                    SQL_ARGS(sql_text(queue)), err);
}

bool exceptions_last_repair(struct control *control, const char *queue, lsn_t lsn, int64_t *number,
                            struct error *err)
{
    return sql_query_int(control_sql(control),
                         "SELECT max(change_number) FROM exceptions" OF_REPAIR,
                         SQL_ARGS(sql_text(queue), sql_int(lsn)), number, err);
}

bool exceptions_confirm_repairs(struct control *control, const char *queue, lsn_t lsn,
                                int64_t after_number, struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE exceptions SET is_applied = 1" OF_REPAIR " AND change_number > $3",
                    SQL_ARGS(sql_text(queue), sql_int(lsn), sql_int(after_number)), err);
}

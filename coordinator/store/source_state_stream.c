/* What is kept for a source that only streams. */
#include "coordinator/store/source_state.h"

#include "coordinator/store/statement.h"
#include "sources/source.h"

bool source_state_only_streams(const struct control *control, const struct group_state *group)
{
    if (group->source == NULL) {
        return false;
    }
    struct url url = {0};
    struct error unknown;
    bool is_resolved = control_resolve(control, group->source, &url, &unknown);
    const struct source_traits traits =
        is_resolved ? source_traits(&url) : source_traits_by_identity(group->source_identity);
    url_free(&url);
    return traits.only_streams;
}

bool source_state_check_readable(const struct control *control, const struct group_state *group,
                                 const char *procedure, struct error *err)
{
    return !source_state_only_streams(control, group) ||
           error_set(err, ERROR_INPUT,
                     "%s needs the source database itself, but the source of group %s is only a "
                     "stream of its changes",
                     procedure, group->name);
}

bool source_state_refuse_left_out(const char *group, const char *table, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "table %s was left out for a time, and its source cannot send the rows again",
                 table);
    return source_hint_new_snapshot(group, err);
}

bool source_state_keep_position(struct control *control, const char *group, const char *slot,
                                lsn_t lsn, const char *position, struct error *err)
{
    return control_write_alone(
        control, group,
        "UPDATE source_slots SET position_lsn = $3, stream_position = $4"
        " WHERE mcgname = $1 AND name = $2 AND made = 1",
        SQL_ARGS(sql_text(group), sql_text(slot), sql_int(lsn), sql_text(position)), err);
}

bool source_state_keep_first(struct control *control, const char *group, const char *slot,
                             lsn_t lsn, struct error *err)
{
    return control_write_alone(
        control, group,
        "UPDATE source_slots SET first_lsn = $3 WHERE mcgname = $1 AND name = $2 AND made = 1",
        SQL_ARGS(sql_text(group), sql_text(slot), sql_int(lsn)), err);
}

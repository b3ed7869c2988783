/* Single statements on the control store, for the files of this folder. */
#ifndef COORDINATOR_STORE_STATEMENT_H
#define COORDINATOR_STORE_STATEMENT_H

#include "coordinator/store/control.h"

/* As a durable write of its own, which wakes nobody. */
static inline bool control_write_alone(struct control *control, const char *group,
                                       const char *statement, const struct sql_arg *args,
                                       struct error *err)
{
    return control_begin(control, group, SQL_WRITE, err) &&
           control_finish(control, sql_exec(control_sql(control), statement, args, err), false,
                          err);
}

/* As a write of its own that is not flushed. */
static inline bool control_write_lazily(struct control *control, const char *group,
                                        const char *statement, const struct sql_arg *args,
                                        bool wake, struct error *err)
{
    return control_begin(control, group, SQL_WRITE_LAZY, err) &&
           control_finish(control, sql_exec(control_sql(control), statement, args, err), wake, err);
}

/* Inside a write. The group's name is $1. */
static inline bool control_exec_on_group(struct control *control, const char *group,
                                         const char *statement, struct error *err)
{
    return sql_exec(control_sql(control), statement, SQL_ARGS(sql_text(group)), err);
}

#endif

/* Copies the source's tables into the target while the source takes writes. It may be killed
 * anywhere: the next load copies what is left. */
#ifndef OPS_LOAD_LOAD_H
#define OPS_LOAD_LOAD_H

#include "base/lsn.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/control.h"

#define LOAD_MAX_JOBS 64

struct load_options {
    const char *group;
    struct table_list tables; /* Names or globs; empty for every table that a queue claims. */
    bool truncate;            /* Copy them even if they are loaded, in place of their rows. */
    size_t jobs;              /* Workers; 0 for the group's `agents`. */
};

struct load_report {
    size_t table_count; /* Copied by this load. */
    int64_t row_count;
    lsn_t lsn;
    bool
        is_streamed; /* Nothing was copied; a snapshot at `lsn`, if any, came through the queues. */
    double seconds;
    size_t left_count; /* Tables that are still due, since `tables` left them out. */
};

/* Waits for any other load of the group. Rows that it may not replace are ERROR_INPUT, found before
 * anything is changed. Progress goes to standard error. */
bool load_run(struct control *control, const struct load_options *options,
              struct load_report *report, struct error *err);

#endif

/* Says what a command has changed. */
#include "ops/modify/job.h"

#include "base/lsn_text.h"
#include "base/text.h"
#include "base/timestamp.h"

#include <stdlib.h>

static void add_applyupto(struct buf *line, const struct applyupto *upto)
{
    if (upto->time_us != 0 && upto->lsn != LSN_MAX) {
        buf_add_format(line, " applyupto=%s (LSN %s),", timestamp_iso(upto->time_us).text,
                       lsn_text(upto->lsn).text);
    } else if (upto->time_us != 0) {
        buf_add_format(line, " applyupto=%s (its LSN is not known yet),",
                       timestamp_iso(upto->time_us).text);
    } else if (upto->lsn != LSN_MAX) {
        buf_add_format(line, " applyupto=%s,", lsn_text(upto->lsn).text);
    } else {
        buf_add_text(line, " applyupto=none,");
    }
}

static void add_url(struct buf *line, const char *key, const char *given)
{
    if (given != NULL) {
        char *shown = url_redact(given);
        buf_add_format(line, " %s=%s,", key, shown);
        free(shown);
    }
}

void job_summarize(const struct job *job, struct buf *line)
{
    const struct modification *change = &job->change;
    buf_add_format(line, "%s %s:", text_equal(job->name, job->group) ? "group" : "queue",
                   job->name);
    for (size_t i = 0; i < change->setting_count; i++) {
        const char *value = change->settings[i].value;
        buf_add_format(line, " %s=%s,", change->settings[i].key, value ? value : "default");
    }
    add_url(line, "target", change->target);
    add_url(line, "source", change->source);
    for (size_t i = 0; i < change->route_count; i++) {
        buf_add_format(line, " tables%c=%s,", change->routes[i].add ? '+' : '-',
                       change->routes[i].pattern);
    }
    if (change->applyupto != LSN_NONE) {
        add_applyupto(line, &job->upto);
    }
    for (size_t i = 0; i < job->skip_count; i++) {
        buf_add_format(line, " %s will skip LSN %s,", job->skips[i].queue,
                       lsn_text(job->skips[i].lsn).text);
    }
    buf_add_text(line, change->pause ? " paused," : "");
    buf_add_text(line, change->resume ? " resumed," : "");
    buf_add_text(line, change->purge ? " stranded transactions purged," : "");
    buf_add_text(line, change->reopen ? " reopened," : "");
    buf_add_text(line, change->trust ? " trusted," : "");
    line->size--;
    if (modification_sets(change, "ignore_columns") && job->group_state->loaded_once) {
        buf_add_text(line, "; the target keeps what it holds of a newly listed column until its "
                           "table is loaded again, and lacks one that has left the list until a "
                           "repair or a load");
    }
    if (job->claims_new_tables) {
        buf_add_format(line,
                       "; a new table is replicated once it is loaded, by lockstep run or with: "
                       "lockstep load %s",
                       job->group);
    }
}

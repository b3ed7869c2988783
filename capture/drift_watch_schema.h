/* The watcher's part in the schema audit: it stores the source's facts, and has the standby site
 * compare them with the target. */
#ifndef CAPTURE_DRIFT_WATCH_SCHEMA_H
#define CAPTURE_DRIFT_WATCH_SCHEMA_H

#include "capture/schema_facts.h"

/* How far the capture beside the watcher has read. Each is LSN_NONE until there is one. */
struct stream_position {
    lsn_t first_lsn;
    lsn_t latest_lsn;
    lsn_t barrier_lsn; /* The latest. */
};

/* Start from {0}, and end with schema_facts_forget. */
struct drift_watch_schema {
    struct schema_facts known;
    int64_t generation;
    lsn_t earlier_barrier_lsn; /* The latest as of the look before. */
    int failures;              /* In a row. */
    int64_t compare_at_us;
};

/* Fails only if a database is out of reach. A schema that stays unreadable marks the group. */
bool drift_watch_schema_store(struct drift_watch_schema *schema, struct site_client site,
                              struct source *source, const struct group_state *group,
                              const struct stream_position *stream, struct error *err);

/* Brings the next comparison forward: to now if `is_urgent`, and otherwise to within seconds. */
void drift_watch_schema_hasten(struct drift_watch_schema *schema, bool is_urgent);

/* After a change, and now and then for changes at the target. The site also refreshes the target's
 * record of the group. */
void drift_watch_schema_compare(struct drift_watch_schema *schema, struct site_client site,
                                const char *group);

#endif

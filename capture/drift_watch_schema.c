#include "capture/drift_watch_schema.h"

#include "base/clock.h"
#include "base/log.h"

#include <string.h>

#define COMPARE_INTERVAL_US (30 * US_PER_SECOND)
#define SOON_US (4 * US_PER_SECOND)

enum {
    MOST_QUIET_FAILURES = 2, /* A migration's locks are usually gone by then. */
};

/* A stream that has passed the version's LSN has seen every barrier since it began. A barrier can
 * reach it a moment before the catalog shows its effect, so it counts as described a look later. */
static bool refine(struct drift_watch_schema *schema, struct site_client site, const char *group,
                   const struct stream_position *stream, struct error *err)
{
    struct schema_version version = schema->known.version;
    if (stream->latest_lsn >= version.from_lsn) {
        version.from_lsn = stream->first_lsn;
    }
    version.barrier_lsn = stream->barrier_lsn;
    version.through_lsn = schema->earlier_barrier_lsn;
    schema->earlier_barrier_lsn = stream->barrier_lsn;
    return schema->known.version.stamp != schema->known.stamp ||
           schema_facts_refine(&schema->known, site, group, version, err);
}

static bool has_changed(const struct schema_facts *before, const struct schema_facts *now)
{
    return !before->is_stored || before->stamp != now->stamp ||
           memcmp(&before->version, &now->version, sizeof now->version) != 0;
}

bool drift_watch_schema_store(struct drift_watch_schema *schema, struct site_client site,
                              struct source *source, const struct group_state *group,
                              const struct stream_position *stream, struct error *err)
{
    /* A load stores facts too, and its may be older than ours. It raises the generation after. */
    if (!group->load_due && group->generation != schema->generation) {
        schema->generation = group->generation;
        schema_facts_forget(&schema->known);
    }
    const struct schema_facts before = schema->known;
    struct error cause = {0};
    if (schema_facts_update(&schema->known, site, source, group->name, 0, &cause) &&
        (!schema->known.is_logged || refine(schema, site, group->name, stream, &cause))) {
        if (has_changed(&before, &schema->known)) {
            schema->compare_at_us = 0;
        }
        schema->failures = 0;
        return true;
    }
    if (cause.kind == ERROR_UNAVAILABLE || cause.kind == ERROR_FENCED) {
        *err = cause;
        return false;
    }
    /* What a migration does under its locks will be sent. */
    if (cause.kind == ERROR_HELD && schema->known.is_logged) {
        return true;
    }
    if (schema->failures == MOST_QUIET_FAILURES) {
        schema_facts_forget(&schema->known);
        if (!schema_facts_mark_unread(site, group->name, &cause, err)) {
            return false;
        }
        log_error(&cause);
        schema->compare_at_us = 0;
    }
    schema->failures++;
    return true;
}

void drift_watch_schema_hasten(struct drift_watch_schema *schema, bool is_urgent)
{
    clock_wake_by(&schema->compare_at_us, is_urgent ? 0 : clock_monotonic_us() + SOON_US);
}

/* A target that cannot be reached is the appliers' to report. */
void drift_watch_schema_compare(struct drift_watch_schema *schema, struct site_client site,
                                const char *group)
{
    if (clock_monotonic_us() >= schema->compare_at_us) {
        struct error ignored;
        bool ok = site_client_note(site, &(struct note){NOTE_AUDIT, .group = group}, &ignored);
        schema->compare_at_us = clock_monotonic_us() + (ok ? COMPARE_INTERVAL_US : SOON_US);
    }
}

#include "sources/sqlite/trim.h"

#include "base/clock.h"
#include "sources/sqlite/changelog.h"

/* Not a whole number of seconds, after which a timer's next write would come. */
#define QUIET_US (700 * US_PER_MS)
#define PAUSE_US (25 * US_PER_MS)
#define REST_US (600 * US_PER_SECOND)
#define QUIET_BYTES (INT64_C(4) << 20) /* This much ends the rest. */
#define MOST_BYTES (INT64_C(64) << 20)

bool trim_is_due(struct trim *trim, struct sqlite_source *sqlite, lsn_t durable, bool *is_due,
                 struct error *err)
{
    int64_t now_us = clock_monotonic_us();
    *is_due = false;
    if (now_us < trim->look_at_us || (!trim->has_more && durable <= trim->confirmed)) {
        return true;
    }
    int64_t earlier = trim->version;
    struct source_slot slot;
    if (!sql_query_int(sqlite->db, "PRAGMA data_version", NULL, &trim->version, err) ||
        !changelog_read_slot(&sqlite->base, trim->slot, &slot, err)) {
        return false;
    }
    bool is_wanted =
        trim->has_more || now_us >= trim->rest_until_us || slot.held_bytes >= QUIET_BYTES;
    trim->is_forced = trim->is_forced || slot.held_bytes >= MOST_BYTES;
    *is_due = trim->is_forced || (is_wanted && trim->version == earlier);
    trim->look_at_us = now_us + (trim->is_forced ? PAUSE_US : QUIET_US);
    return true;
}

bool trim_write(struct trim *trim, struct sqlite_source *sqlite, lsn_t durable, struct error *err)
{
    trim->confirmed = lsn_max(trim->confirmed, durable);
    bool ok = changelog_confirm(sqlite, trim->slot, trim->confirmed, &trim->has_more, err);
    int64_t now_us = clock_monotonic_us();
    trim->is_forced = trim->is_forced && trim->has_more;
    trim->look_at_us = now_us + (trim->has_more ? PAUSE_US : QUIET_US);
    trim->rest_until_us = now_us + REST_US;
    return ok;
}

/* A SQLite file as a source: triggers fill a change log inside it. Start with changelog.h. */
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/check.h"
#include "sources/sqlite/handover.h"
#include "sources/sqlite/listing.h"
#include "sources/sqlite/snapshot.h"
#include "sources/sqlite/stream.h"
#include "sources/sqlite/tracking.h"

const struct source_ops sqlite_source_ops = {
    .open = lite_open,
    .close = lite_close,
    .check = lite_check,
    .list_tables = lite_list_tables,
    .track = tracking_track,
    .audit = tracking_audit,
    .identify = lite_identify,
    .current_lsn = changelog_current_lsn,
    .read_slot = changelog_read_slot,
    .create_slot = changelog_create_slot,
    .drop_slot = changelog_drop_slot,
    .remove = lite_remove,
    .removal_steps = lite_removal_steps,
    .list_tracked = tracking_list,
    .find_writes = lite_find_writes,
    .read_sequences = lite_read_sequences,
    .sample = lite_sample,
    .stream = lite_stream,
    .snapshot_new = lite_snapshot_new,
    .snapshot_free = lite_snapshot_free,
    .snapshot_read = lite_snapshot_read,
};

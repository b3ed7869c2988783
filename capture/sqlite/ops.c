/* A SQLite file as a source: triggers fill a change log inside it. Start with changelog.h. */
#include "capture/sqlite/changelog.h"
#include "capture/sqlite/check.h"
#include "capture/sqlite/handover.h"
#include "capture/sqlite/listing.h"
#include "capture/sqlite/snapshot.h"
#include "capture/sqlite/stream.h"
#include "capture/sqlite/tracking.h"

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

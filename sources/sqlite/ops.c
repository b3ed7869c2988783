/* A SQLite file as a source: triggers fill a change log inside it. Start with changelog.h. */
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/check.h"
#include "sources/sqlite/handover.h"
#include "sources/sqlite/listing.h"
#include "sources/sqlite/snapshot.h"
#include "sources/sqlite/stream.h"
#include "sources/sqlite/tracking.h"

const struct source_ops sqlite_source_ops = {
    .open = sqlite_source_open,
    .close = sqlite_source_close,
    .check = sqlite_source_check,
    .list_tables = sqlite_source_list_tables,
    .track = tracking_track,
    .audit = tracking_audit,
    .identify = sqlite_source_identify,
    .current_lsn = changelog_current_lsn,
    .read_slot = changelog_read_slot,
    .create_slot = changelog_create_slot,
    .drop_slot = changelog_drop_slot,
    .remove = sqlite_source_remove,
    .removal_steps = sqlite_source_removal_steps,
    .list_tracked = tracking_list,
    .find_writes = sqlite_source_find_writes,
    .read_sequences = sqlite_source_read_sequences,
    .sample = sqlite_source_sample,
    .stream = sqlite_source_stream,
    .snapshot_new = sqlite_source_snapshot_new,
    .snapshot_free = sqlite_source_snapshot_free,
    .snapshot_read = sqlite_source_snapshot_read,
};

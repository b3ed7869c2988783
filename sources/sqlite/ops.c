/* A SQLite file as a source: triggers fill a change log inside it. Start with changelog.h. */
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/stream.h"
#include "sources/sqlite/tracking.h"

static const struct source_slot_ops slots = {
    .read = changelog_read_slot,
    .create = changelog_create_slot,
    .drop = changelog_drop_slot,
    .remove = sqlite_source_remove,
    .removal_steps = sqlite_source_removal_steps,
};

static const struct source_catalog_ops catalog = {
    .describer = &sqlite_describer,
    .list_tables = sqlite_source_list_tables,
    .column_version = sqlite_source_column_version,
    .list_tracked = tracking_list,
    .track = sqlite_source_track,
    .audit = tracking_audit,
    .sample = sqlite_source_sample,
    .read_ddl = sqlite_source_read_ddl,
};

static const struct source_snapshot_ops snapshot = {
    .begin = sqlite_source_snapshot_new,
    .end = sqlite_source_snapshot_free,
    .read = sqlite_source_snapshot_read,
    .advance = changelog_advance,
};

static const struct source_handover_ops handover = {
    .find_writes = sqlite_source_find_writes,
    .read_sequences = sqlite_source_read_sequences,
    .fence = sqlite_source_fence,
};

const struct source_ops sqlite_source_ops = {
    .scheme = &url_sqlite,
    .traits = {.name = SQLITE_SOURCE_NAME, .splits_updates = true},
    .open = sqlite_source_open,
    .close = sqlite_source_close,
    .check = sqlite_source_check,
    .identify = sqlite_source_identify,
    .current_lsn = changelog_current_lsn,
    .stream = sqlite_source_stream,
    .slots = &slots,
    .catalog = &catalog,
    .snapshot = &snapshot,
    .handover = &handover,
};

#include "input/debezium/origin.h"

#include "input/debezium/new_snapshot.h"

#include <xxhash.h>

#define RUN_HEADER "__debezium.context.runId"
#define NEW_KEY_HEADER "__debezium.newkey"
#define OLD_KEY_HEADER "__debezium.oldkey"
#define UUID_SIZE 36
#define UUID_TIME_SIZE 18 /* The first sixteen digits, and their two hyphens. */

void origin_scan_source(struct scan *scan, struct source_block *source)
{
    if (!scan_enter(scan, '{')) {
        scan_value(scan);
        return;
    }
    for (struct slice name; scan_field(scan, &name);) {
        struct slice value = scan_value(scan);
        SCAN_KEEP(name, value, source, connector);
        SCAN_KEEP(name, value, source, name);
        SCAN_KEEP(name, value, source, snapshot);
        SCAN_KEEP(name, value, source, sequence);
        SCAN_KEEP(name, value, source, lsn);
        SCAN_KEEP(name, value, source, file);
        SCAN_KEEP(name, value, source, pos);
        SCAN_KEEP(name, value, source, row);
        SCAN_KEEP(name, value, source, db);
        SCAN_KEEP(name, value, source, schema);
        SCAN_KEEP(name, value, source, table);
        SCAN_KEEP(name, value, source, ts_ms);
    }
}

/* Parts `text` at its last `separator`. */
static bool split(struct slice text, char separator, struct slice *left, struct slice *right)
{
    const char *at = text.size > 0 ? memrchr(text.data, separator, text.size) : NULL;
    if (at) {
        *left = (struct slice){text.data, (size_t)(at - text.data)};
        *right = (struct slice){at + 1, text.size - left->size - 1};
    }
    return at != NULL;
}

static bool read_binlog_position(struct slice file, struct slice pos, lsn_t *position)
{
    struct slice stem;
    struct slice digits;
    int64_t number = 0;
    int64_t byte = 0;
    if (!split(file, '.', &stem, &digits) || !json_to_int64(digits, &number) ||
        !json_to_int64(pos, &byte) || number < 1 || number > INT32_MAX || byte < 0 ||
        byte > UINT32_MAX) {
        return false;
    }
    *position = number << 32 | byte;
    return true;
}

/* The text is ["1","2"] or [null,"2"], with its quotes escaped. */
static bool read_previous_commit(struct slice sequence, lsn_t *lsn)
{
    const char *comma = sequence.size > 0 ? memchr(sequence.data, ',', sequence.size) : NULL;
    const char *start = sequence.data;
    while (comma && start < comma && (*start < '0' || *start > '9')) {
        start++;
    }
    const char *end = start;
    while (comma && *end >= '0' && *end <= '9') {
        end++;
    }
    return comma &&
           (start == end || json_to_int64((struct slice){start, (size_t)(end - start)}, lsn));
}

static enum snapshot_mark read_mark(struct slice snapshot)
{
    if (slice_equals(snapshot, "first")) {
        return MARK_FIRST;
    }
    if (slice_equals(snapshot, "last_in_data_collection")) {
        return MARK_LAST_IN_TABLE;
    }
    return slice_equals(snapshot, "last") ? MARK_LAST : MARK_NONE;
}

bool origin_read_source(const struct source_block *source, struct envelope *envelope,
                        struct error *err)
{
    struct slice connector = json_unquoted(source->connector);
    struct slice snapshot = json_unquoted(source->snapshot);
    if (slice_equals(snapshot, "incremental")) {
        error_record(err, ERROR_INPUT,
                     "it is a row of an incremental snapshot, which belongs to no transaction");
        return error_hint(err, "send no execute-snapshot signals; " DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    envelope->mark = read_mark(snapshot);
    envelope->table_name = source->table;
    bool placed = false;
    if (slice_equals(connector, "postgresql")) {
        envelope->connector = DEBEZIUM_POSTGRES;
        envelope->schema_name = source->schema;
        placed = json_to_int64(source->lsn, &envelope->position) && envelope->position > 0 &&
                 read_previous_commit(source->sequence, &envelope->previous_commit);
    } else if (slice_equals(connector, "mysql")) {
        envelope->connector = DEBEZIUM_MYSQL;
        envelope->schema_name = source->db;
        placed =
            json_to_int64(source->row, &envelope->row) &&
            read_binlog_position(json_unquoted(source->file), source->pos, &envelope->position);
    } else {
        error_record(err, ERROR_INPUT, "it comes from the connector \"%.*s\"",
                     SLICE_SHOWN(connector));
        return error_hint(err, "only Debezium's connectors for PostgreSQL and MySQL can be read");
    }
    if (!placed) {
        error_record(err, ERROR_INPUT, "its source block has no valid position in the log");
        return error_hint(err, "use Debezium 3 or later, with no transforms");
    }
    return true;
}

bool origin_read_id(struct slice json, struct transaction_id *id, lsn_t *lsn, struct error *err)
{
    struct slice text = json_unquoted(json);
    struct slice left;
    struct slice right;
    struct slice label;
    bool ok = false;
    *lsn = LSN_NONE;
    if (split(text, ',', &left, &right)) {
        id->origin = ORIGIN_BINLOG;
        ok = split(right, '=', &label, &right) && read_binlog_position(left, right, &id->number);
    } else if (split(text, ':', &left, &right)) {
        if (json_to_int64(left, &id->number)) {
            id->origin = ORIGIN_POSTGRES;
            ok = json_to_int64(right, lsn) && *lsn > 0;
        } else {
            id->origin = XXH3_64bits(left.data, left.size) | (ORIGIN_BINLOG + 1);
            ok = json_to_int64(right, &id->number) && id->number > 0;
        }
    }
    if (!ok) {
        error_record(err, ERROR_INPUT, "the transaction id \"%.*s\" has no known form",
                     SLICE_SHOWN(text));
        return error_hint(err, "use the connector for PostgreSQL or MySQL of Debezium 3 or later");
    }
    return true;
}

/* A UUID that begins with its time. The header's converter may have quoted or wrapped it. */
static uint64_t read_run(struct slice value)
{
    while (value.size > 0 && strchr("\"} ", value.data[value.size - 1])) {
        value.size--;
    }
    uint64_t run = 0;
    for (size_t i = 0; value.size >= UUID_SIZE && i < UUID_TIME_SIZE; i++) {
        unsigned digit = (unsigned char)value.data[value.size - UUID_SIZE + i];
        run = digit == '-' ? run : run << 4 | ((digit + (digit > '9' ? 9U : 0U)) & 0xf);
    }
    return run;
}

bool envelope_uses_header(struct slice name)
{
    return slice_equals(name, RUN_HEADER) || slice_equals(name, NEW_KEY_HEADER) ||
           slice_equals(name, OLD_KEY_HEADER);
}

void origin_read_headers(const struct debezium_record *record, struct envelope *envelope)
{
    for (size_t i = 0; i < record->header_count; i++) {
        const struct debezium_header *header = &record->headers[i];
        if (slice_equals(header->name, RUN_HEADER)) {
            envelope->run = read_run(header->value);
        } else if (slice_equals(header->name, NEW_KEY_HEADER) && envelope->op == 'd') {
            envelope->half = HALF_DELETE;
        } else if (slice_equals(header->name, OLD_KEY_HEADER) && envelope->op == 'c') {
            envelope->half = HALF_CREATE;
        }
    }
}

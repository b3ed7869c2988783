/* Tells the formats apart, and commits. */
#include "input/json_read.h"

#include "input/json/dialect.h"
#include "input/json/field.h"
#include "input/json/line_reader.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum dialect {
    DIALECT_UNKNOWN,
    DIALECT_NATIVE,
    DIALECT_WAL2JSON_V1,
    DIALECT_WAL2JSON_V2,
};

static const char *const dialect_names[] = {
    [DIALECT_NATIVE] = "Lockstep's format",
    [DIALECT_WAL2JSON_V1] = "wal2json's format 1",
    [DIALECT_WAL2JSON_V2] = "wal2json's format 2",
};

struct json_reader {
    enum json_format format;
    enum dialect dialect; /* Settled by the first line. */
    struct change_sink sink;
    struct tree *tree;
    struct draft *draft;
    struct line_reader lines;
    size_t begin_line; /* Where the open transaction began. */
    struct pending pending;
};

bool json_format_parse(const char *name, enum json_format *format, struct error *err)
{
    static const char *const names[] = {
        [JSON_FORMAT_AUTO] = "auto",
        [JSON_FORMAT_LOCKSTEP] = "lockstep",
        [JSON_FORMAT_WAL2JSON] = "wal2json",
        [JSON_FORMAT_DEBEZIUM] = "debezium",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *format = (enum json_format)i;
            return true;
        }
    }
    error_record(err, ERROR_INPUT, "unknown format \"%s\"", name);
    return error_hint(err, "use lockstep, wal2json or debezium, or leave it out to have one of the "
                           "first two detected");
}

static bool settle_dialect(struct json_reader *reader, enum dialect seen, struct error *err)
{
    if (seen == reader->dialect) {
        return true;
    }
    if (reader->dialect != DIALECT_UNKNOWN) {
        error_record(err, ERROR_INPUT, "this line looks like %s, but the input began in %s",
                     dialect_names[seen], dialect_names[reader->dialect]);
        return error_hint(err, "check its field names; one input keeps to one format");
    }
    enum json_format format = seen == DIALECT_NATIVE ? JSON_FORMAT_LOCKSTEP : JSON_FORMAT_WAL2JSON;
    if (reader->format != JSON_FORMAT_AUTO && reader->format != format) {
        error_record(err, ERROR_INPUT, "this line looks like %s, not the format asked for",
                     dialect_names[seen]);
        return error_hint(err, "leave out --format to have it detected");
    }
    reader->dialect = seen;
    return true;
}

static enum dialect dialect_of(const struct json_reader *reader, const struct node *line)
{
    if (reader->dialect == DIALECT_WAL2JSON_V2 && field_exists(line, "action")) {
        return DIALECT_WAL2JSON_V2;
    }
    if (field_exists(line, "changes")) {
        return DIALECT_NATIVE;
    }
    if (field_exists(line, "action")) {
        return DIALECT_WAL2JSON_V2;
    }
    if (field_exists(line, "change") || field_exists(line, "nextlsn")) {
        return DIALECT_WAL2JSON_V1;
    }
    return DIALECT_NATIVE;
}

static bool read_change(void *context, const struct node *list, const struct node *element,
                        struct error *err)
{
    struct json_reader *reader = context;
    bool native = slice_is(list->name, "changes");
    if (!settle_dialect(reader, native ? DIALECT_NATIVE : DIALECT_WAL2JSON_V1, err)) {
        return false;
    }
    bool ok = native ? native_change(reader->draft, element, err)
                     : wal2json_v1_change(reader->draft, &reader->pending, element, err);
    /* A long line needs more than its number to find the place. */
    if (!ok && list->count > 1) {
        return error_wrap(err, "change %" PRIu32, list->count);
    }
    return ok;
}

static bool read_object(struct json_reader *reader, const struct node *line, struct error *err)
{
    if (reader->dialect == DIALECT_UNKNOWN && field_exists(line, "topic") &&
        field_exists(line, "payload")) {
        error_record(err, ERROR_INPUT, "this line looks like a Kafka record");
        return error_hint(err, "for Debezium's topics, use --format debezium");
    }
    if (!settle_dialect(reader, dialect_of(reader, line), err)) {
        return false;
    }
    switch (reader->dialect) {
    case DIALECT_WAL2JSON_V1:
        return wal2json_v1_line(&reader->pending, line, err);
    case DIALECT_WAL2JSON_V2:
        return wal2json_v2_line(reader->draft, &reader->pending, line, err);
    default:
        return native_line(&reader->pending, line, err);
    }
}

static bool read_line(void *context, struct slice text, struct error *err)
{
    struct json_reader *reader = context;
    if (!reader->pending.open) {
        reader->begin_line = reader->lines.number;
    }
    const struct node *line = tree_parse(reader->tree, text, err);
    if (!line || !read_object(reader, line, err)) {
        return false;
    }
    struct pending pending = reader->pending;
    if (!pending.complete) {
        return true;
    }
    reader->pending = (struct pending){0};
    return reader->sink.commit(reader->sink.context, pending.lsn, pending.time_us, err);
}

bool json_reader_feed(struct json_reader *reader, const void *data, size_t size, struct error *err)
{
    return line_reader_feed(&reader->lines, data, size, err);
}

bool json_reader_finish(struct json_reader *reader, struct error *err)
{
    if (!json_reader_feed(reader, "\n", 1, err)) {
        return false;
    }
    if (reader->pending.open) {
        error_record(err, ERROR_INPUT,
                     "line %zu: the input ends inside the transaction that begins here",
                     reader->begin_line);
        return error_hint(err, "none of that transaction was taken; run the same command again "
                               "once the input is complete");
    }
    return true;
}

struct json_reader *json_reader_new(enum json_format format, struct table_set *tables,
                                    const struct change_sink *sink)
{
    struct json_reader *reader = mem_zeroed(1, sizeof *reader);
    reader->format = format;
    reader->sink = *sink;
    reader->tree = tree_new(read_change, reader);
    reader->draft = draft_new(tables, sink);
    reader->lines = line_reader_new(read_line, reader,
                                    "split a long transaction into lines with \"more\": true; with "
                                    "wal2json, use format-version=2");
    return reader;
}

void json_reader_free(struct json_reader *reader)
{
    if (!reader) {
        return;
    }
    tree_free(reader->tree);
    draft_free(reader->draft);
    line_reader_free(&reader->lines);
    free(reader);
}

void json_reader_hide_text(struct json_reader *reader, bool hides)
{
    tree_hide_text(reader->tree, hides);
}

#include "input/kcat_read.h"

#include "base/map.h"
#include "base/mem.h"
#include "input/debezium/inventory.h"
#include "input/debezium/scan.h"
#include "input/json/encoding.h"
#include "input/json/line_reader.h"

#include <stdlib.h>

#define SCHEMA_OPENING "{\\\"schema\\\":"
#define PAYLOAD_OPENING ",\\\"payload\\\":"
#define HEADERS_KEPT 4
#define CACHED_TOPICS 4096
#define LARGEST_CACHED ((size_t)64 * 1024)

/* A key or value. With schemas on, most of it is the same as in the topic's last record, and is not
 * unescaped again. */
struct part {
    struct buf escaped_start;
    size_t start_size; /* Of that in `text`. */
    struct buf text;
};

struct topic_parts {
    struct part key;
    struct part value;
};

struct kcat_reader {
    struct debezium_assembler *assembler;
    struct line_reader lines;
    struct map topics;
    struct topic_parts spare; /* For a topic that is not cached, or not yet known. */
    struct debezium_header headers[HEADERS_KEPT];
    struct buf header_values[HEADERS_KEPT];
    bool line_was_bad; /* In its syntax. */
};

static void free_parts(struct topic_parts *parts)
{
    buf_free(&parts->key.escaped_start);
    buf_free(&parts->key.text);
    buf_free(&parts->value.escaped_start);
    buf_free(&parts->value.text);
}

static void free_topic(void *parts)
{
    free_parts(parts);
    free(parts);
}

static struct topic_parts *parts_of(struct kcat_reader *reader, struct slice topic)
{
    struct topic_parts *parts = map_get(&reader->topics, topic.data, topic.size);
    if (!parts && reader->topics.count < CACHED_TOPICS && topic.size <= DEBEZIUM_MAX_TOPIC_SIZE) {
        parts = mem_zeroed(1, sizeof *parts);
        map_put(&reader->topics, topic.data, topic.size, parts);
    }
    return parts ? parts : &reader->spare;
}

static bool starts_with(const struct scan *scan, const char *text, size_t size)
{
    return (size_t)(scan->end - scan->at) >= size && memcmp(scan->at, text, size) == 0;
}

static void cache_start(const struct scan *scan, struct part *part)
{
    const char *payload = starts_with(scan, SCHEMA_OPENING, strlen(SCHEMA_OPENING))
                              ? memmem(scan->at, (size_t)(scan->end - scan->at), PAYLOAD_OPENING,
                                       strlen(PAYLOAD_OPENING))
                              : NULL;
    part->escaped_start.size = part->text.size = part->start_size = 0;
    if (!payload) {
        return;
    }
    buf_add(&part->escaped_start, scan->at, (size_t)(payload - scan->at));
    buf_add_char(&part->escaped_start, '"');
    struct scan start = scan_of((struct slice){part->escaped_start.data, part->escaped_start.size});
    scan_string(&start, true, &part->text);
    bool is_one_string = scan_finish(&start);
    part->escaped_start.size = is_one_string ? part->escaped_start.size - 1 : 0;
    part->start_size = is_one_string ? part->text.size : 0;
}

/* kcat prints it as a string; a tool such as jq may have made it an object. */
static struct slice read_part(struct scan *scan, struct part *part)
{
    if (!scan_enter(scan, '"')) {
        struct slice json = scan_value(scan);
        return json_is_null(json) ? (struct slice){0} : json;
    }
    const struct buf *start = &part->escaped_start;
    if (start->size == 0 || !starts_with(scan, start->data, start->size)) {
        cache_start(scan, part);
    }
    scan->at += start->size;
    part->text.size = part->start_size;
    scan_string(scan, true, &part->text);
    return (struct slice){part->text.data, part->text.size};
}

/* An array of names and values in turn; from older versions, an object. */
static void read_headers(struct kcat_reader *reader, struct scan *scan,
                         struct debezium_record *record)
{
    bool is_array = scan_enter(scan, '[');
    if (!is_array && !scan_enter(scan, '{')) {
        scan_value(scan);
        return;
    }
    for (struct slice name; is_array ? scan_element(scan) : scan_field(scan, &name);) {
        if (is_array) {
            name = json_unquoted(scan_value(scan));
            scan->bad |= !scan_element(scan);
        }
        size_t i = record->header_count;
        if (i == HEADERS_KEPT || !envelope_uses_header(name)) {
            scan_value(scan);
            continue;
        }
        struct buf *value = &reader->header_values[i];
        value->size = 0;
        if (scan_enter(scan, '"')) {
            scan_string(scan, true, value);
        } else {
            scan_value(scan);
        }
        reader->headers[record->header_count++] =
            (struct debezium_header){name, {value->data, value->size}};
    }
}

static bool refuse_line(struct kcat_reader *reader, struct slice line, bool is_json,
                        struct error *err)
{
    reader->line_was_bad = !is_json;
    if (line.data[0] != '{' && !encoding_check(line.data, line.size, err)) {
        return false;
    }
    error_record(err, ERROR_INPUT,
                 is_json ? "the line lacks a Kafka record's topic, partition, offset or payload"
                         : "the line is not one whole JSON object");
    return error_hint(err, "give one record a line, as kcat -C -J prints them");
}

/* A large record should not leave its size behind in every topic. */
static void trim_part(struct part *part)
{
    if (part->text.capacity > LARGEST_CACHED + 2 * part->start_size) {
        buf_free(&part->text);
        part->escaped_start.size = 0;
    }
}

static bool read_line(void *context, struct slice line, struct error *err)
{
    struct kcat_reader *reader = context;
    struct debezium_record record = {.headers = reader->headers};
    struct topic_parts *parts = &reader->spare;
    struct {
        struct slice partition, offset;
    } fields = {0};
    bool has_value = false;
    struct scan scan = scan_of(line);
    bool is_object = scan_enter(&scan, '{');
    for (struct slice name; is_object && scan_field(&scan, &name);) {
        if (slice_equals(name, "topic")) {
            record.topic = json_unquoted(scan_value(&scan));
            parts = parts_of(reader, record.topic);
        } else if (slice_equals(name, "key")) {
            record.key = read_part(&scan, &parts->key);
        } else if (slice_equals(name, "payload")) {
            record.value = read_part(&scan, &parts->value);
            has_value = true;
        } else if (slice_equals(name, "headers")) {
            read_headers(reader, &scan, &record);
        } else {
            struct slice value = scan_value(&scan);
            SCAN_KEEP(name, value, &fields, partition);
            SCAN_KEEP(name, value, &fields, offset);
        }
    }
    int64_t partition = 0;
    bool is_json = is_object && scan_finish(&scan);
    if (!is_json || !has_value || !record.topic.data ||
        !json_to_int64(fields.partition, &partition) || partition < 0 || partition > INT32_MAX ||
        !json_to_int64(fields.offset, &record.offset)) {
        return refuse_line(reader, line, is_json, err);
    }
    record.partition = (int32_t)partition;
    bool ok = debezium_assembler_feed(reader->assembler, &record, err);
    trim_part(&parts->key);
    trim_part(&parts->value);
    return ok;
}

struct kcat_reader *kcat_reader_new(struct debezium_assembler *assembler)
{
    struct kcat_reader *reader = mem_zeroed(1, sizeof *reader);
    reader->assembler = assembler;
    reader->lines = line_reader_new(
        read_line, reader,
        "leave the table's largest column out of the connector with column.exclude.list");
    return reader;
}

void kcat_reader_free(struct kcat_reader *reader)
{
    if (!reader) {
        return;
    }
    for (size_t i = 0; i < HEADERS_KEPT; i++) {
        buf_free(&reader->header_values[i]);
    }
    map_free(&reader->topics, free_topic);
    free_parts(&reader->spare);
    line_reader_free(&reader->lines);
    free(reader);
}

bool kcat_reader_feed(struct kcat_reader *reader, const void *data, size_t size, struct error *err)
{
    return line_reader_feed(&reader->lines, data, size, err);
}

/* A last line that was cut off is where the input ends, so what lies before it is still taken. */
bool kcat_reader_finish(struct kcat_reader *reader, struct error *err)
{
    if (line_reader_feed(&reader->lines, "\n", 1, err)) {
        return debezium_assembler_finish(reader->assembler, err);
    }
    struct error later = {0};
    if (reader->line_was_bad && !debezium_assembler_finish(reader->assembler, &later)) {
        error_record_context(&later, "%s", err->message);
        *err = later;
    }
    return false;
}

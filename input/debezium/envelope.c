#include "input/debezium/envelope.h"

#include "base/clock.h"
#include "base/text.h"
#include "input/debezium/new_snapshot.h"
#include "input/debezium/origin.h"

#define SCHEMA_OPENING "{\"schema\":"
#define PAYLOAD_OPENING ",\"payload\":"
#define LATEST_TIME_MS INT64_C(253402300799999) /* The end of the year 9999. */

/* The JSON of each field of a payload. */
struct fields {
    struct slice op, before, after, status, id, event_count, data_collections, ts_ms;
    struct slice aggregate_type, ddl;
    struct slice transaction_id, total_order;
    struct source_block source;
    size_t count;
};

static bool skip_text(struct slice *text, const char *start, size_t size)
{
    if (!slice_starts_with(*text, (struct slice){start, size})) {
        return false;
    }
    *text = (struct slice){text->data + size, text->size - size};
    return true;
}

/* With schemas on, the converter writes an object of just a schema and a payload. */
static struct slice unwrap(struct slice json, const struct debezium_schema *known,
                           struct slice *schema)
{
    struct slice rest = json;
    if (known && skip_text(&rest, SCHEMA_OPENING, strlen(SCHEMA_OPENING)) &&
        skip_text(&rest, known->json.data, known->json.size) &&
        skip_text(&rest, PAYLOAD_OPENING, strlen(PAYLOAD_OPENING)) && rest.size > 0 &&
        rest.data[rest.size - 1] == '}') {
        *schema = known->json;
        return (struct slice){rest.data, rest.size - 1};
    }
    struct scan scan = scan_of(json);
    struct {
        struct slice schema, payload;
    } parts = {0};
    if (!scan_enter(&scan, '{')) {
        return json;
    }
    for (struct slice name; scan_field(&scan, &name);) {
        if (!slice_equals(name, "schema") && !slice_equals(name, "payload")) {
            return json;
        }
        struct slice value = scan_value(&scan);
        SCAN_KEEP(name, value, &parts, schema);
        SCAN_KEEP(name, value, &parts, payload);
    }
    if (!scan_finish(&scan) || !parts.payload.data || !parts.schema.data ||
        parts.schema.data[0] != '{') {
        return json;
    }
    *schema = parts.schema;
    return parts.payload;
}

static void scan_transaction(struct scan *scan, struct fields *fields)
{
    for (struct slice name; scan_field(scan, &name);) {
        struct slice value = scan_value(scan);
        fields->transaction_id = slice_equals(name, "id") ? value : fields->transaction_id;
        SCAN_KEEP(name, value, fields, total_order);
    }
}

static bool refuse_encoding(const char *part, struct error *err)
{
    error_record(err, ERROR_INPUT, "its %s is not a JSON object in UTF-8", part);
    return error_hint(err,
                      "Avro and Protobuf cannot be read; set "
                      "%s.converter=org.apache.kafka.connect.json.JsonConverter",
                      part);
}

static bool scan_payload(struct slice payload, struct fields *fields)
{
    struct scan scan = scan_of(payload);
    if (!scan_enter(&scan, '{')) {
        return false;
    }
    for (struct slice name; scan_field(&scan, &name); fields->count++) {
        if (slice_equals(name, "source")) {
            origin_scan_source(&scan, &fields->source);
        } else if (slice_equals(name, "transaction") && scan_enter(&scan, '{')) {
            scan_transaction(&scan, fields);
        } else {
            struct slice value = scan_value(&scan);
            SCAN_KEEP(name, value, fields, op);
            SCAN_KEEP(name, value, fields, before);
            SCAN_KEEP(name, value, fields, after);
            SCAN_KEEP(name, value, fields, status);
            SCAN_KEEP(name, value, fields, id);
            SCAN_KEEP(name, value, fields, event_count);
            SCAN_KEEP(name, value, fields, data_collections);
            SCAN_KEEP(name, value, fields, ts_ms);
            SCAN_KEEP(name, value, fields, aggregate_type);
            SCAN_KEEP(name, value, fields, ddl);
        }
    }
    return scan_finish(&scan);
}

/* Makes null empty. False if it is neither that nor an object. */
static bool keep_object(struct slice json, struct slice *kept)
{
    *kept = json_is_null(json) ? (struct slice){"", 0} : json;
    return kept->size == 0 || (json.data[0] == '{' && text_is_utf8(json.data, json.size));
}

static bool read_row(const struct debezium_record *record, const struct debezium_schema *key_schema,
                     const struct fields *fields, struct envelope *envelope, struct error *err)
{
    struct scan key = scan_of(unwrap(record->key, key_schema, &envelope->key_schema));
    if (!keep_object(record->key.size > 0 ? scan_value(&key) : record->key, &envelope->key) ||
        !scan_finish(&key)) {
        return refuse_encoding("key", err);
    }
    if (!keep_object(fields->before, &envelope->before) ||
        !keep_object(fields->after, &envelope->after)) {
        return refuse_encoding("value", err);
    }
    if (envelope->after.size == 0 && strchr("cur", envelope->op)) {
        return error_set(err, ERROR_INPUT, "it has op \"%c\" and no row in \"after\"",
                         envelope->op);
    }
    origin_read_headers(record, envelope);
    return true;
}

static int64_t read_time(struct slice json)
{
    int64_t time_ms = 0;
    bool valid = json_to_int64(json, &time_ms) && time_ms > 0 && time_ms <= LATEST_TIME_MS;
    return valid ? time_ms * US_PER_MS : 0;
}

static bool read_event(const struct fields *fields, struct envelope *envelope, struct error *err)
{
    lsn_t ignored;
    if (envelope->op == 'r') {
        envelope->kind = ENVELOPE_SNAPSHOT_ROW;
        envelope->time_us = read_time(fields->source.ts_ms);
    } else if (fields->transaction_id.data) {
        envelope->kind = ENVELOPE_EVENT;
        if (!json_to_int64(fields->total_order, &envelope->number) || envelope->number < 1) {
            return error_set(err, ERROR_INPUT, "it has no valid transaction.total_order");
        }
        return origin_read_id(fields->transaction_id, &envelope->id, &ignored, err);
    } else if (envelope->op == 't' && envelope->connector == DEBEZIUM_MYSQL) {
        envelope->kind = ENVELOPE_LONE_TRUNCATE;
    } else if (envelope->op == 'm') {
        envelope->kind = ENVELOPE_TOMBSTONE;
    } else {
        error_record(err, ERROR_INPUT, "it is a change that names no transaction");
        return error_hint(err,
                          "set provide.transaction.metadata=true, " DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    return true;
}

static bool read_boundary(const struct fields *fields, struct envelope *envelope, struct error *err)
{
    envelope->time_us = read_time(fields->ts_ms);
    envelope->collections = fields->data_collections;
    if (envelope->kind == ENVELOPE_END &&
        (!json_to_int64(fields->event_count, &envelope->number) || envelope->number < 0)) {
        return error_set(err, ERROR_INPUT, "it is an END with no valid event_count");
    }
    return origin_read_id(fields->id, &envelope->id, &envelope->position, err);
}

static bool read_other(const struct fields *fields, struct envelope *envelope, struct error *err)
{
    bool begins = slice_equals(fields->status, "\"BEGIN\"");
    if (begins || slice_equals(fields->status, "\"END\"")) {
        envelope->kind = begins ? ENVELOPE_BEGIN : ENVELOPE_END;
        return read_boundary(fields, envelope, err);
    }
    if (fields->aggregate_type.data && json_field(envelope->payload, "additional_data").data) {
        envelope->kind = ENVELOPE_NOTIFICATION;
    } else if ((fields->ddl.data && fields->source.connector.data) ||
               (fields->ts_ms.data && fields->count == 1)) {
        envelope->kind = ENVELOPE_UNUSED;
    } else {
        error_record(err, ERROR_INPUT, "it is not one of Debezium's events, or has been flattened");
        return error_hint(err, "read only the connector's topics, and remove its transforms, such "
                               "as ExtractNewRecordState");
    }
    return true;
}

/* Its prefix may begin with ours, so the topic's name alone does not tell. */
static bool is_of_another(const struct debezium_record *record, const char *prefix,
                          const struct fields *fields, struct slice payload)
{
    struct slice rest = record->topic;
    if (fields->status.data && fields->event_count.data) {
        return !skip_text(&rest, prefix, strlen(prefix)) || !skip_text(&rest, ".", 1) ||
               memchr(rest.data, '.', rest.size);
    }
    struct slice name = fields->aggregate_type.data
                            ? json_field(json_field(payload, "additional_data"), "connector_name")
                            : fields->source.name;
    return name.data && !slice_equals(json_unquoted(name), prefix);
}

bool envelope_read(const struct debezium_record *record, const char *prefix,
                   const struct debezium_schema *key_schema,
                   const struct debezium_schema *value_schema, struct envelope *envelope,
                   struct error *err)
{
    *envelope = (struct envelope){.kind = ENVELOPE_TOMBSTONE};
    envelope->payload = unwrap(record->value, value_schema, &envelope->value_schema);
    if (record->value.size == 0 || slice_equals(envelope->payload, "null")) {
        return true;
    }
    struct fields fields = {0};
    if (!scan_payload(envelope->payload, &fields)) {
        return refuse_encoding("value", err);
    }
    if (prefix && is_of_another(record, prefix, &fields, envelope->payload)) {
        envelope->kind = ENVELOPE_UNUSED;
        return true;
    }
    if (!fields.op.data || !fields.source.connector.data) {
        return read_other(&fields, envelope, err);
    }
    struct slice op = json_unquoted(fields.op);
    if (op.size != 1 || op.data[0] == '\0' || !strchr("cudrtm", op.data[0])) {
        return error_set(err, ERROR_INPUT, "it has the unknown op \"%.*s\"", SLICE_SHOWN(op));
    }
    envelope->op = op.data[0];
    return origin_read_source(&fields.source, envelope, err) &&
           read_event(&fields, envelope, err) &&
           read_row(record, key_schema, &fields, envelope, err);
}

/* A field's schema, a line's end, and its value. What is accepted is UTF-8 unless it is bytes, and
 * comes with a definition that can be read back. */
#include "input/debezium/decode.h"
#include "input/debezium/scan.h"
#include "tests/fuzz/fuzz.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/carried_definition.h"

#include <stdlib.h>

static bool inspect(void *context, const struct change *change, struct error *err)
{
    (void)context, (void)err;
    struct arena arena = {0};
    struct carried_definition definition;
    REQUIRE(!table_carries_definition(change->table) ||
            carried_definition_read(change->table, &arena, &definition));
    for (size_t i = 0; i < change->table->column_count; i++) {
        const struct value *value = &change->row[i];
        REQUIRE((value->kind != VALUE_TEXT && value->kind != VALUE_DECIMAL) ||
                text_is_utf8(value->data, value->size));
    }
    arena_free(&arena);
    return true;
}

/* Empty unless it has good syntax. The caller frees the data. */
static struct slice wrap(const char *before, struct wire inside, const char *after)
{
    struct buf text = {0};
    buf_add_text(&text, before);
    buf_add(&text, inside.at, inside.left);
    buf_add_text(&text, after);
    struct slice json = {fuzz_copy((struct wire){.at = text.data, .left = text.size}), text.size};
    struct scan scan = scan_of(json);
    (void)scan_value(&scan);
    json.size = scan_finish(&scan) ? json.size : 0;
    buf_free(&text);
    return json;
}

void fuzz_one(struct wire input)
{
    const struct debezium_schema schema = {
        .json = wrap("{\"fields\":[{\"field\":\"after\",\"fields\":[{\"field\":\"v\",",
                     fuzz_piece(&input, "\n"), "}]}]}")};
    struct slice row = wrap("{\"v\":", input, "}");
    for (size_t i = 0; row.size > 0 && i < 4; i++) {
        const struct debezium_table table = {i % 2 ? DEBEZIUM_MYSQL : DEBEZIUM_POSTGRES, "s",
                                             .name = "t"};
        const struct debezium_event event = {CHANGE_UPDATE, .table = &table,
                                             .value_schema = i < 2 ? &schema : NULL, .key = row,
                                             .after = row};
        struct table_set *tables = table_set_new();
        struct debezium_decoder *decoder = debezium_decoder_new(tables);
        struct error err = {0};
        (void)fuzz_accepted(
            debezium_decode(decoder, &event, &(struct change_sink){.change = inspect}, &err), &err);
        debezium_decoder_free(decoder);
        table_set_free(tables);
    }
    free((void *)schema.json.data);
    free((void *)row.data);
}

void fuzz_make_seeds(void)
{
    static const char *const seeds[] = {
        "'type':'bytes','name':'org.apache.kafka.connect.data.Decimal',"
        "'parameters':{'scale':'4','connect.decimal.precision':'30'}\n'/nEW8Ak8jB8RscD1LQ=='",
        "'type':'struct','name':'io.debezium.data.VariableScaleDecimal'\n{'scale':1,'value':'Dw=='"
        "}",
        "'type':'bytes','name':'io.debezium.data.Bits','parameters':{'length':'12'}\n'Awo='",
        "'type':'int32','name':'io.debezium.time.Date'\n2146033979",
        "'type':'int64','name':'io.debezium.time.Timestamp'\n-9223372036832400",
        "'type':'int64','name':'io.debezium.time.MicroTime'\n-45296000789",
        "'type':'string','name':'io.debezium.time.ZonedTimestamp'\n'-0043-03-15T12:00:00.50+01:30'",
        "'type':'string','name':'io.debezium.time.Interval'\n'P-1Y-2M3DT-4H-5M-6.7S'",
        "'type':'struct','name':'io.debezium.data.geometry.Point'\n"
        "{'x':1.5,'y':'NaN','wkb':'AQEAAAAAAAAAAADwPwAAAAAAAABA','srid':4326}",
        "'type':'array','items':{'type':'string'},"
        "'parameters':{'__debezium.source.column.type':'_NUMERIC'}\n['1.5',null,'NAN']",
        "'type':'array','items':{'type':'map'}\n[{'a':'\\u00e9','b':null},'{}']",
        "'type':'array','items':{'type':'bytes'}\n['X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==']",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}

/* Debezium's records as kcat prints them. LSNs must rise, and neither the size of the pieces nor
 * the memory allowed may change what is read. */
#include "base/mem.h"
#include "input/kcat_read.h"
#include "tests/fuzz/digest.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

#define PIECE_SIZES 61
#define TINY_MEMORY 1024

struct reading {
    struct digest digest;
    lsn_t lsn;
};

static bool see_change(void *context, const struct change *change, struct error *err)
{
    struct reading *reading = context;
    (void)err;
    digest_change(&reading->digest, change);
    return true;
}

static bool see_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct reading *reading = context;
    (void)err;
    REQUIRE(lsn > reading->lsn);
    reading->lsn = lsn;
    digest_commit(&reading->digest, lsn, time_us);
    return true;
}

static uint64_t read_all(struct wire input, size_t piece_size, struct debezium_options options)
{
    struct reading reading = {.lsn = options.after_lsn};
    const struct change_sink sink = {&reading, see_change, see_commit};
    struct error err = {0};
    struct table_set *tables = table_set_new();
    struct debezium_assembler *assembler = debezium_assembler_new(&options, tables, &sink, &err);
    struct kcat_reader *reader = kcat_reader_new(assembler);
    bool ok = true;
    while (ok && input.left > 0) {
        size_t size = input.left < piece_size ? input.left : piece_size;
        char *piece = fuzz_copy((struct wire){.at = wire_take(&input, size), .left = size});
        ok = kcat_reader_feed(reader, piece, size, &err);
        free(piece);
    }
    if (ok) {
        const struct debezium_position position = debezium_assembler_position(assembler);
        const struct debezium_options again = {.resume = &position};
        struct debezium_assembler *resumed = debezium_assembler_new(&again, tables, &sink, &err);
        REQUIRE_OK(resumed != NULL, &err);
        debezium_assembler_free(resumed);
    }
    ok = ok && kcat_reader_finish(reader, &err);
    REQUIRE_OK(ok || err.kind == ERROR_INPUT, &err);
    kcat_reader_free(reader);
    debezium_assembler_free(assembler);
    table_set_free(tables);
    return reading.digest.open + ok;
}

void fuzz_one(struct wire input)
{
    bool is_first = input.left % 3 != 0 && memmem(input.at, input.left, "snapshot", 8) != NULL;
    struct debezium_options options = {.after_lsn = is_first ? LSN_NONE : 10};
    uint64_t whole = read_all(input, SIZE_MAX, options);
    options.memory_limit = TINY_MEMORY;
    REQUIRE(read_all(input, 1 + input.left % PIECE_SIZES, options) == whole);
}

/* With ' for ". Most keys and values are objects here, which are easier to mutate than strings. */
#define RECORD(topic, offset, rest)                                                                \
    "{'topic':'p." topic "','partition':0,'offset':" offset "," rest "}\n"
#define BEGIN(offset, id)                                                                          \
    RECORD("transaction", offset, "'payload':{'status':'BEGIN','id':'" id "'}")
#define END(offset, id, count)                                                                     \
    RECORD("transaction", offset,                                                                  \
           "'payload':{'status':'END','id':'" id "','event_count':" count                          \
           ",'data_collections':[{'data_collection':'s.t','event_count':" count "}],'ts_ms':5}")
#define RUN(digit, more)                                                                           \
    "'headers':['__debezium.context.runId','0000000" digit "-0000-7000-8000-000000000000'" more "],"
#define POSTGRES(lsn, more)                                                                        \
    "'source':{'connector':'postgresql','schema':'s','table':'t','sequence':'[null,1]','lsn':" lsn \
        more "}"
#define MYSQL(pos)                                                                                 \
    "'source':{'connector':'mysql','db':'s','table':'t','file':'b.01','row':0,'pos':" pos "}"
#define EVENT(offset, headers, op, source, id, number)                                             \
    RECORD("s.t", offset,                                                                          \
           headers "'key':{'id':" offset "},'payload':{'op':'" op "','after':{'id':" offset        \
                   ",'v':'x'}," source ",'transaction':{'id':'" id "','total_order':" number "}}")
#define NOTIFICATION(offset, type, data)                                                           \
    RECORD("notifications", offset,                                                                \
           "'payload':{'aggregate_type':'Initial Snapshot','timestamp':1,'type':'" type            \
           "','additional_data':{" data "}}")

static const char *const seeds[] = {
    NOTIFICATION("0", "STARTED", "")
        NOTIFICATION("1", "TABLE_SCAN_COMPLETED",
                     "'data_collections':'s.t','scanned_collection':'s.t','total_rows_scanned':'1'")
            NOTIFICATION("2", "COMPLETED", "")
                EVENT("0", "", "r", POSTGRES("9", ",'snapshot':'last'"), "", "0") BEGIN("0", "7:20")
                    EVENT("1", RUN("1", ",'__debezium.newkey',''"), "d", POSTGRES("20", ""), "7:20",
                          "1") RECORD("s.t", "2", "'payload':null")
                        EVENT("3", RUN("1", ",'__debezium.oldkey',''"), "c", POSTGRES("20", ""),
                              "7:20", "2") END("1", "7:30", "2"),

    BEGIN("0", "7:20") EVENT("0", RUN("1", ""), "c", POSTGRES("20", ""), "7:20", "1")
        EVENT("1", RUN("1", ""), "u", POSTGRES("21", ""), "7:21", "2") BEGIN("1", "7:20")
            EVENT("2", RUN("2", ""), "t", POSTGRES("22", ""), "7:22", "1") END("2", "7:30", "1"),

    BEGIN("0", "a-b:4") EVENT("0", "", "c", MYSQL("40"), "a-b:4", "1") END("1", "a-b:4", "1")
        BEGIN("2", "file=b.01,pos=50") EVENT("1", "", "d", MYSQL("60"), "file=b.01,pos=50", "1")
            END("3", "file=b.01,pos=50", "1"),

    RECORD(
        "s.t", "0",
        "'key':'{\\'id\\':1}','payload':'{\\'schema\\':{\\'fields\\':[{\\'field\\':\\'after\\',"
        "\\'type\\':\\'struct\\',\\'fields\\':[{\\'field\\':\\'id\\',\\'type\\':\\'int32\\'}]}]},"
        "\\'payload\\':{\\'op\\':\\'r\\',\\'after\\':{\\'id\\':1},\\'x\\':\\'"
        "\\u00e9\\ud83d\\ude00\\',"
        "\\'source\\':{\\'connector\\':\\'mysql\\',\\'db\\':\\'s\\',\\'table\\':\\'t\\',\\'file\\':"
        "\\'b.01\\',\\'row\\':0,\\'pos\\':4,\\'snapshot\\':\\'last\\'}}}'"),
};

void fuzz_make_seeds(void)
{
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}

/* A stream of pgoutput's messages, with NEXT between them. The changes that it gives must come back
 * the same from frames. */
#include "base/mem.h"
#include "sources/postgres/pgoutput.h"
#include "tests/fuzz/echo.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

#define NEXT "\xfe\xfd\xfc"

enum {
    UNREACHABLE_TYPE = 98,
    DROPPED_TYPE = 99,
};

static bool spell(void *context, uint32_t oid, int32_t modifier, char **name, struct error *err)
{
    (void)context;
    if (oid == UNREACHABLE_TYPE) {
        return error_set(err, ERROR_UNAVAILABLE, "no connection");
    }
    *name = oid == DROPPED_TYPE ? NULL : mem_format("type%u(%d)", oid, modifier);
    return true;
}

/* It carries on after a refusal, so that one bad message does not hide the rest. */
void fuzz_one(struct wire input)
{
    struct table_set *tables = table_set_new();
    struct echo *echo = echo_new(tables, input.left);
    struct change_sink sink = echo_sink(echo);
    struct pgoutput *parser = pgoutput_new(&sink, tables, &(struct pgoutput_types){NULL, spell});
    struct error err = {0};
    while (input.left > 0) {
        struct wire message = fuzz_piece(&input, NEXT);
        char *copy = fuzz_copy(message);
        bool was_open = pgoutput_in_transaction(parser);
        bool ok = fuzz_accepted(pgoutput_parse(parser, copy, message.left, &err), &err);
        bool is_boundary = ok && (copy[0] == 'B' || copy[0] == 'C');
        REQUIRE((pgoutput_in_transaction(parser) != was_open) == is_boundary);
        free(copy);
    }
    pgoutput_free(parser);
    echo_finish(echo);
    table_set_free(tables);
}

#define U32(byte) "\0\0\0" byte
#define U64(byte) U32("\0") U32(byte)
#define TEXT(letter) "t" U32("\1") letter
#define TUPLE(first, second) "\0\2" first second
#define OID U32("\1")
#define COLUMN(flags, name, type) flags name "\0" U32(type) "\xff\xff\xff\xff"
#define TABLE(schema, identity, flags)                                                             \
    "R" OID schema "\0t\0" identity "\0\2" COLUMN(flags, "id", "\x17") COLUMN("\0", "v", "\x63")
#define MOOD "Y" U32("\x63") "public\0mood\0"
#define TRANSACTION(messages)                                                                      \
    "B" U64("\x10") U64("\5") U32("\7") NEXT messages NEXT "C\0" U64("\x10") U64("\x20") U64("\5")
#define SEED(bytes) fuzz_seed(bytes, sizeof(bytes) - 1)

void fuzz_make_seeds(void)
{
    SEED(TRANSACTION(MOOD NEXT TABLE("public", "d", "\1") NEXT "I" OID "N" TUPLE(TEXT("1"), "n")));
    SEED(TRANSACTION(TABLE("s", "d", "\1") NEXT "U" OID "N" TUPLE(TEXT("1"), "u")));
    SEED(TRANSACTION(TABLE("s", "i", "\1") NEXT "D" OID "K" TUPLE(TEXT("1"), "n")));
    SEED(TRANSACTION(TABLE("s", "f", "\1") NEXT
                     "U" OID "O" TUPLE(TEXT("1"), TEXT("x")) "N" TUPLE(TEXT("2"), "u")));
    SEED(TRANSACTION(TABLE("s", "d", "\0") NEXT "T" U32("\2") "\0" OID OID));
    SEED(TRANSACTION("O" U64("\1") "origin\0" NEXT "M\1" U64("\1") "p\0" U32("\1") "x"));
}

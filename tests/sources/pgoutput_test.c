#include "base/buf.h"
#include "base/mem.h"
#include "sources/postgres/pgoutput.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

/* Messages as literals. Every number in them fits its last byte. */
struct message {
    const char *data;
    size_t size;
};

#define MESSAGE(bytes) ((struct message){bytes, sizeof(bytes) - 1})
#define U16(byte) "\0" byte
#define U32(byte) "\0\0\0" byte
#define U64(byte) "\0\0\0\0\0\0\0" byte
#define TEXT(letter) "t" U32("\1") letter
#define NO_MODIFIER "\xff\xff\xff\xff"

#define BEGIN "B" U64("\x10") U64("\5") U32("\7")
#define COMMIT "C\0" U64("\x10") U64("\x20") U64("\5")
#define KEYED U32("\1")
#define FULL U32("\2")
#define ROOT U32("\3")
#define COLUMNS(first, second)                                                                     \
    U16("\2") first "id\0" U32("\x17") NO_MODIFIER second "note\0" U32("\x19") U32("\x0e")
#define DESCRIBE_KEYED "R" KEYED "public\0t\0d" COLUMNS("\1", "\0")
#define DESCRIBE_FULL "R" FULL "sales\0f\0f" COLUMNS("\1", "\1")
#define DESCRIBE_ROOT "R" ROOT "public\0root\0d" COLUMNS("\0", "\0")
#define TUPLE(first, second) U16("\2") first second
#define MOOD "Y" U32("\x63") "public\0mood\0"

static struct table_set *tables;
static struct pgoutput *parser;
static struct buf seen;
static const struct table *last_table;
static int spelled;
static struct error err;

static void add_values(const char *label, const struct value *values, size_t count)
{
    for (size_t i = 0; values && i < count; i++) {
        buf_add_text(&seen, i == 0 ? label : ",");
        if (values[i].kind == VALUE_TEXT) {
            buf_add(&seen, values[i].data, values[i].size);
        } else {
            buf_add_text(&seen, values[i].kind == VALUE_NULL ? "null" : "-");
        }
    }
}

static bool take_change(void *context, const struct change *change, struct error *failure)
{
    (void)context;
    (void)failure;
    last_table = change->table;
    buf_add_format(&seen, "%s %s", change_op_name(change->op), change->table->name);
    add_values(" key ", change->key, change->table->column_count);
    add_values(" row ", change->row, change->table->column_count);
    buf_add_char(&seen, ';');
    return true;
}

static bool take_commit(void *context, lsn_t lsn, int64_t time_us, struct error *failure)
{
    (void)context;
    (void)failure;
    buf_add_format(&seen, "commit %" PRI_LSN " at %" PRId64, lsn, time_us);
    return true;
}

/* Type 98 cannot be looked up, and type 99 has been dropped. */
static bool spell(void *context, uint32_t oid, int32_t modifier, char **name, struct error *failure)
{
    (void)context;
    spelled++;
    if (oid == 98) {
        return error_set(failure, ERROR_UNAVAILABLE, "no connection");
    }
    *name = oid == 99 ? NULL : mem_format("type%u(%d)", oid, modifier);
    return true;
}

/* From a block of just its size, so that a sanitizer sees a read past it. */
static bool parse(struct message message)
{
    char *copy = mem_alloc(message.size > 0 ? message.size : 1);
    memcpy(copy, message.data, message.size);
    seen.size = 0;
    bool ok = pgoutput_parse(parser, copy, message.size, &err);
    free(copy);
    return ok;
}

static const char *result_of(struct message message)
{
    return parse(message) ? buf_text(&seen) : err.message;
}

#define ASSERT_GIVES(bytes, expected) ASSERT_TEXT(result_of(MESSAGE(bytes)), expected)
#define ASSERT_REFUSED(bytes, words) ASSERT_CONTAINS(result_of(MESSAGE(bytes)), words)

static void restart(void)
{
    pgoutput_free(parser);
    parser = pgoutput_new(&(struct change_sink){NULL, take_change, take_commit}, tables,
                          &(struct pgoutput_types){NULL, spell});
    ASSERT_GIVES(BEGIN, "");
    ASSERT_GIVES(DESCRIBE_KEYED, "");
    ASSERT_GIVES(DESCRIBE_FULL, "");
    ASSERT_GIVES(DESCRIBE_ROOT, "");
}

static void arrange(void)
{
    scene_enter();
    tables = table_set_new();
    restart();
}

static void clean_up(void)
{
    pgoutput_free(parser);
    table_set_free(tables);
    buf_free(&seen);
    scene_leave();
}

TestSuite(pgoutput, .init = arrange, .fini = clean_up);

Test(pgoutput, a_commit_gives_its_end_and_its_time)
{
    ASSERT_GIVES("I" KEYED "N" TUPLE(TEXT("1"), "n"), "insert t row 1,null;");
    ASSERT_GIVES("I" FULL "N" TUPLE(TEXT("1"), "t" U32("\0")), "insert sales.f row 1,;");
    cr_assert(pgoutput_in_transaction(parser));
    ASSERT_GIVES(COMMIT, "commit 32 at 946684800000005");
    cr_assert_not(pgoutput_in_transaction(parser));
}

Test(pgoutput, a_key_leaves_out_the_other_columns)
{
    ASSERT_GIVES("U" KEYED "N" TUPLE(TEXT("1"), TEXT("x")), "update t key 1,- row 1,x;");
    ASSERT_GIVES("U" KEYED "K" TUPLE(TEXT("1"), "n") "N" TUPLE(TEXT("2"), "n"),
                 "update t key 1,- row 2,null;");
    ASSERT_GIVES("D" KEYED "K" TUPLE(TEXT("1"), "n"), "delete t key 1,-;");
}

Test(pgoutput, a_full_old_row_keeps_its_nulls)
{
    ASSERT_GIVES("D" FULL "O" TUPLE(TEXT("1"), "n"), "delete sales.f key 1,null;");
    ASSERT_GIVES("D" ROOT "K" TUPLE(TEXT("1"), "n"), "delete root key 1,null;");
}

Test(pgoutput, unchanged_toast_is_absent_unless_the_old_row_has_it)
{
    ASSERT_GIVES("U" KEYED "N" TUPLE(TEXT("1"), "u"), "update t key 1,- row 1,-;");
    ASSERT_GIVES("U" KEYED "K" TUPLE(TEXT("1"), "n") "N" TUPLE("u", "u"),
                 "update t key 1,- row 1,-;");
    ASSERT_GIVES("U" FULL "O" TUPLE(TEXT("1"), TEXT("x")) "N" TUPLE(TEXT("2"), "u"),
                 "update sales.f key 1,x row 2,x;");
    ASSERT_REFUSED("I" KEYED "N" TUPLE(TEXT("1"), "u"), "malformed");
}

Test(pgoutput, an_update_that_names_no_row_is_refused)
{
    ASSERT_REFUSED("U" FULL "N" TUPLE(TEXT("1"), "n"), "table sales.f");
    ASSERT_REFUSED("U" ROOT "N" TUPLE(TEXT("1"), "n"), "table root");
    cr_assert_eq(err.kind, ERROR_INCONSISTENT);
}

Test(pgoutput, a_truncate_names_each_table)
{
    ASSERT_GIVES("T" U32("\2") "\3" FULL KEYED, "truncate sales.f;truncate t;");
    ASSERT_REFUSED("T\xff\xff\xff\xff\0" KEYED, "malformed");
}

Test(pgoutput, origins_and_messages_are_passed_over)
{
    ASSERT_GIVES("O" U64("\1") "upstream\0", "");
    ASSERT_GIVES("M\1" U64("\1") "prefix\0" U32("\1") "x", "");
}

Test(pgoutput, types_are_spelled_once_and_tables_follow_their_descriptions)
{
    cr_assert_eq(spelled, 2);
    ASSERT_GIVES("D" KEYED "K" TUPLE(TEXT("1"), "n"), "delete t key 1,-;");
    const struct table *before = last_table;
    ASSERT_TEXT(before->columns[0].type, "type23(-1)");
    ASSERT_TEXT(before->columns[1].type, "type25(14)");
    ASSERT_GIVES(DESCRIBE_KEYED, "");
    ASSERT_GIVES("T" U32("\1") "\0" KEYED, "truncate t;");
    cr_assert_eq(last_table, before);

    ASSERT_GIVES(MOOD, "");
    ASSERT_GIVES("R" KEYED "public\0t\0d" U16("\1") "\1m\0" U32("\x63") NO_MODIFIER, "");
    ASSERT_GIVES("I" KEYED "N" U16("\1") TEXT("x"), "insert t row x;");
    ASSERT_TEXT(last_table->columns[0].type, "public.mood");
    ASSERT_GIVES("R" KEYED "public\0t\0d" U16("\1") "\1m\0" U32("\x62") NO_MODIFIER,
                 "table t: no connection");
}

Test(pgoutput, messages_out_of_order_are_refused)
{
    ASSERT_REFUSED(BEGIN, "inside another");
    ASSERT_REFUSED("I" U32("\x09") "N" TUPLE("n", "n"), "not described");
    ASSERT_REFUSED("I" KEYED "N" U16("\1") "n", "malformed");
    ASSERT_REFUSED("I" KEYED "N" TUPLE("n", "b" U32("\0")), "malformed");
    ASSERT_REFUSED("S" U32("\1") "\1", "unknown kind");
    ASSERT_REFUSED("C\0" U64("\x11") U64("\x20") U64("\5"), "not begun");
    cr_assert(parse(MESSAGE(COMMIT)));
    ASSERT_REFUSED(COMMIT, "not begun");
    ASSERT_REFUSED("I" KEYED "N" TUPLE("n", "n"), "outside");
}

static void for_each_sample(void (*check)(struct message))
{
    const struct message samples[] = {
        MESSAGE(COMMIT),
        MESSAGE(BEGIN),
        MESSAGE(MOOD),
        MESSAGE(DESCRIBE_FULL),
        MESSAGE("I" KEYED "N" TUPLE(TEXT("1"), TEXT("x"))),
        MESSAGE("U" KEYED "N" TUPLE(TEXT("1"), "u")),
        MESSAGE("U" FULL "O" TUPLE(TEXT("1"), TEXT("x")) "N" TUPLE(TEXT("2"), "u")),
        MESSAGE("D" KEYED "K" TUPLE(TEXT("1"), "n")),
        MESSAGE("T" U32("\2") "\0" FULL KEYED),
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        check(samples[i]);
    }
}

static void check_every_other_size(struct message whole)
{
    /* One byte more is the literal's NUL. */
    for (size_t size = 0; size <= whole.size + 1; size++) {
        if (size != whole.size) {
            cr_assert_not(parse((struct message){whole.data, size}), "%c of %zu bytes",
                          whole.data[0], size);
            cr_assert_eq(seen.size, 0);
        }
    }
    ASSERT_OK(parse(whole), err);
}

Test(pgoutput, a_message_of_the_wrong_size_gives_nothing)
{
    for_each_sample(check_every_other_size);
}

static void check_every_damaged_byte(struct message whole)
{
    static const char bytes[] = {0, 1, 2, 'n', 't', 'u', 'K', 'N', 0x7f, (char)0xff};
    char damaged[128];
    for (size_t at = 0; at < whole.size; at++) {
        for (size_t i = 0; i < sizeof bytes; i++) {
            memcpy(damaged, whole.data, whole.size);
            damaged[at] = bytes[i];
            restart();
            err.kind = ERROR_NONE;
            bool ok = parse((struct message){damaged, whole.size});
            cr_assert_eq(ok, err.kind == ERROR_NONE);
        }
    }
}

Test(pgoutput, a_damaged_message_is_read_within_its_bounds)
{
    for_each_sample(check_every_damaged_byte);
}

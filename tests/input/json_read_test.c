#include "input/json_read.h"

#include "base/text.h"
#include "message/json_write.h"
#include "tests/support/scene.h"

#include <string.h>

#define ROW(values) "{'lsn':1,'changes':[{'op':'insert','table':'t','row':{" values "}}]}"
#define ITEM(fields) "{'lsn':1,'changes':[{" fields "}]}"
#define V1(fields) "{'nextlsn':'0/1','change':[{'schema':'public','table':'t'," fields "}]}"
#define V2(fields) "{'action':'B'}\n{'table':'t'," fields "}\n{'action':'C','nextlsn':'0/1'}\n"

/* What reached the sink: each change as JSON, and "@LSN TIME" for each commit, a line each. */
static struct {
    struct table_set *tables;
    struct buf text;
    size_t commits;
    const struct table *last_table;
    enum value_kind last_kinds[8];
    bool full;
} seen;

static struct error failure;

static bool see_change(void *context, const struct change *change, struct error *err)
{
    (void)context;
    json_write_change(&seen.text, change);
    buf_add_char(&seen.text, '\n');
    seen.last_table = change->table;
    for (size_t i = 0; change->row && i < change->table->column_count && i < 8; i++) {
        seen.last_kinds[i] = change->row[i].kind;
    }
    return !seen.full || error_set(err, ERROR_UNAVAILABLE, "disk full");
}

static bool see_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    (void)context;
    (void)err;
    buf_add_format(&seen.text, "@%" PRI_LSN " %" PRId64 "\n", lsn, time_us);
    seen.commits++;
    return true;
}

static void set_up(void)
{
    scene_enter();
    seen.tables = table_set_new();
}

static void tear_down(void)
{
    table_set_free(seen.tables);
    buf_free(&seen.text);
    scene_leave();
}

TestSuite(json_read, .init = set_up, .fini = tear_down);

static struct json_reader *start(enum json_format format)
{
    seen.text.size = 0;
    seen.commits = 0;
    struct change_sink sink = {.change = see_change, .commit = see_commit};
    return json_reader_new(format, seen.tables, &sink);
}

static bool read_in_pieces(enum json_format format, const char *input, size_t piece_size)
{
    struct json_reader *reader = start(format);
    size_t size = strlen(input);
    bool ok = true;
    for (size_t at = 0; ok && at < size; at += piece_size) {
        ok = json_reader_feed(reader, input + at, size - at < piece_size ? size - at : piece_size,
                              &failure);
    }
    ok = ok && json_reader_finish(reader, &failure);
    json_reader_free(reader);
    return ok;
}

/* Cases are written with ' for ". */
static const char *requote(const char *text)
{
    char *copy = (char *)scene_format("%s", text);
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    return copy;
}

static const char *read_exactly(const char *input)
{
    cr_assert(read_in_pieces(JSON_FORMAT_AUTO, input, strlen(input)), "%.200s: %s", input,
              failure.message);
    return scene_format("%s", buf_text(&seen.text));
}

static void expect_read(const char *input, const char *expected)
{
    ASSERT_TEXT(read_exactly(requote(input)), requote(expected));
}

static void expect_refused(const char *input, const char *cause)
{
    cr_assert_not(read_in_pieces(JSON_FORMAT_AUTO, requote(input), strlen(input)), "%.200s", input);
    cr_assert_eq(failure.kind, ERROR_INPUT);
    cr_assert(text_starts_with(failure.message, "line "), "%s", failure.message);
    ASSERT_CONTAINS(scene_format("%s\n%s", failure.message, failure.hint), requote(cause));
    cr_assert_eq(seen.commits, 0, "%.200s", input);
}

static const char *repeat(const char *text, size_t count)
{
    struct buf all = {0};
    for (size_t i = 0; i < count; i++) {
        buf_add_text(&all, text);
    }
    const char *result = scene_format("%s", buf_text(&all));
    buf_free(&all);
    return result;
}

Test(json_read, transactions_heartbeats_and_parts)
{
    expect_read("{'lsn':100,'time':'1970-01-01T00:00:01.5Z','changes':["
                "{'op':'insert','table':'a','row':{'id':1,'n':50}}]}\n"
                "{'lsn':'110','changes':[{'op':'update','table':'a','key':{'id':1},'row':{'n':4}},"
                "{'op':'delete','table':'public.h','key':{'id':9}}]}\n"
                "{'lsn':'0/78'}\n"
                "{'more':true,'changes':[{'op':'truncate','schema':'s','table':'h'}]}\n"
                "{'lsn':130.0,'more':false,'changes':[]}\n",
                "{'op':'insert','table':'a','row':{'id':1,'n':50}}\n@100 1500000\n"
                "{'op':'update','table':'a','key':{'id':1},'row':{'n':4}}\n"
                "{'op':'delete','table':'h','key':{'id':9}}\n@110 0\n@120 0\n"
                "{'op':'truncate','table':'s.h'}\n@130 0\n");
}

Test(json_read, ordinary_spellings)
{
    expect_read("\xef\xbb\xbf{'lsn':1}\r\n\r\n \t\n\xef\xbb\xbf { 'Changes' : [ {'ROW':{'a':1},"
                "'key':null,'Table':'t','op':'INSERT','note':1} ], 'xid':7, 'LSN':2, 'time':null}",
                "@1 0\n{'op':'insert','table':'t','row':{'a':1}}\n@2 0\n");
    expect_read("", "");
}

Test(json_read, values_keep_every_digit_and_byte)
{
    const char *values = "'a':-9223372036854775808,'b':9223372036854775808,'c':1.50,'d':-0,"
                         "'e':'x\\u0000y\\\\ud800','f':{'base64':'AP8='},'g':true,'h':null";
    expect_read(scene_format(ROW("%s"), values),
                scene_format("{'op':'insert','table':'t','row':{%s}}\n@1 0\n", values));
    const enum value_kind kinds[] = {VALUE_INT,  VALUE_DECIMAL, VALUE_DECIMAL, VALUE_DECIMAL,
                                     VALUE_TEXT, VALUE_BYTES,   VALUE_BOOL,    VALUE_NULL};
    cr_assert_arr_eq(seen.last_kinds, kinds, sizeof kinds);

    expect_read(ROW("'a':{'k': [1.0,[[{}]]]},'b':[],'c':'\\ud83d\\ude00','d':{'base64':'_-8'}"),
                "{'op':'insert','table':'t','row':{'a':'{\\'k\\': [1.0,[[{}]]]}','b':'[]',"
                "'c':'\xf0\x9f\x98\x80','d':{'base64':'/+8='}}}\n@1 0\n");
}

Test(json_read, a_table_is_every_column_seen_so_far)
{
    read_exactly(requote(ROW("'b':1,'a':2")));
    const struct table *first = seen.last_table;
    read_exactly(requote(ROW("'b':1,'a':2") "\n" ROW("'a':3")));
    cr_assert_eq(seen.last_table, first);
    cr_assert_eq(seen.last_kinds[0], VALUE_ABSENT);
    read_exactly(requote(ROW("'b':1,'a':2") "\n" ROW("'c':3,'b':4")));
    cr_assert_eq(seen.last_table->column_count, 3);
    ASSERT_TEXT(seen.last_table->columns[2].name, "c");

    read_exactly(requote(V2("'action':'I','columns':[{'name':'a','type':'integer','value':1}]") V2(
        "'action':'I','columns':[{'name':'a','type':'text','value':'x'}]")));
    ASSERT_TEXT(seen.last_table->columns[0].type, "text");
}

Test(json_read, both_wal2json_formats_give_the_same_bank)
{
    const char *v1 = read_exactly(scene_read(scene_data("bank.v1.jsonl")));
    cr_assert_eq(seen.commits, 401);
    ASSERT_TEXT(read_exactly(scene_read(scene_data("bank.v2.jsonl"))), v1);
    ASSERT_CONTAINS(v1, scene_format("@%d 1798177750511902\n", 0x1539228));
}

Test(json_read, awkward_stream_in_pieces_of_any_size)
{
    const char *input = scene_read(scene_data("awkward.v2.jsonl"));
    const char *whole = read_exactly(input);
    ASSERT_CONTAINS(whole, requote("'key':{'id':9223372036854775807},'row':{'id':"
                                   "9223372036854775807,'code':'a','amount':"
                                   "0.00000000000000006938893903907228,'ratio':0.30000000000000004,"
                                   "'flag':false,'raw':{'base64':'AP9c'},"
                                   "'doc':'{\\'k\\': [1, 2]}'}}"));
    ASSERT_CONTAINS(whole, requote("{'op':'delete','table':'twins','key':{'a':1,'b':'x'}}"));
    ASSERT_CONTAINS(whole, requote("{'op':'truncate','table':'scratch'}"));
    for (size_t piece_size = 1; piece_size < 100; piece_size++) {
        ASSERT_OK(read_in_pieces(JSON_FORMAT_WAL2JSON, input, piece_size), failure);
        ASSERT_TEXT(buf_text(&seen.text), whole);
    }
}

Test(json_read, wal2json_options)
{
    const char *update = "{'op':'update','table':'t','key':{'a':1},"
                         "'row':{'a':1,'b':{'base64':'/w=='}}}\n@1 0\n";
    expect_read(V1("'kind':'update','columnnames':['a','b'],'columntypes':['integer','bytea'],"
                   "'columnvalues':[1,'ff'],'pk':{'pknames':['a']}"),
                update);
    expect_read(V2("'action':'U','pk':[{'name':'a'}],'columns':[{'name':'a','value':1},"
                   "{'value':'\\\\xFF','type':'bytea','name':'b'}]"),
                update);
    expect_read("{'change':[{'kind':'message'}]}\n{'xid':5,'nextlsn':'1/0','change':[]}",
                "@4294967296 0\n");
    expect_read("{'action':'M'}\n" V2("'action':'M'"), "@1 0\n");
}

Test(json_read, a_line_is_handed_on_at_its_newline)
{
    struct json_reader *reader = start(JSON_FORMAT_LOCKSTEP);
    const char *input = requote("{'more':true}\n{'lsn':1}");
    ASSERT_OK(json_reader_feed(reader, input, strlen(input), &failure), failure);
    cr_assert_eq(seen.commits, 0);
    ASSERT_OK(json_reader_feed(reader, "\n", 1, &failure), failure);
    cr_assert_eq(seen.commits, 1);
    json_reader_free(reader);
}

Test(json_read, bad_lines_commit_nothing)
{
    static const char *const cases[][2] = {
        {"\n\n{'lsn':1,}", "line 3: not valid JSON near byte"},
        {ROW("'a':NaN"), "write them as strings"},
        {ROW("'a':-Infinity"), "at: -Infinity"},
        {"{'lsn':1", "ends inside its object"},
        {"{\n'change':[]}", "pretty-print"},
        {"{'nextlsn':'0/1','change':[\n]}", "write-in-chunks"},
        {"{'lsn':1}{'lsn':2}", "text follows"},
        {"{'lsn':1} 'x", "text follows"},
        {"{'lsn':1},", "text follows"},
        {"[{'lsn':1}]", "not a JSON object"},
        {"{}", "'lsn' is missing"},
        {"{'lsn':0}", "not an LSN"},
        {"{'lsn':1.5}", "not an LSN"},
        {"{'lsn':9007199254740992.0}", "not an LSN"},
        {"{'lsn':9223372036854775808}", "not an LSN"},
        {"{'lsn':1,'LSN':2}", "appears twice"},
        {"{'lsn':1,'more':true}", "on one line"},
        {"{'lsn':1,'time':'noon'}", "ISO 8601"},
        {"{'lsn':1,'changes':{}}", "must be an array, not an object"},
        {"{'lsn':1,'changes':[1]}", "expected an object"},
        {"{'lsn':1,'chnages':[{}]}", "did you mean 'changes'"},
        {"{'lsn':1,'op':'truncate','table':'t'}", "unknown field 'op'"},
        {"{'lsn':1,'change':[{'op':'truncate','table':'t'}]}", "Lockstep"},
        {"{'more':true}\n\n{'more':true}\n", "line 1: the input ends inside"},
        {"{'more':true}\n{'action':'B'}", "line 2: this line looks like wal2json"},
        {ITEM("'op':'upsert','table':'t'"), "unknown op 'upsert'"},
        {ITEM("'op':'truncate'"), "'table' is missing"},
        {ITEM("'op':'truncate','table':''"), "name is empty"},
        {ITEM("'op':'truncate','table':'t','shema':'s'"), "did you mean 'schema'"},
        {ITEM("'op':'truncate','table':'t','key':{'a':1}"), "'key' is not allowed"},
        {ITEM("'op':'insert','table':'t'"), "'row' is missing"},
        {ITEM("'op':'update','table':'t','row':{'a':1}"), "update on table t: 'key' is missing"},
        {ITEM("'op':'delete','table':'t','key':{}"), "'key' is missing or empty"},
        {ROW("'a':1,'a':2"), "column 'a' of table t appears twice"},
        {ROW("'a\\u0000':1"), "name contains"},
        {ROW("'a':'\\ud800'"), "lone surrogate"},
        {ROW("'a':'\\udc00'"), "lone surrogate"},
        {ROW("'a':'\\ud800\\u0041'"), "lone surrogate"},
        {ROW("'a':'\xc0\xaf'"), "not valid UTF-8"},
        {ROW("'a':{'base64':'A'}"), "not valid base64"},
        {ROW("'a':{'base64':'AA=A'}"), "not valid base64"},
        {ROW("'a':{'base64':1234}"), "not valid base64"},
        {"\xff\xfe{", "UTF-16"},
        {"{'change':[]}", "include-lsn"},
        {V1("'kind':'delete'"), "has no key"},
        {V1("'kind':'insert','columnnames':['a'],'columnvalues':[]"), "differ in length"},
        {"{'action':'B'}\n{'action':'C','lsn':'0/1'}", "include-lsn"},
        {"{'action':'B','nextlsn':'0/1'}\n{'action':'C','nextlsn':'0/2'}", "lines are missing"},
        {"{'action':'T','table':'t'}", "no 'B' line"},
        {"{'action':'B'}", "ends inside"},
        {V2("'action':'B'"), "begins before"},
        {V2("'action':'X'"), "unknown action"},
        {V2("'action':'U','columns':[{'name':'a','value':1}]"), "has no key"},
        {V2("'action':'I','columns':[{'name':'a'}]"), "'value' is missing"},
        {V2("'action':'I','columns':[{'name':'a','type':'bytea','value':'f'}]"), "not valid hex"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_refused(cases[i][0], cases[i][1]);
    }
    cr_assert_not(read_in_pieces(JSON_FORMAT_WAL2JSON, requote("{'lsn':1}"), 1));
    ASSERT_CONTAINS(failure.message, "not the format asked for");
}

Test(json_read, an_error_from_the_sink_keeps_its_kind)
{
    seen.full = true;
    cr_assert_not(read_in_pieces(JSON_FORMAT_AUTO, requote("\n" ROW("'a':1")), 1));
    cr_assert_eq(failure.kind, ERROR_UNAVAILABLE);
    ASSERT_TEXT(failure.message, "line 2: disk full");
}

Test(json_read, limits_are_exact)
{
    const char *open = repeat("[", JSON_MAX_DEPTH - 4);
    const char *close = repeat("]", JSON_MAX_DEPTH - 4);
    read_exactly(requote(scene_format(ROW("'a':%s%s"), open, close)));
    expect_refused(scene_format(ROW("'a':[%s%s]"), open, close), "limit of 64");

    const char *name = repeat("n", JSON_MAX_NAME_SIZE);
    read_exactly(requote(scene_format(ROW("'%s':1"), name)));
    expect_refused(scene_format(ROW("'%sn':1"), name), "limit of 255");

    struct buf columns = {0};
    for (int i = 1; i < TABLE_MAX_COLUMNS; i++) {
        buf_add_format(&columns, "'c%d':1,", i);
    }
    read_exactly(requote(scene_format(ROW("%s'a':1"), buf_text(&columns))));
    expect_refused(scene_format(ROW("%s'a':1,'b':1"), buf_text(&columns)), "limit of 2000");
    buf_free(&columns);
}

Test(json_read, an_endless_line_is_refused_at_the_limit)
{
    struct json_reader *reader = start(JSON_FORMAT_AUTO);
    const char *piece = repeat("        ", MEBIBYTE / 8);
    for (size_t size = 0; size < JSON_MAX_LINE_SIZE; size += MEBIBYTE) {
        ASSERT_OK(json_reader_feed(reader, piece, MEBIBYTE, &failure), failure);
    }
    cr_assert_not(json_reader_feed(reader, piece, 1, &failure));
    ASSERT_TEXT(failure.message, "line 1: the line is longer than the limit of 64 MiB");
    json_reader_free(reader);
}

Test(json_read, damaged_input_is_read_or_refused_cleanly)
{
    scene_seed(2);
    const char *const samples[] = {
        requote(ROW("'a':{'base64':'AP8='},'b':[1,{'c':'\\ud83d\\ude00'}]")),
        requote(V1("'kind':'delete','oldkeys':{'keynames':['a'],'keyvalues':[[1]]}")),
        requote(V2("'action':'I','columns':[{'name':'a','type':'bytea','value':'ff'}]")),
    };
    static const char damage[] = "{}[]\",:\\\n 1u\xff";
    for (size_t round = 0; round < 3000; round++) {
        char *input = (char *)scene_format("%s", samples[round % COUNT_OF(samples)]);
        for (size_t i = 0; i <= round % 2; i++) {
            input[scene_random(strlen(input))] = damage[scene_random(sizeof damage - 1)];
        }
        cr_assert(read_in_pieces(JSON_FORMAT_AUTO, input, 1 + scene_random(200))
                      ? seen.commits == 1
                      : failure.kind == ERROR_INPUT,
                  "%s", input);
    }
}

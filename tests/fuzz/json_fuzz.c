/* JSON Lines in our format and in wal2json's two. The size of the pieces in which they arrive must
 * not matter, and what is read must come back the same from the JSON writer and from frames. */
#include "base/mem.h"
#include "input/json_read.h"
#include "message/json_write.h"
#include "tests/fuzz/digest.h"
#include "tests/fuzz/echo.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

#define PIECE_SIZES 61

struct copier {
    struct digest digest;
    struct change_sink echo;
    struct buf lines;
    size_t committed_size;
};

static bool copy_change(void *context, const struct change *change, struct error *err)
{
    struct copier *copier = context;
    digest_change(&copier->digest, change);
    json_write_line(&copier->lines, LSN_NONE, 0, change, 1);
    return copier->echo.change(copier->echo.context, change, err);
}

static bool copy_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct copier *copier = context;
    digest_commit(&copier->digest, lsn, time_us);
    json_write_line(&copier->lines, lsn, time_us, NULL, 0);
    copier->committed_size = copier->lines.size;
    return copier->echo.commit(copier->echo.context, lsn, time_us, err);
}

static bool read_all(struct wire input, size_t piece_size, struct table_set *tables,
                     struct change_sink sink, struct error *err)
{
    struct json_reader *reader = json_reader_new(JSON_FORMAT_AUTO, tables, &sink);
    bool ok = true;
    while (ok && input.left > 0) {
        size_t size = input.left < piece_size ? input.left : piece_size;
        char *piece = fuzz_copy((struct wire){.at = wire_take(&input, size), .left = size});
        ok = json_reader_feed(reader, piece, size, err);
        free(piece);
    }
    ok = ok && json_reader_finish(reader, err);
    json_reader_free(reader);
    REQUIRE_OK(ok || (err->kind == ERROR_INPUT && strncmp(err->message, "line ", 5) == 0), err);
    return ok;
}

void fuzz_one(struct wire input)
{
    struct table_set *tables = table_set_new();
    struct echo *echo = echo_new(tables, input.left);
    struct copier copier = {.echo = echo_sink(echo)};
    struct change_sink sink = {&copier, copy_change, copy_commit};
    struct error whole_err = {0};
    bool ok = read_all(input, SIZE_MAX, tables, sink, &whole_err);
    echo_finish(echo);

    struct error err = {0};
    struct digest pieces = {0};
    size_t piece_size = 1 + input.left % PIECE_SIZES;
    REQUIRE(read_all(input, piece_size, tables, digest_sink(&pieces), &err) == ok);
    REQUIRE(pieces.open == copier.digest.open);
    REQUIRE_OK(ok || strcmp(err.message, whole_err.message) == 0, &err);

    struct digest again = {0};
    struct wire written = {.at = copier.lines.data, .left = copier.committed_size};
    REQUIRE_OK(read_all(written, SIZE_MAX, tables, digest_sink(&again), &err), &err);
    REQUIRE(again.committed == copier.digest.committed);
    buf_free(&copier.lines);
    table_set_free(tables);
}

/* With ' for ". */
static const char *const seeds[] = {
    "{'lsn':100,'time':'2026-03-01T10:00:00.123456Z','changes':[{'op':'insert','table':'t','row':"
    "{'id':1,'n':-1.50e+3,'s':'\\u00e9\\ud83d\\ude00\\n','b':{'base64':'AP8='},'y':true}}]}\n",

    "\xef\xbb\xbf{'more':true,'changes':[{'op':'truncate','table':'public.t'}]}\r\n"
    "{'lsn':'16/B374D848','changes':[{'op':'update','table':'s.t','key':{'id':1},'row':"
    "{'a':null,'j':{'k':[1,'x']}}},{'op':'delete','table':'t','key':{'id':99999999999999999999}}]}"
    "\n\n{'lsn':9223372036854775807}",

    "{'xid':7,'nextlsn':'0/20','timestamp':'2026-03-01 10:00:00.5+01','change':[{'kind':'insert',"
    "'schema':'public','table':'t','columnnames':['id','b'],'columntypes':['integer','bytea'],"
    "'columnvalues':[1,'00ff']}]}\n",

    "{'nextlsn':'0/30','change':[{'kind':'update','schema':'s','table':'t','columnnames':['n'],"
    "'columntypes':['numeric(9,2)'],'columnvalues':[1.50],'oldkeys':{'keynames':['id'],'keytypes':"
    "['text'],'keyvalues':['a']}},{'kind':'delete','schema':'s','table':'t','oldkeys':{'keynames':"
    "['id'],'keytypes':['real'],'keyvalues':[0.1]}},{'kind':'message','prefix':'p'}]}\n",

    "{'action':'B','timestamp':'2026-03-01 10:00:00+00','lsn':'0/10','nextlsn':'0/20'}\n"
    "{'action':'I','schema':'public','table':'t','columns':[{'name':'id','type':'integer','value':"
    "1},{'name':'b','type':'bytea','value':'00ff'}],'pk':[{'name':'id','type':'integer'}]}\n"
    "{'action':'C','timestamp':'2026-03-01 10:00:00+00','lsn':'0/10','nextlsn':'0/20'}\n",

    "{'action':'B'}\n{'action':'U','schema':'s','table':'t','columns':[{'name':'y','type':"
    "'boolean','value':false}],'identity':[{'name':'id','type':'text','value':'a'}]}\n"
    "{'action':'D','schema':'s','table':'t','identity':[{'name':'id','value':null}]}\n"
    "{'action':'T','schema':'s','table':'t'}\n{'action':'M','prefix':'p','content':'c'}\n"
    "{'action':'C','nextlsn':'1/0'}\n",
};

void fuzz_make_seeds(void)
{
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}

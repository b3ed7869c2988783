/* What a PostgreSQL source logs of schema changes: the texts that sessions have run, records, and
 * rewritten rows. A statement that is cut out of a text must be that one statement when it is read
 * alone. */
#include "base/mem.h"
#include "sources/postgres/ddl/log_reader.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

static void check_alone(const struct statement *statement, bool has_escapes)
{
    const struct token *first = &statement->tokens[0];
    const struct token *last = &statement->tokens[statement->count - 1];
    struct buf text = {0};
    struct statements again = {0};
    buf_add(&text, first->text, (size_t)(last->text - first->text) + last->size);
    split_text((struct lexer){buf_text(&text), .has_escapes = has_escapes}, &again);
    REQUIRE(again.count == 1 && again.items[0].count == statement->count);
    split_free(&again);
    buf_free(&text);
}

static void check_split(struct wire bytes)
{
    struct buf text = {0};
    buf_add(&text, bytes.at, bytes.left);
    for (int has_escapes = 0; has_escapes < 2; has_escapes++) {
        struct statements statements = {0};
        split_text((struct lexer){buf_text(&text), .has_escapes = has_escapes}, &statements);
        for (size_t i = 0; i < statements.count; i++) {
            check_alone(&statements.items[i], has_escapes);
        }
        split_free(&statements);
    }
    buf_free(&text);
}

static bool take_change(void *context, const struct change *change, struct error *err)
{
    (void)context, (void)err;
    REQUIRE(change->op != CHANGE_SCHEMA || change->schema->statement[0] != '\0');
    return true;
}

/* Each record is a kind, a detail and a body. */
void fuzz_one(struct wire input)
{
    struct log_reader reader = {.sink = {.change = take_change}, .tables = table_set_new()};
    struct error err = {0};
    bool ok = true;
    while (ok && input.left > 0) {
        struct value row[4] = {{.kind = VALUE_NULL}};
        char *copies[COUNT_OF(row)] = {0};
        struct wire piece = {0};
        for (size_t i = 1; i < COUNT_OF(row); i++) {
            piece = fuzz_piece(&input, "|");
            copies[i] = fuzz_copy(piece);
            row[i] = (struct value){piece.left > 0 ? VALUE_TEXT : VALUE_NULL, (uint32_t)piece.left,
                                    .data = copies[i]};
        }
        check_split(piece);
        ok = fuzz_accepted(log_reader_take_record(&reader, row, COUNT_OF(row), &err), &err);
        for (size_t i = 1; i < COUNT_OF(row); i++) {
            free(copies[i]);
        }
    }
    bool lacks_changes = reader.withheld != NULL;
    REQUIRE(!ok || fuzz_accepted(log_reader_finish(&reader, &err), &err) != lacks_changes);
    log_reader_free(&reader);
    table_set_free(reader.tables);
}

void fuzz_make_seeds(void)
{
    static const char *const seeds[] = {
        "statement|{\"tag\":\"CREATE INDEX\",\"ordinal\":2,\"text_id\":\"1\"}|create function f()"
        " begin atomic select E'\\';'\n'a'; end; /* /* ; */ */ create unique index concurrently"
        " on \"a;\"(b) tablespace t where $x$;$x$ -- ;",
        "statement|{\"tag\":\"GRANT\",\"ordinal\":1,\"is_nested\":true,\"temporary\":[\"t\"]}|"
        "SQL statement \"grant all on table t, lockstep.x, u to r\"\nPL/pgSQL function f()",
        "dropped|[{\"type\":\"index\",\"identity\":\"i\",\"names\":\"{i}\",\"is_replicated\":true}]"
        "||"
        "statement|{\"tag\":\"DROP INDEX\",\"ordinal\":1}|drop index concurrently i cascade",
        "statement|{\"tag\":\"ALTER TABLE\",\"ordinal\":1,\"rewrites\":[{\"reason\":4}],\"tables\":"
        "[{\"before\":{\"root\":\"a\",\"columns\":[{\"number\":1}]},\"after\":{\"root\":\"a\"}}]}|"
        "alter table a alter n type int using n::numeric(9, 2), set tablespace t",
        "start|{\"tag\":\"SELECT INTO\"}||truncate|{\"table\":\"a\",\"partition\":\"p\"}||"
        "rows|{\"table\":\"a\",\"columns\":[{\"name\":\"n\"},{\"name\":\"v\"}]}|"
        "(1,\"a\"\"\\\\\")(,\"\")|skipped|{\"tag\":\"SELECT INTO\"}|",
        "withheld|{\"table\":\"a\",\"writes\":\"1\"}||published|{\"writes\":\"2\"}|",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed(seeds[i], strlen(seeds[i]));
    }
}

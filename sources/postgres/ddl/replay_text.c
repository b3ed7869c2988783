#include "sources/postgres/ddl/replay_text.h"

#include "base/mem.h"
#include "base/text.h"
#include "sources/postgres/ddl/tablespace.h"
#include "sources/postgres/json_facts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The tokens from `first` up to `end`, with what stands between them, less any tablespace. */
static void add_span(struct buf *out, const struct statement *statement, size_t first, size_t end)
{
    const char *from = NULL;
    for (size_t at = first; at < end && at < statement->count;) {
        const struct token *token = &statement->tokens[at];
        size_t left_out = tablespace_clause_at(statement, at);
        if (left_out > 0) {
            from = NULL;
            at += left_out;
            continue;
        }
        if (from == NULL) {
            buf_add_text(out, at > first ? " " : "");
            from = token->text;
        }
        buf_add(out, from, (size_t)(token->text - from) + token->size);
        from = token->text + token->size;
        at++;
    }
}

static bool ends_with(const struct statement *statement, size_t count, const char *words)
{
    return statement->count > count && statement_has(statement, statement->count - count, words);
}

static bool is_named(const struct statement *statement, size_t at, const char *name)
{
    struct buf quoted = {0};
    buf_add_quoted(&quoted, name, '"');
    bool is = at < statement->count &&
              (token_is(statement->tokens[at], name) ||
               (statement->tokens[at].size == quoted.size &&
                memcmp(statement->tokens[at].text, quoted.data, quoted.size) == 0));
    buf_free(&quoted);
    return is;
}

static bool is_our_schema(const struct statement *statement, size_t at)
{
    return is_named(statement, at, "lockstep") || is_named(statement, at, "lockstep_source");
}

/* Whether the name at `at` is that of something temporary, or of Lockstep's. */
static bool stays_behind(const struct statement *statement, size_t at, const json_t *record)
{
    if (statement_has(statement, at + 1, ".")) {
        return is_our_schema(statement, at) || is_named(statement, at, "pg_temp");
    }
    const json_t *temporary = json_object_get(record, "temporary");
    for (size_t i = 0; i < json_array_size(temporary); i++) {
        const char *name = json_string_value(json_array_get(temporary, i));
        if (name != NULL && is_named(statement, at, name)) {
            return true;
        }
    }
    return false;
}

/* The server does not say what a GRANT or a REVOKE was about. */
static void add_grant(struct buf *out, const struct statement *statement, const json_t *record)
{
    size_t first = statement_find(statement, 0, "on") + 1;
    size_t end =
        statement_find(statement, first, statement_has(statement, 0, "grant") ? "to" : "from");
    first +=
        first + 1 < end && !statement_has(statement, first + 1, ".") &&
        (statement_has(statement, first, "table") || statement_has(statement, first, "sequence") ||
         statement_has(statement, first, "function"));
    bool has_any = false;
    for (size_t at = first, next = 0; at < end; at = next + 1) {
        next = statement_find(statement, at, ",");
        next = next < end ? next : end;
        if (!stays_behind(statement, at, record)) {
            add_span(out, statement, 0, has_any ? 0 : first);
            buf_add_text(out, has_any ? ", " : " ");
            add_span(out, statement, at, next);
            has_any = true;
        }
    }
    if (has_any) {
        buf_add_char(out, ' ');
        add_span(out, statement, end, statement->count);
    }
}

/* Large objects go by a load, and publications and subscriptions belong to one server. */
static bool is_left_out(const struct statement *statement)
{
    bool is_grant = statement_has(statement, 0, "grant") || statement_has(statement, 0, "revoke");
    size_t on = statement_find(statement, 0, "on") + 1;
    if (is_grant || statement_has(statement, 0, "alter default privileges")) {
        size_t schema = statement_find(statement, 0, "schema") + 1;
        return statement_has(statement, on, "large object") ||
               (is_our_schema(statement, schema) && !statement_has(statement, schema + 1, ","));
    }
    if (statement_has(statement, 0, "comment") || statement_has(statement, 0, "security")) {
        return statement_has(statement, on, "large object") ||
               statement_has(statement, on, "publication") ||
               statement_has(statement, on, "subscription");
    }
    return statement_has(statement, 0, "alter large object") || tablespace_is_all(statement);
}

/* A build that failed leaves an index that the target never had. One DROP can also name objects
 * that are not replicated among those that are. */
static bool add_drop(struct buf *out, const struct statement *statement, const char *tag,
                     const json_t *dropped)
{
    struct buf names = {0};
    bool is_rebuilt = text_equal(tag, "DROP INDEX");
    for (size_t i = 0; i < json_array_size(dropped); i++) {
        const json_t *object = json_array_get(dropped, i);
        if (fact_is(object, "is_replicated")) {
            buf_add_format(&names, "%s%s", names.size > 0 ? ", " : "",
                           fact_text_or_empty(object, "identity"));
        } else {
            is_rebuilt = !text_equal(tag, "DROP OWNED");
        }
    }
    if (is_rebuilt && names.size > 0) {
        buf_add_format(out, "%s IF EXISTS %s%s", tag, buf_text(&names),
                       ends_with(statement, 1, "cascade") ? " CASCADE" : "");
    }
    buf_free(&names);
    return is_rebuilt;
}

bool replay_text_detaches_concurrently(const struct statement *statement)
{
    return statement_has(statement, 0, "alter table") &&
           statement_find(statement, 0, "detach partition") + 3 < statement->count &&
           !statement_has(statement, statement->count - 2, ".") &&
           (ends_with(statement, 1, "concurrently") || ends_with(statement, 1, "finalize"));
}

void replay_text_add(struct buf *out, const struct statement *statement, const json_t *record,
                     const json_t *dropped)
{
    const char *tag = fact_text_or_empty(record, "tag");
    const char *version = fact_text(record, "version");
    size_t count = statement->count;
    size_t index = statement_has(statement, 1, "unique") ? 2 : 1;
    if (is_left_out(statement) || add_drop(out, statement, tag, dropped)) {
        return;
    }
    if (text_equal(tag, "GRANT") || text_equal(tag, "REVOKE")) {
        add_grant(out, statement, record);
    } else if (text_equal(tag, "CREATE INDEX") &&
               statement_has(statement, index, "index concurrently")) {
        add_span(out, statement, 0, index + 1);
        buf_add_char(out, ' ');
        add_span(out, statement, index + 2, count);
    } else if (text_equal(tag, "CREATE MATERIALIZED VIEW")) {
        count -= ends_with(statement, 2, "with data") ? 2 : 0;
        add_span(out, statement, 0, count);
        buf_add_text(out, ends_with(statement, 3, "with no data") ? "" : " WITH NO DATA");
    } else {
        add_span(out, statement, 0, count - replay_text_detaches_concurrently(statement));
    }
    if (version != NULL && statement_find(statement, 3, "version") == statement->count) {
        buf_add_text(out, " VERSION ");
        buf_add_quoted(out, version, '"');
    }
}

static bool continues_type(const struct statement *statement, size_t at)
{
    static const char *const words[] = {"precision", "varying", "with", "without", "time", "zone",
                                        "(",         ")",       "[",    "]",       ","};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (statement_has(statement, at, words[i])) {
            return true;
        }
    }
    return isdigit((unsigned char)statement->tokens[at].text[0]);
}

bool replay_text_only_casts(const struct statement *statement)
{
    size_t at = 0;
    while ((at = statement_find(statement, at, "using")) < statement->count) {
        size_t end = statement_find(statement, at, ",");
        if (!statement_has(statement, at + 2, ": :") || at + 4 >= end) {
            return false;
        }
        for (at += 5; at < end; at++) {
            if (!continues_type(statement, at)) {
                return false;
            }
        }
    }
    return true;
}

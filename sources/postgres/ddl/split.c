#include "sources/postgres/ddl/split.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool statement_has(const struct statement *statement, size_t at, const char *words)
{
    for (; *words != '\0'; at++) {
        size_t size = strcspn(words, " ");
        if (at >= statement->count || statement->tokens[at].size != size ||
            strncasecmp(statement->tokens[at].text, words, size) != 0) {
            return false;
        }
        words += size + (words[size] == ' ');
    }
    return true;
}

static int nesting_of(struct token token)
{
    return token_is(token, "(") - token_is(token, ")");
}

size_t statement_find(const struct statement *statement, size_t at, const char *words)
{
    for (long depth = 0; at < statement->count; at++) {
        if (depth == 0 && statement_has(statement, at, words)) {
            return at;
        }
        depth += nesting_of(statement->tokens[at]);
    }
    return statement->count;
}

/* What belongs to the whole server fires nothing, and neither do event triggers themselves. */
static bool names_shared_kind(const struct statement *statement, size_t at)
{
    static const char *const kinds[] = {"database", "tablespace", "role",         "group",
                                        "user",     "system",     "event trigger"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (statement_has(statement, at, kinds[i])) {
            return !statement_has(statement, at, "user mapping for") &&
                   !statement_has(statement, at, "user mapping if");
        }
    }
    return false;
}

/* Without ON it is about membership of a role. A table may be named "database". */
static bool grant_fires(const struct statement *statement)
{
    size_t at = statement_find(statement, 0, "on") + 1;
    bool is_shared = statement_has(statement, at, "database") ||
                     statement_has(statement, at, "tablespace") ||
                     statement_has(statement, at, "parameter");
    return at < statement->count &&
           (!is_shared || statement_has(statement, at + 1, "to") ||
            statement_has(statement, at + 1, "from") || statement_has(statement, at + 1, ",") ||
            statement_has(statement, at + 1, "."));
}

static bool fires(const struct statement *statement)
{
    struct token verb = statement->tokens[0];
    if (token_is(verb, "create") || token_is(verb, "alter") || token_is(verb, "drop")) {
        return !names_shared_kind(statement, 1);
    }
    if (token_is(verb, "comment") || token_is(verb, "security")) {
        return !names_shared_kind(statement, statement_find(statement, 0, "on") + 1);
    }
    if (token_is(verb, "grant") || token_is(verb, "revoke")) {
        return grant_fires(statement);
    }
    return token_is(verb, "import");
}

static bool opens_body(const struct statement *statement)
{
    size_t kind = statement_has(statement, 1, "or replace") ? 3 : 1;
    return statement->count > 2 && statement_has(statement, statement->count - 2, "begin atomic") &&
           statement_has(statement, 0, "create") &&
           (statement_has(statement, kind, "function") ||
            statement_has(statement, kind, "procedure"));
}

/* A semicolon does not end a statement inside a rule's parentheses, or in a body that starts with
 * BEGIN ATOMIC. Only the END of such a body stands where a statement would start. False at the end
 * of the text. */
static bool read_statement(struct lexer *lexer, struct statement *statement)
{
    size_t capacity = 0;
    long depth = 0;
    bool is_in_body = false;
    bool may_end_body = false;
    for (;;) {
        struct token token = lexer_next(lexer);
        bool is_semicolon = token_is(token, ";");
        if (token.size == 0 || (is_semicolon && depth == 0 && !is_in_body)) {
            return is_semicolon;
        }
        statement->tokens =
            mem_grow(statement->tokens, &capacity, statement->count + 1, sizeof token);
        statement->tokens[statement->count++] = token;
        depth += nesting_of(token);
        if (is_in_body) {
            is_in_body = !may_end_body || !token_is(token, "end");
            may_end_body = is_semicolon;
        } else {
            is_in_body = may_end_body = depth == 0 && opens_body(statement);
        }
    }
}

void split_text(struct lexer lexer, struct statements *statements)
{
    size_t number = 0;
    for (bool has_more = true; has_more;) {
        struct statement statement = {0};
        has_more = read_statement(&lexer, &statement);
        number += statement.count > 0;
        statement.number = number;
        statements->discards_sequences |= statement_has(&statement, 0, "discard sequences");
        if (statement.count > 0 && fires(&statement)) {
            statements->items = mem_grow(statements->items, &statements->capacity,
                                         statements->count + 1, sizeof statement);
            statements->items[statements->count++] = statement;
        } else {
            free(statement.tokens);
        }
    }
}

void split_free(struct statements *statements)
{
    for (size_t i = 0; i < statements->count; i++) {
        free(statements->items[i].tokens);
    }
    free(statements->items);
    *statements = (struct statements){0};
}

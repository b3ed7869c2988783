#include "audit/sqlite/clauses.h"

#include "audit/tokens.h"

const char *clauses_find_list(const char *sql)
{
    struct token token = token_next(&sql);
    while (token.size > 0 && !token_is(token, "(")) {
        token = token_next(&sql);
    }
    return token.text;
}

/* Passes a token, or all of a parenthesis, and gives its first token. */
static struct token next_term(const char **at)
{
    struct token first = token_next(at);
    for (size_t depth = token_is(first, "(") ? 1 : 0; depth > 0;) {
        struct token token = token_next(at);
        depth += token_is(token, "(") ? 1 : 0;
        depth -= token_is(token, ")") || token.size == 0 ? 1 : 0;
    }
    return first;
}

static void add_next_term(struct buf *out, const char *label, const char **at)
{
    const char *start = next_term(at).text;
    buf_add_text(out, label);
    tokens_add_plain(out, start, *at);
}

static bool is_next(const char *at, const char *word)
{
    return token_is(token_next(&at), word);
}

static void read_clause(struct token word, const char **at, struct buf *column,
                        struct buf *constraint)
{
    if (token_is(word, "CHECK")) {
        add_next_term(constraint, "CHECK ", at);
    } else if (token_is(word, "ON") && is_next(*at, "CONFLICT")) {
        (void)token_next(at);
        add_next_term(constraint, "ON CONFLICT ", at);
    } else if (token_is(word, "INITIALLY") && is_next(*at, "DEFERRED")) {
        buf_add_text(constraint, "INITIALLY DEFERRED");
    } else if (token_is(word, "COLLATE") && !is_next(*at, "BINARY")) {
        add_next_term(column, " COLLATE ", at);
    } else if (token_is(word, "AS")) {
        add_next_term(column, " GENERATED ALWAYS AS ", at);
    } else if (token_is(word, "AUTOINCREMENT")) {
        buf_add_text(column, " AUTOINCREMENT");
    }
}

void clauses_read(const char **at, const char *table, struct buf *column, struct facts *facts)
{
    struct buf constraint = {0};
    (void)token_next(at);
    struct token word = next_term(at);
    while (word.size > 0 && !token_is(word, ",") && !token_is(word, ")")) {
        constraint.size = 0;
        read_clause(word, at, column, &constraint);
        if (constraint.size > 0) {
            facts_add(facts, (struct fact){"constraint", table, buf_text(&constraint), ""});
        }
        word = next_term(at);
    }
    *at = word.text;
    buf_free(&constraint);
}

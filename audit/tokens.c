#include "audit/tokens.h"

#include <ctype.h>
#include <string.h>

static void add_plain(struct buf *out, struct token token)
{
    if (*token.text == '\'') {
        buf_add(out, token.text, token.size);
        return;
    }
    size_t margin = token.size >= 2 && strchr("\"`[", *token.text) != NULL ? 1 : 0;
    for (size_t i = margin; i < token.size - margin; i++) {
        buf_add_char(out, (char)tolower((unsigned char)token.text[i]));
    }
}

static bool is_joined(struct token last, struct token token)
{
    return last.size == 0 || strchr("(.", *last.text) != NULL ||
           strchr("),.", *token.text) != NULL ||
           (strchr("<>!=|", *last.text) != NULL && strchr("<>=|", *token.text) != NULL);
}

void tokens_add_plain(struct buf *out, const char *text, const char *end)
{
    struct token last = {0};
    struct token token = token_next(&text);
    while (token.size > 0 && (end == NULL || token.text < end)) {
        buf_add_text(out, is_joined(last, token) ? "" : " ");
        add_plain(out, token);
        last = token;
        token = token_next(&text);
    }
}

/* To PostgreSQL a bracket quotes nothing. */
static struct token next_in_query(const char **at)
{
    const char *start = *at + strspn(*at, " \n\t");
    *at = token_skip(start);
    return (struct token){start, (size_t)(*at - start)};
}

/* Of "orders.id", but not of a function's schema. */
static bool is_at_qualifier(const char *at)
{
    struct token name = next_in_query(&at);
    return name.size > 0 && !isdigit((unsigned char)*name.text) && *at == '.' &&
           *token_skip(at + 1) != '(';
}

static bool is_at_label(const char *at)
{
    return token_is(next_in_query(&at), "AS");
}

/* Skips the two tokens of something that just one of the texts has next. */
static bool skip_lone(const char **a, const char **b, bool (*is_at)(const char *))
{
    bool in_a = is_at(*a);
    if (in_a == is_at(*b)) {
        return false;
    }
    (void)next_in_query(in_a ? a : b);
    (void)next_in_query(in_a ? a : b);
    return true;
}

bool tokens_same_query(const char *a, const char *b)
{
    for (;;) {
        if (skip_lone(&a, &b, is_at_label) || skip_lone(&a, &b, is_at_qualifier)) {
            continue;
        }
        struct token left = next_in_query(&a);
        struct token right = next_in_query(&b);
        if (left.size != right.size || memcmp(left.text, right.text, left.size) != 0) {
            return false;
        }
        if (left.size == 0) {
            return true;
        }
    }
}

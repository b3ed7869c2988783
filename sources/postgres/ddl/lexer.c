#include "sources/postgres/ddl/lexer.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define SPACES " \t\n\r\f\v"

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static bool is_end(const struct lexer *lexer, const char *at)
{
    return *at == '\0' ||
           (lexer->is_in_context && *at == '"' &&
            (at[1] == '\0' || text_starts_with(at, "\"\nPL/") || text_starts_with(at, "\"\nSQL ")));
}

static const char *skip_block_comment(const char *at)
{
    for (size_t depth = 0; *at != '\0';) {
        if (text_starts_with(at, "/*")) {
            depth++;
            at += 2;
        } else if (!text_starts_with(at, "*/")) {
            at++;
        } else {
            at += 2;
            if (--depth == 0) {
                break;
            }
        }
    }
    return at;
}

static const char *skip_spaces(const struct lexer *lexer, const char *at)
{
    for (at += strspn(at, SPACES); text_starts_with(at, "--"); at += strspn(at, SPACES)) {
        while (!is_end(lexer, at) && *at != '\n' && *at != '\r') {
            at++;
        }
    }
    return at;
}

/* A string goes on, by the same rules, in one that starts on a later line. */
static const char *skip_quoted(const struct lexer *lexer, const char *at, bool has_escapes)
{
    const char quote = *at++;
    while (*at != '\0') {
        if (*at != quote) {
            at += has_escapes && *at == '\\' && at[1] != '\0' ? 2 : 1;
            continue;
        }
        at++;
        const char *next = quote == '\'' ? skip_spaces(lexer, at) : at;
        if (*next != quote || (next != at && at + strcspn(at, "\n\r") >= next)) {
            break;
        }
        at = next + 1;
    }
    return at;
}

static const char *skip_dollar(const char *at)
{
    const char *end = at + 1;
    while (!isdigit((unsigned char)at[1]) && is_word_byte(*end)) {
        end++;
    }
    if (*end != '$') {
        return at + 1;
    }
    size_t size = (size_t)(++end - at);
    while (*end != '\0' && strncmp(end, at, size) != 0) {
        end++;
    }
    return *end == '\0' ? end : end + size;
}

static const char *skip_token(const struct lexer *lexer, const char *at)
{
    if ((*at == 'e' || *at == 'E') && at[1] == '\'') {
        return skip_quoted(lexer, at + 1, true);
    }
    if (*at == '\'' || *at == '"') {
        return skip_quoted(lexer, at, *at == '\'' && lexer->has_escapes);
    }
    if (*at == '$') {
        return skip_dollar(at);
    }
    if (isdigit((unsigned char)*at)) {
        return at + strspn(at, "0123456789");
    }
    if (!is_word_byte(*at)) {
        return at + 1;
    }
    while (is_word_byte(*at) || *at == '$') {
        at++;
    }
    return at;
}

struct token lexer_next(struct lexer *lexer)
{
    const char *start = skip_spaces(lexer, lexer->at);
    while (text_starts_with(start, "/*")) {
        start = skip_spaces(lexer, skip_block_comment(start));
    }
    lexer->at = is_end(lexer, start) ? start : skip_token(lexer, start);
    return (struct token){start, (size_t)(lexer->at - start)};
}

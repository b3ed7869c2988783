#include "db/token.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static const char *skip_past(const char *at, const char *closer)
{
    const char *found = strstr(at, closer);
    return found != NULL ? found + strlen(closer) : at + strlen(at);
}

const char *token_skip_blank(const char *at)
{
    if (text_starts_with(at, "--")) {
        return skip_past(at, "\n");
    }
    if (text_starts_with(at, "/*")) {
        return skip_past(at + 2, "*/");
    }
    return isspace((unsigned char)*at) ? at + 1 : at;
}

const char *token_skip(const char *at)
{
    if (*at == '\'' || *at == '"' || *at == '`') {
        const char quote[] = {*at, '\0'};
        while (*at == *quote) {
            at = skip_past(at + 1, quote);
        }
        return at;
    }
    if (!is_word_byte(*at)) {
        return *at == '\0' ? at : at + 1;
    }
    while (is_word_byte(*at)) {
        at++;
    }
    return at;
}

struct token token_next(const char **at)
{
    const char *start = *at;
    for (const char *next; (next = token_skip_blank(start)) != start;) {
        start = next;
    }
    *at = *start == '[' ? skip_past(start, "]") : token_skip(start);
    return (struct token){start, (size_t)(*at - start)};
}

bool token_is(struct token token, const char *text)
{
    return token.size == strlen(text) && strncasecmp(token.text, text, token.size) == 0;
}

void token_add_name(struct buf *out, struct token token)
{
    size_t quotes = token.size > 1 && !is_word_byte(token.text[0]);
    for (size_t i = quotes; i + quotes < token.size; i++) {
        buf_add_char(out, token.text[i]);
        i += quotes > 0 && token.text[i] == token.text[0] && token.text[0] != '[';
    }
}

/* The text is searched, and not parsed: a secret may be inside a function's body or a comment. */
#include "message/statement_secrets.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

#define SPACE " \t\n\r\f\v"

enum {
    SHORTEST_SECRET = 4, /* A shorter string would be found in the message's own words. */
};

static bool follows(const char *start, const char *at, const char *word)
{
    size_t size = strlen(word);
    return (size_t)(at - start) >= size && strncasecmp(at - size, word, size) == 0;
}

/* Each wrapper has its own names for secrets, so no option is shown. */
static bool is_options_list(const char *start, const char *at)
{
    if (!follows(start, at, "options") || follows(start, at, " table options") ||
        follows(start, at, "_options") || follows(start, at, ".options")) {
        return false;
    }
    const char *next = at + strspn(at, SPACE);
    return *next == '(' || text_starts_with(next, "/*") || text_starts_with(next, "--");
}

static bool is_password(const char *start, const char *at)
{
    if (!follows(start, at, "password")) {
        return false;
    }
    const char *next = at + strspn(at, "\"" SPACE);
    next += *next == 'e' || *next == 'E';
    return *next == '\'' || *next == '=' || *next == '$';
}

static bool is_url_with_user(const char *at)
{
    return text_starts_with(at, "://") && at[strcspn(at, "@" SPACE)] == '@';
}

size_t statement_shown_size(const char *statement)
{
    const char *at = statement;
    while (*at != '\0' && !is_options_list(statement, at) && !is_password(statement, at) &&
           !is_url_with_user(at)) {
        at++;
    }
    return (size_t)(at - statement);
}

static void mask(char *message, const char *secret, size_t size)
{
    for (char *at = message; (at = memmem(at, strlen(at), secret, size)) != NULL; at += size) {
        memset(at, '*', size);
    }
}

/* Every piece between two quotes counts, whichever of them opens a string. */
void statement_mask_secrets(const char *statement, char *message)
{
    for (const char *at = statement + statement_shown_size(statement); *at != '\0';) {
        size_t size = strcspn(at, "'$");
        if (size >= SHORTEST_SECRET) {
            mask(message, at, size);
        }
        at += size + (at[size] != '\0');
    }
}

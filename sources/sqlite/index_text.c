#include "sources/sqlite/index_text.h"

#include "base/buf.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static size_t size_through(const char *text, size_t from, const char *closer)
{
    const char *end = strstr(text + from, closer);
    return end != NULL ? (size_t)(end - text) + strlen(closer) : strlen(text);
}

/* A doubled quote reads as two tokens side by side, which does no harm here. */
static size_t token_size(const char *text, bool *blank)
{
    *blank = true;
    if (text_starts_with(text, "--")) {
        return size_through(text, 2, "\n");
    }
    if (text_starts_with(text, "/*")) {
        return size_through(text, 2, "*/");
    }
    *blank = isspace((unsigned char)*text) || *text == ';';
    if (strchr("'\"`[", *text) != NULL) {
        return size_through(text, 1, *text == '[' ? "]" : (const char[]){*text, '\0'});
    }
    size_t size = 1;
    while (in_word(*text) && in_word(text[size])) {
        size++;
    }
    return size;
}

static bool is_word(const char *token, size_t size, const char *word)
{
    return size == strlen(word) && strncasecmp(token, word, size) == 0;
}

/* Copies tokens up to the next `stops` character outside parentheses, and returns where it is. */
static const char *copy_until(const char *text, const char *stops, struct buf *out)
{
    int depth = 0;
    size_t kept = 0;
    out->size = 0;
    while (*text != '\0' && (depth > 0 || strchr(stops, *text) == NULL)) {
        bool blank = false;
        size_t size = token_size(text, &blank);
        depth += (*text == '(') - (*text == ')');
        buf_add(out, blank ? " " : text, blank ? 1 : size);
        bool is_order =
            *stops == ',' && (is_word(text, size, "asc") || is_word(text, size, "desc"));
        if (!blank && !is_order) {
            kept = out->size;
        }
        text += size;
    }
    out->size = kept;
    return text;
}

bool index_text_split(const char *sql, struct arena *arena, const char **terms, size_t count,
                      const char **where)
{
    struct buf part = {0};
    size_t found = 0;
    sql = copy_until(sql, "(", &part);
    while ((*sql == '(' || *sql == ',') && found < count) {
        sql = copy_until(sql + 1, ",)", &part);
        terms[found++] = arena_strdup(arena, buf_text(&part));
    }
    bool ok = found == count && *sql == ')';
    *where = NULL;
    if (ok) {
        copy_until(sql + 1, "", &part);
        const char *rest = buf_text(&part);
        rest += strspn(rest, " ");
        if (strncasecmp(rest, "where", strlen("where")) == 0) {
            *where = arena_strdup(arena, rest + strlen("where"));
        }
    }
    buf_free(&part);
    return ok;
}

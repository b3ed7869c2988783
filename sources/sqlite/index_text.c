#include "sources/sqlite/index_text.h"

#include "base/buf.h"
#include "db/token.h"

#include <string.h>
#include <strings.h>

/* Copies tokens up to the next `stops` character outside parentheses, and returns where it is. */
static const char *copy_until(const char *text, const char *stops, struct buf *out)
{
    int depth = 0;
    size_t kept = 0;
    out->size = 0;
    while (*text != '\0' && (depth > 0 || strchr(stops, *text) == NULL)) {
        const char *next = token_skip_blank(text);
        bool blank = next != text || *text == ';';
        struct token token = next != text ? (struct token){" ", 1} : token_next(&next);
        depth += (*text == '(') - (*text == ')');
        buf_add(out, blank ? " " : token.text, token.size);
        bool is_order = *stops == ',' && (token_is(token, "asc") || token_is(token, "desc"));
        if (!blank && !is_order) {
            kept = out->size;
        }
        text = next;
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

#include "targets/sqlite/partition_condition.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz_" DIGITS

struct rewriter {
    const char *at;
    struct partition_condition *out;
    struct buf text;   /* Of the last literal. */
    struct buf column; /* The last one named, quoted. */
    bool is_ordering;  /* The last operator was not equality. */
};

static bool take(struct rewriter *rewriter, const char *text)
{
    bool found = text_starts_with(rewriter->at, text);
    rewriter->at += found ? strlen(text) : 0;
    return found;
}

/* Into `text`, without its quotes. */
static bool take_quoted(struct rewriter *rewriter)
{
    char quote = *rewriter->at++;
    rewriter->text.size = 0;
    for (; *rewriter->at != '\0'; rewriter->at++) {
        if (*rewriter->at == quote && *++rewriter->at != quote) {
            return true;
        }
        buf_add_char(&rewriter->text, *rewriter->at);
    }
    return false;
}

static bool is_modern_date(const char *text)
{
    return (strspn(text, DIGITS) == 4 && strstr(text, "BC") == NULL) ||
           text_equal(text, "infinity") || text_equal(text, "-infinity");
}

static void skip_modifier(struct rewriter *rewriter)
{
    if (take(rewriter, "(")) {
        rewriter->at += strspn(rewriter->at, DIGITS);
        (void)take(rewriter, ")");
    }
}

static bool take_date_type(struct rewriter *rewriter)
{
    if (!take(rewriter, "::timestamp")) {
        return take(rewriter, "::date");
    }
    skip_modifier(rewriter);
    return take(rewriter, " with time zone") || take(rewriter, " without time zone");
}

static bool rewrite_literal(struct rewriter *rewriter)
{
    if (!take_quoted(rewriter)) {
        return false;
    }
    const char *text = buf_text(&rewriter->text);
    if (take(rewriter, "::integer") || take(rewriter, "::bigint") || take(rewriter, "::smallint")) {
        int64_t number = 0;
        buf_add_format(&rewriter->out->rows, " %s ", text);
        return text_to_int64(text, strlen(text), &number);
    }
    buf_add_quoted(&rewriter->out->rows, text, '\'');
    if (take_date_type(rewriter)) {
        const char *column = buf_text(&rewriter->column);
        struct buf *unordered = &rewriter->out->unordered;
        if (strstr(buf_text(unordered), column) == NULL) {
            buf_add_format(unordered, " OR %s GLOB '*BC' OR %s GLOB '[0-9][0-9][0-9][0-9][0-9]*'",
                           column, column);
        }
        return is_modern_date(text);
    }
    if (take(rewriter, "::text") || take(rewriter, "::character varying")) {
        skip_modifier(rewriter);
        return !rewriter->is_ordering;
    }
    return take(rewriter, "::uuid");
}

/* In backticks, since SQLite reads a missing column in double quotes as a text. A name before a
 * parenthesis is a function's. */
static bool rewrite_column(struct rewriter *rewriter)
{
    size_t size = strspn(rewriter->at, NAME_CHARACTERS);
    rewriter->text.size = 0;
    buf_add(&rewriter->text, rewriter->at, size);
    rewriter->at += size;
    if (size == 0 && (*rewriter->at != '"' || !take_quoted(rewriter))) {
        return false;
    }
    const char *name = buf_text(&rewriter->text);
    if (size > 0 &&
        (strspn(name, DIGITS) == size || text_equal(name, "true") || text_equal(name, "false"))) {
        buf_add_text(&rewriter->out->rows, name);
    } else {
        rewriter->column.size = 0;
        buf_add_quoted(&rewriter->column, name, '`');
        buf_add_text(&rewriter->out->rows, buf_text(&rewriter->column));
    }
    return rewriter->at[strspn(rewriter->at, " ")] != '(';
}

static bool rewrite_token(struct rewriter *rewriter)
{
    static const struct {
        const char *from;
        const char *to;
    } words[] = {
        {" IS NOT NULL", NULL},
        {" IS NULL", NULL},
        {" = ANY (ARRAY[", " IN ("},
        {" AND ", NULL},
        {" OR ", NULL},
        {"NOT ", NULL},
        {" >= ", NULL},
        {" <= ", NULL},
        {" > ", NULL},
        {" < ", NULL},
        {" = ", NULL},
        {", ", NULL},
        {")::text", ")"},
        {"])", ")"},
        {"(", NULL},
        {")", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *from = words[i].from;
        if (take(rewriter, from)) {
            buf_add_text(&rewriter->out->rows, words[i].to != NULL ? words[i].to : from);
            rewriter->is_ordering = strpbrk(from, "<>") != NULL;
            return true;
        }
    }
    return *rewriter->at == '\'' ? rewrite_literal(rewriter) : rewrite_column(rewriter);
}

bool partition_condition_rewrite(const char *constraint, struct partition_condition *condition)
{
    struct rewriter rewriter = {.at = constraint, .out = condition};
    bool ok = *constraint != '\0';
    buf_add_text(&condition->unordered, "0");
    while (ok && *rewriter.at != '\0') {
        ok = rewrite_token(&rewriter);
    }
    buf_free(&rewriter.text);
    buf_free(&rewriter.column);
    return ok;
}

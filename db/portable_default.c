/* Tells constants and the present time from other defaults, in the SQL that catalogs give. No I/O.
 */
#include "db/portable_dialect.h"

#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "message/binary.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

struct spelling {
    const char *sql; /* Without spaces. */
    enum portable_default kind;
};

static enum portable_default look_up(const char *sql, const struct spelling *spellings,
                                     size_t count)
{
    struct buf packed = {0};
    for (bool quoted = false; *sql != '\0'; sql++) {
        quoted = quoted != (*sql == '\'');
        if (quoted || !isspace((unsigned char)*sql)) {
            buf_add_char(&packed, *sql);
        }
    }
    enum portable_default kind = DEFAULT_OTHER;
    for (size_t i = 0; i < count; i++) {
        kind = strcasecmp(buf_text(&packed), spellings[i].sql) == 0 ? spellings[i].kind : kind;
    }
    /* To strftime, %S is something other than %s. */
    kind = strstr(buf_text(&packed), "%S") == NULL ? kind : DEFAULT_OTHER;
    buf_free(&packed);
    return kind;
}

static struct value copy_value(enum value_kind kind, const char *data, size_t size,
                               struct arena *arena)
{
    return (struct value){
        .kind = kind, .size = (uint32_t)size, .data = arena_copy(arena, data, size)};
}

/* Each reader returns what follows the literal that `sql` starts with; NULL if it is no such. */

static const char *read_string(const char *sql, struct arena *arena, struct value *value)
{
    struct buf text = {0};
    const char *at = sql + 1;
    for (; *at != '\0' && (*at != *sql || at[1] == *sql); at += *at == *sql ? 2 : 1) {
        buf_add_char(&text, *at);
    }
    *value = copy_value(VALUE_TEXT, buf_text(&text), text.size, arena);
    buf_free(&text);
    return *at != '\0' ? at + 1 : NULL;
}

static const char *read_number(const char *sql, struct arena *arena, struct value *value)
{
    sql += *sql == '+';
    char *end = NULL;
    (void)strtod(sql, &end);
    size_t size = (size_t)(end - sql);
    if (size == 0 || strspn(sql, DIGITS "+-.eE") < size) {
        return NULL;
    }
    *value = (struct value){.kind = VALUE_INT};
    if (!text_to_int64(sql, size, &value->integer)) {
        *value = copy_value(VALUE_DECIMAL, sql, size, arena);
    }
    return end;
}

static const char *read_blob(const char *sql, struct arena *arena, struct value *value)
{
    const char *digits = sql + strlen("x'");
    size_t count = strspn(digits, DIGITS "abcdefABCDEF");
    size_t size = 0;
    char *bytes = arena_alloc(arena, count + 1, 1);
    bool ok = binary_from_hex(digits, count, bytes, &size) && digits[count] == '\'';
    *value = (struct value){.kind = VALUE_BYTES, .size = (uint32_t)size, .data = bytes};
    return ok ? digits + count + 1 : NULL;
}

static const char *read_literal(const char *sql, struct arena *arena, struct value *value)
{
    static const struct {
        const char *word;
        struct value value;
    } words[] = {
        {"null", {.kind = VALUE_NULL}},
        {"true", {.kind = VALUE_INT, .integer = 1}},
        {"false", {.kind = VALUE_INT, .integer = 0}},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strncasecmp(sql, words[i].word, strlen(words[i].word)) == 0) {
            *value = words[i].value;
            return sql + strlen(words[i].word);
        }
    }
    if (strncasecmp(sql, "x'", strlen("x'")) == 0) {
        return read_blob(sql, arena, value);
    }
    return *sql == '\'' ? read_string(sql, arena, value) : read_number(sql, arena, value);
}

static enum portable_default kind_of(const struct value *constant)
{
    return constant->kind == VALUE_NULL ? DEFAULT_NONE : DEFAULT_CONSTANT;
}

void portable_read_sqlite_default(const char *sql, struct arena *arena,
                                  struct portable_column *column)
{
    static const struct spelling spellings[] = {
        {"current_timestamp", DEFAULT_TIMESTAMP},
        {"datetime('now')", DEFAULT_TIMESTAMP},
        {"datetime()", DEFAULT_TIMESTAMP},
        {"current_date", DEFAULT_DATE},
        {"date('now')", DEFAULT_DATE},
        {"date()", DEFAULT_DATE},
        {"current_time", DEFAULT_TIME},
        {"time('now')", DEFAULT_TIME},
        {"time()", DEFAULT_TIME},
        {"unixepoch()", DEFAULT_UNIX_SECONDS},
        {"unixepoch('now')", DEFAULT_UNIX_SECONDS},
        {"strftime('%s','now')", DEFAULT_UNIX_SECONDS},
        {"cast(strftime('%s','now')asinteger)", DEFAULT_UNIX_SECONDS},
    };
    /* A default can name no column, so a word in double quotes is a string. */
    const char *rest = (*sql == '"' ? read_string : read_literal)(sql, arena, &column->constant);
    column->default_kind = rest != NULL && *rest == '\0'
                               ? kind_of(&column->constant)
                               : look_up(sql, spellings, COUNT_OF(spellings));
}

/* The server writes a constant as 5, (5)::numeric or '-5'::integer, and puts parentheses around all
 * of any longer expression. */
void portable_read_postgres_default(const char *sql, struct arena *arena,
                                    struct portable_column *column)
{
    static const struct spelling spellings[] = {
        {"now()", DEFAULT_TIMESTAMP},
        {"current_timestamp", DEFAULT_TIMESTAMP},
        {"current_timestamp(3)", DEFAULT_TIMESTAMP},
        {"current_timestamp(6)", DEFAULT_TIMESTAMP},
        {"localtimestamp", DEFAULT_TIMESTAMP},
        {"transaction_timestamp()", DEFAULT_TIMESTAMP},
        {"statement_timestamp()", DEFAULT_TIMESTAMP},
        {"clock_timestamp()", DEFAULT_TIMESTAMP},
        {"timezone('utc'::text,now())", DEFAULT_TIMESTAMP},
        {"(now()attimezone'utc'::text)", DEFAULT_TIMESTAMP},
        {"current_date", DEFAULT_DATE},
        {"(now())::date", DEFAULT_DATE},
        {"current_time", DEFAULT_TIME},
        {"localtime", DEFAULT_TIME},
    };
    bool wrapped = *sql == '(';
    const char *rest =
        (wrapped ? read_number : read_literal)(sql + wrapped, arena, &column->constant);
    if (rest != NULL && wrapped) {
        rest = *rest == ')' ? rest + 1 : NULL;
    }
    column->default_kind = rest != NULL && (*rest == '\0' || text_starts_with(rest, "::"))
                               ? kind_of(&column->constant)
                               : look_up(sql, spellings, COUNT_OF(spellings));
}

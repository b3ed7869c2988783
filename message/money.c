#include "message/money.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool money_is_type(const char *type)
{
    return type[0] == 'm' && (text_equal(type, "money") || text_equal(type, "money[]"));
}

bool money_is_in(const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (money_is_type(table->columns[i].type)) {
            return true;
        }
    }
    return false;
}

static bool rewrite_element(const char *text, size_t size, money_rewriter *add, void *context,
                            struct buf *out)
{
    struct buf element = {0};
    bool ok = add(context, text, size, &element);
    const char *quote = strchr(buf_text(&element), ',') != NULL ? "\"" : "";
    buf_add_text(out, quote);
    buf_add(out, buf_text(&element), element.size);
    buf_add_text(out, quote);
    buf_free(&element);
    return ok;
}

bool money_rewrite(const char *text, size_t size, money_rewriter *add, void *context,
                   struct buf *out)
{
    const char *end = text + size;
    const char *at = memchr(text, '{', size);
    if (at == NULL) {
        return add(context, text, size, out);
    }
    buf_add(out, text, (size_t)(at - text)); /* Its bounds. */
    bool ok = true;
    while (ok && at < end) {
        if (strchr("{}, ", *at) != NULL) {
            buf_add_char(out, *at++);
            continue;
        }
        bool quoted = *at == '"';
        const char *start = at + quoted;
        for (at = start; at < end && strchr(quoted ? "\"" : ",}", *at) == NULL;) {
            at++;
        }
        ok = rewrite_element(start, (size_t)(at - start), add, context, out);
        at += quoted && at < end;
    }
    return ok;
}

/* An array's NULL has no digits, and stays as it is. */
static bool add_amount(void *context, const char *text, size_t size, struct buf *out)
{
    size_t scale = (size_t) * (const int *)context;
    if (memchr(text, '$', size) == NULL) {
        buf_add(out, text, size);
        return true;
    }
    uint64_t count = 0;
    for (size_t i = 0; i < size; i++) {
        count = isdigit((unsigned char)text[i]) ? count * 10 + (uint64_t)(text[i] - '0') : count;
    }
    char digits[32];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%0*" PRIu64, (int)scale + 1, count);
    buf_add_format(out, "%s%.*s%s%s", text[0] == '-' ? "-" : "", (int)(length - scale), digits,
                   scale > 0 ? "." : "", digits + length - scale);
    return true;
}

void money_to_amounts(struct value *value, int scale, struct arena *arena)
{
    if (value->kind != VALUE_TEXT) {
        return;
    }
    struct buf text = {0};
    (void)money_rewrite(value->data, value->size, add_amount, &scale, &text);
    value->size = (uint32_t)text.size;
    value->data = arena_copy(arena, buf_text(&text), text.size);
    buf_free(&text);
}

const struct value *money_row_to_amounts(const struct table *table, const struct value *row,
                                         int scale, struct arena *arena)
{
    if (row == NULL) {
        return NULL;
    }
    struct value *copy = arena_alloc(arena, table->column_count, sizeof *copy);
    for (size_t i = 0; i < table->column_count; i++) {
        copy[i] = row[i];
        if (money_is_type(table->columns[i].type)) {
            money_to_amounts(&copy[i], scale, arena);
        }
    }
    return copy;
}

void money_add_count(struct buf *out, int64_t count)
{
    char digits[32];
    uint64_t magnitude = count < 0 ? 0 - (uint64_t)count : (uint64_t)count;
    int whole = snprintf(digits, sizeof digits, "%03" PRIu64, magnitude) - MONEY_PINNED_SCALE;
    buf_add_text(out, count < 0 ? "-$" : "$");
    for (int i = 0; i < whole; i++) {
        buf_add_text(out, i > 0 && (whole - i) % 3 == 0 ? "," : "");
        buf_add_char(out, digits[i]);
    }
    buf_add_format(out, ".%s", digits + whole);
}

#include "message/schema_change.h"

#include "base/text.h"
#include "message/statement_secrets.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

bool schema_change_has_effect(const struct schema_change *change, enum effect_kind kind,
                              const char *table)
{
    for (size_t i = 0; i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        if (effect->kind == kind && (table == NULL || text_equal(effect->table, table))) {
            return true;
        }
    }
    return false;
}

static void add_on_one_line(struct buf *out, const char *text)
{
    struct buf words = {0};
    for (; *text != '\0' && words.size < 2 * sizeof(struct statement_summary); text++) {
        if (!isspace((unsigned char)*text)) {
            buf_add_char(&words, *text);
        } else if (words.size > 0 && text[1] != '\0' && !isspace((unsigned char)text[1])) {
            buf_add_char(&words, ' ');
        }
    }
    text_add_printable(out, buf_text(&words));
    buf_free(&words);
}

struct statement_summary schema_change_summary(const struct schema_change *change)
{
    struct statement_summary summary;
    struct buf line = {0};
    bool is_known = change->statement != NULL && change->statement[0] != '\0';
    add_on_one_line(&line, is_known ? change->statement : "a schema change");
    const char *text = buf_text(&line);
    size_t size = statement_shown_size(text);
    if (size > sizeof summary.text - sizeof STATEMENT_ELLIPSIS) {
        size = sizeof summary.text - sizeof STATEMENT_ELLIPSIS;
        while (((unsigned char)text[size] & 0xc0) == 0x80) {
            size--;
        }
    }
    (void)snprintf(summary.text, sizeof summary.text, "%.*s%s", (int)size, text,
                   size < line.size ? STATEMENT_ELLIPSIS : "");
    buf_free(&line);
    return summary;
}

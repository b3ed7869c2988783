#include "targets/naming.h"

#include "base/mem.h"
#include "message/json_write.h"

#include <stdlib.h>

#define SHOWN_KEY_BYTES 200

void target_add_shown_key(struct buf *out, const struct table *table, const struct value *key)
{
    size_t end = out->size + SHOWN_KEY_BYTES;
    json_write_values(out, table, key);
    if (out->size > end) {
        out->size = end;
        while ((out->data[out->size] & 0xC0) == 0x80) {
            out->size--;
        }
        buf_add_text(out, "...");
    }
}

static void describe_key(struct buf *out, const struct change *change, const bool *in_primary_key)
{
    const struct value *shown = change->key != NULL ? change->key : change->row;
    struct value *primary = mem_zeroed(change->table->column_count + 1, sizeof *primary);
    for (size_t i = 0; change->key == NULL && i < change->table->column_count; i++) {
        if (in_primary_key[i] && change->row[i].kind != VALUE_ABSENT) {
            primary[i] = change->row[i];
            shown = primary;
        }
    }
    target_add_shown_key(out, change->table, shown);
    free(primary);
}

bool target_name_change(const char *table, const struct change *change, const bool *in_primary_key,
                        struct error *err)
{
    if (change->key == NULL && change->row == NULL) {
        return error_wrap(err, "table %s", table);
    }
    struct buf key = {0};
    describe_key(&key, change, in_primary_key);
    error_record_context(err, "table %s, %s of %s", table, change_op_name(change->op),
                         buf_text(&key));
    buf_free(&key);
    return false;
}

#include "tests/fuzz/sample.h"

#include "base/mem.h"
#include "message/encode.h"

#include <stdlib.h>

static void add_frame(void *out, struct frame *frame)
{
    buf_add(out, frame->bytes, frame->size);
    free(frame);
}

static void add_barrier(struct encoder *encoder, struct table_set *tables, const struct change *row)
{
    const struct schema_change schema = {
        .dialect = "SQLite",
        .statement = "ALTER TABLE t RENAME TO v",
        .settings = &(struct schema_setting){"a", "b"},
        .setting_count = 1,
        .effects = &(struct schema_effect){EFFECT_TABLE_RENAMED, "t", .new_name = "v"},
        .effect_count = 1,
        .facts = &(struct fact){"column", "v", "id", "int"},
        .fact_count = 1,
    };
    const struct change change = change_of_schema(&schema, tables);
    encoder_change(encoder, row);
    encoder_change(encoder, &change);
    encoder_barrier(encoder, BARRIER_WHOLE);
    encoder_commit(encoder, 500, 5);
}

void sample_add_frames(struct buf *out, size_t body_limit)
{
    static const struct column columns[] = {{"id", "int"}, {"a", ""}, {"b", ""}, {"c", "text"}};
    static const struct value key[COUNT_OF(columns)] = {{VALUE_INT, .integer = -300}};
    static const struct value rows[][COUNT_OF(columns)] = {
        {{VALUE_INT, .integer = 1},
         {.kind = VALUE_NULL},
         {VALUE_BOOL, .boolean = true},
         {VALUE_TEXT, 2, .data = "hi"}},
        {{.kind = VALUE_ABSENT},
         {VALUE_FLOAT, .real = 0.5},
         {VALUE_DECIMAL, 4, .data = "1.25"},
         {VALUE_BYTES, 2, .data = "\0\xff"}},
    };
    struct table_set *tables = table_set_new();
    const struct table *wide = table_set_intern(tables, &(struct table){"t", columns, 4, 0});
    const struct table *narrow = table_set_intern(tables, &(struct table){"s.u", columns, 1, 0});
    const struct change changes[] = {
        {CHANGE_INSERT, wide, NULL, rows[0], .schema = NULL},
        {CHANGE_UPDATE, wide, key, rows[1], .schema = NULL},
        {CHANGE_DELETE, narrow, key, NULL, .schema = NULL},
        {CHANGE_TRUNCATE, narrow, NULL, NULL, .schema = NULL},
    };
    struct encoder *encoder = encoder_new(&(struct encoder_options){
        .epoch = 1,
        .next_sequence = 1,
        .frame_limit = FRAME_HEADER_SIZE + body_limit,
        .emit = add_frame,
        .context = out,
    });
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        encoder_change(encoder, &changes[i]);
        if (i % 2 == 1) {
            encoder_commit(encoder, (lsn_t)(100 * i), 5);
        }
    }
    add_barrier(encoder, tables, &changes[0]);
    encoder_change(encoder, &changes[1]);
    encoder_abort(encoder);
    encoder_commit(encoder, 1000, 6);
    encoder_cut(encoder);
    encoder_free(encoder);
    table_set_free(tables);
}

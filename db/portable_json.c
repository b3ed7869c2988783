#include "db/portable_json.h"

#include "base/text.h"
#include "db/portable_dialect.h"

#include <inttypes.h>
#include <yajl/yajl_tree.h>

static void add_text(struct buf *out, const char *before, const char *text)
{
    buf_add_text(out, before);
    if (text != NULL) {
        text_add_json(out, text);
    } else {
        buf_add_text(out, "null");
    }
}

static void add_flag(struct buf *out, const char *key, bool flag)
{
    buf_add_format(out, ",\"%s\":%s", key, flag ? "true" : "false");
}

static void write_index(struct buf *out, const struct portable_index *index)
{
    add_text(out, "{\"name\":", index->name);
    add_flag(out, "unique", index->is_unique);
    add_flag(out, "primary", index->is_primary);
    buf_add_text(out, ",\"columns\":[");
    for (size_t i = 0; i < index->part_count; i++) {
        const struct portable_index_part *part = &index->parts[i];
        buf_add_format(out, "%s{\"number\":%" PRId64 ",\"equality\":%d", i > 0 ? "," : "",
                       part->column->number, (int)part->equality);
        add_flag(out, "descending", part->descending);
        buf_add_char(out, '}');
    }
    buf_add_text(out, "]}");
}

void portable_json_write(struct buf *out, const struct portable_table *table)
{
    add_text(out, "{\"name\":", table->name);
    buf_add_text(out, ",\"columns\":[");
    for (size_t i = 0; i < table->column_count; i++) {
        const struct portable_column *column = &table->columns[i];
        buf_add_format(out, "%s{\"number\":%" PRId64, i > 0 ? "," : "", column->number);
        add_text(out, ",\"name\":", column->name);
        add_text(out, ",\"type\":", column->type);
        add_flag(out, "not_null", column->not_null);
        add_text(out, ",\"default\":", column->default_sql);
        add_text(out, ",\"sequence\":", column->sequence);
        buf_add_char(out, '}');
    }
    buf_add_text(out, "],\"indexes\":[");
    for (const struct portable_index *index = table->indexes; index != NULL; index = index->next) {
        write_index(out, index);
        buf_add_text(out, index->next != NULL ? "," : "");
    }
    buf_add_text(out, "]}");
}

/* Each of these takes a member that is missing, or of another type, for an empty one. */

static yajl_val member(yajl_val object, const char *key, yajl_type type)
{
    return yajl_tree_get(object, (const char *[]){key, NULL}, type);
}

static const char *text_of(yajl_val object, const char *key, struct arena *arena)
{
    yajl_val value = member(object, key, yajl_t_string);
    return value != NULL ? arena_strdup(arena, value->u.string) : NULL;
}

static int64_t number_of(yajl_val object, const char *key)
{
    yajl_val value = member(object, key, yajl_t_number);
    return YAJL_IS_INTEGER(value) ? value->u.number.i : 0;
}

static bool flag_of(yajl_val object, const char *key)
{
    return member(object, key, yajl_t_true) != NULL;
}

static yajl_val *items_of(yajl_val object, const char *key, size_t *count)
{
    yajl_val value = member(object, key, yajl_t_array);
    *count = value != NULL ? value->u.array.len : 0;
    return value != NULL ? value->u.array.values : NULL;
}

static bool read_column(yajl_val item, enum sql_dialect dialect, struct arena *arena,
                        struct portable_table *table)
{
    int64_t number = number_of(item, "number");
    table->highest_number = number > table->highest_number ? number : table->highest_number;
    if (flag_of(item, "generated")) {
        return true;
    }
    struct portable_column *column = &table->columns[table->column_count++];
    *column = (struct portable_column){
        .number = number,
        .name = text_of(item, "name", arena),
        .type = text_of(item, "type", arena),
        .not_null = flag_of(item, "not_null"),
        .default_sql = text_of(item, "default", arena),
        .sequence = text_of(item, "sequence", arena),
        .type_id = text_of(item, "type_id", arena),
        .missing = text_of(item, "missing", arena),
    };
    if (column->sequence == NULL && column->default_sql != NULL) {
        (dialect == SQL_SQLITE ? portable_read_sqlite_default : portable_read_postgres_default)(
            column->default_sql, arena, column);
    }
    return column->name != NULL && column->type != NULL;
}

/* One that has a generated column is left out. */
static void read_index(yajl_val item, struct arena *arena, struct portable_table *table)
{
    struct portable_index *index = arena_alloc(arena, 1, sizeof *index);
    yajl_val *parts = items_of(item, "columns", &index->part_count);
    index->name = text_of(item, "name", arena);
    index->is_unique = flag_of(item, "unique");
    index->is_primary = flag_of(item, "primary");
    index->parts = arena_alloc(arena, index->part_count, sizeof *index->parts);
    bool whole = index->name != NULL && index->part_count > 0;
    for (size_t i = 0; whole && i < index->part_count; i++) {
        int64_t equality = number_of(parts[i], "equality");
        index->parts[i].column = portable_find_number(table, number_of(parts[i], "number"));
        index->parts[i].descending = flag_of(parts[i], "descending");
        whole = index->parts[i].column != NULL && equality >= 0 && equality <= EQUAL_WHEN_TRIMMED;
        index->parts[i].equality = whole ? (enum portable_equality)equality : EQUAL_BYTES;
    }
    struct portable_index **place = &table->indexes;
    while (!index->is_primary && *place != NULL) {
        place = &(*place)->next;
    }
    if (whole) {
        index->next = *place;
        *place = index;
    }
}

struct portable_table *portable_json_read(const char *text, enum sql_dialect dialect,
                                          struct arena *arena)
{
    yajl_val root = yajl_tree_parse(text, NULL, 0);
    if (root == NULL) {
        return NULL;
    }
    struct portable_table *table = arena_alloc(arena, 1, sizeof *table);
    size_t count = 0;
    yajl_val *items = items_of(root, "columns", &count);
    table->name = text_of(root, "name", arena);
    table->columns = arena_alloc(arena, count, sizeof *table->columns);
    bool ok = table->name != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_column(items[i], dialect, arena, table);
    }
    items = items_of(root, "indexes", &count);
    for (size_t i = 0; ok && i < count; i++) {
        read_index(items[i], arena, table);
    }
    yajl_tree_free(root);
    return ok ? table : NULL;
}

#include "coordinator/query.h"

#include "base/buf.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/backend.h"

#include <stdlib.h>
#include <string.h>

void query_set_columns(struct query_result *result, const char *const *names, size_t count)
{
    struct column *columns = arena_alloc(&result->arena, count, sizeof(*columns));
    struct map taken = {0};
    for (size_t i = 0; i < count; i++) {
        char *name = mem_strdup(names[i]);
        for (size_t repeat = 2; map_get(&taken, name, strlen(name)); repeat++) {
            free(name);
            name = mem_format("%s_%zu", names[i], repeat);
        }
        map_put(&taken, name, strlen(name), &columns[i]);
        columns[i] = (struct column){arena_strdup(&result->arena, name), ""};
        free(name);
    }
    map_free(&taken, NULL);
    result->table = (struct table){.name = "", .columns = columns, .column_count = count};
}

bool query_add_value(struct query_result *result, struct value value, struct error *err)
{
    result->bytes += sizeof(value) + value.size;
    if (result->bytes > QUERY_LIMIT_MB * MEBIBYTE) {
        error_record(err, ERROR_INPUT, "the result is larger than %d MB", QUERY_LIMIT_MB);
        return error_hint(err, "narrow it with WHERE or LIMIT, or use the database's own client");
    }
    if (value.kind == VALUE_TEXT || value.kind == VALUE_BYTES) {
        value.data = arena_copy(&result->arena, value.size > 0 ? value.data : "", value.size);
    }
    result->values = mem_grow(result->values, &result->value_capacity, result->value_count + 1,
                              sizeof(*result->values));
    result->values[result->value_count++] = value;
    return true;
}

static void replace_all(struct arena *arena, struct value *value, const char *from, const char *to)
{
    const char *rest = value->data;
    const char *end = rest + value->size;
    size_t from_size = strlen(from);
    struct buf text = {0};
    for (const char *at = memmem(rest, value->size, from, from_size); at;
         at = memmem(rest, (size_t)(end - rest), from, from_size)) {
        buf_add(&text, rest, (size_t)(at - rest));
        buf_add_text(&text, to);
        rest = at + from_size;
    }
    if (rest != value->data) {
        buf_add(&text, rest, (size_t)(end - rest));
        value->data = arena_copy(arena, text.data, text.size);
        value->size = (uint32_t)text.size;
    }
    buf_free(&text);
}

/* Only the stored URLs are looked for, so that replicated text that resembles one is left alone.
 * The longest goes first, as one may begin with another. */
static bool mask_passwords(struct sql *db, struct query_result *result, struct error *err)
{
    struct sql_rows *urls =
        sql_query(db,
                  "SELECT url FROM (SELECT target AS url FROM mcgparms UNION SELECT source FROM"
                  " mcgparms UNION SELECT store FROM recvqueues UNION SELECT value FROM secrets)"
                  " urls WHERE url <> '' ORDER BY length(url) DESC",
                  NULL, err);
    if (!urls) {
        return false;
    }
    while (sql_rows_next(urls)) {
        const char *url = sql_rows_text(urls, 0);
        char *masked = url_redact(url);
        size_t count = text_equal(url, masked) ? 0 : result->value_count;
        for (size_t i = 0; i < count; i++) {
            if (result->values[i].kind == VALUE_TEXT) {
                replace_all(&result->arena, &result->values[i], url, masked);
            }
        }
        free(masked);
    }
    sql_rows_free(urls);
    return true;
}

bool query_run(struct control *control, const char *text, struct query_result *result,
               struct error *err)
{
    /* One view for both, so that a URL changed in between is still masked. */
    if (!sql_begin(control->db, SQL_READ, err)) {
        return false;
    }
    bool ok =
        control->ops->query(control, text, result, err) && mask_passwords(control->db, result, err);
    sql_rollback(control->db);
    return ok;
}

void query_result_free(struct query_result *result)
{
    free(result->values);
    arena_free(&result->arena);
}

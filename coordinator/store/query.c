#include "coordinator/store/query.h"

#include "base/map.h"
#include "base/mem.h"
#include "coordinator/store/backend.h"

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

bool query_run(struct control *control, const char *text, struct query_result *result,
               struct error *err)
{
    if (!sql_begin(control->db, SQL_READ, err)) {
        return false;
    }
    bool ok = control->ops->query(control, text, result, err);
    sql_rollback(control->db);
    return ok;
}

void query_result_free(struct query_result *result)
{
    free(result->values);
    arena_free(&result->arena);
}

bool query_refuse_write(struct error *err)
{
    error_record(err, ERROR_INPUT, "only read-only statements are allowed");
    return error_hint(err, "to change a group or a queue, see: lockstep modify --help");
}

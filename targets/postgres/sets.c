#include "targets/postgres/sets.h"

#include "base/mem.h"
#include "base/text.h"
#include "targets/postgres/convert.h"
#include "targets/postgres/statement.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SET_BYTES (MEBIBYTE / 2)
#define INT8_OID 20
#define INT4_OID 23
#define NULL_SIZE UINT32_MAX

static void put_word(char *at, uint32_t word)
{
    word = htonl(word);
    memcpy(at, &word, sizeof word);
}

static void add_word(struct buf *out, uint32_t word)
{
    put_word(buf_reserve(out, sizeof word), word);
    out->size += sizeof word;
}

/* Arrays go in binary form, which needs no quoting and costs the server least to read. */
static void begin_array(struct buf *array, bool of_integers)
{
    array->size = 0;
    add_word(array, 1); /* Dimensions. */
    add_word(array, 0); /* Flags: the server finds the NULLs itself. */
    add_word(array, of_integers ? INT8_OID : PG_TEXT);
    add_word(array, 0); /* The length, once it is known. */
    add_word(array, 1); /* The lower bound. */
}

static bool add_text(struct buf *array, const struct pg_plan *plan, size_t column,
                     const struct value *value, struct error *err)
{
    add_word(array, NULL_SIZE);
    if (value->kind == VALUE_NULL) {
        return true;
    }
    size_t start = array->size;
    if (!pg_convert(plan->columns[column].target, plan->source->columns[column].type, value, array,
                    err)) {
        return error_wrap(err, "table %s", plan->layout.name);
    }
    put_word(array->data + start - sizeof(uint32_t), (uint32_t)(array->size - start));
    return true;
}

/* False for a value that only the server can read, if anything can. */
static bool add_integer(struct buf *array, const struct pg_plan *plan, size_t column,
                        const struct value *value)
{
    if (value->kind == VALUE_NULL) {
        add_word(array, NULL_SIZE);
        return true;
    }
    int64_t number = 0;
    if (!ordering_read_integer(value, &number)) {
        size_t start = array->size;
        struct error ignored;
        bool ok = pg_convert(plan->columns[column].target, "", value, array, &ignored) &&
                  text_to_int64(array->data + start, array->size - start, &number);
        array->size = start;
        if (!ok) {
            return false;
        }
    }
    add_word(array, sizeof number);
    add_word(array, (uint32_t)((uint64_t)number >> 32));
    add_word(array, (uint32_t)number);
    return true;
}

static bool execute(struct pg_target *connection, struct pg_statement *statement,
                    struct buf *arrays, size_t length, struct error *err)
{
    size_t count = (size_t)statement->slot_count;
    const char **values = (const char **)mem_zeroed(count, sizeof *values);
    int *sizes = mem_zeroed(2 * count, sizeof *sizes);
    struct pg_params params = {
        .count = (int)count, .values = values, .sizes = sizes, .formats = sizes + count};
    for (size_t i = 0; i < count; i++) {
        put_word(arrays[i].data + 3 * sizeof(uint32_t), (uint32_t)length);
        values[i] = arrays[i].data;
        sizes[i] = (int)arrays[i].size;
        sizes[count + i] = 1;
        params.bytes += arrays[i].size;
    }
    struct pg_judge judge = {.failure = pg_plan_name_table, .context = statement->plan};
    bool ok = pg_pipeline_execute(connection->pipeline, statement->name, params, judge, err);
    free((void *)values);
    free(sizes);
    return ok;
}

/* Adds a change's values to every array, or with `*fits` false to none. */
static bool add_row(const struct pg_statement *statement, const struct change *change,
                    struct buf *arrays, size_t *marks, bool *fits, struct error *err)
{
    for (int i = 0; i < statement->slot_count; i++) {
        const struct pg_slot *slot = &statement->slots[i];
        const struct value *value = &(slot->from_key ? change->key : change->row)[slot->column];
        marks[i] = arrays[i].size;
        if (slot->type != PG_INTEGER_ARRAY) {
            if (!add_text(&arrays[i], statement->plan, slot->column, value, err)) {
                return false;
            }
        } else if (!add_integer(&arrays[i], statement->plan, slot->column, value)) {
            for (int k = 0; k < i; k++) {
                arrays[k].size = marks[k];
            }
            *fits = false;
            break;
        }
    }
    return true;
}

bool pg_sets_suit(const struct pg_plan *plan, enum change_op op)
{
    bool writes = false;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if ((plan->shape[i] & PG_USE_WRITE) != 0) {
            if (op == CHANGE_UPDATE && plan->columns[i].target->identity_always) {
                return false;
            }
            writes = true;
        }
    }
    return writes || op == CHANGE_DELETE;
}

bool pg_sets_send(struct pg_target *connection, struct pg_plan *plan, const struct fold_step *steps,
                  size_t count, size_t *sent, struct error *err)
{
    *sent = 0;
    struct pg_statement *statement =
        pg_plan_statement(connection, plan, steps[0].change.op, PG_WRITE_SET, err);
    if (statement == NULL) {
        return false;
    }
    size_t width = (size_t)statement->slot_count;
    struct buf *arrays = mem_zeroed(width, sizeof *arrays);
    size_t *marks = mem_zeroed(width, sizeof *marks);
    for (size_t i = 0; i < width; i++) {
        begin_array(&arrays[i], statement->slots[i].type == PG_INTEGER_ARRAY);
    }
    bool ok = true;
    bool fits = true;
    for (size_t bytes = 0; ok && fits && *sent < count && bytes < MAX_SET_BYTES; *sent += fits) {
        ok = add_row(statement, &steps[*sent].change, arrays, marks, &fits, err);
        bytes = 0;
        for (size_t i = 0; i < width; i++) {
            bytes += arrays[i].size;
        }
    }
    ok = ok && (*sent == 0 || execute(connection, statement, arrays, *sent, err));
    for (size_t i = 0; i < width; i++) {
        buf_free(&arrays[i]);
    }
    free(arrays);
    free(marks);
    return ok;
}

/* The commonest value of a row that is updated again and again is not worth asking about. */
static bool surely_fits(const struct pg_column *column, const struct value *value)
{
    if (column->is_domain || value->kind == VALUE_NULL) {
        return !column->is_domain;
    }
    int64_t number = 0;
    if (column->family != PG_INTEGER || column->is_array ||
        !ordering_read_integer(value, &number)) {
        return false;
    }
    int64_t most = column->type_oid == INT8_OID   ? INT64_MAX
                   : column->type_oid == INT4_OID ? INT32_MAX
                                                  : INT16_MAX;
    return number <= most && number >= -most;
}

static bool send_vetting(struct pg_target *connection, struct pg_plan *plan, size_t column,
                         struct buf *array, size_t length, struct error *err)
{
    memset(plan->shape, 0, plan->source->column_count);
    plan->shape[column] = PG_USE_WRITE;
    struct pg_statement *statement =
        pg_plan_statement(connection, plan, CHANGE_UPDATE, PG_VET_SET, err);
    return statement != NULL && execute(connection, statement, array, length, err);
}

bool pg_sets_vet(struct pg_target *connection, struct pg_plan *plan, size_t column,
                 const struct fold_dropped *values, struct error *err)
{
    const struct pg_column *target = plan->columns[column].target;
    struct buf array = {0};
    size_t length = 0;
    bool ok = true;
    for (; ok && values != NULL; values = values->next) {
        if (values->value.kind == VALUE_NULL && target->not_null) {
            ok = error_set(err, ERROR_FAILED, "table %s: column \"%s\" cannot hold NULL",
                           plan->layout.name, target->name);
        } else if (!surely_fits(target, &values->value)) {
            if (length++ == 0) {
                begin_array(&array, false);
            }
            ok = add_text(&array, plan, column, &values->value, err);
        }
        if (ok && length > 0 && (values->next == NULL || array.size >= MAX_SET_BYTES)) {
            ok = send_vetting(connection, plan, column, &array, length, err);
            length = 0;
        }
    }
    buf_free(&array);
    return ok;
}

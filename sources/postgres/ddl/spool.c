/* Only this process reads the file, so a change is written as it lies in memory, and then what it
 * borrows. Its table is interned, and outlives the spool. */
#include "sources/postgres/ddl/spool.h"

#include "base/arena.h"
#include "base/temporary_file.h"

#include <string.h>

static bool put(FILE *file, const void *data, size_t size)
{
    return fwrite(data, 1, size, file) == size;
}

static bool put_values(FILE *file, const struct value *values, size_t count)
{
    bool ok = values == NULL || put(file, values, count * sizeof *values);
    for (size_t i = 0; ok && values != NULL && i < count; i++) {
        ok = values[i].kind != VALUE_TEXT || put(file, values[i].data, values[i].size);
    }
    return ok;
}

static bool put_text(FILE *file, const char *text)
{
    size_t size = strlen(text);
    return put(file, &size, sizeof size) && put(file, text, size);
}

bool change_spool_add(struct change_spool *spool, const struct change *change, struct error *err)
{
    if (spool->file == NULL) {
        spool->file = temporary_file_open_stream(err);
    }
    if (spool->file == NULL) {
        return error_wrap(err, "the rows of CREATE TABLE AS");
    }
    FILE *file = spool->file;
    size_t count = change->table->column_count;
    const struct partition *partition = change->partition;
    spool->count++;
    return (put(file, change, sizeof *change) && put_values(file, change->key, count) &&
            put_values(file, change->row, count) &&
            (partition == NULL ||
             (put_text(file, partition->name) && put_text(file, partition->condition)))) ||
           error_errno(err, "cannot keep the rows of CREATE TABLE AS in a temporary file");
}

struct reading {
    FILE *file;
    struct arena arena;
    bool failed;
};

/* With a NUL after it; all zero once reading has failed. */
static void *get(struct reading *reading, size_t size)
{
    void *data = arena_alloc(&reading->arena, size + 1, 1);
    if (reading->failed || fread(data, 1, size, reading->file) != size) {
        reading->failed = true;
        memset(data, 0, size);
    }
    return data;
}

static const struct value *get_values(struct reading *reading, size_t count)
{
    struct value *values = get(reading, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == VALUE_TEXT) {
            values[i].data = get(reading, values[i].size);
        }
    }
    return values;
}

static const char *get_text(struct reading *reading)
{
    const size_t *size = get(reading, sizeof *size);
    return get(reading, *size);
}

static struct change *get_change(struct reading *reading)
{
    struct change *change = get(reading, sizeof *change);
    if (change->key != NULL) {
        change->key = get_values(reading, change->table->column_count);
    }
    if (change->row != NULL) {
        change->row = get_values(reading, change->table->column_count);
    }
    if (change->partition != NULL) {
        struct partition *partition = arena_alloc(&reading->arena, 1, sizeof *partition);
        partition->name = get_text(reading);
        partition->condition = get_text(reading);
        change->partition = partition;
    }
    return change;
}

bool change_spool_drain(struct change_spool *spool, const struct change_sink *sink,
                        struct error *err)
{
    struct reading reading = {.file = spool->file};
    reading.failed = spool->file != NULL && fseek(spool->file, 0, SEEK_SET) != 0;
    bool ok = true;
    for (size_t i = 0; ok && i < spool->count; i++) {
        arena_reset(&reading.arena);
        const struct change *change = get_change(&reading);
        ok = reading.failed
                 ? error_errno(err, "cannot read the rows of CREATE TABLE AS from a temporary file")
                 : sink->change(sink->context, change, err);
    }
    arena_free(&reading.arena);
    change_spool_free(spool);
    return ok;
}

void change_spool_free(struct change_spool *spool)
{
    if (spool->file != NULL) {
        (void)fclose(spool->file);
    }
    *spool = (struct change_spool){0};
}

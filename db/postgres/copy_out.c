#include "db/postgres/copy_out.h"

#include "base/buf.h"
#include "base/mem.h"
#include "db/postgres.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_SIZE = 128 * 1024,
};

struct reader {
    const struct rows_sink *sink;
    struct value *values;
    size_t column_count;
    struct buf chunk;
    int64_t chunk_rows;
};

/* The server writes no octal or hexadecimal escapes. */
static char unescaped(char c)
{
    switch (c) {
    case 'b':
        return '\b';
    case 'f':
        return '\f';
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 't':
        return '\t';
    case 'v':
        return '\v';
    default:
        return c;
    }
}

/* Unescapes in place. */
static struct value read_field(char *start, const char *end)
{
    if (end - start == 2 && start[0] == '\\' && start[1] == 'N') {
        return (struct value){.kind = VALUE_NULL};
    }
    char *to = start;
    for (const char *at = start; at < end; at++) {
        if (*at == '\\' && at + 1 < end) {
            *to++ = unescaped(*++at);
        } else {
            *to++ = *at;
        }
    }
    return (struct value){.kind = VALUE_TEXT, .size = (uint32_t)(to - start), .data = start};
}

static bool give_values(struct reader *reader, char *line, size_t size, struct error *err)
{
    char *end = line + size - 1; /* The newline. */
    char *at = line;
    for (size_t i = 0; i < reader->column_count; i++) {
        if (at > end) {
            return error_set(err, ERROR_FAILED, "the source sent a row with too few columns");
        }
        char *tab = memchr(at, '\t', (size_t)(end - at));
        char *stop = tab != NULL ? tab : end;
        reader->values[i] = read_field(at, stop);
        at = stop + 1;
    }
    return reader->sink->row(reader->sink->context, reader->values, err);
}

static bool give_chunk(struct reader *reader, struct error *err)
{
    const struct rows_sink *sink = reader->sink;
    bool ok =
        reader->chunk.size == 0 || sink->copy_data(sink->context, reader->chunk.data,
                                                   reader->chunk.size, reader->chunk_rows, err);
    reader->chunk.size = 0;
    reader->chunk_rows = 0;
    return ok;
}

/* The server sends a row in each message. The binary header shares the first, and the trailer has
 * the last. */
static bool give_message(struct reader *reader, char *data, size_t size, struct error *err)
{
    const struct rows_sink *sink = reader->sink;
    if (sink->form == ROWS_VALUES) {
        return give_values(reader, data, size, err);
    }
    if (reader->chunk.size + size > CHUNK_SIZE && !give_chunk(reader, err)) {
        return false;
    }
    if (size > CHUNK_SIZE) {
        return sink->copy_data(sink->context, data, size, 1, err);
    }
    buf_add(&reader->chunk, data, size);
    reader->chunk_rows++;
    return true;
}

bool pg_copy_out(struct sql *db, const char *statement, size_t column_count,
                 const struct rows_sink *sink, struct error *err)
{
    struct reader reader = {.sink = sink, .column_count = column_count};
    reader.values = mem_zeroed(column_count + 1, sizeof *reader.values);
    bool ok = postgres_expect(db, postgres_exec(db, statement), PGRES_COPY_OUT, err);
    while (ok) {
        char *data = NULL;
        int size = postgres_copy_get(db, &data);
        if (size < 0) {
            ok = size == -1 ? postgres_expect(db, postgres_next_result(db), PGRES_COMMAND_OK, err)
                            : postgres_fail(db, NULL, err);
            break;
        }
        ok = give_message(&reader, data, (size_t)size, err);
        PQfreemem(data);
    }
    if (ok) {
        PQclear(postgres_next_result(db));                   /* The NULL that ends the command. */
        reader.chunk_rows -= sink->form == ROWS_COPY_BINARY; /* The trailer is no row. */
        ok = give_chunk(&reader, err);
    }
    buf_free(&reader.chunk);
    free(reader.values);
    return ok;
}

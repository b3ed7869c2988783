/* Lockstep's own format and wal2json's, which come in commit order. */
#include "capture/put_input.h"

#include <stdlib.h>

struct json_input {
    struct producer *producer;
    struct json_reader *reader;
};

static struct json_reader *reader_of(const struct json_input *input)
{
    json_reader_hide_text(input->reader,
                          producer_group(input->producer)->ignored_columns.count > 0);
    return input->reader;
}

static bool await(void *self, int fd, struct error *err)
{
    const struct json_input *input = self;
    return producer_await_input(input->producer, fd, err);
}

static bool feed(void *self, const void *data, size_t size, struct error *err)
{
    return json_reader_feed(reader_of(self), data, size, err);
}

static bool finish(void *self, struct error *err)
{
    return json_reader_finish(reader_of(self), err);
}

static int64_t close_input(void *self, const struct error *failure)
{
    struct json_input *input = self;
    (void)failure;
    json_reader_free(input->reader);
    free(input);
    return 0;
}

struct put_input put_input_json(struct producer *producer, const struct put_options *options,
                                struct table_set *tables)
{
    struct json_input *input = mem_alloc(sizeof *input);
    struct change_sink sink = producer_sink(producer);
    *input = (struct json_input){producer, json_reader_new(options->format, tables, &sink)};
    return (struct put_input){input, await, feed, finish, close_input};
}

/* What `put` does with the bytes that it reads, for one family of formats. */
#ifndef CAPTURE_PUT_INPUT_H
#define CAPTURE_PUT_INPUT_H

#include "capture/put.h"

struct put_input {
    void *self;
    /* Returns once `fd` can be read. */
    bool (*await)(void *self, int fd, struct error *err);
    bool (*feed)(void *self, const void *data, size_t size, struct error *err);
    bool (*finish)(void *self, struct error *err);
    /* `failure` is what ended the reading, or NULL. Returns how many transactions it passed over
     * itself, as queued already. */
    int64_t (*close)(void *self, const struct error *failure);
};

/* What these are given must outlive the input. */

struct put_input put_input_json(struct producer *producer, const struct put_options *options,
                                struct table_set *tables);

struct put_input put_input_debezium(struct producer *producer, struct site_client site,
                                    const struct put_options *options, struct table_set *tables);

#endif

/* The records that make up a frame's body, written and read. Private to this folder; see
 * docs/internals/formats.md. */
#ifndef MESSAGE_RECORD_H
#define MESSAGE_RECORD_H

#include "base/arena.h"
#include "base/buf.h"
#include "message/decode.h"
#include "message/wire.h"

/* The operation of a change record that truncates one partition. */
#define RECORD_OP_TRUNCATE_PARTITION 5

/* The numbers are stored. */
enum record_type {
    RECORD_TABLE = 1,
    RECORD_TRANSACTION = 2,
    RECORD_CHANGE = 3,
};

#define RECORD_PREFIX_MAX_SIZE (1 + VARINT_MAX_SIZE)
/* What a transaction's record adds to its changes, at most. */
#define TRANSACTION_OVERHEAD (RECORD_PREFIX_MAX_SIZE + 3 * VARINT_MAX_SIZE)

void record_write_table(struct buf *out, uint64_t number, const struct table *table);
void record_write_change(struct buf *out, uint64_t table_number, const struct change *change);
void record_write_transaction(struct buf *out, const struct transaction *transaction);

/* Steps over the next record and returns its type. If it is cut short, `in` has failed. */
static inline uint8_t record_next(struct wire *in, struct wire *payload)
{
    uint8_t type = wire_byte(in);
    uint64_t size = wire_varint(in);
    const char *bytes = wire_take(in, size);
    *payload = in->failed ? *in : (struct wire){bytes, (size_t)size, false};
    return type;
}

/* The tables that a frame or a span has described so far. Start from {0}. */
struct catalog {
    struct catalog_entry *entries; /* By number. */
    size_t count;
    size_t capacity;
};

struct catalog_entry {
    uint64_t number;
    const struct table *table;
};

void catalog_free(struct catalog *catalog);
void catalog_add(struct catalog *catalog, uint64_t number, const struct table *table);

/* Each reads one record's payload, and is false if that is malformed. */
bool record_read_table(struct wire in, struct table_set *tables, struct catalog *catalog);
bool record_read_change(struct wire in, const struct catalog *catalog, struct arena *arena,
                        struct change *change);
bool record_read_transaction(struct wire in, struct transaction *transaction);

/* What follows the table's number in the record of a schema change. Reading fails `in`. */
void record_write_schema(struct buf *out, const struct schema_change *change);
const struct schema_change *record_read_schema(struct wire *in, struct arena *arena);

/* Copies a string to *room with a NUL after it, and moves *room on. */
const char *record_read_name(struct wire *in, char **room);

/* Sets ERROR_INCONSISTENT, naming the frame. Always false. */
bool record_damaged(const struct frame *frame, const char *cause, struct error *err);

#endif

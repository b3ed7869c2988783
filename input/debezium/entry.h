/* What waits in a partition's queue. */
#ifndef INPUT_DEBEZIUM_ENTRY_H
#define INPUT_DEBEZIUM_ENTRY_H

#include "input/debezium/inventory.h"

enum entry_kind {
    ENTRY_EVENT,
    ENTRY_SNAPSHOT_ROW,
    ENTRY_COMMIT,
    ENTRY_GAP, /* The offsets from `offset` up to `number` are missing. */
};

/* An event or a row is followed by its key, before and after; a commit by its counts. The other
 * members are those of struct envelope. */
struct entry {
    int64_t offset;
    struct transaction_id id;
    int64_t number;
    lsn_t position;
    union {
        struct {
            int64_t row;
            lsn_t previous_commit;
            uint64_t run;
            struct collection *collection;
            const struct debezium_schema *key_schema;
            const struct debezium_schema *value_schema;
            uint32_t key_size;
            uint32_t before_size;
            uint32_t after_size;
        } event;
        struct {
            int64_t time_us;
            int64_t begins;  /* How often it was begun before this, its first END. */
            lsn_t begin_lsn; /* PostgreSQL's. */
            size_t collection_count;
        } commit;
    };
    uint8_t kind;
    uint8_t half;
    char op;
};

struct entry_count {
    struct collection *collection;
    int64_t count;
};

static inline struct slice entry_key(const struct entry *entry)
{
    return (struct slice){(const char *)(entry + 1), entry->event.key_size};
}

static inline struct slice entry_before(const struct entry *entry)
{
    return (struct slice){entry_key(entry).data + entry->event.key_size, entry->event.before_size};
}

static inline struct slice entry_after(const struct entry *entry)
{
    return (struct slice){entry_before(entry).data + entry->event.before_size,
                          entry->event.after_size};
}

/* As backlog_peek. */
static inline bool entry_peek(struct backlog *backlog, const struct topic_partition *partition,
                              struct backlog_cursor *cursor, const struct entry **entry,
                              struct error *err)
{
    const void *data = NULL;
    bool ok = backlog_peek(backlog, &partition->queue, cursor, &data, err);
    *entry = data;
    return ok;
}

#endif

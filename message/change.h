/* A change to one row or to the schema, and the way that sources hand changes on. */
#ifndef MESSAGE_CHANGE_H
#define MESSAGE_CHANGE_H

#include "base/error.h"
#include "base/lsn.h"
#include "message/schema_change.h"
#include "message/table.h"
#include "message/value.h"

/* The numbers are stored in frames. */
enum change_op {
    CHANGE_INSERT = 1,
    CHANGE_UPDATE = 2,
    CHANGE_DELETE = 3,
    CHANGE_TRUNCATE = 4,
    CHANGE_SCHEMA = 6,
};

/* One partition of a PostgreSQL table, as it was when it was truncated. */
struct partition {
    const char *name;      /* As SQL, with its schema. */
    const char *condition; /* Its constraint as PostgreSQL prints it; empty if that is not known. */
};

/* `key` and `row` each have a value for every column of `table`, or are NULL. */
struct change {
    enum change_op op;
    const struct table *table;
    /* Update and delete: the row as it was, by the values that are not absent; there is at least
     * one. If several rows match, as in a table with no key, it means one of them. */
    const struct value *key;
    const struct value *row;            /* Insert and update. */
    const struct partition *partition;  /* Truncate: the only rows to go; NULL for all. */
    const struct schema_change *schema; /* CHANGE_SCHEMA, whose table is SCHEMA_CHANGE_TABLE. */
};

/* A schema change in the form that a sink takes. It borrows `schema`. */
struct change change_of_schema(const struct schema_change *schema, struct table_set *tables);

/* "insert", "update", "delete", "truncate" or "ddl". */
const char *change_op_name(enum change_op op);

/* Receives a source's transactions in commit order. Values are borrowed for the call; tables are
 * interned in one set that outlives the sink. */
struct change_sink {
    void *context;
    bool (*change)(void *context, const struct change *change, struct error *err);
    /* Ends the transaction; with no change before it, it is a heartbeat. `time_us` is 0 if the
     * source gave none. */
    bool (*commit)(void *context, lsn_t lsn, int64_t time_us, struct error *err);
};

#endif

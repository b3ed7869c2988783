/* As much of a schema as means the same in PostgreSQL and in SQLite, and a list of the rest.
 * Everything that passes between unlike databases is made from this, never from SQL text. */
#ifndef DB_PORTABLE_H
#define DB_PORTABLE_H

#include "base/arena.h"
#include "base/map.h"
#include "db/sql.h"
#include "db/url.h"
#include "message/definition.h"
#include "message/value.h"

enum portable_default {
    DEFAULT_NONE,
    DEFAULT_CONSTANT,
    DEFAULT_TIMESTAMP, /* This and the next three are of the present, in UTC. */
    DEFAULT_DATE,
    DEFAULT_TIME,
    DEFAULT_UNIX_SECONDS,
    DEFAULT_OTHER,
};

struct portable_column {
    const char *name;
    const char *type; /* As changes spell it. */
    bool not_null;
    enum portable_default default_kind;
    struct value constant; /* As a change would carry it. */
    /* What numbers its new rows, by the name in message/sequence.h; NULL if nothing does. */
    const char *sequence;
    int64_t last_id;         /* The highest that has been given out; 0 if none is known. */
    const char *default_sql; /* As the catalog gives it; or NULL. */
    int64_t number;          /* From 1. It is the same before and after a schema change. */
    /* In a schema change that adds it: what the existing rows hold, as PostgreSQL's text; or NULL.
     */
    const char *missing;
    const char *type_id; /* In a schema change: stays the same when the type is renamed; or NULL. */
};

/* Which texts an index takes for the same. */
enum portable_equality {
    EQUAL_BYTES,
    EQUAL_IN_ASCII_CASE,
    EQUAL_WHEN_TRIMMED, /* Of spaces at the end. */
};

struct portable_index_part {
    const struct portable_column *column;
    bool descending;
    enum portable_equality equality;
};

/* On plain columns, and of every row. */
struct portable_index {
    const char *name;
    bool is_unique;
    bool is_primary;
    struct portable_index_part *parts;
    size_t part_count;
    struct portable_index *next;
};

struct portable_table {
    const char *name;
    struct portable_column *columns; /* Generated ones are left out. */
    size_t column_count;
    int64_t highest_number;         /* In a schema change: of any column, generated or not. */
    struct portable_index *indexes; /* The primary key comes first. */
    struct portable_table *next;
};

/* Something that the other kind of database does not get. */
struct portable_omission {
    const char *table; /* That it is part of; empty if none. */
    const char *what;  /* Such as "check positive". */
};

/* Start from {0}. */
struct portable_schema {
    struct portable_table *tables;
    struct map by_name;
    struct portable_omission *omissions;
    size_t omission_count;
    size_t omission_capacity;
    struct arena arena;
};

/* Connects to a database of either kind, to read its schema for a load. */
struct sql *portable_open(const struct url *url, int timeout_ms, struct error *err);

/* ERROR_INPUT if a value in one of `tables` would mean something else at `target`. */
bool portable_check_values(struct sql *source, struct sql *target, const struct definitions *tables,
                           struct error *err);

/* Describes the application's tables in a database of either kind. Call it inside a transaction,
 * and free the schema in any case. */
bool portable_read(struct sql *db, struct portable_schema *schema, struct error *err);

/* Adds to a schema that has been read what it leaves out, and each column's `last_id`. */
bool portable_read_details(struct sql *db, struct portable_schema *schema, struct error *err);

void portable_free(struct portable_schema *schema);

/* NULL if there is none. */
struct portable_table *portable_find(const struct portable_schema *schema, const char *name);
struct portable_column *portable_find_column(const struct portable_table *table, const char *name);
struct portable_column *portable_find_number(const struct portable_table *table, int64_t number);
const struct portable_index *portable_primary_key(const struct portable_table *table);

/* For a table that a source replicates and its catalog does not list as one: a virtual table. */
struct portable_table *portable_from_definition(const struct definition *definition,
                                                struct arena *arena);

void portable_omit(struct portable_schema *schema, const char *table, const char *format, ...)
    PRINTF_LIKE(3);

#endif

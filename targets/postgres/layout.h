/* A target table as PostgreSQL's catalog describes it. */
#ifndef TARGETS_POSTGRES_LAYOUT_H
#define TARGETS_POSTGRES_LAYOUT_H

#include "base/arena.h"
#include "db/postgres.h"
#include "targets/postgres/catalog.h"
#include "targets/postgres/table_code.h"

/* The families of types that pg_convert treats differently. */
enum pg_family {
    PG_OTHER,
    PG_INTEGER,
    PG_NUMERIC,
    PG_MONEY,
    PG_FLOAT,
    PG_VARCHAR,
    PG_PADDED, /* character(n) */
    PG_BITS,
    PG_VARBIT,
    PG_NAME,
    PG_CHAR, /* "char", of one byte. */
    PG_BYTEA,
    PG_DATE,
    PG_TIME,
    PG_TIMETZ,
    PG_TIMESTAMP,
    PG_TIMESTAMPTZ,
    PG_INTERVAL,
};

struct pg_column {
    const char *name;
    const char *quoted;
    const char *declared_type; /* As SQL, like the next two. */
    /* Its type with any domains taken off. */
    const char *type;      /* With its modifier. A cast to it can cut a value short. */
    const char *bare_type; /* Without. */
    Oid type_oid;
    bool is_domain;
    bool is_array;
    enum pg_family family;   /* In an array, this and the modifier are the elements'. */
    int modifier;            /* PostgreSQL's typmod; -1 for none. */
    int money_scale;         /* See message/money.h. */
    bool equal_is_same;      /* It has "=", and that holds only between identical values. */
    const char *indexed_by;  /* The equality of a B-tree that has it, as SQL; or NULL. */
    bool in_unbounded_index; /* An index has it, and may find a value too long. */
    bool takes_any_bytes;    /* Its database is SQL_ASCII. */
    bool not_null;
    bool generated;
    bool identity_always;
    const char *expression; /* What generates it, or its default; or NULL. */
};

struct pg_index_part {
    const struct pg_column *column; /* NULL for an expression. */
    const char *expression;         /* SQL over unqualified columns. */
    const char *comparison;         /* OPERATOR(...), which holds between rows that collide. */
    const char *collation;          /* A COLLATE clause, or "". */
};

/* A unique index or an exclusion constraint. One that only a partition has counts as a partial
 * index of the whole table. */
struct pg_index {
    const char *name;
    struct pg_index_part *parts;
    size_t part_count;
    const char *predicate; /* NULL if it covers every row. */
    bool primary;
    bool exclusion;
    bool deferrable; /* Then a replica's session does not enforce it. */
    bool nulls_collide;
    const struct pg_index *next;
};

struct pg_layout {
    const char *name;   /* Ours. */
    const char *quoted; /* Qualified. */
    const char *rows;   /* For FROM, UPDATE and DELETE: with partitions, without heirs. */
    int64_t oid;
    int64_t root_oid; /* Of the table that it is a partition of; else its own. */
    int64_t fingerprint;
    int64_t unique_indexes;  /* PG_UNIQUE_INDEXES */
    int64_t firing_triggers; /* PG_FIRING_TRIGGERS */
    bool partitioned;
    bool may_have_triggers; /* PG_MAY_HAVE_TRIGGERS */
    bool reacts;            /* It or a partition has a trigger or a rule that fires on a replica. */
    /* A row whose values each fit their column may yet be refused: by a check, a partition or an
     * expression. */
    bool judges_rows;
    bool is_bare; /* It has only built-in types and plain keys: writing a row evaluates nothing. */
    struct pg_table_code code;
    struct pg_column *columns;
    size_t column_count;
    const struct pg_index *indexes; /* The primary key comes first. */
};

/* Everything is allocated in `arena`. A name that is missing, is no table, is unlogged or is one of
 * our own is an error that says so. */
bool pg_layout_read(struct sql *db, const char *name, struct arena *arena, struct pg_layout *layout,
                    struct error *err);

/* Whether an insert that leaves the column out can evaluate a default. */
bool pg_column_has_default(const struct pg_column *column);

/* NULL if there is none. */
const struct pg_column *pg_layout_find(const struct pg_layout *layout, const char *name);

#endif

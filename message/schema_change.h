/* One statement that changed the source's schema, as plain data.
 *
 * A source emits it among its transaction's rows, at the place where it ran. Rows before it name
 * tables and columns as they were, and rows after it as they have become. Such a transaction is a
 * barrier: it is applied whole and alone. */
#ifndef MESSAGE_SCHEMA_CHANGE_H
#define MESSAGE_SCHEMA_CHANGE_H

#include "message/facts.h"

#include <stddef.h>

/* The name that stands for a table in a schema change. It has no columns. */
#define SCHEMA_CHANGE_TABLE "(schema)"

/* The setting `ddl`. */
enum ddl_policy {
    DDL_OFF,
    DDL_AUTO, /* Replicate schema changes if the source allows it. */
    DDL_ON,   /* The same, and refuse a source that does not. */
};

/* The numbers are stored in frames. Routing and the records of tracked and copied tables follow the
 * first three, which are only for tables whose rows the source sends under that name. */
enum effect_kind {
    EFFECT_TABLE_CREATED = 1,  /* Its rows follow, unless it is detached from the table `name`. */
    EFFECT_TABLE_DROPPED = 2,  /* Or attached as a partition to `new_name`. */
    EFFECT_TABLE_RENAMED = 3,  /* To `new_name`. Also a move to another schema. */
    EFFECT_ROWS_REPLACED = 4,  /* A truncate of the table follows, and then all of its rows. */
    EFFECT_ROWS_NOT_SENT = 5,  /* Its rows were rewritten, and do not follow. They may differ. */
    EFFECT_TABLE_ALTERED = 6,  /* In a way that no other effect tells. */
    EFFECT_COLUMN_ADDED = 7,   /* This and the next three are about the column `name`. */
    EFFECT_COLUMN_DROPPED = 8, /* Its values go with it. */
    EFFECT_COLUMN_RENAMED = 9, /* To `new_name`. */
    EFFECT_COLUMN_RETYPED = 10,
    EFFECT_INDEX_CREATED = 11, /* This and the next are about the index `name`. */
    EFFECT_INDEX_DROPPED = 12,
    EFFECT_OTHER = 13, /* On the object `name`, whose kind is `detail`. */
};

#define EFFECT_KIND_MAX EFFECT_OTHER

/* Here and below, a text that does not apply may be NULL or empty. It is empty, and never NULL, in
 * what has been read from a frame. */
struct schema_effect {
    enum effect_kind kind;
    const char *table; /* As changes name it, before this effect. */
    const char *name;
    const char *new_name;
    const char *detail;
};

struct schema_setting {
    const char *name;
    const char *value;
};

struct schema_change {
    const char *dialect;   /* The `name` of the source's traits. */
    const char *statement; /* To replay at a target of the same kind, and to show. */
    const char *role;      /* That ran it. */
    /* Why it cannot be replayed, if the source knows that already. It then stops the group. */
    const char *refusal;
    const struct schema_setting *settings; /* Those that decide what the statement means. */
    size_t setting_count;
    const struct schema_effect *effects; /* In the order in which they took place. */
    size_t effect_count;
    const struct fact *facts; /* The objects that resulted, and what else a replay needs. */
    size_t fact_count;
};

/* On that table; or with NULL, on any. */
bool schema_change_has_effect(const struct schema_change *change, enum effect_kind kind,
                              const char *table);

struct statement_summary {
    char text[320];
};

/* The start of the statement, on one line, for messages. It ends before any password. */
struct statement_summary schema_change_summary(const struct schema_change *change);

#endif

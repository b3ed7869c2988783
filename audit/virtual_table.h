/* What a SQLite virtual table holds, judged from its statement in sqlite_schema. No I/O. */
#ifndef AUDIT_VIRTUAL_TABLE_H
#define AUDIT_VIRTUAL_TABLE_H

#include <stdbool.h>

enum virtual_table_kind {
    VIRTUAL_NONE,       /* It is some other object. */
    VIRTUAL_TEXT,       /* Full-text, with rows of its own. */
    VIRTUAL_RTREE,      /* Its first column is its rowid. */
    VIRTUAL_TEXT_INDEX, /* Full-text over another table, from which it can be rebuilt. */
    VIRTUAL_VIEW,       /* Stores nothing, like fts5vocab. */
    VIRTUAL_UNREADABLE, /* Full-text, with contents that a query does not give back whole. */
    VIRTUAL_UNKNOWN,    /* Of a module that we do not know. */
};

enum virtual_table_kind virtual_table_kind(const char *statement);

/* Whether the statement creates a virtual table of this module. */
bool virtual_table_uses(const char *statement, const char *module);

/* It has no rows to replicate, and belongs to the schema as a view does. */
static inline bool virtual_table_is_derived(enum virtual_table_kind kind)
{
    return kind == VIRTUAL_TEXT_INDEX || kind == VIRTUAL_VIEW;
}

#endif

/* What the file's schema says of one of the application's tables. */
#ifndef SOURCES_SQLITE_RELATION_H
#define SOURCES_SQLITE_RELATION_H

#include "sources/sqlite/file.h"

struct relation_column {
    const char *name;
    const char *quoted;
    const char *type;
    const char *fallback; /* Its DEFAULT, as SQL; NULL if it has none. */
    int key_position;     /* In the primary key, from 1; else 0. */
    bool not_null;
    bool generated;
    bool is_permanent; /* In the primary key or a UNIQUE constraint, so it cannot be dropped. */
    bool in_unique;    /* Changing it may make the row collide with another. */
};

struct relation_term {
    const struct relation_column *column; /* NULL for an expression. */
    const char *text;                     /* As SQL. */
    const char *collation;                /* Quoted. */
};

struct relation_index {
    struct relation_term *terms;
    size_t term_count;
    const char *where; /* NULL unless it is partial. */
};

struct relation {
    const char *name;
    const char *quoted;
    const char *definition; /* Its CREATE TABLE statement. */
    struct relation_column *columns;
    size_t column_count;
    size_t stored_count; /* Of columns that are not generated. */

    /* What tells its rows apart: the rowid, or else the primary key. */
    struct relation_index identity;
    bool has_rowid;
    bool is_virtual;
    bool has_triggers;     /* The application's own. */
    bool vacuum_renumbers; /* Its rowids. */

    /* The unique indexes through which a row can displace one of another identity. */
    struct relation_index *uniques;
    size_t unique_count;
};

/* Allocates from `arena`. A table that is missing or cannot be logged is ERROR_INPUT. */
bool relation_read(struct sqlite_source *sqlite, const char *name, struct arena *arena,
                   struct relation *relation, struct error *err);

/* The name, as SQL, of a rowid that no column stands for; NULL if the table has no such rowid. */
static inline const char *relation_bare_rowid(const struct relation *relation)
{
    const struct relation_term *first = relation->identity.terms;
    return relation->has_rowid && first->column == NULL ? first->text : NULL;
}

/* Only the names and the columns, of the table that `statement` created. If it refuses a virtual
 * table, that is left with its name and no columns. */
bool relation_read_columns(struct sqlite_source *sqlite, const char *name, const char *statement,
                           struct arena *arena, struct relation *relation, struct error *err);

/* A name of the rowid that no column has taken; NULL if there is none. */
const char *relation_rowid_name(const struct relation *relation);

/* In any ASCII case; NULL if there is none. */
const struct relation_column *relation_find_column(const struct relation *relation,
                                                   const char *name);

/* Its stored columns and its key. It borrows the texts. */
void relation_define(const struct relation *relation, struct arena *arena,
                     struct definition *definition);

#endif

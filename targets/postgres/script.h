/* The script of pg_dump_schema, cut into objects and statements. No I/O. */
#ifndef TARGETS_POSTGRES_SCRIPT_H
#define TARGETS_POSTGRES_SCRIPT_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* A row of a system catalog at the source. */
struct pg_address {
    uint32_t catalog; /* 0 for what only adds to other objects: grants, comments, attachments. */
    uint32_t oid;
};

struct pg_object {
    struct pg_address address;
    const char *type; /* Such as "FK CONSTRAINT". */
    const char *name;
    const char *schema;  /* Empty if it has none. */
    const char *owner;   /* Likewise. A part of a table has the table's. */
    const size_t *needs; /* Indexes of the objects that it depends on. */
    size_t need_count;
    size_t first_statement; /* Those at the end may be settings for the objects that follow. */
    size_t statement_count;
};

/* Objects are in an order in which they can be made. The first is not one: it holds the settings
 * with which the script begins. */
struct pg_script {
    struct pg_object *objects;
    size_t object_count;
    const char **statements;
    size_t statement_count;
    /* The comment of an object whose name reads as a part of that comment; or NULL. */
    const char *ambiguous;
    struct arena arena;
};

void pg_script_parse(struct pg_script *script, const char *text);
void pg_script_free(struct pg_script *script);

/* Whether the statement is the one that gives an object its owner. */
bool pg_script_sets_owner(const char *statement);

#endif

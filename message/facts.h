/* What a database's catalog says, as named texts that can be stored, sent and compared. No I/O. */
#ifndef MESSAGE_FACTS_H
#define MESSAGE_FACTS_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* A difference that no comparison would show, raised by whoever has found it. `parent` is a kind of
 * ignore_objects, `name` the object, and `value` a sentence that names it and the way on. The group
 * is not consistent while it is stored, unless it is ignored. */
#define FACT_DIFFERENCE "difference"

/* The first three members identify it, and are never NULL. */
struct fact {
    const char *kind;
    const char *parent; /* What it is part of, such as a column's table; empty if nothing. */
    const char *name;
    const char *value;
};

/* Start from {0}. */
struct facts {
    struct fact *items;
    size_t count;
    size_t capacity;
    struct arena arena;
};

/* One atomic change to stored facts. */
struct facts_change {
    const struct fact *items; /* Each is added or replaced; with a NULL value, deleted. */
    size_t count;
    const char *const *kinds; /* Of these, whatever is not among `items` is deleted. */
    size_t kind_count;
};

/* Copies the texts. */
void facts_add(struct facts *facts, struct fact fact);

/* Adds a copy of each of `more`, and sorts. */
void facts_add_all(struct facts *facts, const struct facts *more);

void facts_free(struct facts *facts);

/* By kind, parent and name. Of facts that share all three, one is kept. */
void facts_sort(struct facts *facts);

/* Among sorted facts; NULL if there is none. */
const struct fact *facts_find(const struct facts *facts, const char *kind, const char *parent,
                              const char *name);

/* Reads the number that a value begins with, and passes the space after it. *text may be NULL. */
bool fact_take_number(const char **text, int64_t *number);

#endif

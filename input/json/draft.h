/* Puts one change together from named values, and remembers each table's columns.
 *
 * A table's description is every column seen so far, in order of first sight. It is interned anew
 * only when it gains a column or a type changes. */
#ifndef INPUT_JSON_DRAFT_H
#define INPUT_JSON_DRAFT_H

#include "input/json/tree.h"
#include "message/change.h"

enum side {
    SIDE_KEY,
    SIDE_ROW,
};

struct draft;

struct draft *draft_new(struct table_set *tables, const struct change_sink *sink);
void draft_free(struct draft *draft);

/* Starts a change with every value absent. `schema` may be NULL. */
bool draft_begin(struct draft *draft, const struct node *schema, const struct node *table,
                 struct error *err);

/* `type` may be NULL. A column set twice on one side is an error. */
bool draft_set(struct draft *draft, enum side side, struct slice column, const struct node *type,
               struct value value, struct error *err);

/* Copies a column's value from the row into the key. */
bool draft_key_from_row(struct draft *draft, struct slice column, struct error *err);

/* Room for a decoded value, until the next draft_begin. */
char *draft_room(struct draft *draft, size_t size);

/* Hands the change to the sink, with the sides that `op` has. */
bool draft_send(struct draft *draft, enum change_op op, struct error *err);

/* The same for a truncate of one partition. */
bool draft_send_partition(struct draft *draft, struct slice name, struct slice condition,
                          struct error *err);

#endif

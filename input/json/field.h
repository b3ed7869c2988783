/* Takes fields out of a tree as the types that changes are made of. */
#ifndef INPUT_JSON_FIELD_H
#define INPUT_JSON_FIELD_H

#include "input/json/tree.h"
#include "message/change.h"

struct field {
    struct slice name;
    unsigned kinds; /* What it may be: KIND(NODE_STRING) | ... */
};

#define KIND(kind) (1U << (kind))
#define KIND_ANY (~0U)
#define KIND_LSN (KIND(NODE_NUMBER) | KIND(NODE_STRING))

/* What to do about a field that is not asked for. */
enum strangers {
    STRANGERS_IGNORE,
    STRANGERS_REFUSE_TYPOS, /* Those whose name is close to a known one. */
    STRANGERS_REFUSE,
};

/* Sets found[i] to the object's fields[i], in any letter case; to NULL if it is missing, or null
 * where null is not among its kinds. A repeated field is an error. `count` is at most 32. */
bool fields_find(const struct node *object, const struct field *fields, size_t count,
                 enum strangers strangers, const struct node **found, struct error *err);

bool field_exists(const struct node *object, const char *name);

/* Fails if `node`, the field called `name`, is NULL. */
static inline bool field_require(const struct node *node, const char *name, struct error *err)
{
    return node || error_set(err, ERROR_INPUT, "\"%s\" is missing", name);
}

/* Fails if the container has more children than a table may have columns. */
bool field_check_width(const struct node *container, struct error *err);

bool field_to_op(const struct node *node, enum change_op *op, struct error *err);
bool field_to_lsn(const struct node *node, lsn_t *lsn, struct error *err);

/* Leaves `time_us` alone if `node` is NULL. */
bool field_to_time(const struct node *node, int64_t *time_us, struct error *err);

/* An object or an array becomes its JSON text. */
struct value field_to_value(const struct node *node);

#endif

/* The columns of a table's events, and the description that its changes get. */
#ifndef INPUT_DEBEZIUM_ROW_SHAPE_H
#define INPUT_DEBEZIUM_ROW_SHAPE_H

#include "base/map.h"
#include "input/debezium/field_type.h"

struct row_field {
    struct slice name; /* As the JSON spells it. */
    struct field_type type;
};

/* Start from {0}. */
struct row_shape {
    const struct debezium_schema *schema; /* The value's; NULL with schemas off. */
    bool has_key;
    struct row_field *fields;
    size_t field_count;
    struct map places;         /* Of the fields, by name. */
    struct column *columns;    /* One for each field, and the definition if there is a schema. */
    const struct table *table; /* NULL until it is made. */
    struct arena arena;
};

void row_shape_free(struct row_shape *shape);

/* Makes it anew for the table `name`: from the event's schema, or else from the fields of `row`. */
bool row_shape_make(struct row_shape *shape, const char *name, const struct debezium_event *event,
                    struct slice row, struct table_set *tables, struct error *err);

/* `likely` is looked at first. `field_count` if there is none. */
size_t row_shape_find(const struct row_shape *shape, struct slice name, size_t likely);

/* With schemas off: notes that a field holds arrays or structures. This changes `table`. */
void row_shape_mark_nested(struct row_shape *shape, size_t field, struct table_set *tables);

#endif

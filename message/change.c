#include "message/change.h"

struct change change_of_schema(const struct schema_change *schema, struct table_set *tables)
{
    const struct table *none =
        table_set_intern(tables, &(struct table){.name = SCHEMA_CHANGE_TABLE});
    return (struct change){.op = CHANGE_SCHEMA, .table = none, .schema = schema};
}

const char *change_op_name(enum change_op op)
{
    switch (op) {
    case CHANGE_INSERT:
        return "insert";
    case CHANGE_UPDATE:
        return "update";
    case CHANGE_DELETE:
        return "delete";
    case CHANGE_TRUNCATE:
        return "truncate";
    case CHANGE_SCHEMA:
        return "ddl";
    }
    return "unknown";
}

#include "input/json/wal2json.h"

#include "input/json/field.h"
#include "message/binary.h"

bool wal2json_set(struct draft *draft, enum side side, const struct node *name,
                  const struct node *type, const struct node *value, struct error *err)
{
    if (name->kind != NODE_STRING || (type && type->kind != NODE_STRING)) {
        return error_set(err, ERROR_INPUT, "a column's name and type must be strings");
    }
    if (!type || value->kind != NODE_STRING || !slice_is(type->text, "bytea")) {
        return draft_set(draft, side, name->text, type, field_to_value(value), err);
    }
    size_t size = 0;
    char *data = draft_room(draft, value->text.size);
    if (!binary_from_hex(value->text.data, value->text.size, data, &size)) {
        error_record(err, ERROR_INPUT, "bytea column \"%.*s\" is not valid hex",
                     SLICE_SHOWN(name->text));
        return error_hint(err, "decode with bytea_output set to hex");
    }
    struct value bytes = {.kind = VALUE_BYTES, .size = (uint32_t)size, .data = data};
    return draft_set(draft, side, name->text, type, bytes, err);
}

bool wal2json_refuse_no_lsn(struct error *err)
{
    error_record(err, ERROR_INPUT, "the wal2json transaction has no \"nextlsn\"");
    return error_hint(err, "run wal2json with the option include-lsn=1");
}

bool wal2json_refuse_no_key(enum change_op op, const struct node *table, const char *field,
                            struct error *err)
{
    error_record(err, ERROR_INPUT, "%s on table %.*s: \"%s\" is missing or empty, so it has no key",
                 change_op_name(op), SLICE_SHOWN(table->text), field);
    return error_hint(err, "give the source table a primary key, or REPLICA IDENTITY FULL");
}

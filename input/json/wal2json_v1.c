/* wal2json's format 1: a transaction a line, with columns as parallel arrays. */
#include "base/mem.h"
#include "input/json/dialect.h"
#include "input/json/field.h"
#include "input/json/wal2json.h"

enum {
    LINE_NEXTLSN,
    LINE_TIMESTAMP,
    LINE_CHANGE
};

static const struct field line_fields[] = {
    [LINE_NEXTLSN] = {SLICE("nextlsn"), KIND_LSN},
    [LINE_TIMESTAMP] = {SLICE("timestamp"), KIND(NODE_STRING)},
    [LINE_CHANGE] = {SLICE("change"), KIND(NODE_ARRAY)},
};

/* A change and its "oldkeys" both start with the three arrays. */
enum {
    NAMES,
    TYPES,
    VALUES,
    ITEM_KIND,
    ITEM_SCHEMA,
    ITEM_TABLE,
    ITEM_OLDKEYS,
    ITEM_PK
};

static const struct field item_fields[] = {
    [NAMES] = {SLICE("columnnames"), KIND(NODE_ARRAY)},
    [TYPES] = {SLICE("columntypes"), KIND(NODE_ARRAY)},
    [VALUES] = {SLICE("columnvalues"), KIND(NODE_ARRAY)},
    [ITEM_KIND] = {SLICE("kind"), KIND(NODE_STRING)},
    [ITEM_SCHEMA] = {SLICE("schema"), KIND(NODE_STRING)},
    [ITEM_TABLE] = {SLICE("table"), KIND(NODE_STRING)},
    [ITEM_OLDKEYS] = {SLICE("oldkeys"), KIND(NODE_OBJECT)},
    [ITEM_PK] = {SLICE("pk"), KIND(NODE_OBJECT)},
};

static const struct field key_fields[] = {
    [NAMES] = {SLICE("keynames"), KIND(NODE_ARRAY)},
    [TYPES] = {SLICE("keytypes"), KIND(NODE_ARRAY)},
    [VALUES] = {SLICE("keyvalues"), KIND(NODE_ARRAY)},
};

static const struct field pk_field = {SLICE("pknames"), KIND(NODE_ARRAY)};

static bool read_arrays(struct draft *draft, enum side side, const struct field *fields,
                        const struct node *const *found, struct error *err)
{
    if (!field_require(found[NAMES], fields[NAMES].name.data, err) ||
        !field_require(found[VALUES], fields[VALUES].name.data, err) ||
        !field_check_width(found[NAMES], err)) {
        return false;
    }
    for (size_t i = TYPES; i <= VALUES; i++) {
        if (found[i] && found[i]->count != found[NAMES]->count) {
            return error_set(err, ERROR_INPUT, "\"%s\" and \"%s\" differ in length",
                             fields[NAMES].name.data, fields[i].name.data);
        }
    }
    const struct node *type = found[TYPES] ? found[TYPES] + 1 : NULL;
    const struct node *value = found[VALUES] + 1;
    FOR_EACH_CHILD (name, found[NAMES]) {
        if (!wal2json_set(draft, side, name, type, value, err)) {
            return false;
        }
        type = type ? type + type->extent : NULL;
        value += value->extent;
    }
    return true;
}

static bool read_key(struct draft *draft, enum change_op op, const struct node *const *item,
                     struct error *err)
{
    const struct node *old[COUNT_OF(key_fields)] = {0};
    if (item[ITEM_OLDKEYS] &&
        !fields_find(item[ITEM_OLDKEYS], key_fields, COUNT_OF(old), STRANGERS_IGNORE, old, err)) {
        return false;
    }
    if (old[NAMES] && old[NAMES]->count > 0) {
        return read_arrays(draft, SIDE_KEY, key_fields, old, err);
    }
    const struct node *pk = NULL;
    if (item[ITEM_PK] && !fields_find(item[ITEM_PK], &pk_field, 1, STRANGERS_IGNORE, &pk, err)) {
        return false;
    }
    if (op != CHANGE_UPDATE || !pk || pk->count == 0) {
        return wal2json_refuse_no_key(op, item[ITEM_TABLE], "oldkeys", err);
    }
    FOR_EACH_CHILD (name, pk) {
        if (!draft_key_from_row(draft, name->text, err)) {
            return false;
        }
    }
    return true;
}

bool wal2json_v1_change(struct draft *draft, struct pending *pending, const struct node *object,
                        struct error *err)
{
    const struct node *found[COUNT_OF(item_fields)];
    if (!fields_find(object, item_fields, COUNT_OF(found), STRANGERS_IGNORE, found, err)) {
        return false;
    }
    if (!found[ITEM_KIND]) {
        error_record(err, ERROR_INPUT, "\"kind\" is missing");
        return error_hint(err, "\"change\" marks wal2json's format; Lockstep's has \"changes\"");
    }
    if (slice_is(found[ITEM_KIND]->text, "message")) {
        return true;
    }
    enum change_op op;
    if (!field_to_op(found[ITEM_KIND], &op, err) ||
        !draft_begin(draft, found[ITEM_SCHEMA], found[ITEM_TABLE], err)) {
        return false;
    }
    bool has_row = op == CHANGE_INSERT || op == CHANGE_UPDATE;
    bool has_key = op == CHANGE_UPDATE || op == CHANGE_DELETE;
    pending->has_changes = true;
    return (!has_row || read_arrays(draft, SIDE_ROW, item_fields, found, err)) &&
           (!has_key || read_key(draft, op, found, err)) && draft_send(draft, op, err);
}

bool wal2json_v1_line(struct pending *pending, const struct node *line, struct error *err)
{
    const struct node *found[COUNT_OF(line_fields)];
    if (!fields_find(line, line_fields, COUNT_OF(found), STRANGERS_IGNORE, found, err) ||
        !field_require(found[LINE_CHANGE], "change", err)) {
        return false;
    }
    if (!found[LINE_NEXTLSN]) {
        /* A message sent outside any transaction has a line of its own, with no position. */
        bool only_messages = found[LINE_CHANGE]->count > 0 && !pending->has_changes;
        return only_messages || wal2json_refuse_no_lsn(err);
    }
    pending->complete = true;
    return field_to_lsn(found[LINE_NEXTLSN], &pending->lsn, err) &&
           field_to_time(found[LINE_TIMESTAMP], &pending->time_us, err);
}

/* Lockstep's own format. */
#include "base/log.h"
#include "base/mem.h"
#include "input/json/dialect.h"
#include "input/json/field.h"
#include "message/binary.h"
#include "message/carried_definition.h"

enum {
    LINE_LSN,
    LINE_TIME,
    LINE_CHANGES,
    LINE_MORE
};

static const struct field line_fields[] = {
    [LINE_LSN] = {SLICE("lsn"), KIND_LSN},
    [LINE_TIME] = {SLICE("time"), KIND(NODE_STRING)},
    [LINE_CHANGES] = {SLICE("changes"), KIND(NODE_ARRAY)},
    [LINE_MORE] = {SLICE("more"), KIND(NODE_TRUE) | KIND(NODE_FALSE)},
};

enum {
    ITEM_OP,
    ITEM_TABLE,
    ITEM_KEY,
    ITEM_ROW,
    ITEM_SCHEMA,
    ITEM_PARTITION,
    ITEM_CONDITION,
    ITEM_UNDECODED
};

static const struct field item_fields[] = {
    [ITEM_OP] = {SLICE("op"), KIND(NODE_STRING)},
    [ITEM_TABLE] = {SLICE("table"), KIND(NODE_STRING)},
    [ITEM_KEY] = {SLICE("key"), KIND(NODE_OBJECT)},
    [ITEM_ROW] = {SLICE("row"), KIND(NODE_OBJECT)},
    [ITEM_SCHEMA] = {SLICE("schema"), KIND(NODE_STRING)},
    [ITEM_PARTITION] = {SLICE("partition"), KIND_ANY},
    [ITEM_CONDITION] = {SLICE("condition"), KIND_ANY},
    [ITEM_UNDECODED] = {SLICE("undecoded"), KIND(NODE_TRUE) | KIND(NODE_FALSE)},
};

static bool read_value(struct draft *draft, const struct node *node, struct value *value,
                       struct error *err)
{
    const struct node *inner = node + 1;
    if (node->kind != NODE_OBJECT || node->count != 1 || !slice_is(inner->name, "base64")) {
        *value = field_to_value(node);
        return true;
    }
    size_t size = 0;
    char *bytes = draft_room(draft, inner->text.size);
    if (inner->kind != NODE_STRING ||
        !binary_from_base64(inner->text.data, inner->text.size, bytes, &size)) {
        return error_set(err, ERROR_INPUT, "column \"%.*s\" is not valid base64",
                         SLICE_SHOWN(node->name));
    }
    *value = (struct value){.kind = VALUE_BYTES, .size = (uint32_t)size, .data = bytes};
    return true;
}

static bool read_values(struct draft *draft, enum side side, const struct node *object,
                        const struct node *type, struct error *err)
{
    if (!object) {
        return true;
    }
    if (!field_check_width(object, err)) {
        return false;
    }
    FOR_EACH_CHILD (node, object) {
        struct value value;
        if (!read_value(draft, node, &value, err) ||
            !draft_set(draft, side, node->name, type, value, err)) {
            return false;
        }
    }
    return true;
}

/* A part that the op has no use for is refused: to drop it would not be what its author meant. A
 * delete's row is harmless, as its key says what goes. */
static bool check_parts(enum change_op op, const struct node *key, const struct node *row,
                        struct error *err)
{
    bool has_key = key && key->count > 0;
    bool needs_key = op == CHANGE_UPDATE || op == CHANGE_DELETE;
    if (needs_key && !has_key) {
        error_record(err, ERROR_INPUT, "\"key\" is missing or empty");
        return error_hint(err, "identify the row as it was, such as: \"key\": {\"id\": 1}");
    }
    if (!needs_key && has_key) {
        error_record(err, ERROR_INPUT, "\"key\" is not allowed");
        return error_hint(err, "only an update or a delete has one");
    }
    if ((op == CHANGE_INSERT || op == CHANGE_UPDATE) && !row) {
        error_record(err, ERROR_INPUT, "\"row\" is missing");
        return error_hint(err, "give the new values, such as: \"row\": {\"balance\": 40}");
    }
    if (op == CHANGE_TRUNCATE && row && row->count > 0) {
        return error_set(err, ERROR_INPUT, "\"row\" is not allowed");
    }
    return true;
}

static bool send_partition(struct draft *draft, const struct node *name,
                           const struct node *condition, struct error *err)
{
    if (name->kind != NODE_STRING || (condition && condition->kind != NODE_STRING)) {
        return error_set(err, ERROR_INPUT, "\"partition\" and \"condition\" must be strings");
    }
    return draft_send_partition(draft, name->text,
                                condition ? condition->text : (struct slice){"", 0}, err);
}

/* As with any input, the schema of the target is left to its owner. */
static void warn_of_ddl(const struct node *object)
{
    static const struct field field = {SLICE("statement"), KIND(NODE_STRING)};
    const struct node *found = NULL;
    struct error unshown;
    bool is_shown = fields_find(object, &field, 1, STRANGERS_IGNORE, &found, &unshown) && found;
    struct slice statement = is_shown ? found->text : (struct slice){"", 0};
    log_warning("a schema change is passed over, so make it at the target yourself: %.*s",
                SLICE_SHOWN(statement));
}

bool native_change(struct draft *draft, const struct node *object, struct error *err)
{
    const struct node *found[COUNT_OF(item_fields)];
    enum change_op op;
    if (!fields_find(object, item_fields, COUNT_OF(found), STRANGERS_REFUSE_TYPOS, found, err) ||
        !field_require(found[ITEM_OP], "op", err)) {
        return false;
    }
    if (slice_is(found[ITEM_OP]->text, change_op_name(CHANGE_SCHEMA))) {
        warn_of_ddl(object);
        return true;
    }
    if (!field_to_op(found[ITEM_OP], &op, err) ||
        !draft_begin(draft, found[ITEM_SCHEMA], found[ITEM_TABLE], err)) {
        return false;
    }
    if (!check_parts(op, found[ITEM_KEY], found[ITEM_ROW], err)) {
        return error_wrap(err, "%s on table %.*s", change_op_name(op),
                          SLICE_SHOWN(found[ITEM_TABLE]->text));
    }
    if (op == CHANGE_TRUNCATE && found[ITEM_PARTITION] &&
        found[ITEM_PARTITION]->kind != NODE_NULL) {
        return send_partition(draft, found[ITEM_PARTITION], found[ITEM_CONDITION], err);
    }
    static const struct node no_schema = {.text = SLICE(TYPE_NO_SCHEMA), .kind = NODE_STRING};
    bool is_undecoded = found[ITEM_UNDECODED] && found[ITEM_UNDECODED]->kind == NODE_TRUE;
    const struct node *type = is_undecoded ? &no_schema : NULL;
    return read_values(draft, SIDE_KEY, found[ITEM_KEY], type, err) &&
           read_values(draft, SIDE_ROW, found[ITEM_ROW], type, err) && draft_send(draft, op, err);
}

bool native_line(struct pending *pending, const struct node *line, struct error *err)
{
    const struct node *found[COUNT_OF(line_fields)];
    if (!fields_find(line, line_fields, COUNT_OF(found), STRANGERS_REFUSE_TYPOS, found, err)) {
        return false;
    }
    /* On a line with no changes any unknown field may be the changes under a wrong name. Read as a
     * heartbeat, the line would move the queues past them for good. */
    bool empty = !found[LINE_CHANGES] || found[LINE_CHANGES]->count == 0;
    if ((empty && !fields_find(line, line_fields, COUNT_OF(found), STRANGERS_REFUSE, found, err)) ||
        !field_to_time(found[LINE_TIME], &pending->time_us, err)) {
        return false;
    }
    bool more = found[LINE_MORE] && found[LINE_MORE]->kind == NODE_TRUE;
    if (more == (found[LINE_LSN] != NULL)) {
        error_record(err, ERROR_INPUT, "%s",
                     more ? "\"lsn\" and \"more\": true are on one line" : "\"lsn\" is missing");
        return error_hint(err, "a transaction's last line has its \"lsn\"; each line before that "
                               "has \"more\": true instead");
    }
    pending->open = more;
    pending->complete = !more;
    return more || field_to_lsn(found[LINE_LSN], &pending->lsn, err);
}

/* wal2json's format 2: a line for each change, between a B line and a C line. */
#include "base/lsn_text.h"
#include "base/mem.h"
#include "input/json/dialect.h"
#include "input/json/field.h"
#include "input/json/wal2json.h"

#include <ctype.h>

enum {
    LINE_ACTION,
    LINE_TIMESTAMP,
    LINE_NEXTLSN,
    LINE_SCHEMA,
    LINE_TABLE,
    LINE_COLUMNS,
    LINE_IDENTITY,
    LINE_PK,
};

static const struct field line_fields[] = {
    [LINE_ACTION] = {SLICE("action"), KIND(NODE_STRING)},
    [LINE_TIMESTAMP] = {SLICE("timestamp"), KIND(NODE_STRING)},
    [LINE_NEXTLSN] = {SLICE("nextlsn"), KIND_LSN},
    [LINE_SCHEMA] = {SLICE("schema"), KIND(NODE_STRING)},
    [LINE_TABLE] = {SLICE("table"), KIND(NODE_STRING)},
    [LINE_COLUMNS] = {SLICE("columns"), KIND(NODE_ARRAY)},
    [LINE_IDENTITY] = {SLICE("identity"), KIND(NODE_ARRAY)},
    [LINE_PK] = {SLICE("pk"), KIND(NODE_ARRAY)},
};

enum {
    COLUMN_NAME,
    COLUMN_TYPE,
    COLUMN_VALUE
};

static const struct field column_fields[] = {
    [COLUMN_NAME] = {SLICE("name"), KIND(NODE_STRING)},
    [COLUMN_TYPE] = {SLICE("type"), KIND(NODE_STRING)},
    [COLUMN_VALUE] = {SLICE("value"), KIND_ANY},
};

static bool find_column(const struct node *column, const struct node **found, struct error *err)
{
    return fields_find(column, column_fields, COUNT_OF(column_fields), STRANGERS_IGNORE, found,
                       err) &&
           field_require(found[COLUMN_NAME], "name", err);
}

static bool read_columns(struct draft *draft, enum side side, const struct node *columns,
                         struct error *err)
{
    if (!field_check_width(columns, err)) {
        return false;
    }
    FOR_EACH_CHILD (column, columns) {
        const struct node *found[COUNT_OF(column_fields)];
        if (!find_column(column, found, err) || !field_require(found[COLUMN_VALUE], "value", err) ||
            !wal2json_set(draft, side, found[COLUMN_NAME], found[COLUMN_TYPE], found[COLUMN_VALUE],
                          err)) {
            return error_wrap(err, "in \"%.*s\"", SLICE_SHOWN(columns->name));
        }
    }
    return true;
}

static bool read_key(struct draft *draft, enum change_op op, const struct node *const *line,
                     struct error *err)
{
    if (line[LINE_IDENTITY] && line[LINE_IDENTITY]->count > 0) {
        return read_columns(draft, SIDE_KEY, line[LINE_IDENTITY], err);
    }
    if (op != CHANGE_UPDATE || !line[LINE_PK] || line[LINE_PK]->count == 0) {
        return wal2json_refuse_no_key(op, line[LINE_TABLE], "identity", err);
    }
    FOR_EACH_CHILD (column, line[LINE_PK]) {
        const struct node *found[COUNT_OF(column_fields)];
        if (!find_column(column, found, err) ||
            !draft_key_from_row(draft, found[COLUMN_NAME]->text, err)) {
            return false;
        }
    }
    return true;
}

static bool require_open(const struct pending *pending, struct error *err)
{
    if (pending->open) {
        return true;
    }
    error_record(err, ERROR_INPUT, "no \"B\" line has begun a transaction");
    return error_hint(err, "start the input at a \"B\" line, and leave wal2json's option "
                           "include-transaction on");
}

static bool read_change(struct draft *draft, struct pending *pending, enum change_op op,
                        const struct node *const *line, struct error *err)
{
    if (!require_open(pending, err) ||
        !draft_begin(draft, line[LINE_SCHEMA], line[LINE_TABLE], err)) {
        return false;
    }
    if ((op == CHANGE_INSERT || op == CHANGE_UPDATE) &&
        (!field_require(line[LINE_COLUMNS], "columns", err) ||
         !read_columns(draft, SIDE_ROW, line[LINE_COLUMNS], err))) {
        return false;
    }
    if ((op == CHANGE_UPDATE || op == CHANGE_DELETE) && !read_key(draft, op, line, err)) {
        return false;
    }
    return draft_send(draft, op, err);
}

static bool read_begin(struct pending *pending, const struct node *const *line, struct error *err)
{
    if (pending->open) {
        error_record(err, ERROR_INPUT, "a transaction begins before the last has its \"C\" line");
        return error_hint(err, "if the stream was cut and resumed here, remove the unfinished "
                               "transaction: the source sends it again whole");
    }
    pending->open = true;
    return (!line[LINE_NEXTLSN] || field_to_lsn(line[LINE_NEXTLSN], &pending->lsn, err)) &&
           field_to_time(line[LINE_TIMESTAMP], &pending->time_us, err);
}

static bool read_commit(struct pending *pending, const struct node *const *line, struct error *err)
{
    lsn_t begun = pending->lsn;
    if (!require_open(pending, err) ||
        (line[LINE_NEXTLSN] && !field_to_lsn(line[LINE_NEXTLSN], &pending->lsn, err))) {
        return false;
    }
    if (pending->lsn == LSN_NONE) {
        return wal2json_refuse_no_lsn(err);
    }
    if (begun != LSN_NONE && begun != pending->lsn) {
        error_record(err, ERROR_INPUT, "the commit of LSN %s ends the transaction begun for LSN %s",
                     lsn_text(pending->lsn).text, lsn_text(begun).text);
        return error_hint(err, "lines are missing between them; get the stream again");
    }
    pending->complete = true;
    return field_to_time(line[LINE_TIMESTAMP], &pending->time_us, err);
}

bool wal2json_v2_line(struct draft *draft, struct pending *pending, const struct node *line,
                      struct error *err)
{
    const struct node *found[COUNT_OF(line_fields)];
    if (!fields_find(line, line_fields, COUNT_OF(found), STRANGERS_IGNORE, found, err) ||
        !field_require(found[LINE_ACTION], "action", err)) {
        return false;
    }
    struct slice action = found[LINE_ACTION]->text;
    switch (action.size == 1 ? toupper((unsigned char)action.data[0]) : 0) {
    case 'B':
        return read_begin(pending, found, err);
    case 'C':
        return read_commit(pending, found, err);
    case 'I':
        return read_change(draft, pending, CHANGE_INSERT, found, err);
    case 'U':
        return read_change(draft, pending, CHANGE_UPDATE, found, err);
    case 'D':
        return read_change(draft, pending, CHANGE_DELETE, found, err);
    case 'T':
        return read_change(draft, pending, CHANGE_TRUNCATE, found, err);
    case 'M':
        return true;
    default:
        error_record(err, ERROR_INPUT, "unknown action \"%.*s\"", SLICE_SHOWN(action));
        return error_hint(err, "wal2json's actions are B, C, I, U, D, T and M");
    }
}

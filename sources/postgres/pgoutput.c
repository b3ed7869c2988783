#include "sources/postgres/pgoutput.h"

#include "base/arena.h"
#include "base/mem.h"
#include "sources/postgres/protocol.h"
#include "sources/postgres/relations.h"

#include <stdlib.h>

struct pgoutput {
    struct change_sink sink;
    struct relations relations;
    bool in_transaction;
    lsn_t commit_start; /* As BEGIN announced it. */
    struct value key[TABLE_MAX_COLUMNS];
    struct value row[TABLE_MAX_COLUMNS];
};

struct pgoutput *pgoutput_new(const struct change_sink *sink, struct table_set *tables,
                              const struct pgoutput_types *types)
{
    struct pgoutput *parser = mem_zeroed(1, sizeof *parser);
    parser->sink = *sink;
    parser->relations = (struct relations){.tables = tables, .types = *types};
    return parser;
}

void pgoutput_free(struct pgoutput *parser)
{
    if (parser) {
        relations_free(&parser->relations);
        free(parser);
    }
}

void pgoutput_set_filter(struct pgoutput *parser, const struct pgoutput_filter *filter)
{
    parser->relations.filter = *filter;
}

bool pgoutput_in_transaction(const struct pgoutput *parser)
{
    return parser->in_transaction;
}

lsn_t pgoutput_commit_start(const struct pgoutput *parser)
{
    return parser->commit_start;
}

static bool refuse(const char *what, struct error *err)
{
    error_record(err, ERROR_FAILED, "the source sent %s", what);
    return error_hint(err, "this is not pgoutput's protocol 1; connect to PostgreSQL itself, with "
                           "no proxy that rewrites messages");
}

static bool check_ended(const struct wire *in, struct error *err)
{
    return protocol_ended(in) || refuse("a malformed message", err);
}

static bool read_begin(struct pgoutput *parser, struct wire *in, struct error *err)
{
    lsn_t commit_start = protocol_lsn(in);
    (void)protocol_time_us(in);
    (void)protocol_uint32(in); /* The transaction id. */
    if (!check_ended(in, err)) {
        return false;
    }
    if (parser->in_transaction) {
        return refuse("a transaction inside another", err);
    }
    parser->in_transaction = true;
    parser->commit_start = commit_start;
    return true;
}

/* The end is the transaction's LSN: its start can equal the position of an earlier keepalive. */
static bool read_commit(struct pgoutput *parser, struct wire *in, struct error *err)
{
    (void)wire_byte(in); /* Flags, of which there are none. */
    lsn_t start = protocol_lsn(in);
    lsn_t end = protocol_lsn(in);
    int64_t time_us = protocol_time_us(in);
    if (!check_ended(in, err)) {
        return false;
    }
    if (!parser->in_transaction || start != parser->commit_start || end <= start) {
        return refuse("the commit of a transaction that it had not begun", err);
    }
    parser->in_transaction = false;
    return parser->sink.commit(parser->sink.context, end, time_us, err);
}

static const struct relation *read_relation(const struct pgoutput *parser, struct wire *in,
                                            struct error *err)
{
    const struct relation *relation = relations_find(&parser->relations, protocol_uint32(in));
    if (!parser->in_transaction) {
        (void)refuse("a change outside any transaction", err);
        return NULL;
    }
    if (!relation) {
        (void)refuse("a change to a table that it had not described", err);
    }
    return relation;
}

/* Returns how many values were left out for being TOASTed and unchanged. */
static size_t read_tuple(struct wire *in, const struct relation *relation, struct value *values)
{
    size_t unchanged = 0;
    if (protocol_uint16(in) != relation->width) {
        wire_fail(in);
    }
    for (size_t i = 0; i < relation->width && !in->failed; i++) {
        uint8_t form = wire_byte(in);
        if (form == 't') {
            uint32_t size = protocol_uint32(in);
            const char *data = wire_take(in, size);
            *values = (struct value){.kind = VALUE_TEXT, .size = size, .data = data};
        } else if (form == 'n') {
            *values = (struct value){.kind = VALUE_NULL};
        } else if (form == 'u') {
            *values = (struct value){.kind = VALUE_ABSENT};
            unchanged++;
        } else {
            wire_fail(in);
        }
        values += relation->is_kept[i];
    }
    return unchanged;
}

/* An old key is padded with nulls, and an unchanged TOAST value is never null. */
static void fill_unchanged(struct value *row, const struct value *old, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (row[i].kind == VALUE_ABSENT && old[i].kind == VALUE_TEXT) {
            row[i] = old[i];
        }
    }
}

/* Fills `key` from the old tuple that is there already, or from the new row if the server sent
 * none because the key has not changed. Without a key the old tuple is the whole row: the server
 * labels it by the root's replica identity, but logs it by the partition's. */
static bool make_key(struct pgoutput *parser, const struct relation *relation, bool has_old,
                     struct error *err)
{
    const struct value *from = has_old ? parser->key : parser->row;
    bool identified = false;
    for (size_t i = 0; i < relation->table->column_count; i++) {
        bool identifies = relation->has_key ? relation->is_key[i] : has_old;
        parser->key[i] = identifies ? from[i] : (struct value){.kind = VALUE_ABSENT};
        identified |= parser->key[i].kind != VALUE_ABSENT;
    }
    if (identified) {
        return true;
    }
    error_record(err, ERROR_INCONSISTENT, "table %s: the source did not log which row it changed",
                 relation->table->name);
    const char *group = parser->relations.filter.group;
    return error_hint(err, "mend the gap with: lockstep verify %s --repair",
                      group != NULL ? group : "GROUP");
}

/* `row` holds a table, one of its partitions, and perhaps that one's constraint. */
static bool send_truncated_partition(struct pgoutput *parser, size_t count, struct error *err)
{
    const struct value *row = parser->row;
    if (count != 3 || row[0].kind != VALUE_TEXT || row[1].kind != VALUE_TEXT) {
        return refuse("a malformed record of a truncated partition", err);
    }
    struct arena arena = {0};
    const struct table root = {.name = arena_copy(&arena, row[0].data, row[0].size)};
    const struct partition partition = {
        arena_copy(&arena, row[1].data, row[1].size),
        row[2].kind == VALUE_TEXT ? arena_copy(&arena, row[2].data, row[2].size) : "",
    };
    struct change change = {CHANGE_TRUNCATE, table_set_intern(parser->relations.tables, &root),
                            .partition = &partition};
    bool ok = parser->sink.change(parser->sink.context, &change, err);
    arena_free(&arena);
    return ok;
}

static bool take_own_row(struct pgoutput *parser, const struct relation *relation,
                         struct error *err)
{
    const struct pgoutput_filter *filter = &parser->relations.filter;
    size_t count = relation->table->column_count;
    if (relation->use == RELATION_DDL_LOG) {
        return filter->take_record(filter->context, parser->row, count, err);
    }
    return relation->use != RELATION_TRUNCATE_LOG || send_truncated_partition(parser, count, err);
}

static bool read_row_change(struct pgoutput *parser, enum change_op op, struct wire *in,
                            struct error *err)
{
    const struct relation *relation = read_relation(parser, in, err);
    if (!relation) {
        return false;
    }
    size_t count = relation->table->column_count;
    struct change change = {.op = op, .table = relation->table};
    bool has_old = op != CHANGE_INSERT && in->left > 0 && (*in->at == 'K' || *in->at == 'O');
    if (has_old) {
        (void)wire_byte(in);
        (void)read_tuple(in, relation, parser->key);
    }
    size_t unchanged = 0;
    if (op != CHANGE_DELETE && wire_byte(in) == 'N') {
        unchanged = read_tuple(in, relation, parser->row);
        change.row = parser->row;
    }
    bool whole = op == CHANGE_DELETE ? has_old : change.row != NULL;
    if (!whole || (op == CHANGE_INSERT && unchanged > 0)) {
        wire_fail(in);
    }
    if (!check_ended(in, err)) {
        return false;
    }
    if (relation->use != RELATION_REPLICATED) {
        return op != CHANGE_INSERT || take_own_row(parser, relation, err);
    }
    if (has_old && unchanged > 0) {
        fill_unchanged(parser->row, parser->key, count);
    }
    if (op != CHANGE_INSERT) {
        if (!make_key(parser, relation, has_old, err)) {
            return false;
        }
        change.key = parser->key;
    }
    return parser->sink.change(parser->sink.context, &change, err);
}

/* The list holds every table that CASCADE reached, so the options do not matter. */
static bool read_truncate(struct pgoutput *parser, struct wire *in, struct error *err)
{
    uint32_t count = protocol_uint32(in);
    (void)wire_byte(in);
    struct wire oids = *in;
    (void)wire_take(in, (uint64_t)count * sizeof(uint32_t));
    if (!check_ended(in, err)) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct relation *relation = read_relation(parser, &oids, err);
        if (!relation) {
            return false;
        }
        struct change change = {.op = CHANGE_TRUNCATE, .table = relation->table};
        if (relation->use == RELATION_REPLICATED &&
            !parser->sink.change(parser->sink.context, &change, err)) {
            return false;
        }
    }
    return true;
}

bool pgoutput_parse(struct pgoutput *parser, const char *message, size_t size, struct error *err)
{
    struct wire in = {.at = message, .left = size};
    switch (wire_byte(&in)) {
    case 'B':
        return read_begin(parser, &in, err);
    case 'C':
        return read_commit(parser, &in, err);
    case 'I':
        return read_row_change(parser, CHANGE_INSERT, &in, err);
    case 'U':
        return read_row_change(parser, CHANGE_UPDATE, &in, err);
    case 'D':
        return read_row_change(parser, CHANGE_DELETE, &in, err);
    case 'T':
        return read_truncate(parser, &in, err);
    case 'R':
        return relations_read_table(&parser->relations, &in, err) && check_ended(&in, err);
    case 'Y':
        relations_read_type(&parser->relations, &in);
        return check_ended(&in, err);
    case 'O': /* The origin of a transaction that was itself replicated. */
    case 'M': /* From pg_logical_emit_message. */
        return true;
    default:
        return refuse("a message of an unknown kind", err);
    }
}

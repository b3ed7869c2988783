#include "sources/postgres/ddl/log_reader.h"

#include "base/mem.h"
#include "base/text.h"
#include "sources/postgres/ddl/row_text.h"
#include "sources/postgres/json_facts.h"

#include <stdlib.h>
#include <string.h>

enum {
    AT_KIND = 1,
    AT_DETAIL,
    AT_BODY,
    LOG_WIDTH,
};

/* TRUNCATE of a partitioned table is sent, and then fires the trigger of each partition too. */
static bool repeats_truncate(struct log_reader *reader, const struct change *change)
{
    const char *name = change->table->name;
    if (change->op != CHANGE_TRUNCATE) {
        if (reader->emptied.count > 0) {
            map_free(&reader->emptied, NULL);
        }
    } else if (change->partition == NULL) {
        map_put(&reader->emptied, name, strlen(name), reader);
    } else {
        return map_get(&reader->emptied, name, strlen(name)) != NULL;
    }
    return false;
}

bool log_reader_take_change(struct log_reader *reader, const struct change *change,
                            struct error *err)
{
    if (reader->is_in_extension || repeats_truncate(reader, change)) {
        return true;
    }
    return reader->open_creations > 0 ? change_spool_add(&reader->spool, change, err)
                                      : reader->sink.change(reader->sink.context, change, err);
}

static bool take_truncate(struct log_reader *reader, const json_t *record, struct error *err)
{
    const struct table table = {.name = fact_text_or_empty(record, "table")};
    const struct partition partition = {fact_text(record, "partition"),
                                        fact_text_or_empty(record, "condition")};
    const struct change change = {CHANGE_TRUNCATE, table_set_intern(reader->tables, &table),
                                  .partition = partition.name != NULL ? &partition : NULL};
    return log_reader_take_change(reader, &change, err);
}

static const struct table *read_table(struct log_reader *reader, const json_t *record,
                                      struct arena *arena)
{
    const json_t *all = json_object_get(record, "columns");
    struct column *columns = arena_alloc(arena, json_array_size(all) + 1, sizeof *columns);
    struct table table = {.name = fact_text_or_empty(record, "table"), .columns = columns};
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *column = json_array_get(all, i);
        if (!fact_is(column, "generated")) {
            columns[table.column_count++] = (struct column){fact_text_or_empty(column, "name"),
                                                            fact_text_or_empty(column, "type")};
        }
    }
    return table_set_intern(reader->tables, &table);
}

static bool take_rows(struct log_reader *reader, const json_t *record, const struct value *body,
                      struct error *err)
{
    struct arena arena = {0};
    const struct table *table = read_table(reader, record, &arena);
    struct value *row = arena_alloc(&arena, table->column_count + 1, sizeof *row);
    const struct change change = {CHANGE_INSERT, table, .row = row};
    char *at = arena_copy(&arena, body->data, body->size);
    bool ok = true;
    for (const char *end = at + body->size; ok && at < end;) {
        ok = row_text_next(&at, end, row, table->column_count)
                 ? log_reader_take_change(reader, &change, err)
                 : error_set(err, ERROR_FAILED, "the source logged a malformed row of table %s",
                             table->name);
    }
    arena_free(&arena);
    return ok;
}

static bool creates_with_rows(const char *tag)
{
    return text_equal(tag, "CREATE TABLE AS") || text_equal(tag, "SELECT INTO");
}

/* A statement that runs inside a CREATE TABLE AS comes after the rows so far. */
static bool take_end(struct log_reader *reader, const json_t *record, const struct value *body,
                     bool is_skipped, struct error *err)
{
    bool closes = creates_with_rows(fact_text(record, "tag")) && reader->open_creations > 0;
    reader->open_creations -= closes;
    reader->is_in_extension = false;
    map_free(&reader->emptied, NULL);
    if (is_skipped) {
        json_decref(reader->statements.dropped);
        reader->statements.dropped = NULL;
    } else if ((!closes && !change_spool_drain(&reader->spool, &reader->sink, err)) ||
               !statement_record_send(&reader->statements, record, body, &reader->sink,
                                      reader->tables, err)) {
        return false;
    }
    return reader->open_creations > 0 || change_spool_drain(&reader->spool, &reader->sink, err);
}

/* Nothing is missing if the transaction has updated and deleted no row in between. */
static void take_published(struct log_reader *reader, const json_t *record)
{
    const char *writes = fact_text(record, "writes");
    if (writes != NULL && text_equal(writes, fact_text(reader->withheld, "writes"))) {
        json_decref(reader->withheld);
        reader->withheld = NULL;
    }
}

static bool is_kind(const struct value *row, const char *kind)
{
    const struct value *value = &row[AT_KIND];
    return value->kind == VALUE_TEXT && value->size == strlen(kind) &&
           memcmp(value->data, kind, value->size) == 0;
}

static bool take(struct log_reader *reader, const struct value *row, json_t *record,
                 struct error *err)
{
    const struct value *body = row[AT_BODY].kind == VALUE_TEXT ? &row[AT_BODY] : NULL;
    if (is_kind(row, "start")) {
        reader->is_in_extension = !creates_with_rows(fact_text(record, "tag"));
        reader->open_creations += !reader->is_in_extension;
        return true;
    }
    if (is_kind(row, "dropped")) {
        json_decref(reader->statements.dropped);
        reader->statements.dropped = json_incref(record);
        return true;
    }
    if (is_kind(row, "withheld")) {
        reader->withheld = reader->withheld != NULL ? reader->withheld : json_incref(record);
        return true;
    }
    if (is_kind(row, "published")) {
        take_published(reader, record);
        return true;
    }
    if (is_kind(row, "truncate")) {
        return take_truncate(reader, record, err);
    }
    if (is_kind(row, "rows") && body != NULL) {
        return take_rows(reader, record, body, err);
    }
    return take_end(reader, record, body, is_kind(row, "skipped"), err);
}

static bool send_failure(struct log_reader *reader, const char *failure, struct error *err)
{
    json_t *record = json_pack("{ss}", "failure", failure);
    bool ok = take_end(reader, record, NULL, false, err);
    json_decref(record);
    return ok;
}

bool log_reader_take_record(struct log_reader *reader, const struct value *row, size_t count,
                            struct error *err)
{
    json_t *record = count == LOG_WIDTH && row[AT_DETAIL].kind == VALUE_TEXT
                         ? json_loadb(row[AT_DETAIL].data, row[AT_DETAIL].size, 0, NULL)
                         : NULL;
    bool ok = record != NULL ? take(reader, row, record, err)
                             : send_failure(reader, "its record is malformed, or not UTF-8", err);
    json_decref(record);
    return ok;
}

bool log_reader_finish(struct log_reader *reader, struct error *err)
{
    if (reader->withheld != NULL) {
        error_record(err, ERROR_INCONSISTENT,
                     "table %s was left with a virtual generated column and no key, so the source "
                     "stopped publishing updates and deletes, which it would have refused there",
                     fact_text_or_empty(reader->withheld, "table"));
        log_reader_free(reader);
        return false;
    }
    bool ok = (reader->open_creations == 0 && !reader->is_in_extension) ||
              send_failure(reader, "it logged the start of a statement, and not its end", err);
    log_reader_free(reader);
    return ok;
}

void log_reader_free(struct log_reader *reader)
{
    statement_reader_reset(&reader->statements);
    change_spool_free(&reader->spool);
    map_free(&reader->emptied, NULL);
    reader->open_creations = 0;
    json_decref(reader->withheld);
    reader->withheld = NULL;
}

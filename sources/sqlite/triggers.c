/* Rows are read from the table and never from OLD or NEW, which are out of date once another
 * trigger has touched the row.
 *
 * REPLACE fires no delete trigger. So ahead of a write, each row that holds one of the new row's
 * unique values is logged as its rival, marked with that value. After the write, the rivals under
 * the same mark that are gone are logged as absent. A write that is ignored or fails leaves only
 * true sightings of rows that did not change. */
#include "sources/sqlite/triggers.h"

#include "base/mem.h"
#include "db/token.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/trigger_names.h"

#include <stdlib.h>
#include <string.h>

struct writer {
    struct buf *out;
    const struct relation *relation;
    const char *prefix;
    const char *alias; /* Of the table, in our queries. */
    int64_t shape;
    size_t width; /* How many columns to log. */
    bool allows_ddl;
    char *stage; /* See trigger_names_need_stage; NULL if it has none. */
};

static struct writer writer_for(const struct trigger_plan *plan, struct buf *out)
{
    const struct relation *relation = plan->relation;
    /* An index's WHERE may use the table's name, but a table must not hide OLD or NEW. */
    bool hides =
        sqlite3_stricmp(relation->name, "new") == 0 || sqlite3_stricmp(relation->name, "old") == 0;
    return (struct writer){out,
                           relation,
                           plan->prefix,
                           hides ? "t" : relation->quoted,
                           plan->shape,
                           relation->stored_count,
                           .allows_ddl = plan->allows_ddl};
}

static void add_from(const struct writer *w)
{
    buf_add_format(w->out, " FROM %s AS %s", w->relation->quoted, w->alias);
}

/* Up to the first of the values, which are the identity and `width` columns. */
static void add_entry_head(const struct writer *w, enum log_kind kind, size_t width, bool is_rival)
{
    buf_add_format(w->out, "INSERT INTO %slog (shape, kind", w->prefix);
    for (size_t i = 0; i < w->relation->identity.term_count + width; i++) {
        buf_add_format(w->out, ", v%zu", i);
    }
    buf_add_format(w->out, "%s) SELECT %" PRId64 ", %d", is_rival ? ", rival" : "", w->shape, kind);
}

/* `row` is OLD, NEW or the table's alias; or NULL for the log's entry. */
static void add_identity_term(const struct writer *w, const char *row, size_t i)
{
    if (row != NULL) {
        buf_add_format(w->out, "%s.%s", row, w->relation->identity.terms[i].text);
    } else {
        buf_add_format(w->out, "%slog.v%zu", w->prefix, i);
    }
}

static void add_identity(const struct writer *w, const char *row)
{
    for (size_t i = 0; i < w->relation->identity.term_count; i++) {
        buf_add_text(w->out, ", ");
        add_identity_term(w, row, i);
    }
}

/* The index's own collation lets it be used; BINARY then decides. */
static void add_same_identity(const struct writer *w, const char *a, const char *b)
{
    const struct relation_index *identity = &w->relation->identity;
    for (size_t i = 0; i < identity->term_count; i++) {
        const char *collations[] = {identity->terms[i].collation, "\"BINARY\""};
        size_t count = sqlite3_stricmp(collations[0], collations[1]) == 0 ? 1 : 2;
        for (size_t c = 0; c < count; c++) {
            buf_add_text(w->out, i + c == 0 ? "(" : " AND ");
            add_identity_term(w, a, i);
            buf_add_text(w->out, " = ");
            add_identity_term(w, b, i);
            buf_add_format(w->out, " COLLATE %s", collations[c]);
        }
    }
    buf_add_char(w->out, ')');
}

static void add_exists(const struct writer *w, const char *row)
{
    buf_add_text(w->out, "EXISTS (SELECT 1");
    add_from(w);
    buf_add_text(w->out, " WHERE ");
    add_same_identity(w, w->alias, row);
    buf_add_char(w->out, ')');
}

static void add_row_entry(const struct writer *w, enum log_kind kind, bool is_rival)
{
    add_entry_head(w, kind, w->width, is_rival);
    add_identity(w, w->alias);
    for (size_t i = 0, added = 0; added < w->width; i++) {
        if (!w->relation->columns[i].generated) {
            buf_add_format(w->out, ", %s.%s", w->alias, w->relation->columns[i].quoted);
            added++;
        }
    }
}

static void add_stage_columns(const struct writer *w)
{
    buf_add_char(w->out, '(');
    for (size_t i = 0; i < w->relation->identity.term_count; i++) {
        buf_add_format(w->out, "%sv%zu, ", w->prefix, i);
    }
    trigger_names_add_stored(w->out, w->relation);
    buf_add_char(w->out, ')');
}

/* Logs the row, if there is one, that meets the WHERE which the caller adds before end_row. `mark`
 * is NULL, or a comma and the mark of a rival. */
static void begin_row(const struct writer *w, enum log_kind kind, const char *mark)
{
    if (w->stage != NULL) {
        buf_add_format(w->out, "UPDATE %s SET ", w->stage);
        add_stage_columns(w);
        buf_add_text(w->out, " = (SELECT ");
        for (size_t i = 0; i < w->relation->identity.term_count; i++) {
            add_identity_term(w, w->alias, i);
            buf_add_text(w->out, ", ");
        }
        trigger_names_add_stored(w->out, w->relation);
    } else {
        add_row_entry(w, kind, mark != NULL);
        buf_add_text(w->out, mark != NULL ? mark : "");
    }
    if (w->allows_ddl && w->stage == NULL) {
        buf_add_text(w->out, " FROM ");
        trigger_names_add_table(w->out, w->relation);
        buf_add_format(w->out, " AS %s", w->alias);
    } else {
        add_from(w);
    }
}

static void end_row(const struct writer *w, enum log_kind kind, const char *mark)
{
    if (w->stage != NULL) {
        buf_add_text(w->out, ");\n");
        add_entry_head(w, kind, w->width, mark != NULL);
        buf_add_format(w->out, ", *%s FROM %s WHERE %sv0 NOT NULL", mark != NULL ? mark : "",
                       w->stage, w->prefix);
    }
    buf_add_text(w->out, ";\n");
}

static void add_unless_old(const struct writer *w, const char *row, bool is_update)
{
    if (is_update) {
        buf_add_text(w->out, " AND NOT ");
        add_same_identity(w, row, "OLD");
    }
}

/* Logs the row that has the identity of `row`, or that there is none. */
static void add_sighting(const struct writer *w, enum log_kind kind, const char *row,
                         bool only_if_moved)
{
    begin_row(w, kind, NULL);
    buf_add_text(w->out, " WHERE ");
    add_same_identity(w, w->alias, row);
    add_unless_old(w, row, only_if_moved);
    end_row(w, kind, NULL);

    add_entry_head(w, LOG_ABSENT, 0, false);
    add_identity(w, row);
    buf_add_text(w->out, " WHERE NOT ");
    add_exists(w, row);
    add_unless_old(w, row, only_if_moved);
    buf_add_text(w->out, ";\n");
}

/* NEW's rowid reads -1 while SQLite has yet to choose it. It will lie above all the others. */
static void add_ceiling(const struct writer *w)
{
    const char *rowid = w->relation->identity.terms[0].text;
    add_entry_head(w, LOG_CEILING, 0, false);
    buf_add_format(w->out, ", ifnull((SELECT max(%s.%s)", w->alias, rowid);
    add_from(w);
    buf_add_format(w->out, "), 0) WHERE NEW.%s = -1;\n", rowid);
}

/* A DEFAULT that is one bare or quoted name means that name as a string. */
static void add_default(struct buf *out, const struct relation_column *column)
{
    static const char *const keywords[] = {"null", "true", "false", "current_%", "%'%"};
    const char *text = column->fallback != NULL ? column->fallback : "NULL";
    const char *rest = text;
    struct token token = token_next(&rest);
    bool is_quoted = strchr("\"`[", *text) != NULL;
    bool is_name = *rest == '\0' && (is_quoted || sqlite3_strglob("[^0-9.]*", text) == 0);
    for (size_t i = 0; !is_quoted && i < COUNT_OF(keywords); i++) {
        is_name = is_name && sqlite3_strlike(keywords[i], text, 0) != 0;
    }
    if (is_name) {
        struct buf name = {0};
        token_add_name(&name, token);
        buf_add_quoted(out, buf_text(&name), '\'');
        buf_free(&name);
    } else {
        buf_add_format(out, "(%s\n)", text);
    }
}

/* REPLACE also puts the default in place of a refused NULL, after BEFORE triggers have run. */
static void add_new_column(const struct writer *w, const struct relation_column *column)
{
    bool has_default = column->not_null && column->fallback != NULL;
    buf_add_text(w->out, has_default ? "ifnull(" : "");
    if (w->allows_ddl && !column->is_permanent) {
        trigger_names_add_new(w->out, column, w->stage);
    } else {
        buf_add_format(w->out, "NEW.%s", column->quoted);
    }
    if (has_default) {
        buf_add_text(w->out, ", ");
        add_default(w->out, column);
        buf_add_char(w->out, ')');
    }
}

/* A generated column goes the way of an expression: SQLite computes it rightly for a BEFORE UPDATE
 * trigger only if that also names the columns that it comes from. */
static void add_new_term(const struct writer *w, const struct relation_index *index, size_t i)
{
    const struct relation_term *term = &index->terms[i];
    if (term->column != NULL && !term->column->generated) {
        add_new_column(w, term->column);
        return;
    }
    const char *separator = "";
    buf_add_format(w->out, "(SELECT %s FROM (SELECT ", term->text);
    for (size_t c = 0; c < w->relation->column_count; c++) {
        const struct relation_column *column = &w->relation->columns[c];
        if (trigger_names_may_need(w->relation, term->text, index->where, column)) {
            buf_add_text(w->out, separator);
            add_new_column(w, column);
            buf_add_format(w->out, " AS %s", column->quoted);
            separator = ", ";
        }
    }
    buf_add_text(w->out, *separator == '\0' ? "NULL" : "");
    /* Outside the index's rows the expression may well raise an error. */
    buf_add_format(w->out, ") AS %s WHERE %s)", w->alias,
                   index->where != NULL ? index->where : "1");
}

static void add_mark(const struct writer *w, size_t number)
{
    const struct relation_index *index = &w->relation->uniques[number];
    buf_add_format(w->out, "'%" PRId64 ".%zu'", w->shape, number);
    for (size_t i = 0; i < index->term_count; i++) {
        buf_add_text(w->out, " || ',' || quote(");
        add_new_term(w, index, i);
        buf_add_char(w->out, ')');
    }
}

static void add_marked(const struct writer *w, size_t number, bool existing)
{
    buf_add_text(w->out, " WHERE rival = ");
    add_mark(w, number);
    buf_add_text(w->out, existing ? " AND " : " AND NOT ");
    add_exists(w, NULL);
}

static void add_unmark(const struct writer *w, size_t number, bool existing)
{
    buf_add_format(w->out, "UPDATE %slog SET rival = NULL", w->prefix);
    add_marked(w, number, existing);
}

/* Earlier marks go first, or ignored writes would pile them up. A row that is being updated is not
 * its own rival, but stays that of any write within which the update runs. */
static void add_rivals(const struct writer *w, size_t number, bool is_update)
{
    const struct relation_index *index = &w->relation->uniques[number];
    add_unmark(w, number, true);
    add_unless_old(w, NULL, is_update);
    buf_add_text(w->out, ";\n");

    struct buf mark = {0};
    struct writer marker = *w;
    marker.out = &mark;
    buf_add_text(&mark, ", ");
    add_mark(&marker, number);
    begin_row(w, LOG_BEFORE, buf_text(&mark));
    buf_add_format(w->out, " WHERE (%s)", index->where != NULL ? index->where : "1");
    for (size_t i = 0; i < index->term_count; i++) {
        buf_add_format(w->out, " AND (%s) COLLATE %s = ", index->terms[i].text,
                       index->terms[i].collation);
        add_new_term(w, index, i);
    }
    add_unless_old(w, w->alias, is_update);
    end_row(w, LOG_BEFORE, buf_text(&mark));
    buf_free(&mark);
}

static void add_displaced(const struct writer *w, size_t number)
{
    add_entry_head(w, LOG_ABSENT, 0, false);
    add_identity(w, NULL);
    buf_add_format(w->out, " FROM %slog", w->prefix);
    add_marked(w, number, false);
    buf_add_text(w->out, ";\n");
    add_unmark(w, number, false);
    buf_add_text(w->out, ";\n");
}

static void add_trigger(const struct writer *w, const char *stem, enum log_kind kind,
                        enum change_op op)
{
    const char *when = kind == LOG_BEFORE ? "before" : "after";
    buf_add_format(w->out, "CREATE TRIGGER %s%s%s_%s %s %s ON %s BEGIN\n", w->prefix, stem, when,
                   change_op_name(op), when, change_op_name(op), w->relation->quoted);
    if (op != CHANGE_INSERT) {
        add_sighting(w, kind, "OLD", false);
    }
    if (op == CHANGE_INSERT && kind == LOG_BEFORE && w->relation->has_rowid) {
        add_ceiling(w);
    }
    if (op != CHANGE_DELETE) {
        add_sighting(w, kind, "NEW", op == CHANGE_UPDATE);
    }
    for (size_t i = 0; op != CHANGE_DELETE && i < w->relation->unique_count; i++) {
        if (kind == LOG_BEFORE) {
            add_rivals(w, i, op == CHANGE_UPDATE);
            continue;
        }
        add_displaced(w, i);
        /* This write may come from the BEFORE trigger of another, which has looked for its rivals
         * already and is yet to displace them. */
        if (w->relation->has_triggers) {
            add_rivals(w, i, false);
        }
    }
    buf_add_text(w->out, "END;\n");
}

/* SQLite refuses incremental writes to a blob in an indexed column, and to every blob of a table
 * that has an index on an expression. So it is a column that seems least likely to hold one. */
static const char *column_to_index(const struct relation *relation)
{
    static const char *const types[] = {"%INT%", "%REAL%", "%CHAR%", "%TEXT%"};
    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        for (size_t i = 0; i < relation->column_count; i++) {
            const struct relation_column *column = &relation->columns[i];
            if (!column->generated && sqlite3_strlike(types[t], column->type, 0) == 0) {
                return column->quoted;
            }
        }
    }
    return relation->columns[0].quoted;
}

void triggers_write(const struct trigger_plan *plan, struct buf *out)
{
    struct writer w = writer_for(plan, out);
    if (plan->allows_ddl && trigger_names_need_stage(plan->relation)) {
        w.stage = mem_format("%s%sstage", plan->prefix, plan->stem);
        buf_add_format(out, "CREATE TABLE %s ", w.stage);
        add_stage_columns(&w);
        buf_add_format(out, ";\nINSERT INTO %s DEFAULT VALUES;\n", w.stage);
    }
    for (enum change_op op = CHANGE_INSERT; op <= CHANGE_DELETE; op++) {
        add_trigger(&w, plan->stem, LOG_BEFORE, op);
        add_trigger(&w, plan->stem, LOG_AFTER, op);
    }
    free(w.stage);
    /* VACUUM keeps the rowids of a table that has any index, even an empty one. But its column
     * could not be dropped, so where that must work the table is copied after a VACUUM. */
    if (plan->allows_ddl) {
        trigger_names_add_list(out, plan->prefix, plan->stem, plan->relation);
    } else if (plan->relation->vacuum_renumbers) {
        buf_add_format(out, "CREATE INDEX %s%srowids ON %s (%s COLLATE BINARY) WHERE 0;\n",
                       plan->prefix, plan->stem, plan->relation->quoted,
                       column_to_index(plan->relation));
    }
}

void triggers_write_reading(const struct trigger_plan *plan, int64_t old_shape, int64_t after_seq,
                            struct buf *out)
{
    struct writer w = writer_for(plan, out);
    add_row_entry(&w, LOG_AFTER, false);
    add_from(&w);
    if (old_shape == 0) {
        /* An index might need a collation that only the application has. */
        buf_add_text(out, " NOT INDEXED");
        return;
    }
    for (size_t i = 0; i < plan->relation->identity.term_count; i++) {
        buf_add_text(out, i == 0 ? " WHERE (" : ", ");
        add_identity_term(&w, w.alias, i);
    }
    for (size_t i = 0; i < plan->relation->identity.term_count; i++) {
        buf_add_text(out, i == 0 ? ") IN (SELECT " : ", ");
        add_identity_term(&w, NULL, i);
    }
    buf_add_format(out,
                   " FROM %slog WHERE seq > %" PRId64 " AND shape = %" PRId64 " AND kind <> %d)",
                   plan->prefix, after_seq, old_shape, LOG_CEILING);
}

void triggers_write_unlogged(const struct relation *relation, size_t known, struct buf *out)
{
    size_t stored = 0;
    buf_add_text(out, "(0");
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct relation_column *column = &relation->columns[i];
        if (!column->generated && stored++ >= known) {
            buf_add_format(out, " OR %s COLLATE BINARY IS NOT ", column->quoted);
            add_default(out, column);
        }
    }
    buf_add_char(out, ')');
}

void triggers_write_backfill(const struct trigger_plan *plan, int64_t old_shape, size_t known,
                             struct buf *out)
{
    struct writer writers[] = {writer_for(plan, out), writer_for(plan, out)};
    writers[0].shape = old_shape;
    writers[0].width = known;
    for (size_t i = 0; i < 2; i++) {
        add_row_entry(&writers[i], i == 0 ? LOG_BEFORE : LOG_AFTER, false);
        add_from(&writers[i]);
        buf_add_text(out, " WHERE ");
        triggers_write_unlogged(plan->relation, known, out);
        buf_add_text(out, ";\n");
    }
}

#include "sources/sqlite/trigger_names.h"

#include <string.h>

/* A result has at most 2000 columns. This leaves room for some that are added later. */
#define MOST_RESULT_COLUMNS 1800

/* A subquery's result cannot be called true or false, and its duplicates are called NAME:1. */
bool trigger_names_need_stage(const struct relation *relation)
{
    bool needs = 2 * relation->column_count + 1 > MOST_RESULT_COLUMNS;
    for (size_t i = 0; !needs && i < relation->column_count; i++) {
        const char *name = relation->columns[i].name;
        needs = sqlite3_stricmp(name, "true") == 0 || sqlite3_stricmp(name, "false") == 0 ||
                sqlite3_strglob("*:[0-9]*", name) == 0;
    }
    return needs;
}

void trigger_names_add_stored(struct buf *out, const struct relation *relation)
{
    const char *separator = "";
    for (size_t i = 0; i < relation->column_count; i++) {
        if (!relation->columns[i].generated) {
            buf_add_format(out, "%s%s", separator, relation->columns[i].quoted);
            separator = ", ";
        }
    }
}

/* Of results that share a name, the first has it. SQLite flattens the subquery away. */
void trigger_names_add_table(struct buf *out, const struct relation *relation)
{
    const char *rowid = relation_bare_rowid(relation);
    buf_add_text(out, "(SELECT ");
    if (rowid != NULL) {
        buf_add_format(out, "t.%s AS %s, ", rowid, rowid);
    }
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct relation_column *column = &relation->columns[i];
        if (column->key_position != 0) {
            buf_add_format(out, "t.%s AS %s, ", column->quoted, column->quoted);
        }
    }
    buf_add_text(out, "t.*");
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].key_position == 0) {
            buf_add_format(out, ", NULL AS %s", relation->columns[i].quoted);
        }
    }
    buf_add_format(out, " FROM %s AS t)", relation->quoted);
}

/* The innermost query looks in the trigger's NEW first, and only then in the query around it. */
void trigger_names_add_new(struct buf *out, const struct relation_column *column, const char *stage)
{
    if (stage != NULL && !column->generated) {
        buf_add_format(out, "(SELECT (SELECT NEW.%s) FROM %s AS NEW)", column->quoted, stage);
    } else {
        buf_add_format(out, "(SELECT (SELECT NEW.%s) FROM (SELECT NULL AS %s) AS NEW)",
                       column->quoted, column->quoted);
    }
}

static bool may_name(const char *term, const char *where, const char *name)
{
    return strpbrk(name, "\"'`") != NULL || strcasestr(term, name) != NULL ||
           (where != NULL && strcasestr(where, name) != NULL);
}

bool trigger_names_may_need(const struct relation *relation, const char *term, const char *where,
                            const struct relation_column *column)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].generated && may_name(term, where, relation->columns[i].name)) {
            return true;
        }
    }
    return may_name(term, where, column->name);
}

void trigger_names_add_list(struct buf *out, const char *prefix, const char *stem,
                            const struct relation *relation)
{
    buf_add_format(out, "CREATE TRIGGER %s%scolumns AFTER UPDATE OF ", prefix, stem);
    trigger_names_add_stored(out, relation);
    buf_add_format(out, " ON %s WHEN 0 BEGIN SELECT 0; END;\n", relation->quoted);
}

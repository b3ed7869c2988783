#include "targets/postgres/statement.h"

#include <string.h>

#define NOWHERE ((size_t)-1)

/* The source column that puts `target` to `use`. */
static size_t find_use(const struct pg_plan *plan, const struct pg_column *target, enum pg_use use)
{
    for (size_t i = 0; target != NULL && i < plan->source->column_count; i++) {
        if (plan->columns[i].target == target && (plan->shape[i] & use) != 0) {
            return i;
        }
    }
    return NOWHERE;
}

static int add_slot(struct pg_statement *statement, size_t column, bool from_key)
{
    statement->slots[statement->slot_count] =
        (struct pg_slot){column, from_key, statement->plan->columns[column].target->type_oid};
    return ++statement->slot_count;
}

/* A unique index that the match gives in full. NULLs do not count, since they may repeat; and under
 * a deferrable one anything may, for a while. */
static const struct pg_index *covering_index(const struct pg_plan *plan)
{
    for (const struct pg_index *index = plan->layout.indexes; index != NULL; index = index->next) {
        size_t given = 0;
        while (given < index->part_count &&
               find_use(plan, index->parts[given].column, PG_USE_MATCH) != NOWHERE) {
            given++;
        }
        if (given == index->part_count && index->predicate == NULL && !index->deferrable &&
            !index->exclusion) {
            return index;
        }
    }
    return NULL;
}

static const struct pg_index_part *part_for(const struct pg_index *index,
                                            const struct pg_column *column)
{
    for (size_t i = 0; index != NULL && i < index->part_count; i++) {
        if (index->parts[i].column == column) {
            return &index->parts[i];
        }
    }
    return NULL;
}

/* A domain over an enum has no operators of its own. */
static void add_operand(struct buf *out, const struct pg_column *column)
{
    buf_add_format(out, "%s%s%s", column->quoted, column->is_domain ? "::" : "",
                   column->is_domain ? column->bare_type : "");
}

void pg_statement_add_part(struct buf *out, const struct pg_index_part *part)
{
    if (part->column != NULL) {
        add_operand(out, part->column);
    } else {
        buf_add_format(out, "(%s)", part->expression);
    }
    buf_add_text(out, part->collation);
}

/* Some types have no equality, and that of others holds between values that differ, such as 1.0 and
 * 1.00. Both are compared as text. */
static void add_sameness(struct buf *out, const struct pg_column *column, int parameter)
{
    if (column->equal_is_same || column->indexed_by != NULL) {
        add_operand(out, column);
        buf_add_format(out, " %s $%d%s", column->equal_is_same ? "=" : column->indexed_by,
                       parameter, column->equal_is_same ? "" : " AND ");
    }
    if (!column->equal_is_same) {
        buf_add_format(out, "%s::text COLLATE \"C\" = $%d::%s::text", column->quoted, parameter,
                       column->type);
    }
}

static void add_match(struct buf *out, struct pg_statement *statement)
{
    const struct pg_plan *plan = statement->plan;
    const struct pg_index *index = covering_index(plan);
    const char *separator = " WHERE ";
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if ((plan->shape[i] & ~PG_USE_WRITE) == 0) {
            continue;
        }
        const struct pg_column *column = plan->columns[i].target;
        const struct pg_index_part *part = part_for(index, column);
        buf_add_text(out, separator);
        separator = " AND ";
        if ((plan->shape[i] & PG_USE_MATCH_NULL) != 0) {
            /* IS NULL would also take a composite whose fields all are. */
            buf_add_format(out, "%s IS NOT DISTINCT FROM NULL", column->quoted);
        } else if (part != NULL) {
            pg_statement_add_part(out, part);
            buf_add_format(out, " %s $%d", part->comparison, add_slot(statement, i, true));
        } else {
            add_sameness(out, column, add_slot(statement, i, true));
        }
    }
}

static void add_first_match(struct buf *out, struct pg_statement *statement, const char *selected)
{
    buf_add_format(out, "SELECT %s FROM %s", selected, statement->plan->layout.rows);
    add_match(out, statement);
    buf_add_text(out, " LIMIT 1");
}

/* A WHERE clause that picks one row, however many match. A ctid is unique only in its partition. */
static void add_one_row(struct buf *out, struct pg_statement *statement)
{
    if (covering_index(statement->plan) != NULL) {
        add_match(out, statement);
        return;
    }
    buf_add_text(out, " WHERE (tableoid, ctid) = (");
    add_first_match(out, statement, "tableoid, ctid");
    buf_add_char(out, ')');
}

static void add_insert(struct buf *out, struct pg_statement *statement)
{
    const struct pg_plan *plan = statement->plan;
    buf_add_format(out, "INSERT INTO %s", plan->layout.quoted);
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if ((plan->shape[i] & PG_USE_WRITE) != 0) {
            buf_add_text(out, add_slot(statement, i, false) == 1 ? " (" : ", ");
            buf_add_text(out, plan->columns[i].target->quoted);
        }
    }
    for (int i = 1; i <= statement->slot_count; i++) {
        buf_add_format(out, "%s$%d", i == 1 ? ") OVERRIDING SYSTEM VALUE VALUES (" : ", ", i);
    }
    buf_add_text(out, statement->slot_count > 0 ? ")" : " DEFAULT VALUES");
}

/* No UPDATE may set a column that is GENERATED ALWAYS AS IDENTITY, so the row is put in anew. */
static void add_replacement(struct buf *out, struct pg_statement *statement)
{
    const struct pg_layout *layout = &statement->plan->layout;
    buf_add_format(out, "WITH gone AS (DELETE FROM %s", layout->rows);
    add_one_row(out, statement);
    buf_add_format(out, " RETURNING *) INSERT INTO %s (", layout->quoted);
    struct buf values = {0};
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct pg_column *column = &layout->columns[i];
        if (column->generated) {
            continue;
        }
        const char *separator = values.size > 0 ? ", " : "";
        size_t source = find_use(statement->plan, column, PG_USE_WRITE);
        buf_add_format(out, "%s%s", separator, column->quoted);
        if (source == NOWHERE) {
            buf_add_format(&values, "%s%s", separator, column->quoted);
        } else {
            buf_add_format(&values, "%s$%d", separator, add_slot(statement, source, false));
        }
    }
    buf_add_format(out, ") OVERRIDING SYSTEM VALUE SELECT %s FROM gone", buf_text(&values));
    buf_free(&values);
}

/* False if there is nothing to write, and the statement only looks for the row. */
static bool add_update(struct buf *out, struct pg_statement *statement)
{
    const struct pg_plan *plan = statement->plan;
    bool writes = false;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if ((plan->shape[i] & PG_USE_WRITE) != 0 && plan->columns[i].target->identity_always) {
            add_replacement(out, statement);
            return true;
        }
        writes = writes || (plan->shape[i] & PG_USE_WRITE) != 0;
    }
    if (!writes) {
        add_first_match(out, statement, "");
        return false;
    }
    buf_add_format(out, "UPDATE %s", plan->layout.rows);
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if ((plan->shape[i] & PG_USE_WRITE) != 0) {
            int parameter = add_slot(statement, i, false);
            buf_add_format(out, "%s%s = $%d", parameter == 1 ? " SET " : ", ",
                           plan->columns[i].target->quoted, parameter);
        }
    }
    add_one_row(out, statement);
    return true;
}

static bool may_collide_in(const struct pg_plan *plan, enum change_op op,
                           const struct pg_index *index)
{
    bool may = op == CHANGE_INSERT || index->predicate != NULL;
    for (size_t i = 0; !may && i < index->part_count; i++) {
        const struct pg_column *column = index->parts[i].column;
        may =
            column == NULL || column->generated || find_use(plan, column, PG_USE_WRITE) != NOWHERE;
    }
    return may && !index->deferrable;
}

bool pg_statement_may_collide(const struct pg_plan *plan, enum change_op op)
{
    const struct pg_index *index = plan->layout.indexes;
    while (index != NULL && !may_collide_in(plan, op, index)) {
        index = index->next;
    }
    return index != NULL && (op == CHANGE_INSERT || op == CHANGE_UPDATE);
}

/* Defines `new_row`, as the change would leave it, and for an update `old_row`. */
static void add_rows(struct buf *out, struct pg_statement *statement)
{
    const struct pg_layout *layout = &statement->plan->layout;
    bool is_update = statement->op == CHANGE_UPDATE;
    buf_add_text(out, "WITH ");
    if (is_update) {
        buf_add_text(out, "old_row AS (");
        add_first_match(out, statement, "tableoid, ctid, *");
        buf_add_text(out, "), ");
    }
    struct buf generated = {0};
    const char *separator = "given AS (SELECT ";
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct pg_column *column = &layout->columns[i];
        if (column->generated) {
            buf_add_format(&generated, ", (%s)::%s AS %s", column->expression, column->type,
                           column->quoted);
            continue;
        }
        buf_add_text(out, separator);
        separator = ", ";
        size_t source = find_use(statement->plan, column, PG_USE_WRITE);
        if (source != NOWHERE) {
            buf_add_format(out, "$%d::%s AS ", add_slot(statement, source, false), column->type);
        } else if (!is_update) {
            bool known = column->expression != NULL && !strstr(column->expression, "nextval(");
            buf_add_format(out, "(%s)::%s AS ", known ? column->expression : "NULL", column->type);
        }
        buf_add_text(out, column->quoted);
    }
    buf_add_format(out, "%s), new_row AS (SELECT *%s FROM given) ",
                   is_update ? " FROM old_row" : "", buf_text(&generated));
    buf_free(&generated);
}

/* An index's expressions name columns without a table, so in a subquery they mean `new_row`'s. */
static void add_collision(struct buf *out, const struct pg_index *index)
{
    const char *predicate = index->predicate != NULL ? index->predicate : "true";
    buf_add_format(out, "%s AND EXISTS (SELECT FROM new_row WHERE %s)", predicate, predicate);
    struct buf part = {0};
    for (size_t i = 0; i < index->part_count; i++) {
        part.size = 0;
        pg_statement_add_part(&part, &index->parts[i]);
        const char *text = buf_text(&part);
        buf_add_format(out, " AND (%s %s (SELECT %s FROM new_row WHERE %s)", text,
                       index->parts[i].comparison, text, predicate);
        if (index->nulls_collide) {
            buf_add_format(out, " OR %s IS NULL AND (SELECT %s FROM new_row) IS NULL", text, text);
        }
        buf_add_char(out, ')');
    }
    buf_free(&part);
}

static void add_in_way(struct buf *out, struct pg_statement *statement, const char *verb)
{
    const struct pg_plan *plan = statement->plan;
    add_rows(out, statement);
    buf_add_format(out, "%s FROM %s WHERE (false", verb, plan->layout.rows);
    for (const struct pg_index *index = plan->layout.indexes; index != NULL; index = index->next) {
        if (may_collide_in(plan, statement->op, index)) {
            buf_add_text(out, " OR ");
            add_collision(out, index);
        }
    }
    buf_add_char(out, ')');
    if (statement->op == CHANGE_UPDATE) {
        buf_add_text(out, " AND (tableoid, ctid) <> (SELECT tableoid, ctid FROM old_row)");
    }
}

const char *pg_statement_role(const struct pg_plan *plan, enum change_op op)
{
    const struct pg_layout *layout = &plan->layout;
    bool may_default = op == CHANGE_INSERT && layout->code.default_role != NULL;
    for (size_t i = 0; may_default && i < layout->column_count; i++) {
        if (pg_column_has_default(&layout->columns[i]) &&
            find_use(plan, &layout->columns[i], PG_USE_WRITE) == NOWHERE) {
            return layout->code.default_role;
        }
    }
    return layout->code.role;
}

void pg_statement_add_count_check(struct buf *out, const struct pg_statement *statement,
                                  const char *expected)
{
    buf_add_format(
        out,
        " RETURNING 1) SELECT %s.refuse('no_data_found',"
        " format('%%s changes met %%s rows', %s, count(*))) FROM met HAVING count(*) <> %s",
        statement->role != NULL ? "pg_temp" : "lockstep", expected, expected);
}

void pg_statement_write(struct pg_statement *statement, enum pg_purpose purpose, struct buf *out)
{
    bool writes_row = false;
    buf_add_text(out, purpose == PG_WRITE_OR_FAIL ? "WITH met AS (" : "");
    if (purpose == PG_FIND_IN_WAY || purpose == PG_DELETE_IN_WAY) {
        add_in_way(out, statement, purpose == PG_FIND_IN_WAY ? "SELECT" : "DELETE");
    } else if (statement->op == CHANGE_INSERT) {
        add_insert(out, statement);
        buf_add_text(out, purpose == PG_INSERT_IF_FREE ? " ON CONFLICT DO NOTHING" : "");
        writes_row = true;
    } else if (statement->op == CHANGE_UPDATE) {
        writes_row = add_update(out, statement);
    } else {
        /* Never TRUNCATE: a foreign key refuses it, it waits for every reader, and it shows an
         * empty table to a snapshot that was taken before it. */
        buf_add_format(out, "DELETE FROM %s", statement->plan->layout.rows);
        if (statement->op == CHANGE_DELETE) {
            add_one_row(out, statement);
        }
    }
    if (purpose == PG_WRITE_OR_FAIL) {
        pg_statement_add_count_check(out, statement, "1");
    } else if (writes_row && statement->plan->has_deferrable) {
        buf_add_text(out, " RETURNING ctid");
        statement->returns_ctid = true;
    }
}

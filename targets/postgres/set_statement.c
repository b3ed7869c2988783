#include "targets/postgres/set_statement.h"

#include "targets/postgres/statement.h"

static void add_slot(struct pg_statement *statement, size_t column, bool from_key)
{
    const struct pg_column *target = statement->plan->columns[column].target;
    bool is_integer = target->family == PG_INTEGER && !target->is_array;
    statement->slots[statement->slot_count++] =
        (struct pg_slot){column, from_key, is_integer ? PG_INTEGER_ARRAY : PG_TEXT_ARRAY};
}

static const struct pg_column *column_of(const struct pg_statement *statement, int slot)
{
    return statement->plan->columns[statement->slots[slot].column].target;
}

/* The cast has no modifier and no domain, so storing checks what a cast would cut. */
static void add_value(struct buf *out, const struct pg_statement *statement, int slot)
{
    buf_add_format(out, "u.c%d", slot);
    if (statement->slots[slot].type == PG_TEXT_ARRAY) {
        buf_add_format(out, "::%s", column_of(statement, slot)->bare_type);
    }
}

/* The subqueries hide the arrays' length, so the server soon keeps one plan for every length. */
static void add_arrays(struct buf *out, const struct pg_statement *statement)
{
    for (int i = 0; i < statement->slot_count; i++) {
        buf_add_format(out, "%sunnest((SELECT $%d)) AS c%d", i == 0 ? "(SELECT " : ", ", i + 1, i);
    }
    buf_add_text(out, ") u");
}

/* With a plain "=", a plan that was made while the table was small could walk its whole index for
 * ever after. ANY can be neither hashed nor merged and has no use for an index's order, so with
 * sequential scans off the one plan left is a look-up for each element in turn. */
static void add_join(struct buf *out, const struct pg_statement *statement, int first_slot)
{
    const struct pg_index *index = statement->plan->key_index;
    add_arrays(out, statement);
    for (size_t i = 0; i < index->part_count; i++) {
        buf_add_text(out, i == 0 ? " WHERE t." : " AND t.");
        pg_statement_add_part(out, &index->parts[i]);
        buf_add_format(out, " %s ANY (ARRAY[", index->parts[i].comparison);
        add_value(out, statement, first_slot + (int)i);
        buf_add_text(out, "])");
    }
}

static void add_insert(struct buf *out, const struct pg_statement *statement)
{
    buf_add_format(out, "INSERT INTO %s", statement->plan->layout.quoted);
    for (int i = 0; i < statement->slot_count; i++) {
        buf_add_format(out, "%s%s", i == 0 ? " (" : ", ", column_of(statement, i)->quoted);
    }
    for (int i = 0; i < statement->slot_count; i++) {
        buf_add_text(out, i == 0 ? ") OVERRIDING SYSTEM VALUE SELECT " : ", ");
        add_value(out, statement, i);
    }
    buf_add_text(out, " FROM ");
    add_arrays(out, statement);
}

static void add_update_or_delete(struct buf *out, struct pg_statement *statement)
{
    const struct pg_plan *plan = statement->plan;
    bool is_update = statement->op == CHANGE_UPDATE;
    int written = statement->slot_count;
    for (size_t i = 0; i < plan->rules.key.part_count; i++) {
        add_slot(statement, plan->rules.key.parts[i].column, true);
    }
    buf_add_format(out, "WITH met AS (%s %s t", is_update ? "UPDATE" : "DELETE FROM",
                   plan->layout.rows);
    for (int i = 0; i < written; i++) {
        buf_add_format(out, "%s%s = ", i == 0 ? " SET " : ", ", column_of(statement, i)->quoted);
        add_value(out, statement, i);
    }
    buf_add_text(out, is_update ? " FROM " : " USING ");
    add_join(out, statement, written);
    pg_statement_add_count_check(out, statement, "cardinality($1)");
}

void pg_set_statement_write(struct pg_statement *statement, enum pg_purpose purpose,
                            struct buf *out)
{
    for (size_t i = 0; i < statement->plan->source->column_count; i++) {
        if ((statement->plan->shape[i] & PG_USE_WRITE) != 0) {
            add_slot(statement, i, false);
        }
    }
    if (purpose == PG_VET_SET) {
        statement->slots[0].type = PG_TEXT_ARRAY;
        buf_add_text(out, "SELECT count(");
        add_value(out, statement, 0);
        buf_add_format(out, "::%s) FROM ", column_of(statement, 0)->declared_type);
        add_arrays(out, statement);
    } else if (statement->op == CHANGE_INSERT) {
        add_insert(out, statement);
    } else {
        add_update_or_delete(out, statement);
    }
}

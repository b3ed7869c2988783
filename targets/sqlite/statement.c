/* Writes the SQL for one shape of change. Names are quoted, and values are only ever parameters. */
#include "targets/sqlite/plan.h"

#define USE_ANY_MATCH (USE_MATCH | USE_MATCH_NULL)

/* SQLite refuses a chain of 1,000 ANDs as too deep, so they go in brackets of this many columns. */
#define COLUMNS_PER_BRACKET 50

/* The first source column that puts `target` to one of `uses`, or the count if none does. */
static size_t find_use(const struct plan *plan, const struct layout_column *target, int uses)
{
    size_t i = 0;
    while (i < plan->source->column_count &&
           !((plan->shape[i] & uses) != 0 && plan->columns[i].target == target)) {
        i++;
    }
    return i;
}

static bool check_column(const struct plan *plan, size_t i, int uses, struct error *err)
{
    const struct column *columns = plan->source->columns;
    const struct layout_column *target = plan->columns[i].target;
    if ((plan->shape[i] & uses) == 0) {
        return true;
    }
    if (target == NULL) {
        return layout_report_missing(&plan->layout, &columns[i], err);
    }
    size_t first = find_use(plan, target, uses);
    if (first == i) {
        return true;
    }
    error_record(err, ERROR_FAILED,
                 "table %s: columns \"%s\" and \"%s\" have the same name in SQLite, which ignores "
                 "letter case",
                 plan->layout.name, columns[first].name, columns[i].name);
    return error_hint(err, "rename one at the source, and skip this transaction");
}

/* A unique key that the match gives in full. NULLs do not count, since they may repeat. */
static const struct layout_key *covering_key(const struct plan *plan)
{
    for (const struct layout_key *key = plan->layout.keys; key != NULL; key = key->next) {
        size_t given = 0;
        while (given < key->part_count &&
               find_use(plan, key->parts[given].column, USE_MATCH) < plan->source->column_count) {
            given++;
        }
        if (given == key->part_count) {
            return key;
        }
    }
    return NULL;
}

static const char *collation_in(const struct layout_key *key, const struct layout_column *column)
{
    for (size_t i = 0; key != NULL && i < key->part_count; i++) {
        if (key->parts[i].column == column) {
            return key->parts[i].collation;
        }
    }
    return NULL;
}

static size_t parameters_of(const struct plan *plan, size_t i)
{
    return (size_t)((plan->shape[i] & USE_WRITE) != 0) + ((plan->shape[i] & USE_MATCH) != 0);
}

static void add_equality(struct buf *out, const struct layout_column *column, size_t parameter,
                         const char *collation)
{
    buf_add_quoted(out, column->name, '"');
    buf_add_format(out, " = ?%zu COLLATE ", parameter);
    buf_add_quoted(out, collation, '"');
}

/* The same as matching each column with IS, but SQLite can tell that a unique key gives one row. */
static void add_match(struct buf *out, const struct plan *plan, const struct layout_key *key)
{
    size_t count = 0;
    size_t parameter = 0;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        const struct layout_column *column = plan->columns[i].target;
        parameter += parameters_of(plan, i);
        if ((plan->shape[i] & USE_ANY_MATCH) == 0) {
            continue;
        }
        const char *separator = count % COLUMNS_PER_BRACKET == 0 ? ") AND (" : " AND ";
        buf_add_text(out, count++ == 0 ? " WHERE (" : separator);
        if ((plan->shape[i] & USE_MATCH_NULL) != 0) {
            buf_add_quoted(out, column->name, '"');
            buf_add_text(out, " IS NULL");
            continue;
        }
        const char *unique_by = collation_in(key, column);
        add_equality(out, column, parameter, unique_by != NULL ? unique_by : "BINARY");
        if (unique_by == NULL && column->index_collation != NULL) {
            /* Equal bytes imply this, which is here only so that the index can be used. */
            buf_add_text(out, " AND ");
            add_equality(out, column, parameter, column->index_collation);
        }
    }
    buf_add_char(out, ')');
}

/* A column with no affinity can hold both 1 and 1.0, which are equal. The same type goes first. */
static void add_type_preference(struct buf *out, const struct plan *plan)
{
    const char *separator = " ORDER BY typeof(";
    size_t parameter = 0;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        const struct layout_column *column = plan->columns[i].target;
        parameter += parameters_of(plan, i);
        if ((plan->shape[i] & USE_MATCH) != 0 && column->affinity == AFFINITY_NONE) {
            buf_add_text(out, separator);
            buf_add_quoted(out, column->name, '"');
            buf_add_format(out, ") <> typeof(?%zu)", parameter);
            separator = ", typeof(";
        }
    }
}

static void add_table(struct buf *out, const char *before, const struct plan *plan)
{
    buf_add_text(out, before);
    buf_add_quoted(out, plan->layout.name, '"');
}

static void add_identity(struct buf *out, const struct layout_key *identity)
{
    for (size_t i = 0; i < identity->part_count; i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        buf_add_quoted(out, identity->parts[i].column->name, '"');
        buf_add_text(out, " COLLATE ");
        buf_add_quoted(out, identity->parts[i].collation, '"');
    }
}

/* A WHERE clause that picks one row, however many match. */
static bool add_one_row(struct buf *out, const struct plan *plan, struct error *err)
{
    const struct layout_key *key = covering_key(plan);
    if (key != NULL) {
        add_match(out, plan, key);
        return true;
    }
    if (plan->layout.identity == NULL) {
        error_record(err, ERROR_FAILED,
                     "table %s: its rows cannot be told apart, since it has columns named rowid, "
                     "_rowid_ and oid",
                     plan->layout.name);
        return error_hint(err, "give the target table a unique index on the source's key");
    }
    buf_add_text(out, " WHERE (");
    add_identity(out, plan->layout.identity);
    buf_add_text(out, ") = (SELECT ");
    add_identity(out, plan->layout.identity);
    add_table(out, " FROM ", plan);
    add_match(out, plan, NULL);
    add_type_preference(out, plan);
    buf_add_text(out, " LIMIT 1)");
    return true;
}

static void add_insert(struct buf *out, const struct plan *plan, bool replace)
{
    add_table(out, replace ? "INSERT OR REPLACE INTO " : "INSERT OR ABORT INTO ", plan);
    size_t count = 0;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if ((plan->shape[i] & USE_WRITE) != 0) {
            buf_add_text(out, count++ == 0 ? " (" : ", ");
            buf_add_quoted(out, plan->columns[i].target->name, '"');
        }
    }
    for (size_t i = 0; i < count; i++) {
        buf_add_text(out, i == 0 ? ") VALUES (?" : ", ?");
    }
    buf_add_text(out, count > 0 ? ")" : " DEFAULT VALUES");
}

static bool add_update(struct buf *out, const struct plan *plan, bool replace, struct error *err)
{
    add_table(out, replace ? "UPDATE OR REPLACE " : "UPDATE OR ABORT ", plan);
    size_t count = 0;
    size_t parameter = 1;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if ((plan->shape[i] & USE_WRITE) != 0) {
            buf_add_text(out, count++ == 0 ? " SET " : ", ");
            buf_add_quoted(out, plan->columns[i].target->name, '"');
            buf_add_format(out, " = ?%zu", parameter);
        }
        parameter += parameters_of(plan, i);
    }
    if (count > 0) {
        return add_one_row(out, plan, err);
    }
    out->size = 0;
    add_table(out, "SELECT 1 FROM ", plan);
    add_match(out, plan, covering_key(plan));
    return true;
}

/* Every insert and update states its conflict clause, which overrides the table's own. */
bool plan_write_sql(const struct plan *plan, enum change_op op, bool replace, struct buf *out,
                    struct error *err)
{
    bool has_key = false;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if (!check_column(plan, i, USE_WRITE, err) || !check_column(plan, i, USE_ANY_MATCH, err)) {
            return false;
        }
        has_key = has_key || (plan->shape[i] & USE_ANY_MATCH) != 0;
    }
    if (has_key != (op == CHANGE_UPDATE || op == CHANGE_DELETE)) {
        return error_set(err, ERROR_FAILED, "table %s: the %s has %s key", plan->layout.name,
                         change_op_name(op), has_key ? "a" : "no");
    }
    if (op == CHANGE_INSERT) {
        add_insert(out, plan, replace);
        return true;
    }
    if (op == CHANGE_UPDATE) {
        return add_update(out, plan, replace, err);
    }
    add_table(out, "DELETE FROM ", plan);
    return op == CHANGE_TRUNCATE || add_one_row(out, plan, err);
}

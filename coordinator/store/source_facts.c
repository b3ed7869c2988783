#include "coordinator/store/source_facts.h"

#include "base/buf.h"
#include "db/fact_table.h"

bool source_facts_read(struct control *control, const char *group, const char *const *kinds,
                       size_t kind_count, struct facts *facts, struct error *err)
{
    struct buf text = {0};
    buf_add_text(&text, "SELECT kind, parent, name, value FROM source_facts"
                        " WHERE mcgname = $1 AND kind IN (NULL");
    struct arena arena = {0};
    struct sql_arg *args = arena_alloc(&arena, kind_count + 2, sizeof *args);
    args[0] = sql_text(group);
    for (size_t i = 0; i < kind_count; i++) {
        buf_add_format(&text, ", $%zu", i + 2);
        args[i + 1] = sql_text(kinds[i]);
    }
    buf_add_char(&text, ')');
    struct sql_rows *rows = sql_query(control_sql(control), buf_text(&text), args, err);
    buf_free(&text);
    arena_free(&arena);
    if (rows == NULL) {
        return error_wrap(err, "control store");
    }
    while (sql_rows_next(rows)) {
        facts_add(facts, (struct fact){sql_rows_text(rows, 0), sql_rows_text(rows, 1),
                                       sql_rows_text(rows, 2), sql_rows_text(rows, 3)});
    }
    sql_rows_free(rows);
    facts_sort(facts);
    return true;
}

bool source_facts_write(struct control *control, const char *group,
                        const struct facts_change *change, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    const struct fact_table table = {control_sql(control), "source_facts", group};
    struct facts wanted = {0};
    for (size_t i = 0; i < change->count; i++) {
        facts_add(&wanted, change->items[i]);
    }
    facts_sort(&wanted);
    struct facts stored = {0};
    bool ok = source_facts_read(control, group, change->kinds, change->kind_count, &stored, err) &&
              fact_table_change(&table, &stored, &wanted, err);
    facts_free(&stored);
    facts_free(&wanted);
    return control_finish(control, ok, false, err);
}

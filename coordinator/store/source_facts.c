#include "coordinator/store/source_facts.h"

#include "base/text.h"

enum {
    FACT_WIDTH = 4,
    BATCH_ROWS = 100, /* A store across a network would be slow at one round trip a row. */
};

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

static bool delete_fact(struct sql *db, const char *group, const struct fact *fact,
                        struct error *err)
{
    return sql_exec(
        db,
        "DELETE FROM source_facts WHERE mcgname = $1 AND kind = $2 AND parent = $3 AND name = $4",
        SQL_ARGS(sql_text(group), sql_text(fact->kind), sql_text(fact->parent),
                 sql_text(fact->name)),
        err);
}

static bool put_batch(struct sql *db, const char *group, const struct fact *facts, size_t count,
                      struct error *err)
{
    struct sql_arg args[BATCH_ROWS * FACT_WIDTH + 2] = {sql_text(group)};
    struct buf text = {0};
    buf_add_text(&text, "INSERT INTO source_facts (mcgname, kind, parent, name, value) VALUES ");
    for (size_t i = 0; i < count; i++) {
        size_t at = 1 + i * FACT_WIDTH;
        buf_add_format(&text, "%s($1, $%zu, $%zu, $%zu, $%zu)", i > 0 ? ", " : "", at + 1, at + 2,
                       at + 3, at + 4);
        args[at] = sql_text(facts[i].kind);
        args[at + 1] = sql_text(facts[i].parent);
        args[at + 2] = sql_text(facts[i].name);
        args[at + 3] = sql_text(facts[i].value);
    }
    buf_add_text(&text,
                 " ON CONFLICT (mcgname, kind, parent, name) DO UPDATE SET value = excluded.value");
    bool ok = sql_exec(db, buf_text(&text), args, err);
    buf_free(&text);
    return ok;
}

static bool put_changed(struct sql *db, const char *group, const struct facts *stored,
                        const struct facts *wanted, struct error *err)
{
    struct fact batch[BATCH_ROWS];
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < wanted->count; i++) {
        const struct fact *fact = &wanted->items[i];
        const struct fact *old = facts_find(stored, fact->kind, fact->parent, fact->name);
        if (fact->value == NULL) {
            ok = delete_fact(db, group, fact, err);
        } else if (old == NULL || !text_equal(old->value, fact->value)) {
            batch[count++] = *fact;
        }
        if (ok && count == BATCH_ROWS) {
            ok = put_batch(db, group, batch, count, err);
            count = 0;
        }
    }
    return ok && (count == 0 || put_batch(db, group, batch, count, err));
}

bool source_facts_write(struct control *control, const char *group,
                        const struct facts_change *change, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    struct facts wanted = {0};
    for (size_t i = 0; i < change->count; i++) {
        facts_add(&wanted, change->items[i]);
    }
    facts_sort(&wanted);
    struct facts stored = {0};
    bool ok = source_facts_read(control, group, change->kinds, change->kind_count, &stored, err);
    for (size_t i = 0; ok && i < stored.count; i++) {
        const struct fact *old = &stored.items[i];
        ok = facts_find(&wanted, old->kind, old->parent, old->name) != NULL ||
             delete_fact(db, group, old, err);
    }
    ok = ok && put_changed(db, group, &stored, &wanted, err);
    facts_free(&stored);
    facts_free(&wanted);
    return control_finish(control, ok, false, err);
}

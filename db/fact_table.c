#include "db/fact_table.h"

#include "base/text.h"

enum {
    FACT_WIDTH = 4,
    BATCH_ROWS = 100, /* A store across a network would be slow at one round trip a row. */
};

static bool delete_fact(const struct fact_table *table, const struct fact *fact, struct error *err)
{
    struct buf text = {0};
    buf_add_format(&text,
                   "DELETE FROM %s WHERE mcgname = $1 AND kind = $2 AND parent = $3 AND name = $4",
                   table->name);
    bool ok = sql_exec(table->db, buf_text(&text),
                       SQL_ARGS(sql_text(table->group), sql_text(fact->kind),
                                sql_text(fact->parent), sql_text(fact->name)),
                       err);
    buf_free(&text);
    return ok;
}

static bool put_batch(const struct fact_table *table, const struct fact *facts, size_t count,
                      struct error *err)
{
    struct sql_arg args[BATCH_ROWS * FACT_WIDTH + 2] = {sql_text(table->group)};
    struct buf text = {0};
    buf_add_format(&text, "INSERT INTO %s (mcgname, kind, parent, name, value) VALUES ",
                   table->name);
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
    bool ok = sql_exec(table->db, buf_text(&text), args, err);
    buf_free(&text);
    return ok;
}

static bool put_changed(const struct fact_table *table, const struct facts *stored,
                        const struct facts *wanted, struct error *err)
{
    struct fact batch[BATCH_ROWS];
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < wanted->count; i++) {
        const struct fact *fact = &wanted->items[i];
        const struct fact *old = facts_find(stored, fact->kind, fact->parent, fact->name);
        if (fact->value == NULL) {
            ok = delete_fact(table, fact, err);
        } else if (old == NULL || !text_equal(old->value, fact->value)) {
            batch[count++] = *fact;
        }
        if (ok && count == BATCH_ROWS) {
            ok = put_batch(table, batch, count, err);
            count = 0;
        }
    }
    return ok && (count == 0 || put_batch(table, batch, count, err));
}

bool fact_table_change(const struct fact_table *table, const struct facts *stored,
                       const struct facts *wanted, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < stored->count; i++) {
        const struct fact *old = &stored->items[i];
        ok = facts_find(wanted, old->kind, old->parent, old->name) != NULL ||
             delete_fact(table, old, err);
    }
    return ok && put_changed(table, stored, wanted, err);
}

/* A barrier as rows of @barriers: one for its statement, and one for each table, effect and fact.
 */
#include "sources/sqlite/barrier.h"

#include "base/text.h"
#include "sources/sqlite/changelog.h"

enum {
    ROW_PART,
    ROW_KIND,
    ROW_PARENT,
    ROW_NAME,
    ROW_NEW_NAME,
    ROW_VALUE,
};

#define INSERT_ROW                                                                                 \
    "INSERT INTO @barriers VALUES ($1, ifnull((SELECT max(position) + 1 FROM @barriers"            \
    " WHERE lsn = $1), 0), "

bool barrier_store(struct sqlite_source *sqlite, lsn_t lsn, const struct barrier *barrier,
                   struct error *err)
{
    const struct schema_change *change = &barrier->change;
    bool ok = sqlite_source_exec(
        sqlite, INSERT_ROW "'statement', $2, NULL, NULL, NULL, $3)",
        SQL_ARGS(sql_int(lsn), sql_int(barrier->mark), sql_text(change->statement)), err);
    for (size_t i = 0; ok && i < barrier->table_count; i++) {
        const struct barrier_table *table = &barrier->tables[i];
        ok = sqlite_source_exec(sqlite, INSERT_ROW "'table', $2, $3, NULL, NULL, $4)",
                                SQL_ARGS(sql_int(lsn), sql_int(table->rows),
                                         sql_int(table->lineage), sql_int(table->shape)),
                                err);
    }
    for (size_t i = 0; ok && i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        ok = sqlite_source_exec(sqlite, INSERT_ROW "'effect', $2, $3, $4, $5, $6)",
                                SQL_ARGS(sql_int(lsn), sql_int(effect->kind),
                                         sql_text(effect->table), sql_text(effect->name),
                                         sql_text(effect->new_name), sql_text(effect->detail)),
                                err);
    }
    for (size_t i = 0; ok && i < change->fact_count; i++) {
        const struct fact *fact = &change->facts[i];
        ok = sqlite_source_exec(sqlite, INSERT_ROW "'fact', $2, $3, $4, NULL, $5)",
                                SQL_ARGS(sql_int(lsn), sql_text(fact->kind), sql_text(fact->parent),
                                         sql_text(fact->name), sql_text(fact->value)),
                                err);
    }
    return ok;
}

static const char *text_at(const struct sql_rows *rows, size_t column, struct arena *arena)
{
    const char *text = sql_rows_text(rows, column);
    return text != NULL ? arena_strdup(arena, text) : "";
}

static bool read_rows(struct sql_rows *rows, struct arena *arena, struct barrier *barrier)
{
    struct schema_change *change = &barrier->change;
    struct schema_effect *effects = arena_alloc(arena, sql_rows_count(rows), sizeof *effects);
    struct fact *facts = arena_alloc(arena, sql_rows_count(rows), sizeof *facts);
    barrier->tables = arena_alloc(arena, sql_rows_count(rows), sizeof *barrier->tables);
    *change = (struct schema_change){.dialect = SQLITE_SOURCE_NAME,
                                     .role = "",
                                     .refusal = "",
                                     .effects = effects,
                                     .facts = facts};
    while (sql_rows_next(rows)) {
        const char *part = sql_rows_text(rows, ROW_PART);
        int64_t kind = sql_rows_int(rows, ROW_KIND);
        if (text_equal(part, "statement")) {
            barrier->mark = kind;
            change->statement = text_at(rows, ROW_VALUE, arena);
        } else if (text_equal(part, "table") && kind >= BARRIER_REREAD && kind <= BARRIER_NEW) {
            barrier->tables[barrier->table_count++] =
                (struct barrier_table){sql_rows_int(rows, ROW_PARENT),
                                       sql_rows_int(rows, ROW_VALUE), (enum barrier_rows)kind};
        } else if (text_equal(part, "effect") && kind > 0 && kind <= EFFECT_KIND_MAX) {
            effects[change->effect_count++] = (struct schema_effect){
                (enum effect_kind)kind, text_at(rows, ROW_PARENT, arena),
                text_at(rows, ROW_NAME, arena), text_at(rows, ROW_NEW_NAME, arena),
                text_at(rows, ROW_VALUE, arena)};
        } else if (text_equal(part, "fact")) {
            facts[change->fact_count++] =
                (struct fact){text_at(rows, ROW_KIND, arena), text_at(rows, ROW_PARENT, arena),
                              text_at(rows, ROW_NAME, arena), text_at(rows, ROW_VALUE, arena)};
        } else {
            return false;
        }
    }
    return barrier->mark > 0;
}

bool barrier_read(struct sqlite_source *sqlite, lsn_t lsn, struct arena *arena,
                  struct barrier *barrier, struct error *err)
{
    *barrier = (struct barrier){0};
    struct sql_rows *rows = sqlite_source_query(sqlite,
                                                "SELECT part, kind, parent, name, new_name, value"
                                                " FROM @barriers WHERE lsn = $1 ORDER BY position",
                                                SQL_ARGS(sql_int(lsn)), err);
    bool is_whole = sql_rows_count(rows) == 0 || read_rows(rows, arena, barrier);
    if (!is_whole) {
        error_record(err, ERROR_INCONSISTENT, "the change log in %s has a damaged schema change",
                     sql_name(sqlite->db));
        error_record_hint(err, LOG_START_AFRESH_HINT, sqlite->group);
    }
    return sql_rows_end(rows) && is_whole;
}

const struct barrier_table *barrier_find_table(const struct barrier *barrier, int64_t lineage)
{
    for (size_t i = 0; i < barrier->table_count; i++) {
        if (barrier->tables[i].lineage == lineage) {
            return &barrier->tables[i];
        }
    }
    return NULL;
}

bool barrier_has_named(struct sqlite_source *sqlite, const char *table, bool *has,
                       struct error *err)
{
    int64_t count = 0;
    bool ok = sqlite_source_query_int(
        sqlite,
        "SELECT count(*) FROM @barriers WHERE part = 'effect' AND lsn > (SELECT min(lsn)"
        " FROM @slots) AND (kind = $2 AND parent = $1 OR kind = $3 AND new_name = $1)",
        SQL_ARGS(sql_text(table), sql_int(EFFECT_TABLE_CREATED), sql_int(EFFECT_TABLE_RENAMED)),
        &count, err);
    *has = count > 0;
    return ok;
}

#include "sources/sqlite/fold.h"

#include "base/map.h"
#include "base/mem.h"
#include "db/sqlite/value.h"
#include "sources/sqlite/barrier.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/description.h"

#include <stdlib.h>
#include <string.h>

enum {
    COLUMN_SHAPE = 3,
    COLUMN_KIND = 4,
    COLUMN_RIVAL = 5,
};

struct known_shape {
    struct description described;
    /* The rest holds only for the transaction that ends at `through`. */
    lsn_t through;
    int64_t ceiling; /* Rowids above it were free, unless they have been seen already. */
    bool has_late_update;
    const struct barrier_table *in_barrier; /* NULL if its entries are folded as usual. */
    bool is_retired;                        /* By that barrier. */
    struct known_shape *next_seen;
};

/* One entry, whose values last until the next is read. */
struct entry {
    sqlite3_stmt *statement;
    struct known_shape *known;
    enum log_kind kind;
    struct value values[TABLE_MAX_COLUMNS];
};

struct fold {
    struct sqlite_source *sqlite;
    const struct source_consumer *consumer;
    struct arena arena;
    struct map shapes;
    struct known_shape *seen; /* In this transaction. */
    int64_t prepared_for;     /* The schema that `rows` fits. */
    sqlite3_stmt *rows;       /* Each row's first and last entry. */
    sqlite3_stmt *defer;
    sqlite3_stmt *deferred;
    struct entry first;
    struct entry last;
    lsn_t through;
    bool may_have_barriers;
    struct barrier barrier; /* That ends at `through`. */
    struct arena barrier_arena;
};

struct fold *fold_new(struct sqlite_source *sqlite, const struct source_consumer *consumer,
                      struct error *err)
{
    struct fold *fold = mem_zeroed(1, sizeof *fold);
    fold->sqlite = sqlite;
    fold->consumer = consumer;
    const struct {
        sqlite3_stmt **statement;
        const char *text;
    } statements[] = {
        {&fold->first.statement, "SELECT * FROM @log WHERE seq = ?"},
        {&fold->last.statement, "SELECT * FROM @log WHERE seq = ?"},
        {&fold->defer, "INSERT INTO temp.@deferred VALUES (?, ?)"},
        {&fold->deferred, "SELECT first, last FROM temp.@deferred WHERE first <> 0 UNION ALL"
                          " SELECT first, last FROM temp.@deferred WHERE first = 0"},
    };
    bool ok = sqlite_source_exec(sqlite, "CREATE TEMP TABLE IF NOT EXISTS @deferred (first, last)",
                                 NULL, err);
    for (size_t i = 0; ok && i < COUNT_OF(statements); i++) {
        *statements[i].statement = sqlite_source_prepare(sqlite, statements[i].text, err);
        ok = *statements[i].statement != NULL;
    }
    if (!ok) {
        fold_free(fold);
        return NULL;
    }
    return fold;
}

void fold_free(struct fold *fold)
{
    if (fold != NULL) {
        sqlite3_finalize(fold->rows);
        sqlite3_finalize(fold->defer);
        sqlite3_finalize(fold->deferred);
        sqlite3_finalize(fold->first.statement);
        sqlite3_finalize(fold->last.statement);
        map_free(&fold->shapes, NULL);
        arena_free(&fold->arena);
        arena_free(&fold->barrier_arena);
        free(fold);
    }
}

/* In the order of first entries, so that a ceiling comes before the rows that it speaks of. Those
 * of virtual tables go by the number in `rival`: see digests.h. */
static bool prepare_rows(struct fold *fold, struct error *err)
{
    int64_t id_count = 0;
    if (fold->rows != NULL && fold->prepared_for == fold->sqlite->checked_schema) {
        return true;
    }
    if (!sqlite_source_query_int(fold->sqlite, "SELECT max(id_count) FROM @shapes", NULL, &id_count,
                                 err) ||
        !sqlite_source_has(fold->sqlite, "barriers", &fold->may_have_barriers, err)) {
        return false;
    }
    map_free(&fold->shapes, NULL);
    arena_reset(&fold->arena);
    struct buf text = {0};
    buf_add_format(&text,
                   "SELECT min(seq), max(seq) FROM @log CROSS JOIN @shapes USING (shape)"
                   " WHERE (seq > ?1 AND seq <= ?2 AND typeof(rival) <> 'integer')"
                   " OR (rival > ?1 AND rival <= ?2) GROUP BY lineage, kind = %d, v0",
                   LOG_CEILING);
    for (int64_t i = 1; i < id_count; i++) {
        buf_add_format(&text, ", iif(id_count > %" PRId64 ", v%" PRId64 ", NULL)", i, i);
    }
    buf_add_text(&text, " ORDER BY 1");
    sqlite3_finalize(fold->rows);
    fold->rows = sqlite_source_prepare(fold->sqlite, buf_text(&text), err);
    fold->prepared_for = fold->sqlite->checked_schema;
    buf_free(&text);
    return fold->rows != NULL;
}

static struct known_shape *find_shape(struct fold *fold, int64_t number, struct error *err)
{
    struct known_shape *known = map_get(&fold->shapes, &number, sizeof number);
    if (known == NULL) {
        known = arena_alloc(&fold->arena, 1, sizeof *known);
        if (!description_read(fold->sqlite, number, fold->consumer->tables, &fold->arena,
                              &known->described, err)) {
            return NULL;
        }
        map_put(&fold->shapes, &number, sizeof number, known);
    }
    if (known->through != fold->through) {
        known->through = fold->through;
        known->ceiling = INT64_MAX;
        known->has_late_update = false;
        known->in_barrier = barrier_find_table(&fold->barrier, known->described.shape.lineage);
        known->is_retired = known->in_barrier != NULL && known->in_barrier->shape != number;
        known->next_seen = fold->seen;
        fold->seen = known;
    }
    return known;
}

static bool read_entry(struct fold *fold, struct entry *entry, int64_t seq, struct error *err)
{
    sqlite3_reset(entry->statement);
    sqlite3_bind_int64(entry->statement, 1, seq);
    if (sqlite3_step(entry->statement) != SQLITE_ROW) {
        return sqlite_fail(fold->sqlite->db, err);
    }
    entry->kind = (enum log_kind)sqlite3_column_int(entry->statement, COLUMN_KIND);
    entry->known = find_shape(fold, sqlite3_column_int64(entry->statement, COLUMN_SHAPE), err);
    if (entry->known == NULL) {
        return false;
    }
    const struct shape *shape = &entry->known->described.shape;
    bool has_row = entry->kind == LOG_BEFORE || entry->kind == LOG_AFTER;
    for (size_t i = 0; has_row && i < shape->table.column_count; i++) {
        entry->values[i] =
            sqlite_column_value(entry->statement, (int)(LOG_FIXED_COLUMNS + shape->id_count + i));
    }
    return true;
}

static bool same_value(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind) {
        return false;
    }
    if (a->kind == VALUE_TEXT || a->kind == VALUE_BYTES) {
        return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
    }
    return a->kind == VALUE_NULL || a->integer == b->integer; /* For a float, its bits. */
}

/* Cuts the entry's values down to the primary key, unless there is none or it holds a NULL, which
 * may repeat. Columns that `table` has gained since are absent. Returns whether it is whole. */
static bool make_key(struct entry *entry, const struct table *table)
{
    const struct shape *shape = &entry->known->described.shape;
    size_t count = shape->table.column_count;
    bool has_key = false;
    bool has_null = false;
    for (size_t i = 0; i < count; i++) {
        has_key = has_key || shape->in_key[i];
        has_null = has_null || (shape->in_key[i] && entry->values[i].kind == VALUE_NULL);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (i >= count || (has_key && !has_null && !shape->in_key[i])) {
            entry->values[i] = (struct value){.kind = VALUE_ABSENT};
        }
    }
    return !has_key || has_null;
}

static bool send_change(struct fold *fold, enum change_op op, struct error *err)
{
    struct description *sent =
        &(op == CHANGE_DELETE ? &fold->first : &fold->last)->known->described;
    bool wants_rowid = op == CHANGE_INSERT || make_key(&fold->first, sent->table);
    size_t end = sent->shape.table.column_count;
    struct entry *entry = op == CHANGE_INSERT ? &fold->last : &fold->first;
    int64_t rowid = sqlite3_column_int64(entry->statement, LOG_FIXED_COLUMNS);
    if (sent->table->column_count > end) {
        fold->last.values[end] = (struct value){.kind = VALUE_ABSENT};
        entry->values[end] =
            (struct value){.kind = wants_rowid ? VALUE_INT : VALUE_ABSENT, .integer = rowid};
    }
    if (op == CHANGE_INSERT && rowid > sent->counter) {
        sent->counter = rowid;
    }
    struct change change = {
        .op = op,
        .table = sent->table,
        .key = op != CHANGE_INSERT ? fold->first.values : NULL,
        .row = op != CHANGE_DELETE ? fold->last.values : NULL,
    };
    return fold->consumer->sink.change(fold->consumer->sink.context, &change, err);
}

/* `first` is 0 for an insert. */
static bool defer(struct fold *fold, int64_t first, int64_t last, struct error *err)
{
    sqlite3_bind_int64(fold->defer, 1, first);
    sqlite3_bind_int64(fold->defer, 2, last);
    bool ok = sqlite3_step(fold->defer) == SQLITE_DONE || sqlite_fail(fold->sqlite->db, err);
    sqlite3_reset(fold->defer);
    return ok;
}

static bool fold_update(struct fold *fold, int64_t first, int64_t last, struct error *err)
{
    const struct shape *was = &fold->first.known->described.shape;
    struct known_shape *now = fold->last.known;
    /* A virtual table's row is logged only if it has changed, and without its earlier values. */
    bool changed = sqlite3_column_type(fold->first.statement, COLUMN_RIVAL) == SQLITE_INTEGER;
    bool may_collide = false;
    for (size_t i = 0; i < now->described.shape.table.column_count; i++) {
        if (i >= was->table.column_count ||
            !same_value(&fold->first.values[i], &fold->last.values[i])) {
            changed = true;
            may_collide = may_collide || now->described.shape.in_unique[i];
        }
    }
    if (!may_collide) {
        return !changed || send_change(fold, CHANGE_UPDATE, err);
    }
    if (!now->has_late_update) {
        now->has_late_update = true;
        return defer(fold, first, last, err);
    }
    return send_change(fold, CHANGE_DELETE, err) && defer(fold, 0, last, err);
}

/* For a table that the barrier alters or copies. Whoever made that may have read more rows again
 * than this transaction touched. */
static bool fold_across(struct fold *fold, bool existed, int64_t first, int64_t last,
                        struct error *err)
{
    bool is_reread = fold->first.known->in_barrier->rows == BARRIER_REREAD;
    int64_t mark = fold->barrier.mark;
    if (is_reread && first > mark) {
        return true;
    }
    return (!is_reread || !existed || send_change(fold, CHANGE_DELETE, err)) &&
           (last < mark || defer(fold, 0, last, err));
}

static bool fold_row(struct fold *fold, int64_t first, int64_t last, struct error *err)
{
    if (!read_entry(fold, &fold->first, first, err)) {
        return false;
    }
    struct known_shape *known = fold->first.known;
    /* Means something only in a table that has ceilings. */
    int64_t rowid = sqlite3_column_int64(fold->first.statement, LOG_FIXED_COLUMNS);
    if (fold->first.kind == LOG_CEILING) {
        known->ceiling = rowid < known->ceiling ? rowid : known->ceiling;
        return true;
    }
    if (!read_entry(fold, &fold->last, last, err)) {
        return false;
    }
    bool existed = fold->first.kind == LOG_BEFORE && rowid <= known->ceiling;
    bool exists = fold->last.kind != LOG_ABSENT;
    if (known->in_barrier != NULL) {
        return fold_across(fold, existed, first, last, err);
    }
    if (existed) {
        return exists ? fold_update(fold, first, last, err) : send_change(fold, CHANGE_DELETE, err);
    }
    return !exists || defer(fold, 0, last, err);
}

static bool send_deferred(struct fold *fold, int64_t first, int64_t last, struct error *err)
{
    return (first == 0 || read_entry(fold, &fold->first, first, err)) &&
           read_entry(fold, &fold->last, last, err) &&
           send_change(fold, first == 0 ? CHANGE_INSERT : CHANGE_UPDATE, err);
}

static bool each_pair(struct fold *fold, sqlite3_stmt *pairs,
                      bool (*take)(struct fold *, int64_t, int64_t, struct error *),
                      struct error *err)
{
    bool ok = true;
    int code = SQLITE_DONE;
    while (ok && (code = sqlite3_step(pairs)) == SQLITE_ROW) {
        ok = take(fold, sqlite3_column_int64(pairs, 0), sqlite3_column_int64(pairs, 1), err);
    }
    ok = ok && (code == SQLITE_DONE || sqlite_fail(fold->sqlite->db, err));
    sqlite3_reset(pairs);
    sqlite3_reset(fold->first.statement);
    sqlite3_reset(fold->last.statement);
    return ok;
}

static bool send_counters(struct fold *fold, struct error *err)
{
    bool ok = true;
    for (struct known_shape *known = fold->seen; ok && known != NULL; known = known->next_seen) {
        ok = known->is_retired ||
             description_send_counter(fold->sqlite, &known->described, &fold->consumer->sink, err);
    }
    return ok;
}

/* It comes after the deletes and before the inserts. The rows that the target has at that point
 * are among the source's, and so pass whatever constraint is new. */
static bool send_barrier(struct fold *fold, struct error *err)
{
    const struct barrier *barrier = &fold->barrier;
    const struct change_sink *sink = &fold->consumer->sink;
    if (barrier->mark == 0) {
        return true;
    }
    struct change change = change_of_schema(&barrier->change, fold->consumer->tables);
    bool ok = sink->change(sink->context, &change, err);
    for (size_t i = 0; ok && i < barrier->table_count; i++) {
        const struct barrier_table *table = &barrier->tables[i];
        if (table->shape == 0) {
            continue;
        }
        struct known_shape *known = find_shape(fold, table->shape, err);
        ok = known != NULL;
        if (ok && table->rows == BARRIER_REPLACED) {
            change = (struct change){.op = CHANGE_TRUNCATE, .table = known->described.table};
            ok = sink->change(sink->context, &change, err);
        }
    }
    return ok;
}

bool fold_send(struct fold *fold, lsn_t after, lsn_t through, struct error *err)
{
    arena_reset(&fold->barrier_arena);
    fold->barrier = (struct barrier){0};
    if (!prepare_rows(fold, err) ||
        (fold->may_have_barriers &&
         !barrier_read(fold->sqlite, through, &fold->barrier_arena, &fold->barrier, err))) {
        return false;
    }
    fold->through = through;
    fold->seen = NULL;
    sqlite3_bind_int64(fold->rows, 1, changelog_seq(after));
    sqlite3_bind_int64(fold->rows, 2, changelog_seq(through));
    return each_pair(fold, fold->rows, fold_row, err) && send_barrier(fold, err) &&
           each_pair(fold, fold->deferred, send_deferred, err) && send_counters(fold, err) &&
           sqlite_source_exec(fold->sqlite, "DELETE FROM temp.@deferred", NULL, err);
}

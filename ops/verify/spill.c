#include "ops/verify/spill.h"

#include "base/mem.h"

#include <sqlite3.h>
#include <stdlib.h>

/* Rows are only appended, and then sorted once by their hashes: an index would be written at
 * random. */
static const char schema[] =
    "PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF;"
    "PRAGMA cache_size = -4096;"
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, key, low, high, side, stored, given);"
    "CREATE TABLE differences (number, source_id, target_id, count,"
    " PRIMARY KEY (number, source_id, target_id)) WITHOUT ROWID; BEGIN";

enum statement {
    ADD_ROW,
    FIND_SURPLUS,
    ADD_DIFFERENCE,
    LIST_DIFFERENCES,
    STATEMENT_COUNT,
};

static const char *const texts[STATEMENT_COUNT] = {
    [ADD_ROW] = "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?)",
    [FIND_SURPLUS] = "SELECT key, sum(side), CASE WHEN sum(side) > 0 THEN max(id * side)"
                     " ELSE -min(id * side) END FROM rows WHERE id > ?"
                     " GROUP BY key, low, high HAVING sum(side) <> 0 ORDER BY key, low, high",
    [ADD_DIFFERENCE] = "INSERT INTO differences VALUES (?, ?, ?, ?)",
    [LIST_DIFFERENCES] =
        "SELECT source_id, target_id, count, s.given, s.stored, t.stored FROM differences"
        " LEFT JOIN rows s ON s.id = source_id LEFT JOIN rows t ON t.id = target_id"
        " WHERE number = ? LIMIT ?",
};

struct spill {
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int64_t last_id;
    int64_t matched_id; /* The rows above it are of the table in hand. */
    struct buf packed;
};

/* One row, of which one side has more than the other. */
struct surplus {
    int64_t key;
    int64_t count; /* Negative if the target has more. */
    int64_t id;
};

static bool fail(struct spill *spill, struct error *err)
{
    error_record(err, ERROR_FAILED, "cannot keep the rows that differ in a temporary file: %s",
                 sqlite3_errmsg(spill->db));
    return error_hint(err, "set TMPDIR to a folder with more room");
}

static bool run_script(struct spill *spill, const char *script, struct error *err)
{
    return sqlite3_exec(spill->db, script, NULL, NULL, NULL) == SQLITE_OK || fail(spill, err);
}

struct spill *spill_new(struct error *err)
{
    struct spill *spill = mem_zeroed(1, sizeof *spill);
    /* With no name, SQLite makes a private file when its cache is full, and unlinks it at once. */
    bool ok = (sqlite3_open("", &spill->db) == SQLITE_OK || fail(spill, err)) &&
              run_script(spill, schema, err);
    for (size_t i = 0; ok && i < STATEMENT_COUNT; i++) {
        ok =
            sqlite3_prepare_v2(spill->db, texts[i], -1, &spill->statements[i], NULL) == SQLITE_OK ||
            fail(spill, err);
    }
    if (!ok) {
        spill_free(spill);
        return NULL;
    }
    return spill;
}

void spill_free(struct spill *spill)
{
    if (spill == NULL) {
        return;
    }
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        sqlite3_finalize(spill->statements[i]);
    }
    sqlite3_close(spill->db);
    buf_free(&spill->packed);
    free(spill);
}

static sqlite3_stmt *bind(struct spill *spill, enum statement which, const int64_t *numbers,
                          size_t count)
{
    sqlite3_stmt *statement = spill->statements[which];
    for (size_t i = 0; i < count; i++) {
        sqlite3_bind_int64(statement, (int)i + 1, numbers[i]);
    }
    return statement;
}

/* `code` is that of the statement's last step. */
static bool finish(struct spill *spill, sqlite3_stmt *statement, bool ok, int code,
                   struct error *err)
{
    ok = ok && (code == SQLITE_DONE || fail(spill, err));
    sqlite3_reset(statement);
    return ok;
}

bool spill_add(struct spill *spill, const struct scan *scan, const struct row_hash *hash,
               const struct value *stored, const struct value *given, struct error *err)
{
    size_t width = given != NULL ? scan->source->table.column_count : scan->column_count;
    struct buf *packed = &spill->packed;
    packed->size = 0;
    row_pack(packed, stored, width);
    size_t split = packed->size;
    row_pack(packed, given, given != NULL ? width : 0);
    const char *data = buf_text(packed);

    const int64_t numbers[] = {++spill->last_id, (int64_t)hash->key, (int64_t)hash->whole[0],
                               (int64_t)hash->whole[1], given != NULL ? 1 : -1};
    sqlite3_stmt *insert = bind(spill, ADD_ROW, numbers, COUNT_OF(numbers));
    if (sqlite3_bind_blob64(insert, 6, data, split, SQLITE_STATIC) != SQLITE_OK ||
        sqlite3_bind_blob64(insert, 7, data + split, packed->size - split, SQLITE_STATIC) !=
            SQLITE_OK) {
        return fail(spill, err);
    }
    return finish(spill, insert, true, sqlite3_step(insert), err);
}

static bool add_difference(struct spill *spill, size_t number, int64_t source_id, int64_t target_id,
                           int64_t count, struct error *err)
{
    const int64_t numbers[] = {(int64_t)number, source_id, target_id, count};
    sqlite3_stmt *insert = bind(spill, ADD_DIFFERENCE, numbers, COUNT_OF(numbers));
    return finish(spill, insert, true, sqlite3_step(insert), err);
}

static bool add_unpaired(struct spill *spill, size_t number, const struct surplus *row,
                         struct error *err)
{
    return row->count == 0 || add_difference(spill, number, row->count > 0 ? row->id : 0,
                                             row->count < 0 ? row->id : 0, llabs(row->count), err);
}

/* A surplus on each side, under one key, is a row that has changed. */
static bool pair(struct spill *spill, size_t number, struct surplus *a, struct surplus *b,
                 struct error *err)
{
    struct surplus *source = a->count > 0 ? a : b;
    struct surplus *target = a->count > 0 ? b : a;
    if (a->key != b->key || source->count <= 0 || target->count >= 0) {
        return true;
    }
    source->count--;
    target->count++;
    return add_difference(spill, number, source->id, target->id, 1, err);
}

bool spill_match(struct spill *spill, size_t number, struct error *err)
{
    sqlite3_stmt *select = bind(spill, FIND_SURPLUS, &spill->matched_id, 1);
    struct surplus earlier = {0};
    int code = SQLITE_DONE;
    bool ok = true;
    while (ok && (code = sqlite3_step(select)) == SQLITE_ROW) {
        struct surplus row = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1),
                              sqlite3_column_int64(select, 2)};
        ok = pair(spill, number, &earlier, &row, err) && add_unpaired(spill, number, &earlier, err);
        earlier = row;
    }
    spill->matched_id = spill->last_id;
    return finish(spill, select, ok, code, err) && add_unpaired(spill, number, &earlier, err);
}

static const struct value *unpack(sqlite3_stmt *select, int column, struct value *values,
                                  size_t width)
{
    const char *data = sqlite3_column_blob(select, column);
    row_unpack(data, (size_t)sqlite3_column_bytes(select, column), values, width);
    return values;
}

static enum verify_kind kind_of(sqlite3_stmt *select)
{
    if (sqlite3_column_int64(select, 0) == 0) {
        return VERIFY_EXTRA;
    }
    return sqlite3_column_int64(select, 1) == 0 ? VERIFY_MISSING : VERIFY_CHANGED;
}

bool spill_visit(struct spill *spill, size_t number, const struct scan *scan, int64_t limit,
                 spill_visitor *visit, void *context, struct error *err)
{
    const int64_t numbers[] = {(int64_t)number, limit};
    sqlite3_stmt *select = bind(spill, LIST_DIFFERENCES, numbers, COUNT_OF(numbers));
    size_t width = scan->column_count;
    struct value *values = mem_zeroed(3 * width + 1, sizeof *values);
    int code = SQLITE_DONE;
    bool ok = true;
    while (ok && (code = sqlite3_step(select)) == SQLITE_ROW) {
        struct spill_difference difference = {
            .kind = kind_of(select),
            .count = sqlite3_column_int64(select, 2),
            .given = unpack(select, 3, values, width),
            .expected = unpack(select, 4, values + width, width),
            .found = unpack(select, 5, values + 2 * width, width),
        };
        ok = visit(context, &difference, err);
    }
    free(values);
    return finish(spill, select, ok, code, err);
}

bool spill_clear(struct spill *spill, struct error *err)
{
    return run_script(spill, "DELETE FROM rows; DELETE FROM differences", err);
}

#include "sources/sqlite/digests.h"

#include "db/sqlite/value.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/shape.h"

#include <endian.h>
#include <xxhash.h>

#define FROM_VIRTUAL " FROM @tables WHERE definition GLOB 'CREATE VIRTUAL TABLE *'"

/* One virtual table. Its first column is its rowid. */
struct subject {
    struct sqlite_source *sqlite;
    int64_t shape;
    struct table table;
    const char *stem;  /* Of its bookkeeping, with the prefix. */
    const char *found; /* The temporary table: row, digest or NULL if gone, existed, values. */
    bool is_new;
};

struct comparison {
    struct sql *reader;
    struct digests_findings *findings;
};

void digests_write_tables(const char *prefix, const char *stem, struct buf *out)
{
    buf_add_format(out,
                   "CREATE TABLE %s%sdigests (row INTEGER PRIMARY KEY, digest INTEGER);\n"
                   "CREATE TABLE %s%scompared (unused);\n",
                   prefix, stem, prefix, stem);
}

void digests_write_empty(const char *prefix, const char *stem, struct buf *out)
{
    buf_add_format(out, "INSERT INTO %s%scompared DEFAULT VALUES;\n", prefix, stem);
}

bool digests_are_kept(struct sqlite_source *sqlite, bool *kept, struct error *err)
{
    int64_t count = 0;
    bool ok = sqlite_source_query_int(sqlite, "SELECT count(*)" FROM_VIRTUAL, NULL, &count, err);
    *kept = count > 0;
    return ok;
}

static bool each_subject(struct sqlite_source *sqlite, bool with_new_tables,
                         bool (*visit)(const struct subject *, void *, struct error *),
                         void *context, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite, "SELECT id, shape" FROM_VIRTUAL, NULL, err);
    struct arena arena = {0};
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        struct subject subject = {
            .sqlite = sqlite,
            .shape = sql_rows_int(rows, 1),
            .stem = arena_format(&arena, "%st%" PRId64 "_", sqlite->prefix, sql_rows_int(rows, 0)),
            .found = arena_format(&arena, "temp.lockstep_found_%" PRId64, sql_rows_int(rows, 1)),
        };
        struct shape shape;
        int64_t compared = 0;
        ok = shape_read(sqlite, subject.shape, &arena, &shape, err) &&
             sql_query_int(sqlite->db,
                           arena_format(&arena, "SELECT count(*) FROM %scompared", subject.stem),
                           NULL, &compared, err);
        if (ok && (compared > 0 || with_new_tables)) {
            subject.table = shape.table;
            subject.is_new = compared == 0;
            ok = visit(&subject, context, err) || error_wrap(err, "table %s", shape.table.name);
        }
    }
    arena_free(&arena);
    sql_rows_free(rows);
    return ok;
}

static void add_value_names(struct buf *out, const struct subject *subject)
{
    for (size_t i = 1; i <= subject->table.column_count; i++) {
        buf_add_format(out, ", v%zu", i);
    }
}

static bool clear_found(const struct subject *subject, struct error *err)
{
    struct buf text = {0};
    buf_add_format(&text, "CREATE TABLE IF NOT EXISTS %s (row, digest, existed", subject->found);
    add_value_names(&text, subject);
    buf_add_format(&text, "); DELETE FROM %s", subject->found);
    bool ok = sql_script(subject->sqlite->db, buf_text(&text), err);
    buf_free(&text);
    return ok;
}

/* Frees the text. */
static sqlite3_stmt *prepare(struct sql *db, struct buf *text, struct error *err)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(sqlite_handle(db), buf_text(text), -1, &statement, NULL) != SQLITE_OK) {
        sqlite_fail(db, err);
    }
    buf_free(text);
    return statement;
}

static sqlite3_stmt *prepare_keep(const struct subject *subject, struct error *err)
{
    struct buf text = {0};
    buf_add_format(&text, "INSERT INTO %s VALUES (?, ?, ?", subject->found);
    for (size_t i = 0; i < subject->table.column_count; i++) {
        buf_add_text(&text, ", ?");
    }
    buf_add_char(&text, ')');
    return prepare(subject->sqlite->db, &text, err);
}

enum {
    READ_EXISTS,
    READ_DIGEST,
    READ_VALUES
};

/* Each row with its stored digest. */
static sqlite3_stmt *prepare_present(const struct subject *subject, struct sql *reader,
                                     struct error *err)
{
    const struct table *table = &subject->table;
    struct buf text = {0};
    buf_add_text(&text, "SELECT 1, d.digest");
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_text(&text, ", t.");
        buf_add_quoted(&text, table->columns[i].name, '"');
    }
    buf_add_text(&text, " FROM ");
    buf_add_quoted(&text, table->name, '"');
    buf_add_format(&text, " t LEFT JOIN %sdigests d ON d.row = t.", subject->stem);
    buf_add_quoted(&text, table->columns[0].name, '"');
    return prepare(reader, &text, err);
}

/* The rows that are gone. They are looked for only if some digest has not been met. */
static sqlite3_stmt *prepare_gone(const struct subject *subject, struct sql *reader,
                                  int64_t digests_met, struct error *err)
{
    struct buf text = {0};
    buf_add_text(&text, "SELECT 0, digest, row");
    for (size_t i = 1; i < subject->table.column_count; i++) {
        buf_add_text(&text, ", NULL");
    }
    buf_add_format(&text, " FROM %sdigests WHERE row NOT IN (SELECT t.", subject->stem);
    buf_add_quoted(&text, subject->table.columns[0].name, '"');
    buf_add_text(&text, " FROM ");
    buf_add_quoted(&text, subject->table.name, '"');
    buf_add_format(&text, " t) LIMIT (SELECT count(*) FROM %sdigests) - %" PRId64, subject->stem,
                   digests_met);
    return prepare(reader, &text, err);
}

/* Digests are stored, so this must stay as it is. */
static int64_t digest_of(sqlite3_stmt *read, size_t column_count)
{
    uint64_t sum = 0;
    for (int i = READ_VALUES; i < READ_VALUES + (int)column_count; i++) {
        int type = sqlite3_column_type(read, i);
        struct value value = sqlite_column_value(read, i);
        sum += (uint64_t)type;
        if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
            sum = XXH64(value.data, value.size, sum);
        } else {
            uint64_t bits = htole64(type == SQLITE_NULL ? 0 : (uint64_t)value.integer);
            sum = XXH64(&bits, sizeof bits, sum);
        }
    }
    return (int64_t)sum;
}

static bool keep_if_changed(const struct subject *subject, sqlite3_stmt *read, sqlite3_stmt *keep,
                            struct digests_findings *findings, struct error *err)
{
    bool exists = sqlite3_column_int(read, READ_EXISTS) != 0;
    bool existed = sqlite3_column_type(read, READ_DIGEST) != SQLITE_NULL;
    int64_t digest = digest_of(read, subject->table.column_count);
    if (exists && existed && digest == sqlite3_column_int64(read, READ_DIGEST)) {
        return true;
    }
    sqlite3_clear_bindings(keep);
    sqlite3_bind_int64(keep, 1, sqlite3_column_int64(read, READ_VALUES));
    if (exists) {
        sqlite3_bind_int64(keep, 2, digest);
    }
    sqlite3_bind_int(keep, 3, existed);
    int code = SQLITE_OK;
    for (int i = 0; code == SQLITE_OK && !subject->is_new && i < (int)subject->table.column_count;
         i++) {
        code = sqlite3_bind_value(keep, 4 + i, sqlite3_column_value(read, READ_VALUES + i));
    }
    findings->changed_rows += !subject->is_new;
    bool ok = (code == SQLITE_OK && sqlite3_step(keep) == SQLITE_DONE) ||
              sqlite_fail(subject->sqlite->db, err);
    sqlite3_reset(keep);
    return ok;
}

/* Finalizes `read`, which is NULL after a failure. Adds to *digests_met. */
static bool keep_changed(const struct subject *subject, const struct comparison *comparison,
                         sqlite3_stmt *read, sqlite3_stmt *keep, int64_t *digests_met,
                         struct error *err)
{
    bool ok = read != NULL;
    int code = SQLITE_DONE;
    while (ok && (code = sqlite3_step(read)) == SQLITE_ROW) {
        *digests_met += sqlite3_column_type(read, READ_DIGEST) != SQLITE_NULL;
        ok = keep_if_changed(subject, read, keep, comparison->findings, err);
    }
    ok = ok && (code == SQLITE_DONE || sqlite_fail(comparison->reader, err));
    sqlite3_finalize(read);
    return ok;
}

static bool compare(const struct subject *subject, void *context, struct error *err)
{
    const struct comparison *comparison = context;
    struct sql *reader = comparison->reader;
    int64_t met = 0;
    sqlite3_stmt *keep = clear_found(subject, err) ? prepare_keep(subject, err) : NULL;
    bool ok =
        keep != NULL &&
        keep_changed(subject, comparison, prepare_present(subject, reader, err), keep, &met, err) &&
        keep_changed(subject, comparison, prepare_gone(subject, reader, met, err), keep, &met, err);
    sqlite3_finalize(keep);
    comparison->findings->new_tables += subject->is_new;
    return ok;
}

bool digests_compare(struct sqlite_source *sqlite, struct sql *reader, bool with_new_tables,
                     struct digests_findings *findings, struct error *err)
{
    *findings = (struct digests_findings){0};
    struct comparison comparison = {reader, findings};
    return each_subject(sqlite, with_new_tables, compare, &comparison, err);
}

/* A row's earlier values are not known, and its entry from before has only its key. */
static void add_entries(struct buf *out, const struct subject *subject, enum log_kind kind,
                        int64_t seq, const char *condition)
{
    struct subject logged = *subject;
    logged.table.column_count = kind == LOG_AFTER ? subject->table.column_count : 1;
    buf_add_format(out, "INSERT INTO %slog (shape, kind, rival, v0", subject->sqlite->prefix);
    add_value_names(out, &logged);
    buf_add_format(out, ") SELECT %" PRId64 ", %d, %" PRId64 ", row", subject->shape, kind, seq);
    add_value_names(out, &logged);
    buf_add_format(out, " FROM %s WHERE %s;\n", subject->found, condition);
}

static bool log_found(const struct subject *subject, void *context, struct error *err)
{
    int64_t seq = *(const int64_t *)context;
    struct buf script = {0};
    if (subject->is_new) {
        buf_add_format(&script, "INSERT INTO %scompared DEFAULT VALUES;\n", subject->stem);
    } else {
        add_entries(&script, subject, LOG_BEFORE, seq, "existed");
        add_entries(&script, subject, LOG_AFTER, seq, "digest IS NOT NULL");
        add_entries(&script, subject, LOG_ABSENT, seq, "digest IS NULL");
    }
    buf_add_format(&script,
                   "DELETE FROM %sdigests WHERE row IN (SELECT row FROM %s WHERE existed);\n"
                   "INSERT INTO %sdigests SELECT row, digest FROM %s WHERE digest IS NOT NULL",
                   subject->stem, subject->found, subject->stem, subject->found);
    bool ok = sql_script(subject->sqlite->db, buf_text(&script), err);
    buf_free(&script);
    return ok;
}

bool digests_log(struct sqlite_source *sqlite, bool with_new_tables, int64_t seq, struct error *err)
{
    return each_subject(sqlite, with_new_tables, log_found, &seq, err);
}

#include "base/lsn_text.h"
#include "base/mem.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/file.h"

/* Only tracked tables add to the log. A transaction that is still open shows nothing but its lock
 * on the whole file, so it counts whatever it writes to. */
bool sqlite_source_find_writes(struct source *source, const struct routes *routes, lsn_t after_lsn,
                               char **found, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    if (!sql_begin(sqlite->db, SQL_WRITE, err)) {
        if (err->kind != ERROR_HELD) {
            return false;
        }
        *found = mem_format("an open transaction has the write lock of %s", sql_name(sqlite->db));
        return true;
    }
    sql_rollback(sqlite->db);
    (void)routes; /* An ignored table has no triggers. */
    lsn_t end = LSN_NONE;
    bool ok = changelog_current_lsn(source, &end, err);
    if (ok && end != after_lsn) {
        *found = mem_format("changes to them are committed up to LSN %s", lsn_text(end).text);
    }
    return ok;
}

bool sqlite_source_read_sequences(struct source *source, struct arena *arena,
                                  struct sequence_values *values, struct error *err)
{
    struct sql *db = sqlite_source_of(source)->db;
    int64_t has_any = 0;
    if (!sql_query_int(db, "SELECT count(*) FROM sqlite_schema WHERE name = 'sqlite_sequence'",
                       NULL, &has_any, err)) {
        return false;
    }
    if (has_any == 0) {
        return true;
    }
    struct sql_rows *rows = sql_query(
        db, "SELECT name, seq FROM sqlite_sequence WHERE name NOT GLOB 'lockstep_*'", NULL, err);
    values->items = arena_alloc(arena, sql_rows_count(rows), sizeof *values->items);
    while (sql_rows_next(rows)) {
        values->items[values->count++] =
            (struct sequence_value){arena_strdup(arena, sql_rows_text(rows, 0)),
                                    sql_rows_int(rows, 1), .is_used = true, .increment = 1};
    }
    return sql_rows_end(rows);
}

bool sqlite_source_sample(struct source *source, struct sample *sample, struct error *err)
{
    return sqlite_source_read_sequences(source, &sample->facts.arena, &sample->sequences, err);
}

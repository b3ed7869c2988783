/* A read transaction that begins exactly at a cut. */
#include "base/mem.h"
#include "db/sqlite/value.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/compared_cut.h"
#include "sources/sqlite/digests.h"
#include "sources/sqlite/file.h"
#include "sources/sqlite/relation.h"
#include "sources/sqlite/tracking.h"

#include <pthread.h>
#include <stdlib.h>

struct sqlite_source_snapshot {
    struct source_snapshot base;
    struct sql *db;
    pthread_mutex_t mutex; /* Readers share the connection, and take turns at each row. */
};

static bool read_in_view(struct sqlite_source_snapshot *snapshot, struct error *err)
{
    return sql_exec(snapshot->db, "SELECT count(*) FROM sqlite_schema", NULL, err);
}

/* Under the write lock, so that nothing commits between the cut and the start of the view. The
 * application can begin a transaction as soon as the view can, so from then to the commit must be
 * quick: the view has parsed the schema before, and the sync comes after. */
static bool begin_view(struct sqlite_source *sqlite, struct sqlite_source_snapshot *snapshot,
                       struct error *err)
{
    bool has_virtual = false;
    if (!digests_are_kept(sqlite, &has_virtual, err)) {
        return false;
    }
    if (has_virtual) {
        return compared_cut_make(sqlite, snapshot->db, LSN_NONE, &snapshot->base.lsn, err) &&
               sqlite_sync(sqlite->db, err);
    }
    if (!read_in_view(snapshot, err) || !sql_begin(sqlite->db, SQL_WRITE_LAZY, err)) {
        return false;
    }
    bool ok = tracking_repair(sqlite, LSN_NONE, err) &&
              changelog_cut_at_end(sqlite, &snapshot->base.lsn, err);
    sqlite_admit_readers(sqlite->db);
    ok = ok && sql_begin(snapshot->db, SQL_READ, err) && read_in_view(snapshot, err);
    return sql_finish(sqlite->db, ok, err) && sqlite_sync(sqlite->db, err);
}

struct source_snapshot *sqlite_source_snapshot_new(struct source *source, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    if (!tracking_refresh(sqlite, LSN_NONE, err) || !sqlite_use_wal(sqlite->db, err)) {
        return NULL;
    }
    struct sqlite_source_snapshot *snapshot = mem_zeroed(1, sizeof *snapshot);
    pthread_mutex_init(&snapshot->mutex, NULL);
    snapshot->db = sqlite_open(sql_name(sqlite->db), SQLITE_MODE_READ, sqlite->timeout_ms, err);
    if (snapshot->db == NULL || !begin_view(sqlite, snapshot, err)) {
        sqlite_source_snapshot_free(&snapshot->base);
        return NULL;
    }
    return &snapshot->base;
}

void sqlite_source_snapshot_free(struct source_snapshot *snapshot)
{
    struct sqlite_source_snapshot *own = (struct sqlite_source_snapshot *)snapshot;
    sql_close(own->db);
    pthread_mutex_destroy(&own->mutex);
    free(own);
}

static bool prepare_select(struct sql *db, const struct table *table, const char *rowid,
                           sqlite3_stmt **statement, struct error *err)
{
    struct buf text = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_text(&text, i == 0 ? "SELECT " : ", ");
        buf_add_quoted(&text, table->columns[i].name, '"');
    }
    buf_add_format(&text, ", %s FROM ", rowid != NULL ? rowid : "NULL");
    buf_add_quoted(&text, table->name, '"');
    /* An index might need a collation that only the application has. */
    buf_add_text(&text, " NOT INDEXED");
    bool ok =
        sqlite3_prepare_v2(sqlite_handle(db), buf_text(&text), -1, statement, NULL) == SQLITE_OK ||
        sqlite_fail(db, err);
    buf_free(&text);
    return ok;
}

/* The name of a bare rowid is a constant, and outlives the relation. */
static bool find_rowid(struct sql *db, const char *table, const char **rowid, struct error *err)
{
    struct arena arena = {0};
    struct relation relation;
    bool ok = relation_read(&(struct sqlite_source){.db = db}, table, &arena, &relation, err);
    *rowid = ok ? relation_bare_rowid(&relation) : NULL;
    arena_free(&arena);
    return ok;
}

bool sqlite_source_snapshot_read(struct source_snapshot *snapshot, const struct definition *table,
                                 const struct rows_sink *sink, struct error *err)
{
    struct sqlite_source_snapshot *own = (struct sqlite_source_snapshot *)snapshot;
    size_t count = table->table.column_count;
    struct value *values = mem_zeroed(count + 1, sizeof *values);
    sqlite3_stmt *statement = NULL;
    int code = SQLITE_DONE;
    pthread_mutex_lock(&own->mutex);
    const char *rowid = NULL;
    bool ok = (sink->form != ROWS_VALUES_AND_ROWID ||
               find_rowid(own->db, table->table.name, &rowid, err)) &&
              prepare_select(own->db, &table->table, rowid, &statement, err);
    while (ok && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (size_t i = 0; i < count; i++) {
            values[i] = sqlite_column_value(statement, (int)i);
        }
        values[count] = rowid != NULL ? sqlite_column_value(statement, (int)count)
                                      : (struct value){.kind = VALUE_ABSENT};
        pthread_mutex_unlock(&own->mutex);
        ok = sink->row(sink->context, values, err);
        pthread_mutex_lock(&own->mutex);
    }
    ok = ok && (code == SQLITE_DONE || sqlite_fail(own->db, err));
    sqlite3_finalize(statement);
    pthread_mutex_unlock(&own->mutex);
    free(values);
    return ok;
}

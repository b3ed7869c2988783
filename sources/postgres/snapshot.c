/* A new logical slot exports the one snapshot that is known to match an LSN: it sees exactly the
 * commits that end at or below the slot's consistent point. An ordinary transaction takes that
 * snapshot over, so the slot and its walsender are given back at once. */
#include "base/buf.h"
#include "base/mem.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/money.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct pg_snapshot {
    struct source_snapshot base;
    struct pg_source source; /* Only what connecting needs; it has no `db`. */
    struct sql *renewer;     /* The snapshot lasts as long as this transaction. */
    char *id;

    /* Connections that have joined and are between tables. A new one for each table would take
     * longer than copying a small one. */
    pthread_mutex_t mutex;
    struct sql **idle;
    size_t idle_count;
    size_t idle_capacity;
};

static struct sql *join(const struct pg_source *source, const char *id, struct error *err)
{
    struct buf script = {0};
    buf_add_text(&script,
                 "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT ");
    buf_add_quoted(&script, id, '\'');
    buf_add_text(&script, "; SET LOCAL plan_cache_mode = force_generic_plan");
    struct sql *db = pg_source_connect(source, false, err);
    if (db != NULL && !sql_script(db, buf_text(&script), err)) {
        sql_close(db);
        db = NULL;
    }
    buf_free(&script);
    return db;
}

static bool take_over(struct pg_snapshot *snapshot, const PGresult *slot, struct error *err)
{
    const char *point = PQntuples(slot) == 1 && PQnfields(slot) > 2 ? PQgetvalue(slot, 0, 1) : "";
    if (!lsn_parse(point, strlen(point), &snapshot->base.lsn)) {
        return error_set(err, ERROR_FAILED, "the server did not return the new slot's LSN");
    }
    snapshot->renewer = join(&snapshot->source, PQgetvalue(slot, 0, 2), err);
    return snapshot->renewer != NULL &&
           sql_query_text(snapshot->renewer, "SELECT pg_export_snapshot()", NULL, &snapshot->id,
                          err);
}

static bool take(struct pg_snapshot *snapshot, struct sql *sender, struct error *err)
{
    int pid = postgres_backend_pid(sender);
    char *command = mem_format(
        "CREATE_REPLICATION_SLOT lockstep_copy_%u TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
        (unsigned)pid);
    PGresult *slot = postgres_exec(sender, command);
    bool ok = PQresultStatus(slot) == PGRES_TUPLES_OK ? take_over(snapshot, slot, err)
                                                      : postgres_fail(sender, slot, err);
    PQclear(slot);
    free(command);
    /* Closing would drop it too, but only some time after we have gone on. */
    command = mem_format("DROP_REPLICATION_SLOT lockstep_copy_%u", (unsigned)pid);
    if (ok) {
        PQclear(postgres_exec(sender, command));
    }
    free(command);
    return ok;
}

struct source_snapshot *pg_snapshot_new(struct source *base, struct error *err)
{
    const struct pg_source *source = pg_source_of(base);
    struct pg_snapshot *snapshot = mem_zeroed(1, sizeof *snapshot);
    pthread_mutex_init(&snapshot->mutex, NULL);
    snapshot->source.url = url_copy(&source->url);
    snapshot->source.group = mem_strdup(source->group);
    snapshot->source.timeout_ms = source->timeout_ms;

    struct sql *sender = pg_source_connect(source, true, err);
    bool ok = sender != NULL && take(snapshot, sender, err);
    sql_close(sender);
    if (!ok) {
        error_record_context(err, "cannot take a snapshot of the source");
        pg_snapshot_free(&snapshot->base);
        return NULL;
    }
    return &snapshot->base;
}

void pg_snapshot_free(struct source_snapshot *base)
{
    struct pg_snapshot *snapshot = (struct pg_snapshot *)base;
    for (size_t i = 0; i < snapshot->idle_count; i++) {
        sql_close(snapshot->idle[i]);
    }
    free((void *)snapshot->idle);
    pthread_mutex_destroy(&snapshot->mutex);
    sql_close(snapshot->renewer);
    url_free(&snapshot->source.url);
    free(snapshot->source.group);
    free(snapshot->id);
    free(snapshot);
}

/* A snapshot does not protect against TRUNCATE, a rewrite, a swap by rename, or partitions that
 * come and go: a read would use today's files, in which it sees too few rows or too many. Selecting
 * from the catalog shows the snapshot's files, and the functions show today's. The caller's lock
 * keeps the answer true, and `read_table` asks again for what that lock lets through. */
static bool check_same_files(struct sql *db, int64_t oid, const char *quoted, struct error *err)
{
    static const char query[] =
        "WITH RECURSIVE tree(id) AS (SELECT $1::int8::oid UNION ALL"
        "  SELECT i.inhrelid FROM tree JOIN pg_inherits i ON i.inhparent = tree.id"
        "  JOIN pg_class c ON c.oid = i.inhrelid WHERE c.relispartition"
        /* Version 13 has no such column. */
        "   AND to_jsonb(i) ->> 'inhdetachpending' IS DISTINCT FROM 'true')"
        " SELECT (ARRAY(SELECT (c.oid, c.relfilenode) FROM tree JOIN pg_class c ON c.oid = tree.id"
        "   ORDER BY c.oid)"
        "  = ARRAY(SELECT (id, coalesce(pg_relation_filenode(id), 0::oid)) FROM"
        "   (SELECT $2::text::regclass::oid UNION SELECT relid::oid"
        "    FROM pg_partition_tree($2::text::regclass)) today(id) ORDER BY id)"
        "  AND $2::text::regclass::oid = $1::int8::oid AND NOT EXISTS (SELECT FROM pg_attribute"
        "   WHERE attrelid = $1::int8::oid AND attnum > 0 AND NOT attisdropped AND attname IS "
        "DISTINCT"
        "   FROM (pg_identify_object_as_address('pg_class'::regclass, attrelid, "
        "attnum)).object_names[3]))::int";
    int64_t same = 0;
    if (!sql_query_int(db, query, SQL_ARGS(sql_int(oid), sql_text(quoted)), &same, err)) {
        return false;
    }
    if (same == 0) {
        error_record(err, ERROR_UNAVAILABLE,
                     "it was truncated, altered, replaced or repartitioned at the source after "
                     "the copy's snapshot was taken");
        return error_hint(err, "run the load again; tables already copied are kept");
    }
    return true;
}

static void add_columns(struct buf *out, const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        buf_add_quoted(out, table->columns[i].name, '"');
    }
}

/* COPY of a table leaves out those that inherit from it, which are tables in their own right. */
static char *copy_statement(const struct definition *definition, const char *quoted,
                            bool partitioned, enum rows_form form)
{
    struct buf out = {0};
    const struct table *table = &definition->table;
    if (partitioned || table->column_count == 0 || definition->has_generated) {
        buf_add_text(&out, "COPY (SELECT ");
        add_columns(&out, table);
        buf_add_format(&out, " FROM %s%s)", partitioned ? "" : "ONLY ", quoted);
    } else {
        buf_add_format(&out, "COPY %s (", quoted);
        add_columns(&out, table);
        buf_add_char(&out, ')');
    }
    buf_add_text(&out, form == ROWS_COPY_BINARY ? " TO STDOUT (FORMAT binary)" : " TO STDOUT");
    return buf_take(&out);
}

static bool read_table(struct sql *db, int64_t oid, const char *quoted,
                       const struct definition *definition, const struct rows_sink *sink,
                       struct error *err)
{
    int64_t partitioned = 0;
    if (!sql_query_int(db, "SELECT (relkind = 'p')::int FROM pg_class WHERE oid = $1::int8::oid",
                       SQL_ARGS(sql_int(oid)), &partitioned, err)) {
        return false;
    }
    char *lock = mem_format("LOCK %s%s IN ACCESS SHARE MODE", partitioned ? "" : "ONLY ", quoted);
    char *copy = copy_statement(definition, quoted, partitioned != 0, sink->form);
    bool ok = sql_script(db, lock, err) && check_same_files(db, oid, quoted, err) &&
              money_copy_out(db, copy, &definition->table, sink, err);
    /* Attaching a partition does not wait for readers. */
    ok = ok && (!partitioned || check_same_files(db, oid, quoted, err));
    free(lock);
    free(copy);
    return ok;
}

static struct sql *take_reader(struct pg_snapshot *snapshot, struct error *err)
{
    pthread_mutex_lock(&snapshot->mutex);
    struct sql *db = snapshot->idle_count > 0 ? snapshot->idle[--snapshot->idle_count] : NULL;
    pthread_mutex_unlock(&snapshot->mutex);
    return db != NULL ? db : join(&snapshot->source, snapshot->id, err);
}

static void keep_reader(struct pg_snapshot *snapshot, struct sql *db)
{
    pthread_mutex_lock(&snapshot->mutex);
    snapshot->idle = (struct sql **)mem_grow((void *)snapshot->idle, &snapshot->idle_capacity,
                                             snapshot->idle_count + 1, sizeof(struct sql *));
    snapshot->idle[snapshot->idle_count++] = db;
    pthread_mutex_unlock(&snapshot->mutex);
}

/* The rollback gives up the table's lock, so the application's DDL waits for one copy at most. */
bool pg_snapshot_read(struct source_snapshot *base, const struct definition *table,
                      const struct rows_sink *sink, struct error *err)
{
    struct pg_snapshot *snapshot = (struct pg_snapshot *)base;
    int64_t oid = 0;
    char *quoted = NULL;
    struct sql *db = take_reader(snapshot, err);
    bool ok = db != NULL && sql_script(db, "SAVEPOINT copy", err) &&
              postgres_find_table(db, table->table.name, &oid, &quoted, err);
    if (ok && quoted == NULL) {
        error_record(err, ERROR_FAILED, "the source had no such table at the copy's snapshot");
        ok = error_hint(err, "run the load again");
    }
    ok = ok && read_table(db, oid, quoted, table, sink, err) &&
         sql_script(db, "ROLLBACK TO copy; RELEASE copy", err);
    free(quoted);
    if (ok) {
        keep_reader(snapshot, db);
    } else {
        sql_close(db);
    }
    return ok;
}

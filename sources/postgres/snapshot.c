/* A new logical slot exports the one snapshot that is known to match an LSN: it sees exactly the
 * commits that end at or below the slot's consistent point. An ordinary transaction takes that
 * snapshot over, so the slot and its walsender are given back at once. */
#include "base/buf.h"
#include "base/mem.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/standby_wait.h"
#include "sources/postgres/table_read.h"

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
    ok = ok && standby_wait_for(&(struct standby_wait){.source = source}, snapshot->base.lsn, err);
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

static bool run_read(struct source_snapshot *base, const struct table_read *read, struct error *err)
{
    struct pg_snapshot *snapshot = (struct pg_snapshot *)base;
    struct sql *db = take_reader(snapshot, err);
    bool ok = db != NULL && table_read_run(db, read, err);
    if (ok) {
        keep_reader(snapshot, db);
    } else {
        sql_close(db);
    }
    return ok;
}

bool pg_snapshot_read(struct source_snapshot *base, const struct definition *table,
                      const struct rows_sink *sink, struct error *err)
{
    return run_read(base, &(struct table_read){table, .sink = sink}, err);
}

bool pg_snapshot_hash(struct source_snapshot *base, const struct definition *table,
                      const struct hash_query *query, const struct rows_sink *sink,
                      struct error *err)
{
    return run_read(base, &(struct table_read){table, .sink = sink, .query = query}, err);
}

bool pg_snapshot_read_part(struct source_snapshot *base, const struct definition *table,
                           const struct table_part *part, const struct rows_sink *sink,
                           struct error *err)
{
    return run_read(base, &(struct table_read){table, .sink = sink, .part = part}, err);
}

bool pg_snapshot_measure(struct source_snapshot *base, const struct definition *table,
                         struct arena *arena, struct table_extent *extent, struct error *err)
{
    return run_read(base, &(struct table_read){table, .extent = extent, .arena = arena}, err);
}

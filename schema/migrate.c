#include "schema/migrate.h"

#include "db/sqlite.h"
#include "schema/steps.h"

#include <inttypes.h>

static const struct {
    const char *key; /* In lockstep_format. */
    const char *noun;
} stores[] = {
    [SCHEMA_CONTROL] = {"control", "control store"},
    [SCHEMA_QUEUE] = {"queue", "queue"},
    [SCHEMA_TARGET] = {"target", "target"},
    [SCHEMA_RECEIVER] = {"receiver", "receiver's progress"},
};

static const struct dialect {
    /* One row: whether lockstep_format exists, and whether anything does that a control store or a
     * queue must not be put beside. */
    const char *tables_query;
    /* Runs before the transaction, once the database is known to be right; or NULL. */
    bool (*prepare)(struct sql *db, struct error *err);
    /* Keeps other migrations out of the transaction; NULL if beginning one does. */
    const char *lock;
    /* Creates lockstep_format. */
    const char *setup;
} dialects[] = {
    [SQL_SQLITE] =
        {
            .tables_query = "SELECT sum(name = 'lockstep_format'), count(*) FROM sqlite_schema"
                            " WHERE name NOT GLOB 'sqlite_*'",
            .prepare = sqlite_use_wal,
            .setup = "CREATE TABLE IF NOT EXISTS lockstep_format"
                     " (store TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID",
        },
    [SQL_POSTGRES] =
        {
            /* Our tables have a schema to themselves, so nothing is in their way. */
            .tables_query = "SELECT count(*), 0 FROM pg_tables"
                            " WHERE schemaname = 'lockstep' AND tablename = 'lockstep_format'",
            /* The key spells "lockstep". Setting the path has it looked up afresh after the wait.
             */
            .lock = "SELECT pg_advisory_xact_lock(x'6c6f636b73746570'::bigint);"
                    "SET LOCAL search_path = lockstep",
            /* CREATE SCHEMA IF NOT EXISTS would ask for a right on the database that the owner of a
             * ready-made schema need not have. */
            .setup =
                "DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'lockstep')"
                " THEN CREATE SCHEMA lockstep; END IF; END $$;"
                "CREATE TABLE IF NOT EXISTS lockstep.lockstep_format"
                " (store text PRIMARY KEY, version bigint NOT NULL)",
        },
};

static bool step_applies(const struct schema_step *step, const struct sql *db,
                         enum schema_store store)
{
    return step->dialect == sql_dialect(db) && step->store == store;
}

static int64_t latest_version(const struct sql *db, enum schema_store store,
                              const struct schema_step *steps)
{
    int64_t version = 0;
    for (; steps->text != NULL; steps++) {
        version += step_applies(steps, db, store);
    }
    return version;
}

static bool tables_query(struct sql *db, bool *has_format, bool *occupied, struct error *err)
{
    struct sql_rows *rows = sql_query(db, dialects[sql_dialect(db)].tables_query, NULL, err);
    if (rows == NULL) {
        return false;
    }
    sql_rows_next(rows);
    *has_format = sql_rows_int(rows, 0) != 0;
    *occupied = sql_rows_int(rows, 1) != 0;
    sql_rows_free(rows);
    return true;
}

/* The stored version, 0 if there is none. Needs no transaction: a store's tables and its version
 * appear in one commit, and the version is read last. */
static bool read_version(struct sql *db, enum schema_store store, int64_t latest, int64_t *version,
                         struct error *err)
{
    bool has_format = false;
    bool occupied = false;
    *version = 0;
    if (!tables_query(db, &has_format, &occupied, err)) {
        return false;
    }
    if (has_format && !sql_query_int(db, "SELECT version FROM lockstep_format WHERE store = $1",
                                     SQL_ARGS(sql_text(stores[store].key)), version, err)) {
        return error_wrap(err, "cannot read the format of %s", sql_name(db));
    }
    if (*version > latest) {
        error_record(err, ERROR_INPUT,
                     "%s has %s format %" PRId64 ", newer than this program's %" PRId64,
                     sql_name(db), stores[store].noun, *version, latest);
        return error_hint(err, "upgrade lockstep; nothing was changed");
    }
    if (*version < 0 || (*version == 0 && occupied && store != SCHEMA_TARGET)) {
        error_record(err, ERROR_INPUT, "%s is not a Lockstep %s: it holds something else",
                     sql_name(db), stores[store].noun);
        return error_hint(err, "check the path; the file was left as it is");
    }
    return true;
}

bool schema_inspect_with(struct sql *db, enum schema_store store, const struct schema_step *steps,
                         enum schema_state *state, struct error *err)
{
    int64_t latest = latest_version(db, store, steps);
    int64_t version = 0;
    if (!read_version(db, store, latest, &version, err)) {
        return false;
    }
    if (version == 0) {
        *state = SCHEMA_ABSENT;
    } else {
        *state = version < latest ? SCHEMA_OLDER : SCHEMA_CURRENT;
    }
    return true;
}

static bool run_steps(struct sql *db, enum schema_store store, const struct schema_step *steps,
                      int64_t stored, struct error *err)
{
    int64_t version = 0;
    for (; steps->text != NULL; steps++) {
        if (!step_applies(steps, db, store)) {
            continue;
        }
        version++;
        if (version > stored && !sql_script(db, steps->text, err)) {
            return error_wrap(err, "cannot bring %s to %s format %" PRId64, sql_name(db),
                              stores[store].noun, version);
        }
    }
    return sql_exec(db,
                    "INSERT INTO lockstep_format (store, version) VALUES ($1, $2)"
                    " ON CONFLICT (store) DO UPDATE SET version = excluded.version",
                    SQL_ARGS(sql_text(stores[store].key), sql_int(version)), err);
}

static bool migrate(struct sql *db, enum schema_store store, const struct schema_step *steps,
                    bool (*last_step)(void *context, struct error *err), void *context,
                    struct error *err)
{
    const struct dialect *dialect = &dialects[sql_dialect(db)];
    int64_t latest = latest_version(db, store, steps);
    int64_t version = 0;
    /* A current file is prepared too: a restored copy may have lost its journal mode. */
    if (!read_version(db, store, latest, &version, err) ||
        (dialect->prepare != NULL && !dialect->prepare(db, err))) {
        return false;
    }
    if (version == latest) {
        return true;
    }
    if (!sql_begin(db, SQL_WRITE, err)) {
        return false;
    }
    /* Read again under the write lock: another process may have got here first. */
    bool ok = (dialect->lock == NULL || sql_script(db, dialect->lock, err)) &&
              read_version(db, store, latest, &version, err) &&
              sql_script(db, dialect->setup, err) && run_steps(db, store, steps, version, err) &&
              (last_step == NULL || last_step(context, err));
    return sql_finish(db, ok, err);
}

bool schema_migrate_with(struct sql *db, enum schema_store store, const struct schema_step *steps,
                         struct error *err)
{
    return migrate(db, store, steps, NULL, NULL, err);
}

bool schema_migrate_then(struct sql *db, enum schema_store store,
                         bool (*last_step)(void *context, struct error *err), void *context,
                         struct error *err)
{
    return migrate(db, store, schema_steps, last_step, context, err);
}

bool schema_inspect(struct sql *db, enum schema_store store, enum schema_state *state,
                    struct error *err)
{
    return schema_inspect_with(db, store, schema_steps, state, err);
}

bool schema_migrate(struct sql *db, enum schema_store store, struct error *err)
{
    return schema_migrate_with(db, store, schema_steps, err);
}

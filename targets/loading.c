#include "targets/loading.h"

#include "base/mem.h"
#include "db/sqlite.h"
#include "targets/backend.h"
#include "targets/translation.h"

#ifdef LOCKSTEP_WITH_POSTGRES
#include "db/postgres.h"
#include "targets/postgres/nested_money.h"
#endif

#include <stdlib.h>

#define SOURCE_TIMEOUT_MS 30000

struct target *target_create(const struct url *url, const struct target_options *options,
                             struct error *err)
{
    const struct target_ops *ops = target_backend_for(url);
    if (ops->create != NULL && !ops->create(url, options, err)) {
        return NULL;
    }
    return target_open(url, options, err);
}

static bool check_idle(const struct target *target, struct error *err)
{
    if (target->read_only || target->queue != NULL || target->copying != NULL) {
        return error_set(err, ERROR_FAILED, "the target connection is %s",
                         target->read_only ? "read-only" : "already in a transaction");
    }
    return true;
}

static struct sql *open_source(const struct url *url, struct error *err)
{
#ifdef LOCKSTEP_WITH_POSTGRES
    if (url->kind == URL_POSTGRES) {
        const struct postgres_options options = {.application = "lockstep load",
                                                 .connect_timeout_ms = SOURCE_TIMEOUT_MS,
                                                 .lock_timeout_ms = SOURCE_TIMEOUT_MS};
        return postgres_open(url, &options, err);
    }
#endif
    return sqlite_open(url->location, SQLITE_MODE_READ, SOURCE_TIMEOUT_MS, err);
}

bool target_create_tables(struct target *target, const struct url *source,
                          const struct definitions *tables, struct error *err)
{
    struct sql *db = check_idle(target, err) ? open_source(source, err) : NULL;
    bool ok = db != NULL && (sql_dialect(db) == sql_dialect(target->db)
                                 ? target->ops->create_tables(target, source, tables, err)
                                 : translation_create_tables(target, db, tables, err));
#ifdef LOCKSTEP_WITH_POSTGRES
    ok = ok && (source->kind != URL_POSTGRES || pg_check_nested_money(db, target->db, tables, err));
#endif
    sql_close(db);
    return ok;
}

bool target_has_rows(struct target *target, const char *table, bool *has_rows, struct error *err)
{
    *has_rows = false;
    return target->ops->has_rows(target, table, has_rows, err);
}

bool target_load_begin(struct target *target, const struct definition *table,
                       enum url_kind source_kind, bool replace, struct rows_sink *sink,
                       struct error *err)
{
    if (!check_idle(target, err)) {
        return false;
    }
    target->copying = mem_strdup(table->table.name);
    return target->ops->load_begin(target, table, source_kind, replace, sink, err);
}

bool target_load_commit(struct target *target, lsn_t lsn, struct error *err)
{
    if (target->copying == NULL) {
        return error_set(err, ERROR_FAILED, "no copy of a table is open");
    }
    if (!target->ops->load_commit(target, lsn, err)) {
        return false;
    }
    free(target->copying);
    target->copying = NULL;
    return true;
}
